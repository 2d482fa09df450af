// The keys that decrypt rooms' events. All our users share them, so any replica can decrypt without a device.
import type { MatrixId, RoomId } from '../domain/ids.ts';
import type { Db } from './database.ts';
import { seal } from './sealing.ts';

export interface RoomKeyName {
  room_id: RoomId;
  session_id: string;
  /** Who sent the key. It is used for their events only, so nobody can pass off another's message as their own. */
  sender: MatrixId;
}

export interface RoomKey extends RoomKeyName {
  /** The first of the session's messages that it decrypts. */
  first_index: number;
  /** The JSON of Matrix's key export format. */
  session: string;
}

/** `backup_key_id` names the data key under which the homeserver holds a copy. It is empty if there is none. */
const table = (db: Db) => db.table<RoomKey & { backup_key_id: string; sealed: Buffer | null }>('room_keys');

const COLUMNS = ['room_id', 'session_id', 'sender', 'first_index', 'session', 'sealed'] as const;

export async function getRoomKey(
  db: Db,
  { room_id, session_id, sender }: RoomKeyName,
): Promise<RoomKey | null> {
  return (
    (await table(db)
      .where({ room_id, session_id, sender })
      .first(...COLUMNS)) ?? null
  );
}

/** Keeps the key unless one that reaches as far back is there. Returns whether it was kept. */
export async function keepRoomKey(db: Db, key: RoomKey): Promise<boolean> {
  const kept = await table(db)
    .insert({ ...seal(db, 'room_keys', key), backup_key_id: '' })
    .onConflict(['room_id', 'session_id', 'sender'])
    .merge()
    .where('room_keys.first_index', '>', key.first_index)
    .returning('first_index');
  return kept.length > 0;
}

/** Some of the keys that have no copy under that data key. Two ranges, since `<>` could not use the index. */
export const keysToBackUp = (db: Db, keyId: string): Promise<RoomKey[]> =>
  table(db)
    .where('backup_key_id', '<', keyId)
    .orWhere('backup_key_id', '>', keyId)
    .select(...COLUMNS)
    .limit(100);

export async function markBackedUp(db: Db, key: RoomKey, backup_key_id: string): Promise<void> {
  const { room_id, session_id, sender, first_index } = key;
  await table(db).where({ room_id, session_id, sender, first_index }).update({ backup_key_id });
}

export async function deleteRoomKeys(db: Db, room_id: RoomId): Promise<void> {
  await table(db).where({ room_id }).delete();
}

/** Anyone can send our users a key. Those of a channel's earlier rooms stay, since an erasure or a rebuild reads them. */
export async function pruneRoomKeys(db: Db, before: Date): Promise<void> {
  await db.raw(
    `WITH unused AS (
       SELECT room_id FROM (SELECT DISTINCT room_id FROM room_keys) k
       WHERE NOT EXISTS (SELECT FROM channels c WHERE c.room_id = k.room_id)
         AND NOT EXISTS (SELECT FROM matrix_events e JOIN channel_messages USING (message_id) WHERE e.room_id = k.room_id))
     DELETE FROM room_keys WHERE room_id IN (TABLE unused) AND created_at < ?`,
    [before],
  );
}
