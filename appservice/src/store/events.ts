// The Matrix events that have been seen. Their ids are what makes intake safe to repeat.
import type { EventId, InstanceId, MessageId, RoomId } from '../domain/ids.ts';
import type { KnownEvent } from '../domain/model.ts';
import { type Db, only, rows } from './database.ts';

export interface EventKey {
  roomId: RoomId;
  eventId: EventId;
}

const table = (db: Db) => db<KnownEvent>('matrix_events');
const columns = ({ roomId, eventId }: EventKey) => ({ room_id: roomId, event_id: eventId });

export async function getEvent(db: Db, key: EventKey): Promise<KnownEvent | null> {
  return (await table(db).where(columns(key)).first()) ?? null;
}

/** False if the event was seen, or redacted, before. */
export async function claimEvent(db: Db, key: EventKey, sender: InstanceId): Promise<boolean> {
  const claimed = await table(db)
    .insert({ ...columns(key), kind: 'other', sender_id: sender })
    .onConflict()
    .ignore()
    .returning('id');
  return claimed.length > 0;
}

/** Records what an event became. It keeps the redaction of a tombstone. */
export async function describeEvent(
  db: Db,
  key: EventKey,
  what: Pick<KnownEvent, 'kind'> & Partial<KnownEvent>,
): Promise<KnownEvent> {
  return only(
    await table(db)
      .insert({ ...columns(key), ...what })
      .onConflict(['room_id', 'event_id'])
      .merge(what)
      .returning('*'),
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

/** A message's own event in a room, redacted or not. */
export async function eventOfMessage(
  db: Db,
  roomId: RoomId,
  messageId: MessageId,
): Promise<KnownEvent | null> {
  return (
    (await table(db)
      .where({ room_id: roomId, message_id: messageId, kind: 'message' })
      .orderBy('id')
      .first()) ?? null
  );
}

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

export async function forgetRoom(db: Db, roomId: RoomId): Promise<void> {
  await table(db).where('room_id', roomId).delete();
}
