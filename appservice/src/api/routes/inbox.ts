import { z } from 'zod';
import * as inbox from '../../actions/inbox.ts';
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
      summary: 'Give items back, or revive ones that were set aside.',
      only,
      body: work.releaseItems,
      answer: success,
    },
    (call, { body }) => inbox.release(call, body),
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
