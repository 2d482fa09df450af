import type { OutgoingWebhookView, WebhookView } from '../../../src/features/webhooks/schemas.ts';
import type { List } from '../../data/api.ts';
import { type Source, STALE } from '../../data/resource.ts';
import { OFTEN_MS } from '../agents/sources.ts';

/** A webhook joins its channel when it is added, and leaves when it is revoked. */
export const incoming: Source<List<WebhookView>> = {
  key: 'webhooks',
  load: (api, pages) => api.list('webhooks', 'webhooks', {}, pages),
  follow: (all, frame) =>
    frame.type === 'member' || (frame.type === 'message' && frame.message.metadata.webhook_id) ? STALE : all,
};

export const outgoing: Source<OutgoingWebhookView[]> = {
  key: 'outgoing webhooks',
  load: async (api) => (await api.get<{ webhooks: OutgoingWebhookView[] }>('outgoing-webhooks')).webhooks,
  rereadMs: OFTEN_MS,
};

export const pathOf = (channelId: string): string => `channels/${encodeURIComponent(channelId)}/webhooks`;
