import { STATUS_CODES } from 'node:http';
import type { Duplex } from 'node:stream';
import type { Logger } from 'pino';
import { z } from 'zod';
import { isDiskFull } from '../config/start-error.ts';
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
  if (isDiskFull(error)) {
    log.error({ err: error }, 'the disk is full');
    return new CommonsError(
      'unavailable',
      "The Commons' disk is full. Try again, with the same Idempotency-Key, when its operator has freed some space.",
      2,
    );
  }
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
  const { code, message, forPeople, retryAfterSeconds } = explain(error, log);
  return {
    code,
    message,
    ...(forPeople !== message && { for_people: forPeople }),
    ...(retryAfterSeconds !== undefined && { retry_after: retryAfterSeconds }),
  };
}

/** The status and the words for what Node's parser refuses, by its error's code. */
const UNPARSED: Record<string, [status: number, Problem]> = {
  HPE_HEADER_OVERFLOW: [
    431,
    {
      code: 'too_large',
      message: `A request's address and headers are at most ${LIMITS.headerBytes} bytes together.`,
    },
  ],
  ERR_HTTP_REQUEST_TIMEOUT: [
    408,
    { code: 'invalid_request', message: 'The request took too long to arrive.' },
  ],
};

const NOT_HTTP: [status: number, Problem] = [
  400,
  { code: 'invalid_request', message: 'The request is not valid HTTP.' },
];

/** Answers a request that never reached a route. Node's own answer has no body. */
export function answerUnparsed(
  { code = '' }: NodeJS.ErrnoException,
  socket: Duplex,
  isAnswering: boolean,
): void {
  const [status, error] = UNPARSED[code] ?? NOT_HTTP;
  const body = JSON.stringify({ error });
  const head = [
    `HTTP/1.1 ${status} ${String(STATUS_CODES[status])}`,
    'Connection: close',
    'Content-Type: application/json; charset=utf-8',
    `Content-Length: ${Buffer.byteLength(body)}`,
  ];
  if (socket.writable && !isAnswering) socket.write(`${head.join('\r\n')}\r\n\r\n${body}`);
  socket.destroy();
}
