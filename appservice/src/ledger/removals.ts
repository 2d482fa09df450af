import type { EventRedacted, MessageDeleted, Origin } from '../domain/facts.ts';
import { type InstanceId, isVirtual, type MessageId, SYSTEM } from '../domain/ids.ts';
import type { KnownEvent, Message } from '../domain/model.ts';
import { asidesQuoting, describeEvent, getEvent, liveEventsOf } from '../store/events.ts';
import { blankMessage, getMessage } from '../store/messages.ts';
import { discardParked } from '../store/parked.ts';
import { deleteReactions } from '../store/reactions.ts';
import { deleteRevisions } from '../store/revisions.ts';
import { followRedaction, redactDigest } from './digests.ts';
import { showLatestRevision } from './edits.ts';
import { queueFileDeletion } from './files.ts';
import { channelOf, redact } from './lookups.ts';
import { forgetPoll } from './polls.ts';
import { dropReaction, eventsBehind } from './reactions.ts';
import type { Tx } from './tx.ts';

type Who = Pick<MessageDeleted, 'channelId' | 'by'>;

/** Takes a message out of the mirror. */
async function blank(tx: Tx, message: Message, by: InstanceId): Promise<void> {
  const { message_id, channel_id } = message;
  await blankMessage(tx.db, message_id, tx.now);
  await deleteRevisions(tx.db, { message_id });
  await deleteReactions(tx.db, { message_id });
  await forgetPoll(tx, message);
  tx.tellMembers(channel_id, { type: 'message_deleted', channel_id, message_id });
  for (const aside of await asidesQuoting(tx.db, message_id)) {
    if (aside.kind === 'digest') await redactDigest(tx, aside, aside.channel_id);
    else await redact(tx, aside, { channelId: aside.channel_id, by: SYSTEM });
  }

  await tx.callHooks('messageDeleted', message, by);
}

/** Deletes a message without redacting it. An erasure or an expiry deals with its events separately. */
export async function forgetMessage(tx: Tx, id: MessageId): Promise<void> {
  const message = await getMessage(tx.db, id);
  if (!message || message.deleted_at) return;
  await blank(tx, message, SYSTEM);
  await queueFileDeletion(tx);
}

/** An event still on its way to Matrix is redacted when it is confirmed. */
export async function deleteMessage(tx: Tx, fact: MessageDeleted): Promise<void> {
  const message = await getMessage(tx.db, fact.messageId);
  if (!message || message.deleted_at) return;
  const { message_id } = message;
  await blank(tx, message, fact.by);

  // Redacting a message leaves its edits readable, so they go too, if we can speak for anyone who may.
  const { room_is_ours, steward_id } = await channelOf(tx, fact);
  const by = [fact.by, message.sender_id, ...(room_is_ours && steward_id !== null ? [steward_id] : [])].find(
    isVirtual,
  );
  for (const event of await liveEventsOf(tx.db, message_id)) {
    if (by !== undefined && (event.kind === 'message' || event.kind === 'edit'))
      await redact(tx, event, { channelId: fact.channelId, by });
  }
  await queueFileDeletion(tx);
}

export async function redactEvent(tx: Tx, fact: EventRedacted, origin: Origin): Promise<void> {
  if (!origin) return;
  const key = { roomId: origin.roomId, eventId: fact.eventId };
  const event = await getEvent(tx.db, key);
  if (event?.redacted) return;
  await describeEvent(tx.db, key, { kind: event?.kind ?? 'tombstone', redacted: true });
  await discardParked(tx.db, key);
  if (event) await undo(tx, event, fact);
}

/** Takes back what a redacted event did. */
export async function undo(tx: Tx, event: KnownEvent, { channelId, by }: Who): Promise<void> {
  if (event.kind === 'digest') return followRedaction(tx, event, { channelId, by });
  if (event.kind === 'edit') {
    await deleteRevisions(tx.db, { channel_id: channelId, event_id: event.event_id });
    await queueFileDeletion(tx);
  }
  const { message_id, sender_id, reaction_type } = event;
  if (message_id === null) return;

  if (event.kind === 'message') {
    await deleteMessage(tx, { kind: 'message_deleted', channelId, by, messageId: message_id });
  } else if (event.kind === 'edit') {
    const message = await getMessage(tx.db, message_id);
    if (message) await showLatestRevision(tx, message);
  } else if (sender_id !== null && reaction_type !== null) {
    const key = { message_id, instance_id: sender_id, reaction_type };
    if ((await eventsBehind(tx, key)).length === 0) await dropReaction(tx, channelId, key);
  } else {
    await tx.callHooks('eventRedacted', event, by);
  }
}
