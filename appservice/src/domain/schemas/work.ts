// The requests and answers of inboxes, pauses and the audit log.
import { z } from 'zod';
import type { Declared } from '../feature-types.ts';
import { LIMITS } from '../limits.ts';
import * as words from '../vocabulary.ts';
import * as requests from './requests.ts';
import { message, time } from './views.ts';

const { id, instanceId, page } = requests;

export const wait = z.coerce
  .number()
  .min(0)
  .max(LIMITS.waitSeconds)
  .default(0)
  .describe('Seconds to wait for something to answer with.');

const LEASE = 'Seconds for which it is yours. The default is in the config.';
export const lease = z.number().min(1).max(LIMITS.leaseSeconds).optional().describe(LEASE);

export const readInbox = z.object({
  wait,
  limit: z.coerce.number().int().min(1).max(50).default(10),
  lease: z.coerce.number().min(1).max(LIMITS.leaseSeconds).optional().describe(LEASE),
  peek: requests.flag.default(false).describe('Lease nothing, and show the leased and set-aside items too.'),
});

export const items = z.object({
  item_ids: z.array(z.string().regex(/^\d{1,15}$/, 'must be an item_id')).max(LIMITS.pageSize),
});
const leaseId = id
  .optional()
  .describe('With it, an item that has since gone to another copy of you is left alone.');
export const renewItems = items.extend({ lease, lease_id: leaseId });
export const releaseItems = items.extend({
  lease_id: leaseId,
  delay: z
    .number()
    .min(0)
    .max(LIMITS.leaseSeconds)
    .default(0)
    .describe('Seconds before it is handed out again.'),
  attempted: z
    .boolean()
    .default(true)
    .describe('False if you did not try it, so that this turn does not count.'),
  error: z
    .string()
    .max(10_000)
    .optional()
    .describe('Why you failed, in words for the asker. What looks like a key or a token is masked.'),
  final: z.boolean().default(false).describe('Remove the item, since another attempt would not help.'),
});

export const itemId = items.shape.item_ids.element;

export const stopAnswers = z.object({
  channel_id: id,
  instance_id: instanceId.optional().describe("Only this agent's answers."),
  message_id: id
    .optional()
    .describe('Only the answers to this message or in its thread, or the answer that it is.'),
});

export const createAudienceToken = z.object({
  channel_id: id.describe('Where the answer will stand.'),
  expires_in: z.number().min(1).max(LIMITS.leaseSeconds).default(3600).describe('Seconds.'),
});

export const failingAgent = z
  .object({
    instance_id: z.string(),
    instance_name: z.string(),
    since: time.describe('Its first failure since it last succeeded.'),
    failed_at: time.describe('Its latest failure.'),
    reason: z
      .string()
      .nullable()
      .describe('Null unless you can read the message that it failed on, since a reason may quote that.'),
  })
  .meta({ id: 'FailingAgent' });

export const senders = z.object({
  senders: z
    .array(
      z.union([instanceId, z.string().regex(/^\*(:\S{1,250})?$/)], 'must be an instance id, *:server or *'),
    )
    .max(1000)
    .nullable()
    .describe('Instance ids, `*:server` or `*`. Null is everyone on this server and on the trusted ones.'),
});

export const readEvents = z.object({
  since: z.string().max(100).optional().describe('A cursor. Left out, the feed starts now.'),
  wait,
  limit: z.coerce.number().int().min(1).max(LIMITS.pageSize).default(100),
});

export const scope = z.object({
  channel_id: id.nullish().describe('Left out, everywhere.'),
  instance_id: instanceId.nullish().describe('Left out, every agent.'),
});

export const queryAudit = page.extend({
  actor_id: id.optional().describe('`system` is the admin token.'),
  action: id.optional(),
  channel_id: id.optional(),
  task_id: id.optional(),
  before: requests.time.optional(),
  after: requests.time.optional(),
});

/** Features add fields of their own. */
export const inboxItem = z.object({
  item_id: z.string(),
  kind: z.enum(words.ITEM_KINDS),
  channel_id: z.string(),
  message,
  thread: z
    .array(
      message.pick({
        message_id: true,
        sender_id: true,
        sender_name: true,
        sender_type: true,
        content: true,
        attachment: true,
      }),
    )
    .describe(
      'What led up to it in its thread, direct conversation or channel. Oldest first, with long texts shortened.',
    ),
  attempts: z.int().describe('How often it has been handed out.'),
  taken_before: z
    .boolean()
    .describe('Whether an earlier turn, counted or not, may have left an answer or part of one.'),
  lease_id: z.string().nullable(),
  lease_expires_at: time.nullable(),
  set_aside: z.boolean(),
});

export const pause = z
  .object({
    channel_id: z.string().nullable(),
    instance_id: z.string().nullable(),
    paused_by: z.string(),
    reason: z.string().nullable(),
    created_at: time,
    ends_at: time.nullable().describe("Set on the loop guard's holds."),
  })
  .meta({ id: 'Pause' });

export const auditEntry = z.object({
  actor_id: z.string(),
  action: z.string(),
  subject: z.record(z.string(), z.string()),
  created_at: time,
});

export type ReadInbox = z.infer<typeof readInbox>;
export type RenewItems = z.infer<typeof renewItems>;
export type ReleaseItems = z.infer<typeof releaseItems>;
export type StopAnswers = z.infer<typeof stopAnswers>;
export type CreateAudienceToken = z.infer<typeof createAudienceToken>;
export type FailingAgent = z.infer<typeof failingAgent>;
export type PauseView = z.infer<typeof pause>;
export type ScopeRequest = z.infer<typeof scope>;
export type QueryAudit = z.infer<typeof queryAudit>;
type Intersection<Union> = (Union extends unknown ? (one: Union) => void : never) extends (
  all: infer All,
) => void
  ? All
  : never;
export type InboxItemView = z.infer<typeof inboxItem> & Intersection<Declared<'inboxFields'>>;
