import { EventEmitter } from 'node:events';
import { toNodeHandler } from '@modelcontextprotocol/node';
import { createMcpHandler } from '@modelcontextprotocol/server';
import type { Request, Response } from 'express';
import { z } from 'zod';
import { CommonsError } from '../../domain/errors.ts';
import { SYSTEM } from '../../domain/ids.ts';
import { LIMITS } from '../../domain/limits.ts';
import { parseJson } from '../../domain/schemas/parse.ts';
import { isDeeperThan } from '../../domain/storable.ts';
import { admitCaller, type ApiParts, openCall } from '../calls.ts';
import { bearerOf, readText, whileWanted } from '../http.ts';
import { mcpServer, toolsOf } from './server.ts';
import type { Open } from './tool.ts';

const requestId = z.union([z.string(), z.number()]);
const toolCall = z.object({ method: z.literal('tools/call'), id: requestId });
const cancellation = z.object({
  method: z.literal('notifications/cancelled'),
  params: z.object({ requestId }),
});

/**
 * Streamable HTTP with no sessions, so a client outlives a restart of the service. Every request needs a
 * token, which a web page cannot borrow, so its Host and Origin do not matter.
 */
export function mcpEndpoint(parts: ApiParts) {
  const tools = toolsOf(parts.context.ledger.features);
  // Older clients cancel with a request of its own, and keep the first open. Its wait must not take an item.
  const cancellations = new EventEmitter().setMaxListeners(0);

  return async (request: Request, response: Response): Promise<void> => {
    const bearer = bearerOf(request.headers);
    const caller = await admitCaller(parts, bearer).catch((error: unknown) => {
      if (error instanceof CommonsError && error.code === 'rate_limited') return error;
      throw error;
    });
    if ('by' in caller && caller.by === SYSTEM) {
      throw new CommonsError('forbidden', "MCP takes an agent's token. `commons agent add NAME` makes one.");
    }
    await readText(request, response);
    const body = request.method === 'POST' ? parseJson(String(request.body ?? '')) : undefined;
    // One request is one unit of the rate limit.
    if (Array.isArray(body))
      throw new CommonsError('invalid_request', 'Send one message at a time, not a batch.');
    // The SDK would overflow its stack. What is only a little too deep is left to the tool, which names the field.
    if (isDeeperThan(4 * LIMITS.metadataDepth, body))
      throw new CommonsError(
        'invalid_request',
        `The request is more than ${LIMITS.metadataDepth} levels deep. Flatten it.`,
      );
    const call = toolCall.safeParse(body).data;
    // For a tool call it is left to the tool, so that the model reads it.
    if (caller instanceof CommonsError && !call) throw caller;

    const cancelled = new AbortController();
    const keyOf = (id: string | number) => JSON.stringify([bearer, id]);
    const notice = cancellation.safeParse(body).data;
    if (notice) cancellations.emit(keyOf(notice.params.requestId));
    if (call) {
      const cancel = cancelled.abort.bind(cancelled);
      cancellations.once(keyOf(call.id), cancel);
      response.once('close', () => cancellations.off(keyOf(call.id), cancel));
    }

    const open: Open = (action, subject = {}) =>
      caller instanceof CommonsError
        ? Promise.reject(caller)
        : openCall(parts, caller, {
            action,
            subject,
            whileWanted: () => AbortSignal.any([whileWanted(parts, caller, response), cancelled.signal]),
          });
    const hasAudience = 'by' in caller && caller.audience !== null;
    const handler = createMcpHandler(() => mcpServer(tools, open, parts.log, hasAudience));
    await toNodeHandler(handler)(request, response, body);
  };
}
