// Operations that add an event to a room's timeline.
import { z } from 'zod';
import {
  type EventId,
  type InstanceId,
  isVirtual,
  type MatrixId,
  type MessageId,
  SYSTEM,
} from '../../domain/ids.ts';
import type { KnownEvent, Message, MessageText } from '../../domain/model.ts';
import type { Receipt } from '../../domain/outbox.ts';
import { isJoined } from '../../domain/permissions.ts';
import { reactionLabel } from '../../domain/reactions.ts';
import type { Decoration } from '../../feature.ts';
import { eventOfMessage, getEvent, noticeOfMessage } from '../../store/events.ts';
import { getInstances } from '../../store/instances.ts';
import { getMember } from '../../store/members.ts';
import { getMessage } from '../../store/messages.ts';
import { awaitsLastEdit } from '../../store/outbox.ts';
import { getReaction } from '../../store/reactions.ts';
import { getRevision, mentionedBefore, revisionsOf } from '../../store/revisions.ts';
import { withMatrixIds } from '../codec/addresses.ts';
import { relationOf } from '../codec/decode-message.ts';
import * as codec from '../codec/encode.ts';
import { KEY, type Outgoing, parseEvent } from '../codec/wire.ts';
import { signatureOf } from '../crypto/events.ts';
import { Impossible, isRefusal, Refusal } from '../faults.ts';
import { path } from '../homeserver.ts';
import { mainUserOf, type RoomJob } from './job.ts';
import { assertRecipientExists } from './membership.ts';

/** Every event of a channel's timeline is sent here. Clients expect a reaction to be plain, even in an encrypted room. */
async function sendAs(job: RoomJob, as: InstanceId, event: Outgoing, at?: Date): Promise<Receipt> {
  const { homeserver, devices, channel, room, entry } = job;
  const { operation } = entry;
  const encrypts =
    channel.encrypted && event.type !== 'm.reaction' && !(operation.op === 'aside' && operation.plain);
  const { type, content } = encrypts ? await devices.encrypt({ as, room, channel }, event) : event;
  const eventId = await homeserver.send(as, room, type, entry.txn_id, content, at);
  return { roomId: room, eventId, ...(encrypts && { signature: signatureOf(content) }) };
}

/** The transaction id rides along, since the homeserver leaves it out of the echo. A message's is its nonce. */
export function send(job: RoomJob, { type, content }: Outgoing, at?: Date): Promise<Receipt> {
  const { entry } = job;
  const marked = entry.operation.op === 'message' ? content : { ...content, [KEY.txn]: entry.txn_id };
  return sendAs(job, entry.sender_id, { type, content: marked }, at);
}

/** Null if the message was deleted before it was sent, or lies in a room that the channel has left. */
export async function eventBehind({ ledger, room }: RoomJob, id: MessageId): Promise<KnownEvent | null> {
  const event = await eventOfMessage(ledger.db, room, id);
  if (!event && (await getMessage(ledger.db, id))?.delivery === 'failed') {
    throw new Impossible('the message that it belongs to was not delivered');
  }
  return event;
}

export async function loadOutgoing(
  { ledger, channel }: RoomJob,
  message: Message,
  text: MessageText,
): Promise<codec.OutgoingMessage> {
  const { db, names } = ledger;
  const people = await getInstances(db, text.mentions);
  const nameOf = new Map(people.map((person) => [person.instance_id, person.instance_name]));
  const mentioned = text.mentions.map((id) => ({
    instanceId: id,
    matrixId: names.matrixId(id),
    name: nameOf.get(id) ?? id,
  }));
  // Where two features give the same part, the earlier one's stands.
  let decoration: Decoration = {};
  for (const feature of ledger.features)
    decoration = { ...(await feature.decorate?.(ledger, message, text)), ...decoration };
  return {
    message,
    text: { ...text, metadata: withMatrixIds(text, message.sender_id, names) },
    mentioned,
    direct: channel.dm_pair !== null,
    encrypted: channel.encrypted,
    decoration,
    sender: names.matrixId(message.sender_id),
  };
}

const parentOf = ({ ledger }: RoomJob, { parent_message_id: id }: Message): Promise<Message | null> =>
  id === null ? Promise.resolve(null) : getMessage(ledger.db, id);

/** The first of these who is a person with an account of their own, and so can be notified. */
async function personAmong({ ledger }: RoomJob, ids: InstanceId[]): Promise<MatrixId | undefined> {
  const accounts = await getInstances(
    ledger.db,
    ids.filter((id) => !isVirtual(id)),
  );
  const person = accounts.find((one) => one.instance_type === 'human');
  return person && ledger.names.matrixId(person.instance_id);
}

/**
 * A reply appears where its parent's readers are looking: in the parent's thread, or else in the main timeline. It
 * opens a thread only if the channel asks for that, or if its parent is an agent's post that concerns no person.
 */
async function placeOfReply(job: RoomJob<'message'>, parent: Message): Promise<codec.Thread | null> {
  const { channel, entry } = job;
  const event = await eventBehind(job, parent.message_id);
  if (!event) return null;
  const opensThread =
    channel.thread_replies ||
    entry.operation.backdated === true ||
    (channel.dm_pair === null &&
      parent.parent_message_id === null &&
      parent.sender_type !== 'human' &&
      (await personAmong(job, parent.mentions)) === undefined);
  return { root: event.thread_root ?? (opensThread ? event.event_id : null), parent: event.event_id };
}

/** Synapse refuses a thread whose root has a relation of its own, or is unknown to it. A plain reply it always takes. */
async function inThreadIfPossible(
  root: EventId | null,
  sendIn: (root: EventId | null) => Promise<Receipt>,
): Promise<Receipt> {
  try {
    return { ...(await sendIn(root)), threadRoot: root };
  } catch (error) {
    if (root === null || !(error instanceof Refusal && error.status === 400)) throw error;
    return { ...(await sendIn(null)), threadRoot: null };
  }
}

