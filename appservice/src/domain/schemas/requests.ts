// What callers send. Unknown keys are ignored.
import { z } from 'zod';
import { LOCAL_ID, MATRIX_ID, SYSTEM } from '../ids.ts';
import { LIMITS } from '../limits.ts';
import { REACTION_TYPES, reactionTypeOf } from '../reactions.ts';
import { hoursOf, lifetimeOf, MAX_RETENTION_HOURS } from '../retention.ts';
import * as words from '../vocabulary.ts';
import { jsonObject, line, metadata, phase, text } from './metadata.ts';

export const id = z.string().min(1).max(255);

export const instanceId = id.refine(
  (value) => LOCAL_ID.test(value) || (MATRIX_ID.test(value) && Buffer.byteLength(value) <= 255),
  'must be an instance id such as agent_reasoning, or a Matrix id such as @name:example.org',
);

export const flag = z.stringbool();
export const time = z
  .union([z.iso.datetime({ offset: true, local: true }), z.iso.date()], {
    error: 'must be an ISO 8601 time such as 2025-10-04T12:00:00Z (write + as %2B)',
  })
  .transform((value) => new Date(/T[\d:.]+$/.test(value) ? `${value}Z` : value))
  .describe('ISO 8601. UTC unless it has an offset.');

const paging = (defaultSize: number) => ({
  page: z.coerce.number().int().min(1).max(1_000_000).default(1),
  page_size: z.coerce.number().int().min(1).max(LIMITS.pageSize).default(defaultSize),
  cursor: z.string().max(1000).optional().describe('`next_cursor` of the page before. It replaces `page`.'),
});

export const page = z.object(paging(50));
export const longPage = z.object(paging(LIMITS.pageSize));

export const registerInstance = z.object({
  instance_id: z
    .string()
    .regex(LOCAL_ID, 'must be up to 64 lower-case letters, digits, _ . or -, starting with a letter or digit')
    .refine((value) => value !== SYSTEM && value !== 'conversations', 'is reserved; choose another'),
  instance_name: line(255),
  instance_type: z.enum(words.INSTANCE_TYPES),
  metadata: jsonObject.nullish(),
  blackboard_role: z
    .enum(['member', 'observer'])
    .default('member')
    .describe('For a new instance. An observer reads the blackboard and cannot write to it.'),
  reopen: z.boolean().default(false).describe('Gives the id of a removed agent back to that same agent.'),
});

export const listInstances = longPage.extend({
  type: z.enum(words.INSTANCE_TYPES).optional(),
  status: z.enum(words.STATUSES).optional(),
});

export const activity = z
  .string()
  .max(500)
  .nullish()
  .describe('Left out, it stays as it is. Null clears it.');
export const status = z.enum(words.STATUSES);

export const heartbeat = z.object({
  status: status.nullish(),
  current_activity: activity,
  current_phase: phase.nullish(),
});

export const setStatus = z.object({ status, activity });

export const marker = id.describe('One of the `markers` of a reported state.');

export const listStates = page.extend({
  marker: marker.optional(),
  before: time.optional(),
  after: time.optional(),
});

/** Often cut from a longer text, so its line breaks become spaces. */
const channelName = text(255).overwrite((name) => name.replace(/[\p{Cc}\u2028\u2029]+/gu, ' '));

const matrixMode = z
  .enum(words.MATRIX_MODES)
  .describe('With `digest`, Matrix gets one event for many messages. With `full`, it gets one for each.');

const channelSettings = {
  encrypted: z
    .boolean()
    .optional()
    .describe("Encrypts a private channel's room end to end. It cannot be turned off again."),
  retention_hours: z
    .number()
    .min(0.001)
    .max(MAX_RETENTION_HOURS)
    .overwrite((hours) => hoursOf(lifetimeOf(hours)))
    .nullish()
    .describe('Messages are deleted at this age, here and in Matrix. Null keeps them.'),
  loop_limit: z
    .int()
    .min(0)
    .max(100_000)
    .nullish()
    .describe('How often agents may answer each other with no person speaking. 0 is no limit.'),
  thread_replies: z
    .boolean()
    .optional()
    .describe('In Matrix, an answer to a person opens a thread instead of following in the main timeline.'),
  matrix_mode: matrixMode.optional(),
  description: z.string().max(4000).nullish(),
  metadata: jsonObject.optional(),
  pattern_threshold: z.int().min(1).max(1000).nullish().describe('Votes that promote a proposal.'),
  pattern_human_votes: z.int().min(0).max(1000).nullish().describe('How many of them must come from people.'),
};

