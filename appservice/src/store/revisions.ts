import type { ChannelId, EventId, InstanceId, MessageId } from '../domain/ids.ts';
import type { MessageText, Revision } from '../domain/model.ts';
import { type Db, only, rows } from './database.ts';
import { seal } from './sealing.ts';

const table = (db: Db) => db.table<Revision>('message_revisions');

export async function insertRevision(db: Db, revision: Omit<Revision, 'id'>): Promise<number> {
  return only(
    await table(db)
      .insert(seal(db, 'message_revisions', revision))
      .returning('id'),
  ).id;
}

export async function getRevision(db: Db, id: number): Promise<Revision | null> {
  return (await table(db).where({ id }).first()) ?? null;
}

export async function updateRevision(
  db: Db,
  id: number,
  change: Partial<Omit<Revision, keyof MessageText>>,
): Promise<void> {
  await table(db).where({ id }).update(change);
}

/** Matrix's order: by time, then by event id. */
const ORDER = ['NOT is_original', 'written_at', 'event_id COLLATE "C"', 'id'];

/** The original first and the current text last. */
export const revisionsOf = (db: Db, messageId: MessageId): Promise<Revision[]> =>
  table(db).where('message_id', messageId).orderByRaw(ORDER.join(', '));

export async function revisionAt(
  db: Db,
  messageId: MessageId,
  end: 'first' | 'last',
): Promise<Revision | null> {
  const order = ORDER.map((term) => `${term} ${end === 'first' ? 'ASC' : 'DESC'}`).join(', ');
  return (await table(db).where('message_id', messageId).orderByRaw(order).first()) ?? null;
}

/** Those whom earlier versions have mentioned. */
export async function mentionedBefore(
  db: Db,
  { message_id, written_at, id, mentions }: Revision,
): Promise<InstanceId[]> {
  if (mentions.length === 0) return [];
  const sql =
    'SELECT DISTINCT unnest(mentions) AS id FROM message_revisions WHERE message_id = ? AND id <> ? AND (is_original OR written_at <= ?)';
  return (await rows<{ id: InstanceId }>(db, sql, [message_id, id, written_at])).map((row) => row.id);
}

export async function deleteRevisions(
  db: Db,
  which: { id: number } | { message_id: MessageId } | { channel_id: ChannelId; event_id: EventId },
): Promise<void> {
  await table(db).where(which).delete();
}

export async function pruneUnlinkedRevisions(db: Db): Promise<void> {
  await table(db)
    .whereNull('message_id')
    .whereNotIn('event_id', db.table('parked_facts').select('event_id'))
    .delete();
}