export async function sendMessage(job: RoomJob<'message'>): Promise<Receipt | null> {
  const { db } = job.ledger;
  const message = await getMessage(db, job.entry.operation.messageId);
  if (!message || message.deleted_at) return null;
  if (!job.entry.operation.backdated) await assertRecipientExists(job);
  // Edits that wait behind it will bring it up to date. One that is sent again has none waiting.
  const [original, ...edits] = message.edited_at ? await revisionsOf(db, message.message_id) : [];
  const awaitsEdit = original && edits.some((edit) => edit.event_id === null);
  const text = awaitsEdit ? { ...original, metadata: original.metadata ?? {} } : message;

  const parent = await parentOf(job, message);
  const place = parent && (await placeOfReply(job, parent));
  const { backdated } = job.entry.operation;
  const outgoing = {
    ...(await loadOutgoing(job, message, text)),
    answers: parent && !backdated ? await personAmong(job, [parent.sender_id]) : undefined,
    // A stream notifies once, with its last edit.
    silent:
      message.stream === 'open' ||
      (message.stream !== null && (await awaitsLastEdit(db, message.channel_id, message.message_id))),
  };
  return inThreadIfPossible(place?.root ?? null, (root) =>
    send(job, codec.encodeMessage(outgoing, place && { ...place, root }), backdated && message.created_at),
  );
}

export async function sendEdit(job: RoomJob<'edit'>): Promise<Receipt | null> {
  const { db } = job.ledger;
  const { messageId, revisionId } = job.entry.operation;
  const [message, revision] = await Promise.all([getMessage(db, messageId), getRevision(db, revisionId)]);
  const original = revision && (await eventBehind(job, messageId));
  if (!message || !revision || !original) return null;
  const outgoing = await loadOutgoing(job, message, {
    ...revision,
    metadata: revision.metadata ?? message.metadata,
  });
  const known = await mentionedBefore(db, revision);
  return send(job, codec.encodeEdit(outgoing, original.event_id, known));
}

/** Shows a streamed message as it now stands. Only the last of these edits mentions anyone. */
export async function sendStream(job: RoomJob<'stream'>): Promise<Receipt | null> {
  const { messageId, last, silent } = job.entry.operation;
  const message = await getMessage(job.ledger.db, messageId);
  const due = message && !message.deleted_at && !message.edited_at && (last || message.stream === 'open');
  const original = due && (await eventBehind(job, messageId));
  if (!original) return null;
  const outgoing = await loadOutgoing(job, message, message);
  if (!last || silent)
    return send(job, codec.encodeEdit({ ...outgoing, silent: true }, original.event_id, []));
  // An edit notifies only those whom it mentions, even in a direct conversation.
  const parent = await parentOf(job, message);
  const answers = await personAmong(job, job.channel.dm_pair ?? (parent ? [parent.sender_id] : []));
  return send(job, codec.encodeLastEdit({ ...outgoing, answers }, original.event_id));
}

/** Where the bot is not, as in a direct conversation, an agent that is a member sends the notice. */
export async function sendAside(job: RoomJob<'aside'>): Promise<Receipt> {
  const { ledger, entry, room } = job;
  const { messageId } = entry.operation;
  const about =
    messageId === null
      ? null
      : ((await eventOfMessage(ledger.db, room, messageId)) ?? (await noticeOfMessage(ledger.db, messageId)));
  const voice = isJoined(await getMember(ledger.db, entry.channel_id, SYSTEM)) ? SYSTEM : mainUserOf(job);
  const { type, content } = codec.encodeAside(
    entry.operation.text,
    about?.event_id ?? null,
    about?.thread_root ?? null,
  );
  const user_ids = entry.operation.unheardBy?.map((id) => ledger.names.matrixId(id));
  const said = { ...content, ...(user_ids && { [KEY.unheard]: { message_id: messageId, user_ids } }) };
  return sendAs(job, voice, { type, content: said });
}

/** Also one that has been taken back: an earlier try may have landed, and only its id lets it be redacted. */
export async function sendReaction(job: RoomJob<'reaction'>): Promise<Receipt | null> {
  const { ledger, entry, room } = job;
  const { messageId, reactionType } = entry.operation;
  const row = await getReaction(ledger.db, {
    message_id: messageId,
    instance_id: entry.sender_id,
    reaction_type: reactionType,
  });
  const target = row?.confirmed ? null : await eventBehind(job, messageId);
  if (!target || target.redacted) return null;
  try {
    return await send(job, codec.encodeReaction(target.event_id, reactionType));
  } catch (error) {
    if (!isRefusal(error, 'M_DUPLICATE_ANNOTATION')) throw error;
  }
  const eventId = await findReaction(job, target.event_id, reactionLabel(reactionType));
  const doomed = eventId === null || (await getEvent(ledger.db, { roomId: room, eventId }))?.redacted;
  return doomed ? null : { roomId: room, eventId };
}

const relations = z.object({
  chunk: z.array(z.unknown().transform(parseEvent)),
  next_batch: z.string().optional(),
});

async function findReaction(
  { homeserver, ledger, entry, room }: RoomJob,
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

export async function sendTransition(job: RoomJob<'transition'>): Promise<Receipt | null> {
  const { db, names } = job.ledger;
  const message = await getMessage(db, job.entry.operation.messageId);
  const announcement = message && !message.deleted_at && (await eventBehind(job, message.message_id));
  return announcement ? send(job, codec.encodeTransition(message, announcement.event_id, names)) : null;
}
