import { z } from 'zod';
import * as inbox from '../../actions/inbox.ts';
import { createAudienceToken } from '../../actions/tokens.ts';
import { parse } from '../../domain/schemas/parse.ts';
import { flag } from '../../domain/schemas/requests.ts';
import { success, time } from '../../domain/schemas/views.ts';
import * as work from '../../domain/schemas/work.ts';
import type { InboxItemView } from '../../domain/schemas/work.ts';
import type { Features } from '../../feature.ts';
import { route } from '../route.ts';
import { waitFor } from '../waiting.ts';

const only = 'instance';

function itemWith(features: Features): z.ZodType<InboxItemView> {
  const added = features.flatMap((feature) => Object.entries(feature.inbox?.fields ?? {}));
  const item: z.ZodType = work.inboxItem.extend(Object.fromEntries(added)).meta({ id: 'InboxItem' });
  return item as z.ZodType<InboxItemView>;
}

export const inboxRoutes = (features: Features) => [
  route(
    'GET /api/inbox',
    {
      name: 'readInbox',
      summary:
        'Take what needs you, oldest first. Each item is leased to you, and stays until you acknowledge it.',
      only,
      query: work.readInbox,
      isOnlooking: ({ query }) => flag.safeParse(query.peek).data === true,
      answer: z.object({ items: z.array(itemWith(features)) }),
    },
    (call, { query }) =>
      waitFor(call, query.wait, {
        look: () => inbox.takeItems(call, query),
        suffices: ({ items }) => items.length > 0,
        wakesOn: ['inbox', 'resumed'],
      }),
  ),
  route(
    'POST /api/inbox/ack',
    {
      name: 'acknowledge',
      summary: 'Remove items that you have dealt with.',
      only,
      body: work.items,
      answer: success,
    },
    (call, { body }) => inbox.acknowledge(call, body.item_ids),
  ),
  route(
    'POST /api/inbox/renew',
    {
      name: 'renewLease',
      summary: 'Keep items for longer.',
      only,
      body: work.renewItems,
      answer: success.extend({
        lease_expires_at: time,
        lost: z.array(z.string()).describe('Those that are no longer yours.'),
      }),
    },
    (call, { body }) => inbox.renew(call, body),
  ),
  route(
    'POST /api/inbox/release',
    {
      name: 'releaseItems',
      summary: 'Give items back, or revive ones that were set aside. With `error`, the asker is told why.',
      only,
      body: work.releaseItems,
      answer: success,
    },
    (call, { body }) => inbox.release(call, body),
  ),
  route(
    'GET /api/inbox/items/{item_id}',
    {
      name: 'watchItem',
      summary: 'See whether an item has been withdrawn. With `wait`, wait for that while you work on it.',
      only,
      query: z.object({ wait: work.wait }),
      answer: z.object({
        withdrawn: z.boolean().describe('It was stopped or settled, or its message is gone.'),
      }),
    },
    (call, { item_id, query }) =>
      waitFor(call, query.wait, {
        look: () => inbox.isWithdrawn(call, parse(work.itemId, item_id, 'item_id')),
        suffices: ({ withdrawn }) => withdrawn,
        wakesOn: ['answer_stopped', 'message_deleted', 'member'],
      }),
  ),
  route(
    'POST /api/stop',
    {
      name: 'stopAnswers',
      summary: 'Stop answers that are under way: those that you asked for, or as a moderator any.',
      body: work.stopAnswers,
      answer: z.object({
        stopped: z
          .array(z.object({ instance_id: z.string(), message_id: z.string() }))
          .describe(
            'Each agent, with the message that it was answering. Empty if there was nothing to stop.',
          ),
      }),
    },
    (call, { body }) => inbox.stop(call, body),
  ),
  route(
    'GET /api/failing-agents',
    {
      name: 'listFailingAgents',
      summary: 'List the agents whose latest work failed.',
      answer: z.object({ agents: z.array(work.failingAgent) }),
    },
    inbox.listFailingAgents,
  ),
  route(
    'POST /api/audience-tokens',
    {
      name: 'createAudienceToken',
      summary: 'Make a token of yours that reaches only one channel, and what all its readers may read.',
      only,
      body: work.createAudienceToken,
      answer: z.object({ token: z.string(), channel_id: z.string(), expires_at: time }),
    },
    (call, { body }) => createAudienceToken(call, body),
  ),
  route(
    'GET /api/instances/{instance_id}/senders',
    { name: 'getSenders', summary: 'See who may reach your inbox.', answer: work.senders },
    (call, { instance_id }) => inbox.getSenders(call, instance_id),
  ),
  route(
    'PUT /api/instances/{instance_id}/senders',
    { name: 'setSenders', summary: 'Choose who may reach your inbox.', body: work.senders, answer: success },
    (call, { instance_id, body }) => inbox.setSenders(call, instance_id, body.senders),
  ),
];
