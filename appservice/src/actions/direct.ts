import { CommonsError, notFound } from '../domain/errors.ts';
import { type ChannelId, isVirtual, type MessageId, SYSTEM } from '../domain/ids.ts';
import type { Channel } from '../domain/model.ts';
import { iso, presentMessage } from '../domain/present.ts';
import type { History, Page, SendDirect } from '../domain/schemas/requests.ts';
import { ensureConversation } from '../ledger/channels.ts';
import type { Tx } from '../ledger/tx.ts';
import * as channels from '../store/channels.ts';
import { readHistory } from '../store/history.ts';
import { allMembers } from '../store/members.ts';
import { getMessage, hideMessages } from '../store/messages.ts';
import { toPage } from '../store/paging.ts';
import {
  answersEncrypted,
  assertStaysEncrypted,
  findInstance,
  reachable,
  readerOf,
  withoutAudience,
} from './access.ts';
import { type Call, performed, SUCCESS } from './call.ts';
import { markRead, withCanonicalIds } from './reading.ts';
import { sendMessage } from './sending.ts';

export async function conversationWith({ by, db }: Call, tx: Tx, given: string): Promise<Channel> {
  if (by === SYSTEM)
    throw new CommonsError('forbidden', "The admin token has no conversations. Use an instance's token.");
  const other = await reachable(tx, given);
  if (other === by)
    throw new CommonsError('invalid_request', 'A direct message needs someone other than yourself.');
  if (!isVirtual(by) && !isVirtual(other))
    throw new CommonsError('forbidden', 'Write to a person in your Matrix client.');
  // The transaction may have no audience, so that it can reach the conversation.
  const handle = tx.db.withAudience(db.audience);
  const conversation = await ensureConversation(tx, by, other, await answersEncrypted(handle));
  await assertStaysEncrypted(handle, conversation);
  return conversation;
}

export const sendDirect = (call: Call, { to_instance_id, ...draft }: SendDirect) =>
  sendMessage(
    withoutAudience(call),
    async (tx) => (await conversationWith(call, tx, to_instance_id)).channel_id,
    draft,
  );

async function existingConversation(call: Call, given: string): Promise<Channel | null> {
  const other = await findInstance(call, given);
  const channel = await channels.channelOfPair(call.db, channels.pairOf(call.by, other.instance_id));
  return channel && (await readerOf(call, channel.channel_id)).channel;
}

export async function readConversation(call: Call, given: string, request: History) {
  const channel = await existingConversation(call, given);
  if (!channel) return { messages: [], pagination: toPage([], request, () => null).pagination };
  const filters = withCanonicalIds(call, request);
  const { items, pagination } = await readHistory(call.db, call.by, channel.channel_id, filters);
  const members = await allMembers(call.db, channel.channel_id);
  const messages = items.map((message) => {
    const to = message.sender_id === call.by ? call.names.canonical(given) : call.by;
    const recipient = members.find((member) => member.instance_id === to);
    const read_at = recipient && recipient.last_read_seq >= message.seq ? iso(recipient.last_read_at) : null;
    return { ...presentMessage(message), from_instance_id: message.sender_id, to_instance_id: to, read_at };
  });
  return { messages, pagination };
}

export async function listConversations(call: Call, page: Page) {
  const { items, pagination } = await channels.listConversations(call.db, call.by, page);
  const conversations = items.map(({ last_id, last_message_at, ...conversation }) => ({
    ...conversation,
    last_message_at: last_message_at.toISOString(),
  }));
  return { conversations, pagination };
}

export async function markConversationRead(call: Call, given: string, id: MessageId | null) {
  const channel = await existingConversation(call, given);
  return channel ? markRead(call, channel.channel_id, id) : SUCCESS;
}

export async function hideFromCaller(
  { by }: Call,
  tx: Tx,
  channel_id: ChannelId,
  id: MessageId | null,
): Promise<void> {
  for (const message_id of await hideMessages(tx.db, channel_id, by, id)) {
    tx.tellInstance(channel_id, by, { type: 'message_deleted', channel_id, message_id });
  }
}

/** Deletes one message, or with no id all of them so far, for the caller's side alone. */
export async function deleteForCaller(call: Call, given: string, id: MessageId | null) {
  const channel = await existingConversation(call, given);
  if (id !== null && (!channel || (await getMessage(call.db, id))?.channel_id !== channel.channel_id)) {
    throw notFound('message in this conversation', id);
  }
  return channel ? performed(call, (tx) => hideFromCaller(call, tx, channel.channel_id, id)) : SUCCESS;
}
