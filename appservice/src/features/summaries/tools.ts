import { z } from 'zod';
import { markRead } from '../../actions/reading.ts';
import { member } from '../../api/mcp/describe.ts';
import { facts, fitting, handle, lines, quote, RESULT_LENGTH } from '../../api/mcp/text.ts';
import { tool } from '../../api/mcp/tool.ts';
import { counted } from '../../domain/counted.ts';
import { CommonsError } from '../../domain/errors.ts';
import { id } from '../../domain/schemas/requests.ts';
import { summarise } from './actions.ts';
import type { ChannelSummary, Excerpt } from './schemas.ts';

function describe(channel: ChannelSummary, noun: string, withLinks: boolean): string {
  const { for_you, for_you_count, highlights } = channel;
  const line = (one: Excerpt) =>
    `  ${member(one.sender_id, one.sender_name)}: ${quote(one.text, 300)} ${(withLinks && one.link) || `message ${one.message_id}`}`;
  return lines(
    facts(
      `channel ${handle(channel.channel_id)} ${quote(channel.name)}`,
      `${channel.is_partial ? 'over ' : ''}${counted(channel.message_count, noun)}`,
    ),
    for_you.length > 0 &&
      (for_you_count > for_you.length
        ? `For you, the latest ${for_you.length} of ${for_you_count}:`
        : 'For you:'),
    ...for_you.map(line),
    highlights.length > 0 && 'Highlights:',
    ...fitting(
      highlights.map(line).reverse(),
      RESULT_LENGTH - 1_000 - for_you.map(line).join().length,
    ).reverse(),
  );
}

export const tools = [
  tool(
    'catch_up',
    {
      title: 'Catch up, or summarise',
      effect: 'sets',
      description:
        'Your unread counts, what concerns you, and highlights. With channel_id or thread_of, summarises all of that.',
      input: {
        channel_id: id.optional(),
        thread_of: id.optional(),
        limit: z.int().min(1).max(20).default(8),
        links: z.boolean().default(false).describe('Give links that people can open.'),
        mark_read: z.boolean().default(false),
      },
    },
    async (open, { links, mark_read, ...request }) => {
      if (mark_read && request.thread_of !== undefined)
        throw new CommonsError('invalid_request', 'mark_read: only a whole channel can be marked as read.');
      const isUnread = (request.channel_id ?? request.thread_of) === undefined;
      const { channels, more_channels } = await summarise(await open('summarise'), {
        ...request,
        unread: false,
      });
      if (channels.length === 0) return isUnread ? 'Nothing is unread.' : 'Nothing has been said there.';

      const shown = fitting(
        channels.map((one) => describe(one, isUnread ? 'unread message' : 'message', links)),
      );
      for (const { channel_id, last_message_id } of mark_read ? channels.slice(0, shown.length) : [])
        await markRead(await open('markRead', { channel_id }), channel_id, last_message_id);
      const more = more_channels + channels.length - shown.length;
      return lines(
        ...shown,
        mark_read
          ? 'These are now marked as read.'
          : isUnread && 'To mark these as read, call with mark_read=true.',
        more > 0 && `${counted(more, 'more channel')} will follow once these are read.`,
      );
    },
  ),
];
