// The addresses under /a2a. The card is public, and everything else takes a token.
import { hash } from 'node:crypto';
import express, { type Router } from 'express';
import { admitCaller, type ApiParts, openCall } from '../../api/calls.ts';
import { bearerOf, whileWanted } from '../../api/http.ts';
import { CommonsError } from '../../domain/errors.ts';
import { SYSTEM } from '../../domain/ids.ts';
import { CARD_PATH, cardOf, exposedAgent, withLegacyFields } from './exposure.ts';

export function endpoints(parts: ApiParts): Router {
  const { context, log } = parts;
  const router = express.Router();

  router.get(`/a2a/:id/${CARD_PATH}`, async (request, response) => {
    const card = cardOf(context.config, await exposedAgent(context, request.params.id));
    const body = JSON.stringify(request.get('a2a-version')?.startsWith('1') ? card : withLegacyFields(card));
    response.set({ 'cache-control': 'max-age=60', etag: `"${hash('sha256', body, 'base64url')}"` });
    response.vary('A2A-Version').type('json').send(body);
  });

  router.all('/a2a/:id', async (request, response) => {
    if (request.method !== 'POST') {
      response.set('allow', 'POST');
      throw new CommonsError(
        'method_not_allowed',
        `This takes POST. An agent's card is below it, at ${CARD_PATH}.`,
      );
    }
    const caller = await admitCaller(parts, bearerOf(request.headers));
    if (caller.by === SYSTEM)
      throw new CommonsError(
        'forbidden',
        'The admin token cannot call an agent. `commons agent add NAME` makes a token for a caller.',
      );
    let wanted: AbortSignal | undefined;
    const call = await openCall(parts, caller, {
      action: 'callA2a',
      // A caller is not thereby an agent that is online and reads its inbox.
      isOnlooker: true,
      whileWanted: () => (wanted ??= whileWanted(parts, caller, response)),
    });
    const agent = await exposedAgent(call, request.params.id);
    const { answer } = await import('./json-rpc.ts');
    await answer({ ...call, subject: { instance_id: agent.instance_id } }, agent, { request, response, log });
  });
  return router;
}
