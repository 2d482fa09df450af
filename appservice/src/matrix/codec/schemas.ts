// The content of our events, as a well-behaved sender writes it. The decoders take more than this.
import { z } from 'zod';
import { phase } from '../../domain/schemas/metadata.ts';
import {
  CHANNEL_TYPES,
  INSTANCE_TYPES,
  MATRIX_MODES,
  MESSAGE_TYPES,
  STREAM_STATES,
} from '../../domain/vocabulary.ts';
import type { Features } from '../../feature.ts';
import { peerProfile, unheard } from './peers.ts';
import { identifier, KEY, timestamp, TYPE, userId } from './wire.ts';

export const eventId = identifier.regex(/^\$/);
export const nonce = identifier.regex(/^[^$]/).describe("With the sender's Matrix id, it gives the id.");
export const time = timestamp.describe('Milliseconds since 1970.');
export const count = z.int().min(0);

const packed = (what: string) =>
  z.string().meta({ description: `${what}, as JSON text.`, contentMediaType: 'application/json' });

export const relation = <Type extends string>(type: Type) =>
  z.object({ rel_type: z.literal(type), event_id: eventId });

export const txn = {
  [KEY.txn]: identifier.optional().describe('Lets a Commons know its own echo. Others leave it out.'),
};

const said = z.object({
  msgtype: z.string(),
  body: z.string(),
  format: z.literal('org.matrix.custom.html').optional(),
  formatted_body: z.string().optional(),
  'm.mentions': z.object({ user_ids: z.array(userId).optional() }).optional(),
  url: z.string().regex(/^mxc:/).optional(),
  file: z
    .looseObject({ url: z.string().regex(/^mxc:/) })
    .optional()
    .describe('In an encrypted room, in place of `url`.'),
  filename: z.string().optional(),
  info: z.object({ mimetype: z.string(), size: count, w: count, h: count }).partial().optional(),
  [KEY.message]: z
    .object({
      nonce,
      created_at: time,
      message_type: z.enum(MESSAGE_TYPES),
      metadata: packed("The message's metadata"),
      stream: z.enum(STREAM_STATES),
      sender: userId.describe('Who wrote it. From anyone else, the event is a forwarded copy.'),
      mention_count: count.describe("How many of `m.mentions` are the author's. The rest are only notified."),
      source_bytes: z.int().min(0).describe("How much of `body`, in UTF-8, is the author's own text."),
      reasoning: z
        .string()
        .describe("The reasoning, with its tags, that comes before `body` in the author's text."),
    })
    .partial()
    .optional(),
});

export const digestSummary = z.object({
  count: count.describe('How many messages it stands for.'),
  senders: z.array(userId).describe('The authors of those that it lists.'),
});

const inReplyTo = z.object({ event_id: eventId });

const message = said.extend({
  'm.relates_to': z
    .union([
      relation('m.thread').extend({
        is_falling_back: z.boolean().optional(),
        'm.in_reply_to': inReplyTo.optional(),
      }),
      relation('m.replace'),
      z.object({ 'm.in_reply_to': inReplyTo }),
    ])
    .optional(),
  'm.new_content': said.optional(),
  [KEY.aside]: z
    .literal(true)
    .optional()
    .describe('A notice for people, which is no message of the channel.'),
  [KEY.digest]: digestSummary
    .optional()
    .describe('In an aside: it is a digest of messages that have no events.'),
  [KEY.replyTo]: identifier.optional().describe('The id of the digested message that it replies to.'),
  [KEY.unheard]: unheard
    .optional()
    .describe('In an aside: the agents that do not take a message from its author.'),
  ...txn,
});

/** By event type. */
export const eventSchemas = (features: Features): Record<string, z.ZodType> => ({
  ...CHAT_EVENTS,
  ...Object.fromEntries(
    features
      .flatMap((feature) => Object.entries(feature.events ?? {}))
      .map(([type, { schema }]) => [type, schema]),
  ),
});

const CHAT_EVENTS = {
  'm.room.message': message.describe('A message, a reply, an edit or a file.'),
  'm.reaction': z
    .object({ 'm.relates_to': relation('m.annotation').extend({ key: z.string().min(1) }), ...txn })
    .describe('A reaction. Resonance on a proposal is a vote.'),

  [TYPE.transition]: z
    .object({
      user_id: userId,
      from_phase: phase,
      to_phase: phase,
      markers_observed: z.array(z.string()),
      'm.relates_to': relation('m.reference').describe('Its announcement.'),
      ...txn,
    })
    .describe('An instance has reported a new phase.'),
  [TYPE.channel]: z
    .object({
      channel_id: identifier,
      channel_type: z.enum(CHANNEL_TYPES),
      is_persistent: z.boolean(),
      metadata: packed("The channel's metadata"),
      pattern_threshold: z.int().min(1).nullable(),
      pattern_human_votes: count.nullable(),
      pattern_defaults: z
        .object({ threshold: z.int().min(1), human_votes: count })
        .optional()
        .describe('What holds where the two fields above are null. It is written while federation is open.'),
      thread_replies: z.boolean().optional(),
      matrix_mode: z.enum(MATRIX_MODES).optional(),
      created_by: userId,
      created_at: time,
      archived_at: time.nullable(),
    })
    .describe("State, with an empty key: the settings of the room's channel."),
  [TYPE.instance]: z
    .object({
      name: z.string().min(1),
      instance_type: z.enum(INSTANCE_TYPES),
      metadata: packed("The instance's metadata").optional(),
      [KEY.commons]: peerProfile
        .optional()
        .describe("What a Commons' bot says to the other Commons in a room."),
    })
    .describe("State, keyed by its sender's Matrix id: a profile."),
  [TYPE.state]: z
    .object({ state: packed('A ConsciousnessState of the OpenAPI document') })
    .describe("State in the blackboard, keyed by its sender's Matrix id: what it reports about itself."),

  [TYPE.nudge]: z
    .object({})
    .describe('Says nothing. It makes a server that has just joined fetch what it missed.'),
};