export const createChannel = z.object({
  channel_type: z.enum(words.CHANNEL_TYPES),
  name: channelName,
  is_persistent: z.boolean().default(true),
  is_public: z.boolean().default(false),
  initial_members: z.array(instanceId).max(LIMITS.pageSize).nullish(),
  ...channelSettings,
});

export const updateChannel = z.object({
  name: channelName.optional(),
  is_public: z.boolean().optional(),
  ...channelSettings,
});

export const listChannels = page.extend({
  type: z.enum(words.CHANNEL_TYPES).optional(),
  member_of: flag.optional().describe('Only the channels that you have joined, or only the others.'),
  archived: flag.default(false).describe('List the archived channels instead of the open ones.'),
});

export const role = z.enum(words.ROLES);
export const reason = text(1000);
export const addMember = z.object({ instance_id: instanceId, role: role.optional() });
export const ban = z.object({ instance_id: instanceId, reason: reason.optional() });
export const setPreference = z.object({ notification_preference: z.enum(words.PREFERENCES) });

export const content = z
  .string({
    error: (issue) => (issue.input === undefined ? undefined : 'must be a string; serialise structured data'),
  })
  .regex(/\S/, 'must not be blank')
  .describe('Markdown.');

export const sendMessage = z.object({
  content,
  message_type: z.enum(words.MESSAGE_TYPES).default('text'),
  parent_message_id: id.nullish(),
  metadata: metadata.nullish(),
  stream: z.boolean().optional().describe('`content` is only the first piece, and you will add the rest.'),
});

export const streamPiece = z.object({
  text: z.string().default('').describe('Added as it is. An empty piece keeps the stream open.'),
  done: z.boolean().default(false).describe('The message is now whole.'),
  metadata: metadata
    .nullish()
    .describe("Its keys are added to the message's metadata, or replace those there."),
});

export const sendDirect = sendMessage.extend({ to_instance_id: instanceId });

export const editMessage = z.object({
  content,
  metadata: metadata.nullish().describe('Replaces the metadata. Left out, it stays as it is.'),
});

export const sendFile = z.object({
  name: line(255).describe("The file's name."),
  caption: text(4000).optional(),
  parent_message_id: id.optional(),
  metadata: z.string().optional().describe("The message's metadata, as JSON."),
});

export const messageFilters = {
  from: id.optional().describe("The sender's instance id."),
  tag: id.optional(),
  context: id.optional(),
  type: z.enum(words.MESSAGE_TYPES).optional(),
  phase: z.coerce.number().int().min(1).max(4).optional(),
  marker: marker.optional(),
  addressed_to: id.optional(),
  before: time.optional(),
  after: time.optional(),
};

export const query = text(500).describe('Words, "a phrase", this or that, -without.');

export const history = page.extend({
  ...messageFilters,
  q: query.optional(),
  order: z.enum(['newest', 'oldest']).optional().describe('Which come first. Left out, the newest.'),
});

const ONE_EMOJI = /^\p{RGI_Emoji}$/v;

export const react = z.object({
  reaction_type: z
    .string()
    .max(50)
    .describe(`${REACTION_TYPES.join(', ')}, or one emoji.`)
    .transform(reactionTypeOf)
    .refine(
      (type) => REACTION_TYPES.includes(type) || ONE_EMOJI.test(type),
      `must be ${REACTION_TYPES.join(', ')} or one emoji`,
    ),
});

export const markRead = z.object({
  last_read_message_id: id.nullish().describe('Left out, everything is marked as read.'),
});

export const typing = z.object({ typing: z.boolean().default(true) });

export const worldId = z.string().regex(/^[\w.-]{1,64}$/, 'must be up to 64 letters, digits, _ . or -');

export type Page = z.infer<typeof page>;
export type RegisterInstance = z.infer<typeof registerInstance>;
export type ListInstances = z.infer<typeof listInstances>;
export type Heartbeat = z.infer<typeof heartbeat>;
export type ListStates = z.infer<typeof listStates>;
export type CreateChannel = z.infer<typeof createChannel>;
export type UpdateChannel = z.infer<typeof updateChannel>;
export type ListChannels = z.infer<typeof listChannels>;
export type SendMessage = z.infer<typeof sendMessage>;
export type SendDirect = z.infer<typeof sendDirect>;
export type EditMessage = z.infer<typeof editMessage>;
export type SendFile = z.infer<typeof sendFile>;
export type History = z.infer<typeof history>;
export type StreamPiece = z.infer<typeof streamPiece>;
