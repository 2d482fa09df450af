// Errands that add an event to a room's timeline.
import { z } from 'zod';
import { type Card, VOTERS_NAMED } from '../../domain/card.ts';
import { type EventId, type MessageId, SYSTEM } from '../../domain/ids.ts';
import type { KnownEvent, Message, MessageText } from '../../domain/model.ts';
import type { Receipt } from '../../domain/outbox.ts';
import { isJoined } from '../../domain/permissions.ts';
import { reactionLabel } from '../../domain/reactions.ts';
import { Ledger } from '../../ledger/ledger.ts';
import { getApproval } from '../../store/approvals.ts';
import { eventOfMessage, getEvent } from '../../store/events.ts';
import { getInstances } from '../../store/instances.ts';
import { getMember } from '../../store/members.ts';
import { getMessage } from '../../store/messages.ts';
import { findPattern } from '../../store/patterns.ts';
import { getReaction } from '../../store/reactions.ts';
import { getRevision, mentionedBefore, revisionsOf } from '../../store/revisions.ts';
import { withMatrixIds } from '../codec/addresses.ts';
import { relationOf } from '../codec/decode-message.ts';
import * as codec from '../codec/encode.ts';
import { KEY, type Outgoing, parseEvent } from '../codec/wire.ts';
import { Impossible, isRefusal } from '../faults.ts';
import { path } from '../homeserver.ts';
import { stewardOf, type Trip } from './courier.ts';

/** The transaction id rides along, since the homeserver leaves it out of the echo. A message's is its nonce. */
export async function send(
  { homeserver, room, entry }: Trip,
  { type, content }: Outgoing,
  at?: Date,
): Promise<Receipt> {
  const marked = entry.errand.op === 'message' ? content : { ...content, [KEY.txn]: entry.txn_id };
  return {
    roomId: room,
    eventId: await homeserver.send(entry.sender_id, room, type, entry.txn_id, marked, at),
  };
}

/** Null if the message was deleted before it was sent, or lies in a room that the channel has left. */
async function eventBehind({ ledger, room }: Trip, id: MessageId): Promise<KnownEvent | null> {
  const event = await eventOfMessage(ledger.db, room, id);
  if (!event && (await getMessage(ledger.db, id))?.delivery === 'failed') {
    throw new Impossible('the message that it belongs to was not delivered');
  }
  return event;
}

export async function cardOf({ db, names }: Ledger, { message_id }: Message): Promise<Card | null> {
  const pattern = await findPattern(db, { message_id });
  if (!pattern) return null;
  const named = pattern.voters.slice(0, VOTERS_NAMED);
  const voters = await getInstances(db, named);
  const voterNames = named.map((id) =>
    names.shown(id, voters.find((one) => one.instance_id === id)?.instance_name ?? id),
  );
  return { pattern, voterNames };
}

export async function utter(
  { ledger, channel }: Trip,
  message: Message,
  text: MessageText,
): Promise<codec.Utterance> {
  const { db, names } = ledger;
  const people = await getInstances(db, text.mentions);
  const nameOf = new Map(people.map((person) => [person.instance_id, person.instance_name]));
  const mentioned = text.mentions.map((id) => ({
    instanceId: id,
    matrixId: names.matrixId(id),
    name: nameOf.get(id) ?? id,
  }));
  const card = message.message_type === 'pattern' ? await cardOf(ledger, message) : null;
  const approval =
    text.metadata.event_type === 'approval_requested' ? await getApproval(db, message.message_id) : null;
  return {
    message,
    text: { ...text, metadata: withMatrixIds(text, message.sender_id, names) },
    mentioned,
    direct: channel.dm_pair !== null,
    card,
    approvalExpires: approval?.expires_at,
  };
}

export async function sendMessage(trip: Trip<'message'>): Promise<Receipt | null> {
  const { db } = trip.ledger;
  const message = await getMessage(db, trip.entry.errand.messageId);
  if (!message || message.deleted_at) return null;
  // Edits that wait behind it will bring it up to date. One that is sent again has none waiting.
  const [original, ...edits] = message.edited_at ? await revisionsOf(db, message.message_id) : [];
  const awaitsEdit = original && edits.some((edit) => edit.event_id === null);
  const text = awaitsEdit ? { ...original, metadata: original.metadata ?? {} } : message;

  const parent =
    message.parent_message_id === null ? null : await eventBehind(trip, message.parent_message_id);
  const thread = parent && { root: parent.thread_root ?? parent.event_id, parent: parent.event_id };
  const at = trip.entry.errand.backdated && message.created_at;
  const receipt = await send(trip, codec.encodeMessage(await utter(trip, message, text), thread), at);
  return { ...receipt, threadRoot: thread?.root ?? null };
}

