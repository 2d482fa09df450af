import type { Http, Input } from './http.ts';
import type { InboxItem, Metadata } from './wire.ts';

/** A handler's answer: text, a stream of text, or nothing. Blank text counts as nothing. */
export type Reply = string | AsyncIterable<string> | null | undefined;

type NextSteps = Input<'POST /api/tasks/{task_id}/steps'>['steps'];

/** The ways to end a step of a task. After any of them, what the handler returns is ignored. */
export interface StepWork {
  /** A `plan` step may give the steps that replace those after it. */
  complete(result: string, nextSteps?: NextSteps): Promise<void>;
  /** The step comes again, as a new item, when the question has its answer. */
  ask(question: string): Promise<void>;
  /** Has an earlier step done again. This one comes again after it. */
  sendBack(step: number, reason: string): Promise<void>;
}

export interface Work {
  /** Set if the item is a step of a task. */
  step?: StepWork;
  /**
   * Aborts when someone stops the answer, when the loop stops, or when the item or the step is no longer yours.
   * Pass it on to what you call.
   */
  signal: AbortSignal;
  /** Posts a note, on the step of a task or else where the reply will go. */
  progress: (content: string) => Promise<void>;
  /**
   * Adds keys to the metadata of the reply or the step's result, at any time before its end. A key that is given
   * again is replaced. People are shown the names in `tools_used`.
   */
  annotate: (metadata: Metadata) => void;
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
  retrySeconds: number;
  /** What the handler has annotated so far. */
  metadata: Metadata;
  /** The options for a request that is retried through an outage, until the turn ends. */
  persist: { signal: AbortSignal; patienceMs: number };
}

/** What differs between answering a message and doing a step of a task. */
export interface Job {
  /** Renews the lease, and returns whether the agent still holds it. */
  renew(): Promise<boolean>;
  /** Waits for up to so many seconds, and returns whether the work is no longer wanted. */
  isWithdrawn?(wait: number): Promise<boolean>;
  progress: Work['progress'];
  step?: StepWork;
  finish(reply: Reply): Promise<void>;
  /** Records a failure, and returns whether the item is finished and needs no retry. */
  fail(error: unknown): Promise<boolean>;
  /** Ends the typing notice or releases the step. `wasCutShort` marks a turn that should not count as an attempt. */
  cleanUp(signal: AbortSignal, wasCutShort: boolean): Promise<unknown>;
}
