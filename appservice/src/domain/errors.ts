/** Every error that a caller can get, and its HTTP status. */
export const ERROR_STATUS = {
  invalid_request: 400,
  unauthorized: 401,
  forbidden: 403,
  not_found: 404,
  method_not_allowed: 405,
  conflict: 409,
  cursor_expired: 410,
  too_large: 413,
  rate_limited: 429,
  loop_guard: 429,
  paused: 429,
  internal: 500,
  unavailable: 503,
} as const;

export type ErrorCode = keyof typeof ERROR_STATUS;

/** A refusal meant for the caller. Its message names the cause and, where there is one, the remedy. */
export class CommonsError extends Error {
  readonly code: ErrorCode;
  readonly retryAfterSeconds: number | undefined;

  constructor(code: ErrorCode, message: string, retryAfterSeconds?: number) {
    super(message);
    this.code = code;
    this.retryAfterSeconds = retryAfterSeconds;
  }
}

/** A caller's own text inside an error message: quoted, on one line, and short. */
export const quoted = (text: string): string =>
  JSON.stringify(text.length > 100 ? `${text.slice(0, 100)}…` : text);

/** Also the answer for what exists but is not the caller's to see. */
export const notFound = (noun: string, id: string): CommonsError =>
  new CommonsError('not_found', `There is no ${noun} ${quoted(id)} that you can see. Check the id.`);

export const removed = (id: string): CommonsError =>
  new CommonsError('conflict', `${id} has been removed from this Commons. Only the admin can add it again.`);
