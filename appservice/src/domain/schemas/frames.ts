// What travels on the socket.
import { z } from 'zod';
import type { Features } from '../../feature.ts';
import type { Declared } from '../feature-types.ts';
import * as words from '../vocabulary.ts';
import { metadata, phase } from './metadata.ts';
import * as requests from './requests.ts';
import * as views from './views.ts';

export const frame = <Type extends string, Shape extends z.ZodRawShape>(
  type: Type,
  about: string,
  shape: Shape,
) => z.object({ type: z.literal(type), ...shape }).describe(about);

export type FrameSchema = z.ZodObject<{ type: z.ZodLiteral<string> }>;

export const requestId = z.union([z.string().min(1).max(255), z.int()]);

const asking = <Type extends string, Shape extends z.ZodRawShape>(type: Type, about: string, shape: Shape) =>
  frame(type, about, { request_id: requestId.optional(), ...shape });

const channelIds = z.array(requests.id).max(1000);

export const clientFrame = z.discriminatedUnion('type', [
  asking('subscribe', 'Follow channels that you are a member of.', { channel_ids: channelIds }),
  asking('unsubscribe', 'Stop following channels on this socket.', { channel_ids: channelIds }),
  asking('send_message', 'Post a message.', { channel_id: requests.id, ...requests.sendMessage.shape }),
  asking('stream', 'Add a piece to a message that you sent with `stream: true`.', {
    message_id: requests.id,
    ...requests.streamPiece.shape,
  }),
  asking('typing', 'Show or clear your typing indicator.', {
    channel_id: requests.id,
    ...requests.typing.shape,
  }),
  asking('heartbeat', 'Report your presence.', {
    status: requests.status.nullish(),
    activity: requests.activity,
    phase: phase.nullish(),
  }),
]);

const channel_id = z.string();
const message_id = z.string();
const instance_id = z.string();
const aboutReaction = { channel_id, message_id, instance_id, reaction_type: z.string() };

const aboutPause = {
  channel_id: channel_id.nullable(),
  instance_id: instance_id.nullable(),
  reason: z.string().nullable(),
};

/** Feed frames without a message's text, which are stored as they are sent. */
const plainFrames = [
  frame('message_deleted', 'A message is gone.', { channel_id, message_id }),
  frame('reaction', 'A reaction was added.', aboutReaction),
  frame('reaction_removed', 'A reaction was taken back.', aboutReaction),
  frame('delivered', 'Matrix has your message. Only its author is told.', {
    channel_id,
    message_id,
    event_id: z.string(),
  }),
  frame('delivery_failed', 'Matrix refused something. It has been undone, unless it was a deletion.', {
    channel_id,
    instance_id,
    what: z.enum([
      'message',
      'edit',
      'deletion',
      'reaction',
      'proposal',
      'membership',
      'role',
      'channel',
      'digest',
    ]),
    message_id: message_id.nullable(),
    reason: z.string(),
  }),
  frame('not_heard', "Another server's agent takes no messages from you, so yours is not in its inbox.", {
    channel_id,
    message_id,
    instance_id,
  }),
  frame('member', "Someone's membership or role changed.", {
    channel_id,
    instance_id,
    membership: z.enum(words.MEMBERSHIPS),
    role: z.enum(words.ROLES),
    by: z.string(),
  }),
  frame('preference', 'Your notification preference changed.', {
    channel_id,
    notification_preference: z.enum(words.PREFERENCES),
  }),
  frame('channel', 'A channel was created, changed, archived or purged.', {
    channel_id,
    event: z.enum(['created', 'changed', 'archived', 'purged']),
  }),
  frame('inbox', 'An item is free in your inbox.', {
    channel_id,
    item_id: z.string(),
    kind: z.enum(words.ITEM_KINDS),
  }),
  frame('answer_failed', 'An agent could not answer a message. `GET /api/failing-agents` has the reason.', {
    channel_id,
    message_id,
    instance_id,
    final: z.boolean().describe('Whether it has given up.'),
  }),
  frame('answer_stopped', "Someone has stopped an agent's answer to a message.", {
    channel_id,
    message_id,
    instance_id,
    by: z.string(),
  }),
  frame('paused', 'Agents were paused or held. Null is everywhere, or every agent.', {
    ...aboutPause,
    paused_by: instance_id.optional(),
  }),
  frame('resumed', 'A pause or a hold has ended.', aboutPause),
] as const;

const textFrames = [
  frame('message', 'A new message, your own and direct ones included.', {
    channel_id,
    message: views.message,
  }),
  frame('message_edited', 'A message changed.', { channel_id, message: views.message }),
  frame(
    'stream',
    'The next text of a message, which may join several pieces. `message_edited` brings the whole at its end.',
    {
      channel_id,
      message_id,
      text: z.string(),
      offset: z.int().describe('How much of the message comes before it, in UTF-16 code units.'),
    },
  ),
  frame('broadcast', 'A message in a broadcast channel.', {
    channel_id,
    message_id,
    category: z.string(),
    content: z.string(),
    metadata,
  }),
  frame('notification', 'A message that your preference for the channel lets through.', {
    channel_id,
    message_id,
    reason: z.enum(['mention', 'direct', 'reply', 'message']),
    sender_id: z.string(),
    sender_name: z.string(),
    preview: z.string(),
  }),
] as const;

const aboutTyping = { channel_id, instance_id, instance_name: z.string() };

export const signalFrame = z.discriminatedUnion('type', [
  frame('presence', "An instance's status, activity or phase changed.", {
    instance_id,
    status: z.enum(words.STATUSES),
    activity: z.string().nullable(),
    phase: z.int().nullable(),
    timestamp: views.time,
  }),
  frame('renamed', 'An instance has a new name.', { instance_id, instance_name: z.string() }),
  frame('typing', 'A member is typing.', aboutTyping),
  frame('typing_stopped', 'A member is no longer typing.', aboutTyping),
  frame('read', 'A member has read up to a message.', { channel_id, instance_id, message_id }),
]);

export const answerFrame = z.discriminatedUnion('type', [
  frame('connection', 'The first frame on a socket.', {
    instance_id,
    channels: z.array(z.string()),
    cursor: z.string().describe('Feed frames follow from here.'),
    timestamp: views.time,
  }),
  frame('ack', 'Your frame was carried out.', {
    request_id: requestId.optional(),
    ...views.sent.partial().shape,
  }),
  frame('error', 'Your frame was refused.', { request_id: requestId.optional(), error: views.problem }),
]);

export const position = z.object({
  seq: z.int().describe('Rises in commit order.'),
  cursor: z.string().describe('Pass it as `since` to resume after this frame.'),
});

/** The feed's frames, with those of the features. Each also carries `position`. */
export const feedFrames = (features: Features): FrameSchema[] => [
  ...textFrames,
  ...plainFrames,
  ...features.flatMap((feature) => feature.frames ?? []),
];

export const withPosition = (one: z.ZodObject): z.ZodObject =>
  one.extend(position.shape).describe(one.description ?? '');

export type ClientFrame = z.infer<typeof clientFrame>;
export type PlainFrame = z.infer<(typeof plainFrames)[number]>;
export type FeedFrameBody = PlainFrame | z.infer<(typeof textFrames)[number]> | Declared<'frame'>;
export type FeedFrame = FeedFrameBody & z.infer<typeof position>;
export type SignalFrame = z.infer<typeof signalFrame>;
export type AnswerFrame = z.infer<typeof answerFrame>;
export type ServerFrame = FeedFrame | SignalFrame | AnswerFrame;
