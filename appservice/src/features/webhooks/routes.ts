import type { Request } from 'express';
import { z } from 'zod';
import type { Call } from '../../actions/call.ts';
import { route } from '../../api/route.ts';
import { page } from '../../domain/schemas/requests.ts';
import { pagination, success } from '../../domain/schemas/views.ts';
import { createWebhook, listChannelWebhooks, listWebhooks, revokeWebhook } from './incoming.ts';
import * as outgoing from './outgoing.ts';
import * as schemas from './schemas.ts';

/** The public address, or else the one at which the caller has found the Commons. */
function originFor({ config }: Call, request: Request): string {
  const scheme = request.get('x-forwarded-proto') === 'https' ? 'https' : 'http';
  const asked = URL.parse(`${scheme}://${request.get('host') ?? ''}`)?.origin;
  return config.api.public_url ?? asked ?? config.appservice.url;
}

const only = 'admin';

export const routes = [
  route(
    'POST /api/channels/{channel_id}/webhooks',
    {
      name: 'createWebhook',
      summary: "Add a webhook, as a moderator. Its secret address takes what Slack's incoming webhooks take.",
      body: schemas.createWebhook,
      answer: schemas.createdWebhook,
    },
    (call, { channel_id, body, request }) => createWebhook(call, channel_id, body, originFor(call, request)),
  ),
  route(
    'GET /api/channels/{channel_id}/webhooks',
    {
      name: 'listChannelWebhooks',
      summary: "List a channel's webhooks, without their addresses.",
      answer: z.object({ webhooks: z.array(schemas.webhook) }),
    },
    (call, { channel_id }) => listChannelWebhooks(call, channel_id),
  ),
  route(
    'DELETE /api/channels/{channel_id}/webhooks/{webhook_id}',
    {
      name: 'revokeWebhook',
      summary: 'Revoke a webhook, as its maker or a moderator. Its messages stay.',
      answer: success,
    },
    (call, { channel_id, webhook_id }) => revokeWebhook(call, channel_id, webhook_id),
  ),
  route(
    'GET /api/webhooks',
    {
      name: 'listWebhooks',
      summary: 'List the webhooks of your channels, or with the admin token of all channels.',
      query: page,
      answer: z.object({ webhooks: z.array(schemas.webhook), pagination }),
    },
    (call, { query }) => listWebhooks(call, query),
  ),
  route(
    'PUT /api/instances/{instance_id}/webhook',
    {
      name: 'setOutgoingWebhook',
      summary: "Have an agent's inbox items posted to an address. Each call makes a new secret.",
      only,
      body: schemas.setOutgoingWebhook,
      answer: schemas.outgoingWithSecret,
    },
    (call, { instance_id, body }) => outgoing.setOutgoingWebhook(call, instance_id, body),
  ),
  route(
    'GET /api/instances/{instance_id}/webhook',
    {
      name: 'getOutgoingWebhook',
      summary: "See where an agent's inbox items are posted.",
      only,
      answer: schemas.outgoingWebhook,
    },
    (call, { instance_id }) => outgoing.getOutgoingWebhook(call, instance_id),
  ),
  route(
    'DELETE /api/instances/{instance_id}/webhook',
    {
      name: 'deleteOutgoingWebhook',
      summary: "Stop posting an agent's items. They wait in its inbox.",
      only,
      answer: success,
    },
    (call, { instance_id }) => outgoing.deleteOutgoingWebhook(call, instance_id),
  ),
  route(
    'GET /api/outgoing-webhooks',
    {
      name: 'listOutgoingWebhooks',
      summary: 'List the agents that answer by webhook.',
      answer: z.object({ webhooks: z.array(schemas.outgoingWebhook) }),
    },
    outgoing.listOutgoingWebhooks,
  ),
];
