import type { ChannelId, InstanceId } from '../domain/ids.ts';
import type { NewPause, Pause } from '../domain/model.ts';
import { readableChannels } from './channels.ts';
import type { Db } from './database.ts';
import { cached, prepared } from './statements.ts';

const table = (db: Db) => db.table<Pause>('pauses');

export async function insertPause(db: Db, pause: NewPause): Promise<void> {
  await table(db).insert(pause);
}

export const findPauses = (db: Db, which: Partial<Pause>): Promise<Pause[]> =>
  table(db).where(which).orderBy('id');

export async function deletePause(db: Db, id: number): Promise<void> {
  await table(db).where({ id }).delete();
}

/** In any channel. A person is never paused, and a moderator's pause comes before a hold. */
export const pausesOn = (db: Db, id: InstanceId): Promise<Pause[]> =>
  cached(db, `pauses ${id}`, () =>
    prepared(
      db,
      `SELECT * FROM pauses WHERE coalesce(instance_id = $1, true)
         AND EXISTS (SELECT FROM instance_presence WHERE instance_id = $1 AND instance_type <> 'human')
       ORDER BY ends_at NULLS FIRST`,
      [id],
    ),
  );

export const holdsIn = (db: Db, channelId: ChannelId): Promise<Pause[]> =>
  prepared(db, 'SELECT * FROM pauses WHERE channel_id = $1 AND ends_at IS NOT NULL', [channelId]);

export const endedHolds = (db: Db, now: Date, one?: Pause): Promise<Pause[]> =>
  table(db)
    .where('ends_at', '<=', now)
    .where({ ...(one && { id: one.id }) });

export const visiblePauses = (db: Db, reader: InstanceId): Promise<Pause[]> =>
  table(db)
    .whereRaw('(channel_id IS NULL OR channel_id IN ?)', [
      readableChannels(db, reader).select('c.channel_id'),
    ])
    .orderBy('id');
