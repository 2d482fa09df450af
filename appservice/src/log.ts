import { type Logger, pino } from 'pino';
import { z } from 'zod';
import type { Config } from './config/schema.ts';

/**
 * These fields of an error are safe to log. Others quote data, such as PostgreSQL's `detail` and `where`,
 * or a parser's `body`.
 */
const safeFields = z
  .object({
    code: z.union([z.string(), z.number()]),
    errcode: z.string().nullable(),
    status: z.number(),
    syscall: z.string(),
    table: z.string(),
    column: z.string(),
    constraint: z.string(),
    routine: z.string(),
  })
  .partial()
  .catch({});

const MAX_CAUSES = 3;

/** A JSON parser's messages quote the input, and so do PostgreSQL's about a bad value or a text search. */
const quotesInput = (error: Error, code: unknown): boolean =>
  error instanceof SyntaxError || /^(22...|42601)$/.test(String(code));

/** What the log keeps of an error. It is enough to find the fault, and holds no token and nobody's text. */
function describeError(error: unknown, depth = 0): object {
  if (!(error instanceof Error)) return { type: typeof error };
  const names = safeFields.parse(error);
  const causes: unknown[] = error instanceof AggregateError ? error.errors : [error.cause ?? []].flat();
  return {
    type: error.constructor.name,
    message: quotesInput(error, names.code) ? '(left out, since it quotes a value)' : error.message,
    ...names,
    // A stack begins with the message, which may have several lines.
    stack: error.stack
      ?.replace(error.message, '')
      .match(/^ {4}at .*/gm)
      ?.join('\n'),
    ...(causes.length > 0 &&
      depth < MAX_CAUSES && {
        causes: causes.slice(0, MAX_CAUSES).map((cause) => describeError(cause, depth + 1)),
      }),
  };
}

/** JSON lines on standard output. */
export const openLog = ({ level }: Pick<Config['log'], 'level'>): Logger =>
  pino(
    { level, timestamp: pino.stdTimeFunctions.isoTime, serializers: { err: describeError } },
    // Writes are synchronous, because otherwise the last lines before an exit can be lost or reordered.
    pino.destination({ sync: true }),
  );
