// What a Matrix client sent, where that is more than text or a file. It stands in a message's metadata as `sent_as`.
import { z } from 'zod';
import type { Metadata } from './schemas/metadata.ts';

const poll = z.object({
  type: z.literal('poll'),
  question: z.string(),
  answers: z.array(z.object({ id: z.string(), text: z.string() })),
  max_selections: z.number(),
  /** Clients show its votes only once it has ended. */
  undisclosed: z.boolean(),
});

const sentAs = z.discriminatedUnion('type', [
  poll,
  z.object({ type: z.literal('poll_vote'), answers: z.array(z.string()) }),
  z.object({ type: z.enum(['poll_end', 'emote', 'sticker', 'spoiler', 'call']) }),
  z.object({ type: z.literal('voice'), duration_ms: z.number().nullable() }),
  z.object({ type: z.literal('forward'), author: z.string() }),
  z.object({
    type: z.enum(['location', 'live_location']),
    latitude: z.number().nullable(),
    longitude: z.number().nullable(),
  }),
]);

export type SentAs = z.infer<typeof sentAs>;
export type Poll = z.infer<typeof poll>;

/** Metadata is free-form, so the key may hold anything. */
export const sentAsOf = ({ sent_as }: Metadata): SentAs | undefined =>
  sent_as === undefined ? undefined : sentAs.safeParse(sent_as).data;

export const NO_CALLS = 'Agents cannot take calls. Write, or send a voice message.';

/** What a vote and an end say while their poll is unknown, and once it has been deleted. */
export const WITHOUT_POLL = { poll_vote: 'Voted in a poll.', poll_end: 'Ended a poll.' };

/** Undefined for a message whose text is its own. That of a vote or an end is made from its poll. */
export function textWithoutPoll(metadata: Metadata): string | undefined {
  const type = sentAsOf(metadata)?.type;
  return type === 'poll_vote' || type === 'poll_end' ? WITHOUT_POLL[type] : undefined;
}
