// A message whose text comes in pieces.
import { assertFitsInEvent } from '../domain/limits.ts';
import type { Message } from '../domain/model.ts';
import { getMessage, rewriteMessage, updateMessage } from '../store/messages.ts';
import { appendText, deleteStream, saveStream, streamsToTend } from '../store/streams.ts';
import { mentionsOf, notify } from './messages.ts';
import { reachAddressees } from './posting.ts';
import { channelOf } from './targets.ts';
import type { Tx } from './tx.ts';

/** Returns the message with the piece. An empty one only shows that its writer is still there. */
export async function appendPiece(tx: Tx, message: Message, text: string): Promise<Message> {
  const { channel_id, message_id } = message;
  const content = message.content + text;
  assertFitsInEvent(content, message.metadata, []);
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

/** Only now is it known whom the message mentions, so only now are they told. */
export async function closeStream(tx: Tx, open: Message, stream: 'complete' | 'abandoned'): Promise<void> {
  const { channel_id: channelId, message_id, sender_id: by, content, metadata } = open;
  await deleteStream(tx.db, message_id);
  await updateMessage(tx.db, message_id, { stream });
  if (open.deleted_at) return;
  const mentions = await mentionsOf(tx, { channelId, by }, open);
  await rewriteMessage(tx.db, message_id, { content, metadata, mentions }, null);
  if (open.delivery === 'failed') return;

  const message = { ...open, mentions, stream };
  const channel = await channelOf(tx, { channelId });
  tx.tellMembers(channelId, { type: 'message_edited', message_id });
  notify(
    tx,
    channel,
    message,
    open.parent_message_id === null ? null : await getMessage(tx.db, open.parent_message_id),
  );
  await tx.enqueue({ channelId, by }, { op: 'stream', messageId: message_id, last: true });
  await reachAddressees(tx, channel, message, false);
}

export const silentSince = ({ config }: Pick<Tx, 'config'>): Date =>
  new Date(Date.now() - config.agents.stream_idle_seconds * 1000);

/** Closes the abandoned, and has Matrix shown the rest as they stand, with one edit waiting at most. */
export async function tendStreams(tx: Tx): Promise<void> {
  const deadline = silentSince(tx);
  for (const stream of await streamsToTend(tx.db, deadline)) {
    const message = await getMessage(tx.db, stream.message_id);
    if (!message) continue;
    const { channel_id: channelId, sender_id: by, message_id: messageId } = message;
    if (stream.heard_at < deadline) {
      await closeStream(tx, message, 'abandoned');
    } else {
      await saveStream(tx.db, { ...stream, grown: false });
      await tx.enqueue({ channelId, by }, { op: 'stream', messageId, last: false });
    }
  }
}
