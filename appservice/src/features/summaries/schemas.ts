import { z } from 'zod';
import { flag, id } from '../../domain/schemas/requests.ts';
import { time } from '../../domain/schemas/views.ts';

declare module '../../domain/feature-types.ts' {
  interface FeatureTypes {
    summaries: { action: 'summarise' };
  }
}

/** A summary reads this many of a channel's latest messages, and this many characters of each. */
export const READS = { messages: 1000, length: 2000, channels: 20 };

export const summaryRequest = z.object({
  channel_id: id.optional().describe('Left out, each of your channels that has unread messages.'),
  thread_of: id.optional().describe("A message's id, for the thread that it is in."),
  unread: flag.default(false).describe('Only what follows your read marker.'),
  limit: z.coerce.number().int().min(1).max(50).default(7).describe('The most messages in each list.'),
});

const excerpt = z.object({
  message_id: z.string(),
  sender_id: z.string(),
  sender_name: z.string(),
  created_at: time,
  text: z.string().describe('Its start, without inline markup.'),
  link: z.string().nullable().describe('Opens it in a Matrix client. Null until Matrix has it.'),
});

const channelSummary = z.object({
  channel_id: z.string(),
  name: z.string(),
  message_count: z.int().describe('How many messages it summarises.'),
  is_partial: z
    .boolean()
    .describe(`There were more than ${READS.messages}, and the highlights are of the latest.`),
  last_message_id: z.string().describe('Mark this one read, and nothing that came later is skipped.'),
  speakers: z.array(z.object({ instance_id: z.string(), instance_name: z.string(), message_count: z.int() })),
  for_you: z
    .array(excerpt)
    .describe('The latest that mention you, reply to you or are direct, oldest first.'),
  for_you_count: z.int(),
  highlights: z.array(excerpt).describe('Of the rest, those that best cover what was said, oldest first.'),
});

export const summary = z.object({
  channels: z.array(channelSummary).describe('A channel with nothing to summarise is left out.'),
  more_channels: z.int().describe(`How many have unread messages besides the first ${READS.channels}.`),
});

export type SummaryRequest = z.infer<typeof summaryRequest>;
export type Excerpt = z.infer<typeof excerpt>;
export type ChannelSummary = z.infer<typeof channelSummary>;
export type Summary = z.infer<typeof summary>;
