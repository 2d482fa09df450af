// One JSON-RPC request over HTTP. The SDK's Express handler takes only 100 kB, and prints errors to the console.
import { once } from 'node:events';
import { promisify } from 'node:util';
import { formatSSEErrorEvent, formatSSEEvent, SSE_HEADERS } from '@a2a-js/sdk';
import { LegacyJsonRpcTransportHandler } from '@a2a-js/sdk/compat/v0_3/server';
import {
  A2A_ERROR_CODE,
  A2AError,
  JsonRpcTransportError,
  RequestMalformedError,
  toJsonRpcError,
  VersionNotSupportedError,
} from '@a2a-js/sdk/errors';
import { JsonRpcTransportHandler, ServerCallContext } from '@a2a-js/sdk/server';
import express, { type Request, type Response } from 'express';
import type { Logger } from 'pino';
import { z } from 'zod';
import type { ApiCall } from '../../api/calls.ts';
import { problemOf } from '../../api/problems.ts';
import { CommonsError, ERROR_STATUS, quoted } from '../../domain/errors.ts';
import { LIMITS } from '../../domain/limits.ts';
import { isDeeperThan } from '../../domain/storable.ts';
import { type ExposedAgent, VERSIONS } from './exposure.ts';
import { handlerFor } from './handler.ts';
import { A2A_LIMITS } from './schemas.ts';

/** JSON-RPC's code for a refusal that A2A has no code for. The HTTP status says which it is. */
const REFUSED = -32000;
/** The Python SDK gives up on a stream after five silent seconds, unless it is told otherwise. */
const KEEP_ALIVE_MS = 3_000;

const envelope = z.looseObject({
  jsonrpc: z.literal('2.0'),
  id: z.union([z.string(), z.int()]).nullish(),
  method: z.string().min(1),
  params: z.unknown().default({}),
});

const parseText: (request: Request, response: Response) => Promise<void> = promisify(
  express.text({ type: () => true, limit: A2A_LIMITS.requestBytes }),
);

/** Returns undefined for what is not JSON. */
async function readJson(request: Request, response: Response): Promise<unknown> {
  await parseText(request, response).catch((error: unknown) => {
    if ((error as { status?: number }).status !== 413) throw error;
    throw new CommonsError(
      'too_large',
      `An A2A request is at most ${A2A_LIMITS.requestBytes} bytes, with its files.`,
    );
  });
  try {
    return JSON.parse(String(request.body));
  } catch {
    return undefined;
  }
}

function explain(error: unknown, response: Response, log: Logger): Error {
  if (error instanceof A2AError) return error;
  const { code, message, retry_after } = problemOf(error, log);
  if (code === 'invalid_request' || code === 'too_large') return new RequestMalformedError(message);
  if (!response.headersSent) {
    response.status(ERROR_STATUS[code]);
    if (retry_after !== undefined) response.set('retry-after', String(retry_after));
  }
  const number = code === 'internal' ? A2A_ERROR_CODE.INTERNAL_ERROR : REFUSED;
  return new JsonRpcTransportError({ jsonrpc: '2.0', id: null, error: { code: number, message } });
}

async function sendEvents(call: ApiCall, response: Response, events: AsyncIterable<unknown>): Promise<void> {
  const signal = call.whileWanted();
  const keepAlive = setInterval(() => response.headersSent && response.write(':\n\n'), KEEP_ALIVE_MS);
  try {
    for await (const event of events) {
      if (!response.headersSent) response.writeHead(200, SSE_HEADERS);
      if (!response.write(formatSSEEvent(event)))
        await once(response, 'drain', { signal }).catch(() => undefined);
    }
    response.end();
  } finally {
    clearInterval(keepAlive);
  }
}

export async function answer(
  call: ApiCall,
  agent: ExposedAgent,
  { request, response, log }: { request: Request; response: Response; log: Logger },
): Promise<void> {
  const body = await readJson(request, response);
  const rpc = envelope.safeParse(body).data;
  function refuse(error: { code: number; message: string }): void {
    const refusal = { jsonrpc: '2.0', id: rpc?.id ?? null, error };
    if (response.headersSent) response.end(formatSSEErrorEvent(refusal));
    else response.json(refusal);
  }
  async function dispatch(given: NonNullable<typeof rpc>) {
    // A request that names no version is of 0.3, but a method of 1.0 can mean nothing else.
    const named = request.get('a2a-version')?.replace(/^(\d+\.\d+)\.\d+$/, '$1');
    const requestedVersion = named?.trim() ? named : given.method.includes('/') ? '0.3' : '1.0';
    if (!VERSIONS.includes(requestedVersion))
      throw new VersionNotSupportedError(
        `A2A-Version: ${quoted(requestedVersion)} is not supported. Use ${VERSIONS.join(' or ')}.`,
      );
    if (isDeeperThan(LIMITS.metadataDepth, given))
      throw new RequestMalformedError(`The request is more than ${LIMITS.metadataDepth} levels deep.`);
    const handler = handlerFor(call, agent, (error) => explain(error, response, log));
    const Transport = requestedVersion === '0.3' ? LegacyJsonRpcTransportHandler : JsonRpcTransportHandler;
    const result = await new Transport(handler).handle(given, new ServerCallContext({ requestedVersion }));
    if (Symbol.asyncIterator in result) await sendEvents(call, response, result);
    // The SDK reads the parameters before it calls us, and takes those that it cannot read for a fault of its own.
    else if (response.statusCode === 200 && isInternal(result))
      throw new RequestMalformedError('params: a field has the wrong form for this method.');
    else response.json(result);
  }

  if (body === undefined && request.is('json') === false)
    refuse({
      code: A2A_ERROR_CODE.CONTENT_TYPE_NOT_SUPPORTED,
      message: 'Send the request as application/json.',
    });
  else if (body === undefined)
    refuse({ code: A2A_ERROR_CODE.PARSE_ERROR, message: 'The request is not valid JSON.' });
  else if (!rpc)
    refuse({
      code: A2A_ERROR_CODE.INVALID_REQUEST,
      message: 'Send one JSON-RPC request, with "jsonrpc": "2.0", an id and a method.',
    });
  else
    await dispatch(rpc).catch((error: unknown) => {
      refuse(toJsonRpcError(explain(error, response, log)));
    });
}

const internalError = z.object({ error: z.object({ code: z.literal(A2A_ERROR_CODE.INTERNAL_ERROR) }) });
const isInternal = (result: unknown): boolean => internalError.safeParse(result).success;
