import { notFound } from '../domain/errors.ts';
import type { ChannelId, InstanceId, MessageId } from '../domain/ids.ts';
import type { Message } from '../domain/model.ts';
import { assertRole, mayRead } from '../domain/permissions.ts';
import { presentMessage } from '../domain/present.ts';
import { inherited } from '../domain/schemas/metadata.ts';
import type { History, Page } from '../domain/schemas/requests.ts';
import type { Ledger } from '../ledger/ledger.ts';
import { unreadCounts } from '../store/channels.ts';
import * as store from '../store/history.ts';
import { advanceReadMarker } from '../store/members.ts';
import { getMessage as getStoredMessage, latestMessage } from '../store/messages.ts';
import { revisionsOf } from '../store/revisions.ts';
import { accessTo, findMessage, readerOf } from './access.ts';
import { type Call, SUCCESS } from './call.ts';

/** Lets a filter name a virtual user by its Matrix id. */
export const withCanonicalIds = <Filters extends History>({ names }: Call, filters: Filters): Filters => ({
  ...filters,
  from: filters.from && names.canonical(filters.from),
  addressed_to: filters.addressed_to && names.canonical(filters.addressed_to),
});

export async function readHistory(call: Call, channelId: ChannelId, request: History) {
  await readerOf(call, channelId);
  const { items, pagination } = await store.readHistory(
    call.db,
    call.by,
    channelId,
    withCanonicalIds(call, request),
  );
  return { messages: items.map(presentMessage), pagination };
}

export const getMessage = async (call: Call, id: MessageId) =>
  presentMessage((await findMessage(call.db, call.by, id)).message);

/** The replies to a deleted message can still be read. Its place is then null. */
export async function readThread(call: Call, id: MessageId, page: Page) {
  const stored = await getStoredMessage(call.db, id);
  const readable = stored && (await accessTo(call.db, call.by, stored.channel_id, () => true));
  if (!readable || !mayRead(readable)) throw notFound('message', id);
  const parent = await store.messageShownTo(call.db, call.by, id);
  const { items, pagination } = await store.readReplies(call.db, call.by, id, page);
  if (!parent && items.length === 0) throw notFound('message', id);
  return { parent: parent && presentMessage(parent), replies: items.map(presentMessage), pagination };
}

export async function readRevisions(call: Call, id: MessageId) {
  const { message } = await findMessage(call.db, call.by, id);
  const stored = await revisionsOf(call.db, id);
  const all = stored.length > 0 ? stored : [{ ...message, written_at: message.created_at }];
  const revisions = all.map(({ content, metadata, written_at }) => ({
    content,
    metadata: metadata ?? inherited(all[0]?.metadata),
    written_at: written_at.toISOString(),
  }));
  return { revisions };
}

/** A marker only moves forward. */
export async function readUpTo(
  ledger: Ledger,
  instance_id: InstanceId,
  { channel_id, message_id, seq }: Pick<Message, 'channel_id' | 'message_id' | 'seq'>,
): Promise<void> {
  const moved = await advanceReadMarker(ledger.db, channel_id, instance_id, seq);
  if (moved) ledger.emit('signal', { type: 'read', channel_id, instance_id, message_id });
}

export async function markRead(call: Call, channelId: ChannelId, id: MessageId | null) {
  assertRole(await readerOf(call, channelId), 'observer', 'mark messages as read');
  const message = await (id === null ? latestMessage(call.db, channelId) : getStoredMessage(call.db, id));
  if (id !== null && message?.channel_id !== channelId) throw notFound('message in this channel', id);
  if (message) await readUpTo(call.ledger, call.by, message);
  return SUCCESS;
}

export async function countUnread(call: Call) {
  const all = await unreadCounts(call.db, call.by);
  const sum = (counts: typeof all) => counts.reduce((total, { unread_count }) => total + unread_count, 0);
  const { direct = [], other = [] } = Object.groupBy(all, (one) =>
    one.channel_type === 'dm' ? 'direct' : 'other',
  );
  const by_channel = Object.fromEntries(other.map((one) => [one.channel_id, one.unread_count]));
  return { total_unread: sum(all), by_channel, dm_unread: sum(direct) };
}
