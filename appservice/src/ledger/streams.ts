// A message whose text comes in pieces.
import { randomUUID } from 'node:crypto';
import { assertFitsInEvent } from '../domain/limits.ts';
import type { Message } from '../domain/model.ts';
import type { Metadata } from '../domain/schemas/metadata.ts';
import { getMessage, rewriteMessage, updateMessage } from '../store/messages.ts';
import { appendText, deleteStream, type OpenStream, saveStream } from '../store/streams.ts';
import { addresseesOf, readNames } from './addressing.ts';
import { digestAgain } from './digests.ts';
import { fillInboxes } from './inbox.ts';
import { channelOf } from './lookups.ts';
import { notify } from './messages.ts';
import { serveFirst } from './people-first.ts';
import { reachAddressees } from './posting.ts';
import type { Tx } from './tx.ts';

/** Returns the message with the piece. An empty one only shows that its writer is still there. */
export async function appendPiece(tx: Tx, message: Message, text: string): Promise<Message> {
  const { channel_id, message_id } = message;
  const content = message.content + text;
  assertFitsInEvent(content, message.metadata, [], await channelOf(tx, { channelId: channel_id }));
  if (text === '') {
    await saveStream(tx.db, { message_id, heard_at: tx.now });
    return message;
  }
  await appendText(tx.db, message, text, tx.now);
  tx.tellMembers(channel_id, {
    type: 'stream',
    message_id,
    from: message.content.length,
    to: content.length,
  });
  return { ...message, content };
}

/** Returns the message with the added metadata. Readers get it with the message's end. */
export async function annotateStream(tx: Tx, open: Message, added: Metadata): Promise<Message> {
  const { message_id, content, mentions } = open;
  const metadata = { ...open.metadata, ...added };
  assertFitsInEvent(content, metadata, [], await channelOf(tx, { channelId: open.channel_id }));
  await rewriteMessage(tx.db, message_id, { content, metadata, mentions }, null);
  return { ...open, metadata };
}

/** Ends a stream that was stopped, or that another attempt will replace. Such half an answer wakes nobody. */
export async function breakOff(tx: Tx, open: Message, added: Metadata = {}): Promise<void> {
  const { channel_id: channelId, message_id, sender_id: by, content } = open;
  const metadata = { ...open.metadata, ...added };
  await deleteStream(tx.db, message_id);
  await updateMessage(tx.db, message_id, { stream: 'abandoned' });
  await rewriteMessage(tx.db, message_id, { content, metadata, mentions: [] }, null);
  if (open.delivery === 'failed') return;
  tx.tellMembers(channelId, { type: 'message_edited', message_id });
  if (open.delivery === 'digested') return digestAgain(tx, message_id);
  await tx.enqueue({ channelId, by }, { op: 'stream', messageId: message_id, last: true, silent: true });
}

/** Only now is it known whom the message mentions, so only now are they told. */
export async function closeStream(tx: Tx, open: Message, stream: 'complete' | 'abandoned'): Promise<void> {
  const { channel_id: channelId, message_id, sender_id: by, content, metadata } = open;
  await deleteStream(tx.db, message_id);
  await updateMessage(tx.db, message_id, { stream });
  if (open.deleted_at) return;
  const named = await readNames(tx, { channelId, by }, open);
  const { mentions } = named;
  await rewriteMessage(tx.db, message_id, { content, metadata, mentions }, null);
  const message = { ...open, mentions, stream };
  const channel = await channelOf(tx, { channelId });
  // An inbox hides the items of a failed message, and shows them once it is retried.
  if (open.delivery === 'failed') {
    await fillInboxes(tx, message, await addresseesOf(tx, channel, message));
    return;
  }
  tx.tellMembers(channelId, { type: 'message_edited', message_id });
  const parent = open.parent_message_id === null ? null : await getMessage(tx.db, open.parent_message_id);
  notify(tx, channel, message, parent);
  if (open.delivery === 'digested') {
    await digestAgain(tx, message_id);
  } else {
    const txnId = randomUUID();
    await tx.enqueue({ channelId, by }, { op: 'stream', messageId: message_id, last: true }, { txnId });
    await serveFirst(tx, channel, message, parent, txnId);
  }
  await tx.callHooks('streamEnded', message);
  await reachAddressees(tx, channel, message, { named });
}

export const silentSince = ({ config }: Pick<Tx, 'config'>): Date =>
  new Date(Date.now() - config.agents.stream_idle_seconds * 1000);

/** Closes a stream that is abandoned. Otherwise it has Matrix shown the text so far, with one edit waiting at most. */
export async function tendStream(tx: Tx, stream: OpenStream): Promise<void> {
  const message = await getMessage(tx.db, stream.message_id);
  if (!message) return;
  const { channel_id: channelId, sender_id: by, message_id: messageId } = message;
  if (stream.heard_at < silentSince(tx)) return closeStream(tx, message, 'abandoned');
  await saveStream(tx.db, { ...stream, grown: false });
  if (message.delivery !== 'digested')
    await tx.enqueue({ channelId, by }, { op: 'stream', messageId, last: false });
}
