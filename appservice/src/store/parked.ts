// Facts that wait for an event which has not arrived.
import type { Fact, Source } from '../domain/facts.ts';
import type { EventId, RoomId } from '../domain/ids.ts';
import type { Db } from './database.ts';
import type { EventKey } from './events.ts';
import { seal } from './sealing.ts';
import { prepared } from './statements.ts';

interface Parked {
  id: number;
  room_id: RoomId;
  event_id: EventId;
  waits_for: EventId;
  fact: Fact;
  origin: Source;
}

const table = (db: Db) => db.table<Parked>('parked_facts');

export async function park(db: Db, fact: Fact, origin: Source, waitsFor: EventId): Promise<void> {
  const parked = { room_id: origin.roomId, event_id: origin.eventId, waits_for: waitsFor, fact, origin };
  await table(db).insert(seal(db, 'parked_facts', parked));
}

export async function takeParked(db: Db, arrived: EventKey): Promise<Parked[]> {
  const parked = await prepared<Parked>(
    db,
    'DELETE FROM parked_facts WHERE room_id = $1 AND waits_for = $2 RETURNING *',
    [arrived.roomId, arrived.eventId],
  );
  return parked.sort((a, b) => a.id - b.id);
}

/** Drops what a redacted event had parked, and what waited for it. */
export async function discardParked(db: Db, redacted: EventKey): Promise<void> {
  await table(db)
    .where('room_id', redacted.roomId)
    .whereRaw('? IN (event_id, waits_for)', [redacted.eventId])
    .delete();
}

export async function pruneParked(db: Db, before: Date): Promise<void> {
  await table(db).where('created_at', '<', before).delete();
}
