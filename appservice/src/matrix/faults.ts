import { z } from 'zod';
import { clip, repairText } from '../domain/storable.ts';

/** The homeserver gave no answer, so nobody knows whether it acted. */
export class Unreachable extends Error {
  readonly detail: string;

  constructor(cause: unknown) {
    const detail = z.object({ code: z.string() }).safeParse(cause).data?.code ?? String(cause);
    super(`the homeserver cannot be reached (${detail})`);
    this.detail = detail;
  }
}

/** The homeserver, or a proxy before it, answered with an error. */
export class Refusal extends Error {
  readonly status: number;
  /** Null if the answer was no Matrix error. */
  readonly errcode: string | null;
  /** The server's own words. */
  readonly detail: string;
  readonly retryAfterMs: number | undefined;

  constructor(status: number, errcode: string | null, detail: string, retryAfterMs?: number) {
    super(
      clip(repairText(`the homeserver answered ${status}${errcode ? ` ${errcode}: ${detail}` : ''}`), 500),
    );
    this.status = status;
    this.errcode = errcode;
    this.detail = clip(repairText(detail), 300);
    this.retryAfterMs = retryAfterMs;
  }
}

/** An operation that cannot be done, though the homeserver was never asked. */
export class Impossible extends Error {}

export const isRefusal = (error: unknown, ...errcodes: string[]): error is Refusal =>
  error instanceof Refusal && errcodes.includes(error.errcode ?? '');

/** For `catch`: these refusals mean that there is nothing. */
export const nullOn =
  (...errcodes: string[]) =>
  (error: unknown): null => {
    if (isRefusal(error, ...errcodes)) return null;
    throw error;
  };

/** Asking again would get the same answer. */
export const isFinal = (error: unknown): boolean =>
  error instanceof Impossible ||
  (error instanceof Refusal && error.errcode !== null && error.status < 500 && !isPassing(error));

/** It says nothing about the request itself. */
export const isPassing = (error: unknown): boolean =>
  error instanceof Unreachable || (error instanceof Refusal && [401, 408, 429].includes(error.status));

/**
 * One of Synapse's workers is away, in the words of the router or of another worker. The rest may answer well. A worker
 * may also try the other for longer than we wait.
 */
export const isWorkerAway = (error: unknown): boolean =>
  error instanceof Unreachable
    ? /TIMED?OUT|ECONNREFUSED/.test(error.detail)
    : error instanceof Refusal &&
      [502, 503, 504].includes(error.status) &&
      (error.errcode === null || /Failed to talk to \S+ process/.test(error.message));

export function nullIfFinal(error: unknown): null {
  if (isFinal(error)) return null;
  throw error;
}
