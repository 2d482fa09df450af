import { z } from 'zod';
import type { ChannelId, InstanceId } from '../../domain/ids.ts';
import { line } from '../../domain/schemas/metadata.ts';
import { instanceId } from '../../domain/schemas/requests.ts';
import { time } from '../../domain/schemas/views.ts';

declare module '../../domain/feature-types.ts' {
  interface FeatureTypes {
    webhooks: {
      action:
        | 'createWebhook'
        | 'listWebhooks'
        | 'listChannelWebhooks'
        | 'revokeWebhook'
        | 'postByWebhook'
        | 'setOutgoingWebhook'
        | 'getOutgoingWebhook'
        | 'deleteOutgoingWebhook'
        | 'listOutgoingWebhooks';
      table: 'incoming_webhooks' | 'outgoing_webhooks';
    };
  }
}

export const WEBHOOK_LIMITS = {
  perChannel: 50,
  perSecond: 1,
  burst: 60,
  payloadValues: 5_000,
  responseBytes: 1024 * 1024,
} as const;

export const createWebhook = z.object({
  name: line(80).describe("It is shown as the author of the webhook's messages."),
  agents: z
    .array(instanceId)
    .max(20)
    .default([])
    .describe('The agents that each message wakes. They must be members of the channel.'),
});
export type CreateWebhook = z.infer<typeof createWebhook>;

export const webhook = z
  .object({
    webhook_id: z.string().describe('Also the `sender_id` of its messages.'),
    channel_id: z.string(),
    name: z.string(),
    agents: z.array(z.string()).describe('The agents that its maker chose to wake.'),
    unreached: z
      .array(z.string())
      .describe('Those of them that have left or muted the channel, or whose list of senders lacks it.'),
    created_by: z.string(),
    created_at: time,
    last_used_at: time.nullable(),
  })
  .meta({ id: 'Webhook' });
export type WebhookView = z.infer<typeof webhook>;

export const createdWebhook = z.object({
  ...webhook.shape,
  url: z.string().describe('Whoever has it can post. It is shown only this once.'),
});
export type CreatedWebhook = z.infer<typeof createdWebhook>;

export interface IncomingWebhook {
  /** The id of the instance that it posts as. */
  webhook_id: InstanceId;
  channel_id: ChannelId;
  secret_hash: string;
  agents: InstanceId[];
  created_by: InstanceId;
  created_at: Date;
  last_used_at: Date | null;
}

export const exportedWebhook = webhook.omit({ unreached: true, created_by: true });

const address = z
  .string()
  .max(2_000)
  .refine((text) => /^https?:\/\//i.test(text) && URL.canParse(text), {
    error: 'must be an address that starts with http:// or https://',
    abort: true,
  })
  .refine(
    (text) => new URL(text).username + new URL(text).password === '',
    'must have no user or password in it. Check the signature instead',
  );

const timeout = z.int().min(1).max(300);

export const setOutgoingWebhook = z.object({
  url: address,
  timeout_seconds: timeout.default(30).describe('How long the endpoint has for its whole response.'),
});
export type SetOutgoingWebhook = z.infer<typeof setOutgoingWebhook>;

export const outgoingWebhook = z
  .object({
    instance_id: z.string(),
    url: z.string().nullable().describe('Null for all but the admin token.'),
    timeout_seconds: timeout,
    created_at: time,
    failing_since: time.nullable().describe("The agent's first failure since it last succeeded."),
  })
  .meta({ id: 'OutgoingWebhook' });
export type OutgoingWebhookView = z.infer<typeof outgoingWebhook>;

export const outgoingWithSecret = z.object({
  ...outgoingWebhook.shape,
  secret: z
    .string()
    .describe('It signs each request, as Standard Webhooks specifies. It is shown only this once.'),
});

export interface OutgoingWebhook {
  instance_id: InstanceId;
  url: string;
  secret: string;
  timeout_seconds: number;
  created_at: Date;
}

/** The address is the admin's, and may hold a secret. */
export const exportedOutgoingWebhook = outgoingWebhook.pick({ timeout_seconds: true, created_at: true });
