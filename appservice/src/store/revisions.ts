import type { ChannelId, EventId, MessageId } from '../domain/ids.ts';
import type { Revision } from '../domain/model.ts';
import { type Db, only } from './database.ts';

const table = (db: Db) => db<Revision>('message_revisions');

export async function insertRevision(db: Db, revision: Omit<Revision, 'id'>): Promise<number> {
  return only(await table(db).insert(revision).returning('id')).id;
}

export async function getRevision(db: Db, id: number): Promise<Revision | null> {
  return (await table(db).where({ id }).first()) ?? null;
}

export async function updateRevision(db: Db, id: number, change: Partial<Revision>): Promise<void> {
  await table(db).where({ id }).update(change);
}

/** The original first and the current text last, in Matrix's order: by time, then by event id. */
export const revisionsOf = (db: Db, messageId: MessageId): Promise<Revision[]> =>
  table(db)
    .where('message_id', messageId)
    .orderByRaw('is_original DESC, written_at, event_id COLLATE "C", id');

export async function deleteRevisions(
  db: Db,
  which: { id: number } | { message_id: MessageId } | { channel_id: ChannelId; event_id: EventId },
): Promise<void> {
  await table(db).where(which).delete();
}

export async function pruneUnlinkedRevisions(db: Db): Promise<void> {
  await table(db)
    .whereNull('message_id')
    .whereNotIn('event_id', db('parked_facts').select('event_id'))
    .delete();
}
