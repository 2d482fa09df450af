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
  #forPeople: string | undefined;

  constructor(code: ErrorCode, message: string, retryAfterSeconds?: number) {
    super(message);
    this.code = code;
    this.retryAfterSeconds = retryAfterSeconds;
  }

  /** Gives it other words for a chat room. A message that names an id, a field or a route needs them. */
  inChat(words: string): this {
    this.#forPeople = words;
    return this;
  }

  /** What a person reads in a room. The name of the field that a message begins with is left out. */
  get forPeople(): string {
    return (
      this.#forPeople ?? this.message.replace(/^[a-z][\w.]*: (.)/, (_, first: string) => first.toUpperCase())
    );
  }
}

/** A caller's own text inside an error message: quoted, on one line, and short. */
export const quoted = (text: string): string =>
  JSON.stringify(text.length > 100 ? `${text.slice(0, 100)}…` : text);

/** Also the answer for what exists but is not the caller's to see. */
export const notFound = (noun: string, id: string): CommonsError =>
  new CommonsError('not_found', `There is no ${noun} ${quoted(id)} that you can see. Check the id.`).inChat(
    `That ${noun === 'instance' ? 'member' : noun} does not exist, or is not yours to see.`,
  );

export const removed = (id: string): CommonsError =>
  new CommonsError(
    'conflict',
    `${id} has been removed from this Commons. Only the admin can add it again.`,
  ).inChat('They have been removed from this Commons. Only its operator can add them again.');
