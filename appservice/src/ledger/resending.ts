// What our users sent in plain after a person had encrypted the room, and before the Commons had heard of that.
import type { ChannelId, EventId, RoomId } from '../domain/ids.ts';
import type { KnownEvent, Message } from '../domain/model.ts';
import { queueForDigest } from '../store/digests.ts';
import { knownAmong, liveEventsOf } from '../store/events.ts';
import { getMessage, rewriteMessage, updateMessage } from '../store/messages.ts';
import { revisionAt } from '../store/revisions.ts';
import { redactDigest } from './digests.ts';
import { redact } from './lookups.ts';
import { dropReaction } from './reactions.ts';
import type { Tx } from './tx.ts';

/** Sends those messages and edits again from the mirror, now encrypted, and redacts the plain events. */
export async function resendEncrypted(
  tx: Tx,
  channelId: ChannelId,
  roomId: RoomId,
  plain: EventId[],
): Promise<void> {
  const live = (await knownAmong(tx.db, roomId, plain))
    .filter(({ redacted }) => !redacted)
    .sort((a, b) => a.id - b.id);
  for (const event of live) if (event.kind === 'digest') await resendDigest(tx, channelId, event);
  const events = live.filter(({ kind }) => kind === 'message' || kind === 'edit');
  for (const [id, ofMessage] of Map.groupBy(events, (event) => event.message_id)) {
    const message = id === null ? null : await getMessage(tx.db, id);
    // A proposal's record and votes point at its event, so that has to stay.
    if (!message || message.deleted_at || message.metadata.pattern_proposal) continue;
    const { message_id, content, metadata, mentions, edited_at, sender_id: by } = message;
    // This seals the row, now that the channel is encrypted.
    await rewriteMessage(tx.db, message_id, { content, metadata, mentions }, edited_at);
    if (ofMessage.some(({ kind }) => kind === 'message')) await resendMessage(tx, roomId, message);
    else {
      await resendEdit(tx, message, plain);
      for (const event of ofMessage) await redact(tx, event, { channelId, by });
    }
  }
}

/** Its messages are sealed, and go into the next digest. */
async function resendDigest(tx: Tx, channelId: ChannelId, digest: KnownEvent): Promise<void> {
  for (const id of digest.quotes ?? []) {
    const message = await getMessage(tx.db, id);
    if (!message || message.deleted_at) continue;
    const { content, metadata, mentions, edited_at, seq } = message;
    await rewriteMessage(tx.db, id, { content, metadata, mentions }, edited_at);
    await queueForDigest(tx.db, message, seq);
  }
  await redactDigest(tx, digest, channelId);
}

/** It goes with its present text, so its edits are not needed. Clients drop the reactions along with the old event. */
async function resendMessage(tx: Tx, room_id: RoomId, message: Message): Promise<void> {
  const { message_id, channel_id: channelId, sender_id: by } = message;
  await updateMessage(tx.db, message_id, { delivery: 'pending', event_id: null });
  await tx.enqueue({ channelId, by }, { op: 'message', messageId: message_id });
  for (const event of await liveEventsOf(tx.db, message_id, { room_id })) {
    const { kind, sender_id: instance_id, reaction_type } = event;
    if (kind === 'message' || kind === 'edit') await redact(tx, event, { channelId, by });
    else if (instance_id !== null && reaction_type !== null)
      await dropReaction(tx, channelId, { message_id, instance_id, reaction_type });
  }
}

/** Clients show the edit that was sent last, so only the latest version is sent again. */
async function resendEdit(tx: Tx, message: Message, plain: EventId[]): Promise<void> {
  const { message_id: messageId, channel_id: channelId, sender_id: by, stream } = message;
  const latest = await revisionAt(tx.db, messageId, 'last');
  if (!latest)
    await tx.enqueue({ channelId, by }, { op: 'stream', messageId, last: stream !== 'open', silent: true });
  else if (latest.event_id !== null && plain.includes(latest.event_id))
    await tx.enqueue({ channelId, by }, { op: 'edit', messageId, revisionId: latest.id });
}
