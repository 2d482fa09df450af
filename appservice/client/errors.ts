import type { Problem } from './wire.ts';

/** The API's own codes, and `unreachable` for when no Commons answered. */
export type ErrorCode = Problem['code'] | 'unreachable';

export class CommonsError extends Error {
  override readonly name = 'CommonsError';
  readonly code: ErrorCode;
  /** The seconds to wait before trying again. It is set only where waiting helps. */
  readonly retryAfter: number | undefined;

  constructor(
    { code, message, retry_after }: Omit<Problem, 'code'> & { code: ErrorCode },
    options?: ErrorOptions,
  ) {
    super(message, options);
    this.code = code;
    this.retryAfter = retry_after;
  }
}

/** Thrown by a handler when another attempt would fail in the same way. The asker is told, and the item ends. */
export class FinalError extends Error {
  override readonly name = 'FinalError';
}

export const hasCode = (error: unknown, ...codes: ErrorCode[]): error is CommonsError =>
  error instanceof CommonsError && codes.includes(error.code);

/** Whether a retry may succeed. A pause and the loop guard do not count, since they are meant to stop the caller. */
export const isPassing = (error: unknown): error is CommonsError =>
  hasCode(error, 'unreachable', 'unavailable', 'rate_limited');

export const isPause = (error: unknown): boolean => hasCode(error, 'paused', 'loop_guard');

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));

export function unreachable(url: string, cause: unknown): CommonsError {
  // fetch says only that it failed, and keeps the reason in `cause`.
  const inner = cause instanceof Error ? (cause.cause ?? cause) : cause;
  const why = messageOf(inner) || String((inner as NodeJS.ErrnoException).code);
  return new CommonsError({ code: 'unreachable', message: `No answer from ${url}: ${why}.` }, { cause });
}

export function jsonOf(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** Makes an error from a failed response, which may come from a proxy and not from the Commons. */
export function refusal(url: string, status: number, body: string): CommonsError {
  const { error } = Object(jsonOf(body)) as { error?: Partial<Problem> };
  if (typeof error?.code === 'string' && typeof error.message === 'string')
    return new CommonsError(error as Problem);
  const code =
    status >= 500 || status === 429 ? 'unreachable' : status === 413 ? 'too_large' : 'invalid_request';
  return new CommonsError({
    code,
    message: `${url} answered ${status}, and not as a Commons does. Check the address.`,
  });
}
