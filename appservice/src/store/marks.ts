import type { ChannelId } from '../domain/ids.ts';
import { type Db, rows } from './database.ts';

/** When a piece of a room's state last changed. */
export interface Mark {
  /** By the clock of the latest event applied. */
  event_time: number;
  /** By our clock. */
  touched_at: Date;
}

export async function getMark(db: Db, channelId: ChannelId, key: string): Promise<Mark | null> {
  return (
    (await db
      .table('state_marks')
      .where({ channel_id: channelId, state_key: key })
      .first<Mark | undefined>()) ?? null
  );
}

export async function deleteMark(db: Db, channel_id: ChannelId, state_key: string): Promise<void> {
  await db.table('state_marks').where({ channel_id, state_key }).delete();
}

export async function setMark(db: Db, channelId: ChannelId, key: string, mark: Mark): Promise<void> {
  await rows(
    db,
    `INSERT INTO state_marks AS old VALUES (?, ?, ?, ?) ON CONFLICT (channel_id, state_key)
     DO UPDATE SET event_time = greatest(old.event_time, excluded.event_time), touched_at = excluded.touched_at`,
    [channelId, key, mark.event_time, mark.touched_at],
  );
}
