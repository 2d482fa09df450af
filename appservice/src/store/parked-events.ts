// Encrypted events that wait for their key. They are kept as they came, and do not count as seen.
import type { EventId, MatrixId, RoomId } from '../domain/ids.ts';
import { type Db, rows } from './database.ts';
import type { RoomKeyName } from './room-keys.ts';

/** The waits double from half a second to an hour, so this is about a day. */
const ATTEMPTS = 36;

interface Envelope {
  room_id: RoomId;
  event_id: EventId;
  sender: MatrixId;
}

export interface ParkedEvent {
  room_id: RoomId;
  event_id: EventId;
  session_id: string;
  event: Envelope;
  /** Whether its sender is yet to be told that it could not be read. */
  owes_notice: boolean;
  attempts: number;
  /** When its key is next looked for. If null, it waits until the key comes along with another. */
  due_at: Date | null;
}

const table = (db: Db) => db.table<ParkedEvent & { id: number }>('parked_events');

/** If its key is not awaited, that is looked for only once, and its sender is not told. */
export async function parkEvent(
  db: Db,
  event: Envelope,
  session_id: string,
  isAwaited: boolean,
): Promise<void> {
  const { room_id, event_id } = event;
  await table(db)
    .insert({
      room_id,
      event_id,
      session_id,
      event,
      owes_notice: isAwaited,
      attempts: isAwaited ? 0 : ATTEMPTS,
    })
    .onConflict()
    .ignore();
}

/** Those of a room's events that have been seen or parked. */
export async function seenOrParked(db: Db, roomId: RoomId, ids: readonly EventId[]): Promise<EventId[]> {
  const found = await rows<{ event_id: EventId }>(
    db,
    `SELECT event_id FROM matrix_events WHERE room_id = ? AND event_id = ANY (?)
     UNION ALL SELECT event_id FROM parked_events WHERE room_id = ? AND event_id = ANY (?)`,
    [roomId, ids, roomId, ids],
  );
  return found.map((event) => event.event_id);
}

/** The events whose turn it is, in the order in which they came. */
export const dueEvents = (db: Db): Promise<ParkedEvent[]> =>
  table(db).where('due_at', '<=', db.raw('now()')).orderBy('id').limit(1_000);

export async function putOff(db: Db, room_id: RoomId, ids: EventId[]): Promise<void> {
  await table(db)
    .where({ room_id })
    .whereIn('event_id', ids)
    .update({
      attempts: db.raw('attempts + 1'),
      due_at: db.raw(
        `CASE WHEN attempts < ${ATTEMPTS} THEN now() + least(2 ^ attempts / 2, 3600) * interval '1 second' END`,
      ),
    });
}

/** Makes the events of a session due, now that a key of it has come. */
export async function wakeParked(db: Db, { room_id, session_id }: RoomKeyName): Promise<void> {
  await table(db)
    .where({ room_id, session_id })
    .update({ due_at: db.raw('now()') });
}

export async function unpark(db: Db, room_id: RoomId, ids: EventId[]): Promise<void> {
  await table(db).where({ room_id }).whereIn('event_id', ids).delete();
}

/** Notes that a sender has been told of all their events in a room, and returns how many those are. */
export const markTold = (db: Db, roomId: RoomId, sender: MatrixId): Promise<number> =>
  table(db)
    .where({ room_id: roomId, owes_notice: true })
    .whereRaw("event ->> 'sender' = ?", [sender])
    .update({ owes_notice: false });

export async function pruneParkedEvents(db: Db, before: Date): Promise<void> {
  await table(db).where('created_at', '<', before).delete();
}
