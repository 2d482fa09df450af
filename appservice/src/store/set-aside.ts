// The events that intake could not apply. Only their ids are kept, since the homeserver has the rest.
import type { EventId, RoomId } from '../domain/ids.ts';
import { type Db, only, rows } from './database.ts';

export interface SetAside {
  room_id: RoomId;
  event_id: EventId;
}

const table = (db: Db) => db.table<SetAside & { id: number }>('set_aside_events');

export async function setAside(db: Db, { room_id, event_id }: SetAside): Promise<void> {
  await table(db).insert({ room_id, event_id }).onConflict().ignore();
}

/** In the order in which they came. */
export const allSetAside = (db: Db): Promise<SetAside[]> =>
  table(db).orderBy('id').select('room_id', 'event_id');

/** Catch-up may have applied one since, or a redaction may have overtaken it. */
export async function countSetAside(db: Db): Promise<number> {
  const sql = `SELECT count(*) FROM set_aside_events a
    WHERE NOT EXISTS (SELECT FROM matrix_events e WHERE (e.room_id, e.event_id) = (a.room_id, a.event_id))`;
  return only(await rows<{ count: number }>(db, sql)).count;
}

export async function forgetSetAside(db: Db, { room_id, event_id }: SetAside): Promise<void> {
  await table(db).where({ room_id, event_id }).delete();
}
