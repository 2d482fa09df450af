// The Matrix events that have been seen. Their ids are what makes intake safe to repeat.
import type { ChannelId, EventId, InstanceId, MessageId, RoomId } from '../domain/ids.ts';
import type { KnownEvent } from '../domain/model.ts';
import { type Db, rows } from './database.ts';
import { columnsOf, prepared, preparedRow, write } from './statements.ts';

export interface EventKey {
  roomId: RoomId;
  eventId: EventId;
}

const table = (db: Db) => db.table<KnownEvent>('matrix_events');

export const getEvent = (db: Db, { roomId, eventId }: EventKey): Promise<KnownEvent | null> =>
  preparedRow(db, 'SELECT * FROM matrix_events WHERE room_id = $1 AND event_id = $2', [roomId, eventId]);

/** False if the event was seen, or redacted, before. */
export async function claimEvent(db: Db, key: EventKey, sender: InstanceId): Promise<boolean> {
  const claimed = await prepared(
    db,
    `INSERT INTO matrix_events (room_id, event_id, kind, sender_id) VALUES ($1, $2, 'other', $3)
     ON CONFLICT DO NOTHING RETURNING id`,
    [key.roomId, key.eventId, sender],
  );
  return claimed.length > 0;
}

/** False if the ciphertext came in another event before. */
export async function claimCiphertext(
  db: Db,
  { roomId, eventId }: EventKey,
  signature: string,
): Promise<boolean> {
  const first = await preparedRow<{ event_id: EventId }>(
    db,
    `INSERT INTO ciphertexts (room_id, signature, event_id) VALUES ($1, $2, $3)
     ON CONFLICT (room_id, signature) DO UPDATE SET event_id = ciphertexts.event_id RETURNING event_id`,
    [roomId, signature, eventId],
  );
  return first?.event_id === eventId;
}

/** Records what an event became. It keeps the redaction of a tombstone. */
export async function describeEvent(
  db: Db,
  key: EventKey,
  what: Pick<KnownEvent, 'kind'> & Partial<KnownEvent>,
): Promise<void> {
  const { columns, places, values } = columnsOf({ room_id: key.roomId, event_id: key.eventId, ...what });
  await write(
    db,
    `INSERT INTO matrix_events (${columns}) VALUES (${places})
     ON CONFLICT (room_id, event_id) DO UPDATE SET (${columns}) = (${places})`,
    values,
  );
}

/** The events of a message, of its edits and of the reactions to it that have not been redacted. */
export const liveEventsOf = (
  db: Db,
  messageId: MessageId,
  which: Partial<Pick<KnownEvent, 'room_id' | 'kind' | 'sender_id' | 'reaction_type'>> = {},
): Promise<KnownEvent[]> =>
  table(db)
    .where({ message_id: messageId, redacted: false, ...which })
    .orderBy('id');

/** How often someone has given a message one reaction in Matrix, counting the times that they took it back. */
export const countReactionEvents = async (
  db: Db,
  message_id: MessageId,
  sender_id: InstanceId,
  reaction_type: string,
): Promise<number> => (await table(db).where({ message_id, sender_id, reaction_type }).pluck('id')).length;

/** The asides and digests that quote a message and have not been redacted, each with its channel. */
export const asidesQuoting = (db: Db, id: MessageId): Promise<(KnownEvent & { channel_id: ChannelId })[]> =>
  prepared(
    db,
    `SELECT e.*, c.channel_id FROM matrix_events e JOIN channels c USING (room_id)
     WHERE e.quotes @> ARRAY[$1::text] AND NOT e.redacted`,
    [id],
  );

/** A message's own event in a room. It is a redacted one only if there is no other. */
export async function eventOfMessage(
  db: Db,
  roomId: RoomId,
  messageId: MessageId,
): Promise<KnownEvent | null> {
  return (
    (await table(db)
      .where({ room_id: roomId, message_id: messageId, kind: 'message' })
      .orderBy(['redacted', 'id'])
      .first()) ?? null
  );
}

/** The notice that has gone ahead of a message, and stands for it. */
export const noticeOfMessage = async (db: Db, messageId: MessageId): Promise<KnownEvent | null> =>
  (await liveEventsOf(db, messageId, { kind: 'notice' }))[0] ?? null;

/** Those of the events that have been seen. */
export const knownAmong = (db: Db, roomId: RoomId, ids: readonly EventId[]): Promise<KnownEvent[]> =>
  rows(db, 'SELECT * FROM matrix_events WHERE room_id = ? AND event_id = ANY (?)', [roomId, ids]);

/** In the order in which they were seen. */
export const eventsAfter = (db: Db, roomId: RoomId, position: number): Promise<KnownEvent[]> =>
  table(db).where('room_id', roomId).where('id', '>', position).orderBy('id');

export async function latestPosition(db: Db, roomId: RoomId): Promise<number> {
  return (await table(db).where('room_id', roomId).orderBy('id', 'desc').first('id'))?.id ?? 0;
}

/** The message that someone has reached who has read an event, which may be of any kind. */
export async function messageReachedAt(db: Db, key: EventKey): Promise<MessageId | null> {
  const event = await getEvent(db, key);
  const reached =
    event &&
    (await table(db)
      .where({ room_id: key.roomId, kind: 'message' })
      .where('id', '<=', event.id)
      .orderBy('id', 'desc')
      .first());
  return reached?.message_id ?? null;
}

/** Whether a channel has messages from another room than this. */
export const hasEarlierRoom = async (db: Db, channelId: ChannelId, roomId: RoomId): Promise<boolean> =>
  (await db
    .table('channel_messages as m')
    .join('matrix_events as e', 'e.message_id', 'm.message_id')
    .where('m.channel_id', channelId)
    .whereNot('e.room_id', roomId)
    .first<unknown>('e.id')) !== undefined;

/** Deletes a room's oldest events, unless they are its last. Returns how many. */
export function forgetOldestEvents(db: Db, room_id: RoomId, limit: number): Promise<number> {
  const next = table(db).where({ room_id }).orderBy('id').offset(limit).first('id');
  return table(db).where({ room_id }).where('id', '<', next).delete();
}

export async function forgetRoom(db: Db, roomId: RoomId): Promise<void> {
  await table(db).where('room_id', roomId).delete();
  await db.table('ciphertexts').where('room_id', roomId).delete();
}
