import type { Logger } from 'pino';
import { z } from 'zod';
import { CommonsError } from '../domain/errors.ts';
import { LIMITS } from '../domain/limits.ts';
import type { Problem } from '../domain/schemas/views.ts';
import { isOutage } from '../store/pool.ts';

/** How express refuses a path or a body that it cannot read. */
const unreadable = z.object({ status: z.int().min(400).max(499), message: z.string() });

function explain(error: unknown, log: Logger): CommonsError {
  if (error instanceof CommonsError) return error;
  const refused = unreadable.safeParse(error).data;
  if (refused?.status === 413) {
    return new CommonsError(
      'too_large',
      `A request is at most ${LIMITS.requestBytes} bytes. Send longer text as a file.`,
    );
  }
  if (refused) return new CommonsError('invalid_request', `The request cannot be read: ${refused.message}.`);
  if (isOutage(error)) {
    log.warn({ err: error }, 'the database is not answering');
    return new CommonsError(
      'unavailable',
      'The database is not answering. Try again, with the same Idempotency-Key.',
      2,
    );
  }
  log.error({ err: error }, 'a request failed');
  return new CommonsError('internal', 'Something went wrong in the Commons. Its log has the details.');
}

/** What a caller is told of any error. */
export function problemOf(error: unknown, log: Logger): Problem {
  const { code, message, retryAfterSeconds } = explain(error, log);
  return { code, message, ...(retryAfterSeconds !== undefined && { retry_after: retryAfterSeconds }) };
}
