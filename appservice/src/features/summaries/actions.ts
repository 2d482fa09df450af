import { findMessage, readerOf } from '../../actions/access.ts';
import type { Call } from '../../actions/call.ts';
import { isCommand } from '../../domain/commands.ts';
import { CommonsError } from '../../domain/errors.ts';
import type { ChannelId } from '../../domain/ids.ts';
import { plainText, withoutReasoning } from '../../domain/markdown.ts';
import { clip } from '../../domain/storable.ts';
import { permalink } from '../../matrix/commands/command.ts';
import { unreadCounts } from '../../store/channels.ts';
import { highlightsOf } from './highlights.ts';
import { type ChannelSummary, type Excerpt, READS, type Summary, type SummaryRequest } from './schemas.ts';
import { addressedIn, latestIn, type Line, linesAmong, type Range } from './store.ts';

const EXCERPT_LENGTH = 280;

const speakersOf = (lines: Line[]): ChannelSummary['speakers'] =>
  [...Map.groupBy(lines, (line) => line.sender_id)]
    .map(([instance_id, said]) => ({
      instance_id,
      instance_name: said[0]?.sender_name ?? instance_id,
      message_count: said.length,
    }))
    .sort((one, other) => other.message_count - one.message_count);

/** Null if the range has no messages. Commands to the bot are no part of a conversation. */
export async function summariseRange(
  call: Call,
  range: Range,
  limit: number,
): Promise<ChannelSummary | null> {
  const { db, by, names } = call;
  const { channel } = await readerOf(call, range.channelId);
  const latest = await latestIn(db, by, range, READS.messages + 1);
  const lines = latest
    .slice(0, READS.messages)
    .filter((line) => !isCommand(line.content))
    .reverse();
  const [last] = latest;
  if (!last || lines.length === 0) return null;

  const isAllForReader = channel.dm_pair !== null && range.afterSeq !== null;
  const addressed = isAllForReader
    ? lines.map((line) => line.message_id).reverse()
    : (await addressedIn(db, by, range))
        .filter((line) => !isCommand(line.content))
        .map((line) => line.message_id);
  const shown = addressed.slice(0, limit);
  const rest = lines.filter((line) => !shown.includes(line.message_id));
  const excerpt = ({ message_id, sender_id, sender_name, created_at, content, event_id }: Line): Excerpt => ({
    message_id,
    sender_id,
    sender_name,
    created_at: created_at.toISOString(),
    text: clip(plainText(withoutReasoning(content).slice(0, READS.length)), EXCERPT_LENGTH),
    link: channel.room_id && event_id && permalink(channel.room_id, event_id, names.server),
  });
  return {
    channel_id: channel.channel_id,
    name: channel.name,
    message_count: lines.length,
    is_partial: latest.length > READS.messages,
    last_message_id: last.message_id,
    speakers: speakersOf(lines),
    for_you: (await linesAmong(db, shown)).map(excerpt),
    for_you_count: addressed.length,
    highlights: (rest.length <= limit ? rest : highlightsOf(rest, limit)).map(excerpt),
  };
}

async function unreadIn(call: Call, channelId: ChannelId): Promise<Range> {
  const { member } = await readerOf(call, channelId);
  if (member?.membership !== 'join')
    throw new CommonsError('invalid_request', 'unread: only a member of the channel has a read marker.');
  return { channelId, threadId: null, afterSeq: member.last_read_seq };
}

/** The caller's channels that have unread messages. Direct conversations come first, and then the busiest. */
export async function unreadChannels({ db, by }: Call): Promise<ChannelId[]> {
  const rank = ({ channel_type }: { channel_type: string }) => Number(channel_type !== 'dm');
  return (await unreadCounts(db, by))
    .filter((one) => one.unread_count > 0)
    .sort((one, other) => rank(one) - rank(other) || other.unread_count - one.unread_count)
    .map((one) => one.channel_id);
}

export async function summariseUnread(call: Call, channelIds: ChannelId[], limit: number): Promise<Summary> {
  const channels: ChannelSummary[] = [];
  for (const channelId of channelIds.slice(0, READS.channels)) {
    const one = await summariseRange(call, await unreadIn(call, channelId), limit);
    if (one) channels.push(one);
  }
  channels.sort((one, other) => Number(other.for_you_count > 0) - Number(one.for_you_count > 0));
  return { channels, more_channels: Math.max(0, channelIds.length - READS.channels) };
}

export async function summarise(call: Call, request: SummaryRequest): Promise<Summary> {
  const { thread_of, unread, limit } = request;
  const message = thread_of === undefined ? null : (await findMessage(call.db, call.by, thread_of)).message;
  const channelId = message?.channel_id ?? request.channel_id;
  if (channelId === undefined) return summariseUnread(call, await unreadChannels(call), limit);
  if (channelId !== (request.channel_id ?? channelId))
    throw new CommonsError('invalid_request', 'thread_of: that message is in another channel.');

  const range = unread ? await unreadIn(call, channelId) : { channelId, afterSeq: null };
  const threadId = message && (message.thread_id ?? message.message_id);
  const one = await summariseRange(call, { ...range, threadId }, limit);
  return { channels: one ? [one] : [], more_channels: 0 };
}
