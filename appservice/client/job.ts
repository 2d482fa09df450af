import type { Http } from './http.ts';
import type { InboxItem } from './wire.ts';

/** A handler's answer: text, a stream of text, or nothing. Blank text counts as nothing. */
export type Reply = string | AsyncIterable<string> | null | undefined;

export interface Work {
  /** Aborts when the loop stops, or when the item or the step is no longer yours. Pass it on to what you call. */
  signal: AbortSignal;
  /** Posts a note, on the step of a task or else where the reply will go. */
  progress: (content: string) => Promise<void>;
}

// eslint-disable-next-line @typescript-eslint/no-invalid-void-type -- a handler need not return anything
type Outcome = Reply | void;

export type Handler = (item: InboxItem, work: Work) => Outcome | Promise<Outcome>;

/** One item while it is being worked on. */
export interface Turn {
  http: Http;
  me: string;
  item: InboxItem;
  leaseSeconds: number;
  /** The options for a request that is retried through an outage, until the turn ends. */
  persist: { signal: AbortSignal; patienceMs: number };
}

/** What differs between answering a message and doing a step of a task. */
export interface Job {
  /** Renews the lease, and returns whether the agent still holds it. */
  renew(): Promise<boolean>;
  progress: Work['progress'];
  finish(reply: Reply): Promise<void>;
  /** Records a failure, and returns whether the item is finished and needs no retry. */
  fail(error: unknown): Promise<boolean>;
  /** Ends the typing notice or releases the step. `wasCutShort` marks a turn that should not count as an attempt. */
  cleanUp(signal: AbortSignal, wasCutShort: boolean): Promise<unknown>;
}
