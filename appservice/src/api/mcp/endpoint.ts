import { randomUUID } from 'node:crypto';
import { toNodeHandler } from '@modelcontextprotocol/node';
import { ProtocolErrorCode, type RequestId } from '@modelcontextprotocol/server';
import type { Request, Response } from 'express';
import { z } from 'zod';
import type { Config } from '../../config/schema.ts';
import { CommonsError } from '../../domain/errors.ts';
import { SYSTEM } from '../../domain/ids.ts';
import { LIMITS } from '../../domain/limits.ts';
import { parseJson } from '../../domain/schemas/parse.ts';
import { isDeeperThan } from '../../domain/storable.ts';
import { admitCaller, type ApiParts, openCall } from '../calls.ts';
import { bearerOf, readText, whileWanted } from '../http.ts';
import { mcpServer, toolsOf } from './server.ts';
import type { Open } from './tool.ts';
import { answer } from './transport.ts';

const requestId = z.union([z.string(), z.number()]);
const handshake = z.object({ method: z.literal('initialize') });
const toolCall = z.object({ method: z.literal('tools/call'), id: requestId });
const cancellation = z.object({
  method: z.literal('notifications/cancelled'),
  params: z.object({ requestId }),
});

/** Later versions have no batches. A request that names no version is of this one. */
const LAST_WITH_BATCHES = '2025-03-26';
const BATCH_SIZE = 100;

/** A refusal that comes before any request is read, as JSON-RPC gives it. */
const refuse = (response: Response, status: number, code: number, message: string): Response =>
  response.status(status).json({ jsonrpc: '2.0', id: null, error: { code, message } });

/** Whether a browser sent the request for another site's page. Desktop apps have schemes of their own. */
function isForeign(origin: string | undefined, { api, appservice, proxy }: Config): boolean {
  if (origin === undefined) return false;
  const url = URL.parse(origin);
  if (!url) return true;
  if (!/^https?:$/.test(url.protocol) || ['localhost', '127.0.0.1', '[::1]'].includes(url.hostname))
    return false;
  return ![api.public_url, appservice.url, proxy.public_url].some(
    (own) => URL.parse(own ?? '')?.origin === url.origin,
  );
}

function syntaxErrorIn(text: string): string | null {
  try {
    JSON.parse(text);
    return null;
  } catch (error) {
    return `Not valid JSON: ${(error as SyntaxError).message}.`;
  }
}

/** Older clients cancel with a request of its own, and keep the first open. Its wait must not take an item. */
class RunningCalls {
  readonly #byKey = new Map<string, AbortController[]>();

  add(key: string, response: Response): AbortSignal {
    if (response.closed) return AbortSignal.abort();
    const call = new AbortController();
    this.#byKey.set(key, [...(this.#byKey.get(key) ?? []), call]);
    response.once('close', () => {
      const others = this.#byKey.get(key)?.filter((one) => one !== call) ?? [];
      if (others.length > 0) this.#byKey.set(key, others);
      else this.#byKey.delete(key);
    });
    return call.signal;
  }

  /** Calls share a key only if their clients send no session id. The oldest is then the likeliest to be meant. */
  cancel(key: string): void {
    this.#byKey
      .get(key)
      ?.find(({ signal }) => !signal.aborted)
      ?.abort();
  }
}

/**
 * Nothing is kept between requests, so a client outlives a restart of the service. The session id that a handshake
 * gives only tells apart the request ids of clients that share a token.
 */
export function mcpEndpoint(parts: ApiParts) {
  const tools = toolsOf(parts.context.ledger.features);
  const running = new RunningCalls();

  return async (request: Request, response: Response): Promise<unknown> => {
    const { InvalidRequest, ParseError } = ProtocolErrorCode;
    if (isForeign(request.get('origin'), parts.context.config))
      return refuse(response, 403, InvalidRequest, "Another site's page may not use this MCP server.");
    const bearer = bearerOf(request.headers);
    const caller = await admitCaller(parts, bearer).catch((error: unknown) => {
      if (error instanceof CommonsError && error.code === 'rate_limited') return error;
      throw error;
    });
    if ('by' in caller && caller.by === SYSTEM) {
      throw new CommonsError('forbidden', "MCP takes an agent's token. `commons agent add NAME` makes one.");
    }
    await readText(request, response);
    const text = request.method === 'POST' ? String(request.body ?? '') : 'null';
    const syntaxError = syntaxErrorIn(text);
    if (syntaxError) return refuse(response, 400, ParseError, syntaxError);
    const body = request.method === 'POST' ? parseJson(text) : undefined;
    // The SDK would overflow its stack. What is only a little too deep is left to the tool, which names the field.
    if (isDeeperThan(4 * LIMITS.metadataDepth, body))
      throw new CommonsError(
        'invalid_request',
        `The request is more than ${LIMITS.metadataDepth} levels deep. Flatten it.`,
      );
    // For a single tool call it is left to the tool, so that the model reads it.
    if (caller instanceof CommonsError && !toolCall.safeParse(body).success) throw caller;

    const messages = [body].flat();
    if (Array.isArray(body)) {
      if ((request.get('mcp-protocol-version') ?? LAST_WITH_BATCHES) > LAST_WITH_BATCHES)
        return refuse(
          response,
          400,
          InvalidRequest,
          'This version of MCP has no batches. Send one message at a time.',
        );
      if (body.length === 0 || body.length > BATCH_SIZE)
        return refuse(response, 400, InvalidRequest, `A batch has from 1 to ${BATCH_SIZE} messages.`);
      // Each message counts against the rate limit.
      for (let counted = 1; counted < body.length; counted++) await admitCaller(parts, bearer);
      response.setMaxListeners(0);
    }

    const keyOf = (id: RequestId) => JSON.stringify([bearer, request.get('mcp-session-id'), id]);
    for (const message of messages) {
      const notice = cancellation.safeParse(message).data;
      if (notice) running.cancel(keyOf(notice.params.requestId));
      if (handshake.safeParse(message).success) response.set('mcp-session-id', randomUUID());
    }

    const openFor = (id: RequestId): Open => {
      if (caller instanceof CommonsError) return () => Promise.reject(caller);
      const cancelled = running.add(keyOf(id), response);
      const wanted = () => AbortSignal.any([whileWanted(parts, caller, response), cancelled]);
      return (action, subject = {}) => openCall(parts, caller, { action, subject, whileWanted: wanted });
    };
    const hasAudience = 'by' in caller && caller.audience !== null;
    const makeServer = () => mcpServer(tools, openFor, parts.log, hasAudience);
    return toNodeHandler({ fetch: (web) => answer(makeServer, web, body) })(request, response, body);
  };
}
