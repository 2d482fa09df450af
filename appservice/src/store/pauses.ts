import type { ChannelId, InstanceId } from '../domain/ids.ts';
import type { Pause } from '../domain/work.ts';
import { readableChannels } from './channels.ts';
import type { Db } from './database.ts';

const table = (db: Db) => db<Pause>('pauses');

export async function insertPause(db: Db, pause: Omit<Pause, 'id'>): Promise<void> {
  await table(db).insert(pause);
}

export const findPauses = (db: Db, which: Partial<Pause>): Promise<Pause[]> =>
  table(db).where(which).orderBy('id');

export async function deletePause(db: Db, id: number): Promise<void> {
  await table(db).where({ id }).delete();
}

/** In any channel. A person is never paused, and a moderator's pause comes before a hold. */
export const pausesOn = (db: Db, id: InstanceId): Promise<Pause[]> =>
  table(db)
    .whereRaw('coalesce(instance_id = ?, true)', [id])
    .whereExists(db('instance_presence').where('instance_id', id).whereNot('instance_type', 'human'))
    .orderByRaw('ends_at NULLS FIRST');

export const holdsIn = (db: Db, channelId: ChannelId): Promise<Pause[]> =>
  table(db).where('channel_id', channelId).whereNotNull('ends_at');

export const endedHolds = (db: Db, now: Date): Promise<Pause[]> => table(db).where('ends_at', '<=', now);

export const visiblePauses = (db: Db, reader: InstanceId): Promise<Pause[]> =>
  table(db)
    .whereRaw('(channel_id IS NULL OR channel_id IN ?)', [
      readableChannels(db, reader).select('c.channel_id'),
    ])
    .orderBy('id');
