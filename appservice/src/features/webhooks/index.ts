// Webhooks that post into a channel in Slack's form, and webhooks to which an agent's inbox items are posted.
import type { Feature } from '../../feature.ts';
import { discardUnreadable } from '../../store/keys.ts';
import { webhook } from './commands.ts';
import { startDeliveries } from './deliveries.ts';
import { webhookEndpoint } from './endpoint.ts';
import { eraseWebhooks, hooks } from './hooks.ts';
import { routes } from './routes.ts';
import { exportedOutgoingWebhook, exportedWebhook } from './schemas.ts';
import { agentsWithWebhooks, deleteOutgoing, findOutgoing, NAME_OF_WEBHOOK, sealings } from './store.ts';

export const webhooks = {
  routes: { Webhooks: routes },
  endpoints: webhookEndpoint,
  commands: { webhook },
  neverPaused: ['postByWebhook', 'revokeWebhook'],
  needsOwnToken: ['createWebhook', 'listWebhooks'],
  hooks,
  startClients: startDeliveries,
  describeAgents: async (db) =>
    new Map((await agentsWithWebhooks(db)).map((id) => [id, 'answers by webhook'])),
  // A maker can give a webhook any name, even a member's.
  decorate: (_ledger, { sender_id }, { metadata }) =>
    Promise.resolve(metadata.webhook_id === sender_id ? { label: 'webhook' } : null),
  sealings,
  // Matrix does not hold them, so a rebuild keeps those that it can read.
  replay: () => ({ facts: {}, clear: (tx) => discardUnreadable(tx.db, 'outgoing_webhooks') }),
  tables: {
    incoming_webhooks: {
      export: {
        name: 'webhooks',
        record: exportedWebhook,
        computed: { name: NAME_OF_WEBHOOK },
        whose: 'created_by = ?',
      },
      erase: eraseWebhooks,
    },
    outgoing_webhooks: {
      export: { name: 'outgoing_webhooks', record: exportedOutgoingWebhook, whose: 'instance_id = ?' },
      erase: (ledger, id, until) =>
        ledger.write(async ({ db }) => {
          const set = await findOutgoing(db, id);
          if (set && set.created_at <= until) await deleteOutgoing(db, id);
        }),
    },
  },
} satisfies Feature<'webhooks'>;
