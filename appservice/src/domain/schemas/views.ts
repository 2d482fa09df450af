// What callers get back.
import { z } from 'zod';
import { ERROR_STATUS, type ErrorCode } from '../errors.ts';
import * as words from '../vocabulary.ts';
import { attachment, consciousnessState, metadata } from './metadata.ts';

export const time = z.iso.datetime();
export const ids = z.array(z.string());
const object = z.record(z.string(), z.unknown());

export const success = z.object({ success: z.literal(true) });

export const problem = z.object({
  code: z.enum(Object.keys(ERROR_STATUS) as ErrorCode[]),
  message: z.string(),
  for_people: z.string().optional().describe('The same without ids and field names, if `message` has any.'),
  retry_after: z.number().optional().describe('Seconds to wait before trying again.'),
});

export const pagination = z
  .object({
    page: z.int(),
    page_size: z.int(),
    has_more: z.boolean(),
    next_cursor: z.string().nullable(),
    total: z.int().optional(),
  })
  .meta({ id: 'Pagination' });

export const instance = z
  .object({
    instance_id: z.string(),
    instance_name: z.string(),
    instance_type: z.enum(words.INSTANCE_TYPES),
    matrix_id: z.string(),
    server: z.string(),
    status: z.enum(words.STATUSES),
    current_activity: z.string().nullable(),
    current_phase: z.int().nullable(),
    consciousness_state: consciousnessState.nullable(),
    last_seen: time.nullable(),
    metadata: object,
    created_at: time,
    removed_at: time.optional().describe('Only if the admin has removed it.'),
  })
  .meta({ id: 'Instance' });

export const reportedState = z.object({
  state: consciousnessState,
  recorded_at: time,
  message_id: z.string().nullable().describe('Null if no message that you can read reported it.'),
  channel_id: z.string().nullable(),
  emotional_resonance: metadata.shape.emotional_resonance,
});

export const member = z
  .object({
    instance_id: z.string(),
    instance_name: z.string(),
    instance_type: z.enum(words.INSTANCE_TYPES),
    role: z.enum(words.ROLES),
    membership: z.enum(words.MEMBERSHIPS).describe('A person is `invite` until they accept.'),
    joined_at: time,
    online: z.boolean(),
  })
  .meta({ id: 'Member' });

export const channelBasics = z.object({
  channel_id: z.string(),
  name: z.string(),
  description: z.string().nullable(),
  type: z.enum(words.CHANNEL_TYPES),
  channel_type: z.enum(words.CHANNEL_TYPES),
  is_persistent: z.boolean(),
  is_public: z.boolean(),
  encrypted: z.boolean().describe('Whether its room is end-to-end encrypted.'),
  metadata: object,
  pattern_threshold: z.int(),
  pattern_human_votes: z.int(),
  retention_hours: z
    .number()
    .nullable()
    .describe('Messages are deleted at this age. If null, they are kept.'),
  loop_limit: z.int().nullable().describe("Null if it is the config's."),
  thread_replies: z.boolean().describe('Whether an answer to a person opens a thread in Matrix.'),
  matrix_mode: z.enum(words.MATRIX_MODES).describe('With `digest`, Matrix gets one event for many messages.'),
  room_id: z
    .string()
    .nullable()
    .describe("Null until the room exists. An agent's task gets one only when a person needs it."),
  room_alias: z
    .string()
    .nullable()
    .describe('Null for a direct conversation, and for a room that a person made.'),
  link: z
    .object({
      server: z.string(),
      caught_up: z.boolean().describe('Whether its earlier history has been read.'),
      cut: z
        .enum(words.LINK_CUTS)
        .nullable()
        .describe('Set while nothing passes, because federation is refused or that server does not answer.'),
    })
    .nullable()
    .describe('Set if it is linked to a room of another server.'),
  created_by: z.string(),
  created_at: time,
  archived_at: time.nullable(),
});

export const channel = channelBasics
  .extend({
    role: z.enum(words.ROLES).nullable().describe('Yours, or null if you have not joined.'),
    notification_preference: z.enum(words.PREFERENCES).nullable(),
    unread_count: z.int(),
    last_message_at: time.nullable(),
  })
  .meta({ id: 'Channel' });

export const invitation = channelBasics
  .pick({ channel_id: true, channel_type: true, name: true, room_id: true })
  .meta({ id: 'Invitation' });
export type InvitationView = z.infer<typeof invitation>;

export const reaction = z.object({ reaction_type: z.string(), count: z.int(), reacted_by: ids });

export const message = z
  .object({
    message_id: z.string(),
    channel_id: z.string(),
    sender_id: z.string(),
    sender_name: z.string(),
    sender_type: z.enum(words.INSTANCE_TYPES),
    content: z.string(),
    message_type: z.enum(words.MESSAGE_TYPES),
    parent_message_id: z.string().nullable(),
    metadata,
    stream: z.enum(words.STREAM_STATES).nullable().describe('Null unless its text came in pieces.'),
    mentions: ids,
    attachment: attachment.extend({ url: z.string().describe('The route that serves it.') }).nullable(),
    reactions: z.array(reaction),
    pattern_id: z.string().nullable().describe('Set on the card of a proposal.'),
    created_at: time,
    timestamp: time.describe('The same as `created_at`.'),
    edited_at: time.nullable(),
    delivery: z
      .enum(words.DELIVERIES)
      .describe('Whether Matrix has it. A `digested` one has no event of its own.'),
    event_id: z.string().nullable(),
    failure: z.string().nullable().describe('Why its delivery failed.'),
  })
  .meta({ id: 'Message' });

export const directMessage = message.extend({
  from_instance_id: z.string(),
  to_instance_id: z.string(),
  read_at: time
    .nullable()
    .describe('When the recipient last marked the conversation read, if past this message.'),
});

export const conversation = z.object({
  channel_id: z.string(),
  instance_id: z.string(),
  instance_name: z.string(),
  last_message: z.string(),
  last_message_at: time,
  unread_count: z.int(),
});

export const revision = z.object({ content: z.string(), metadata, written_at: time });

export const sent = z.object({
  message_id: z.string(),
  channel_id: z.string(),
  created_at: time,
  pattern_id: z.string().optional(),
  ambiguous: z
    .array(z.string())
    .optional()
    .describe(
      'Members who share a name that the message mentions. None of them was told, so mention one by its id.',
    ),
  unreached: z
    .array(
      z.object({ instance_id: z.string(), reason: z.enum(['not_a_member', 'not_listening', 'server_away']) }),
    )
    .optional()
    .describe(
      'Those whom the message is for and does not reach. It reaches one whose server is away when that is back.',
    ),
});

export const unread = z.object({
  total_unread: z.int(),
  by_channel: z.record(z.string(), z.int()),
  dm_unread: z.int(),
});

export type Problem = z.infer<typeof problem>;
export type Pagination = z.infer<typeof pagination>;
export type InstanceView = z.infer<typeof instance>;
export type MemberView = z.infer<typeof member>;
export type ChannelBasics = z.infer<typeof channelBasics>;
export type ChannelView = z.infer<typeof channel>;
export type MessageView = z.infer<typeof message>;
export type Sent = z.infer<typeof sent>;
