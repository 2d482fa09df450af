import type { Http } from './http.ts';
import type { InboxItem } from './wire.ts';

/** Text, text in pieces, or nothing. Blank text is nothing. */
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
  /** For requests that should outlast an outage, and end with the turn. */
  persist: { signal: AbortSignal; patienceMs: number };
}

/** What differs between answering a message and doing a step of a task. */
export interface Job {
  /** Renews its hold, and says whether it still has one. */
  keep(): Promise<boolean>;
  progress: Work['progress'];
  finish(reply: Reply): Promise<void>;
  /** Records a failure, and says whether that settles the item. */
  fail(error: unknown): Promise<boolean>;
  /** Lets go of what it holds besides the item. `wasCutShort` is for a turn that should not count. */
  leave(signal: AbortSignal, wasCutShort: boolean): Promise<unknown>;
}