export async function sendEdit(trip: Trip<'edit'>): Promise<Receipt | null> {
  const { db } = trip.ledger;
  const { messageId, revisionId } = trip.entry.errand;
  const [message, revision] = await Promise.all([getMessage(db, messageId), getRevision(db, revisionId)]);
  const original = revision && (await eventBehind(trip, messageId));
  if (!message || !revision || !original) return null;
  const utterance = await utter(trip, message, {
    ...revision,
    metadata: revision.metadata ?? message.metadata,
  });
  const known = await mentionedBefore(db, revision);
  return send(trip, codec.encodeEdit(utterance, original.event_id, known));
}

/** Shows a streamed message as it now stands. Only the last of these edits mentions anyone. */
export async function sendStream(trip: Trip<'stream'>): Promise<Receipt | null> {
  const { messageId, last } = trip.entry.errand;
  const message = await getMessage(trip.ledger.db, messageId);
  const due = message && !message.deleted_at && !message.edited_at && (last || message.stream === 'open');
  const original = due && (await eventBehind(trip, messageId));
  return original
    ? send(trip, codec.encodeEdit(await utter(trip, message, message), original.event_id, []))
    : null;
}

/** Where the bot is not, as in a direct conversation, the steward lends its voice. */
export async function sendAside(trip: Trip<'aside'>): Promise<void> {
  const { ledger, homeserver, entry, room } = trip;
  const about = await eventOfMessage(ledger.db, room, entry.errand.messageId);
  const voice = isJoined(await getMember(ledger.db, entry.channel_id, SYSTEM)) ? SYSTEM : stewardOf(trip);
  const { type, content } = codec.encodeAside(
    entry.errand.text,
    about?.event_id ?? null,
    about?.thread_root ?? null,
  );
  await homeserver.send(voice, room, type, entry.txn_id, content);
}

/** Also one that has been taken back: an earlier try may have landed, and only its id lets it be redacted. */
export async function sendReaction(trip: Trip<'reaction'>): Promise<Receipt | null> {
  const { ledger, entry, room } = trip;
  const { messageId, reactionType } = entry.errand;
  const row = await getReaction(ledger.db, {
    message_id: messageId,
    instance_id: entry.sender_id,
    reaction_type: reactionType,
  });
  const target = row?.confirmed ? null : await eventBehind(trip, messageId);
  if (!target || target.redacted) return null;
  try {
    return await send(trip, codec.encodeReaction(target.event_id, reactionType));
  } catch (error) {
    if (!isRefusal(error, 'M_DUPLICATE_ANNOTATION')) throw error;
  }
  const eventId = await findReaction(trip, target.event_id, reactionLabel(reactionType));
  const doomed = eventId === null || (await getEvent(ledger.db, { roomId: room, eventId }))?.redacted;
  return doomed ? null : { roomId: room, eventId };
}

const relations = z.object({
  chunk: z.array(z.unknown().transform(parseEvent)),
  next_batch: z.string().optional(),
});

async function findReaction(
  { homeserver, ledger, entry, room }: Trip,
  target: EventId,
  key: string,
): Promise<EventId | null> {
  const sender = ledger.names.matrixId(entry.sender_id);
  const endpoint = path`/v1/rooms/${room}/relations/${target}/m.annotation`;
  let from: string | undefined;
  do {
    const query = { limit: '100', ...(from !== undefined && { from }) };
    const { chunk, next_batch } = relations.parse(
      await homeserver.call(entry.sender_id, 'GET', endpoint, null, query),
    );
    const found = chunk.find((event) => event?.sender === sender && relationOf(event.content).key === key);
    if (found) return found.event_id;
    from = next_batch;
  } while (from !== undefined);
  return null;
}

export async function sendProposal(trip: Trip<'proposal'>): Promise<Receipt | null> {
  const pattern = await findPattern(trip.ledger.db, { pattern_id: trip.entry.errand.patternId });
  const card = pattern && pattern.status !== 'withdrawn' && (await eventBehind(trip, pattern.message_id));
  if (!card) return null;
  const { type, content } = codec.encodeProposal(pattern, card.event_id);
  const forPerson = pattern.proposed_by !== trip.entry.sender_id;
  return send(trip, {
    type,
    content: forPerson
      ? { ...content, proposed_by: trip.ledger.names.matrixId(pattern.proposed_by) }
      : content,
  });
}

export async function sendTransition(trip: Trip<'transition'>): Promise<Receipt | null> {
  const { db, names } = trip.ledger;
  const message = await getMessage(db, trip.entry.errand.messageId);
  const announcement = message && !message.deleted_at && (await eventBehind(trip, message.message_id));
  return announcement ? send(trip, codec.encodeTransition(message, announcement.event_id, names)) : null;
}
