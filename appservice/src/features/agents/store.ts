import type { Knex } from 'knex';
import type { InstanceId } from '../../domain/ids.ts';
import type { Page } from '../../domain/schemas/requests.ts';
import { readableChannels } from '../../store/channels.ts';
import type { Db } from '../../store/database.ts';
import { readAcrossChannels } from '../../store/history.ts';
import { isShownByHistory } from '../../store/history-rules.ts';
import { NO_INSTRUCTIONS, type Settings, type Work } from './schemas.ts';

const settings = (db: Db) => db.table<Settings>('agent_settings');

export const findSettings = async (db: Db, instance_id: InstanceId): Promise<Settings | null> =>
  (await settings(db).where({ instance_id }).first()) ?? null;

export async function saveSettings(db: Db, row: Settings): Promise<void> {
  await settings(db).insert(row).onConflict('instance_id').merge();
}

export async function deleteSettings(db: Db, instance_id: InstanceId): Promise<void> {
  await settings(db).where({ instance_id }).delete();
}

export async function eraseInstructions(db: Db, written_by: InstanceId, until: Date): Promise<void> {
  await settings(db).where({ written_by }).where('written_at', '<=', until).update(NO_INSTRUCTIONS);
}

/** The rows of a table, as `t`, whose message `m` the reader may read. */
const aboutReadable = (db: Db, table: string, reader: InstanceId): Knex.QueryBuilder =>
  db
    .table(`${table} as t`)
    .join('channel_messages as m', 'm.message_id', 't.message_id')
    .whereIn('m.channel_id', readableChannels(db, reader).select('c.channel_id'))
    .whereRaw("m.deleted_at IS NULL AND m.delivery <> 'failed' AND NOT ? = ANY (m.hidden_for)", [reader])
    .where(isShownByHistory(db, reader));

const questions = (db: Db, reader: InstanceId): Knex.QueryBuilder =>
  aboutReadable(db, 'inbox_items', reader).whereRaw("t.kind <> 'task' AND NOT t.stopped AND NOT t.set_aside");

export type Answering = Pick<Work, 'channel_id' | 'message_id' | 'asked_by'> & { instance_id: InstanceId };

export const takenQuestions = (db: Db, reader: InstanceId): Promise<Answering[]> =>
  questions(db, reader)
    .whereRaw('t.lease_id IS NOT NULL AND t.leased_until > now()')
    .orderBy('t.id')
    .select<Answering[]>('t.instance_id', 'm.channel_id', 'm.message_id', 'm.sender_id as asked_by');

export const openStreams = (db: Db, reader: InstanceId): Promise<Answering[]> =>
  aboutReadable(db, 'open_streams', reader)
    .orderBy('m.id')
    .select<Answering[]>(
      'm.sender_id as instance_id',
      'm.channel_id',
      'm.message_id',
      db.raw('NULL AS asked_by'),
    );

export const queueLengths = (
  db: Db,
  reader: InstanceId,
): Promise<{ instance_id: InstanceId; count: number }[]> =>
  questions(db, reader)
    .whereNull('t.lease_id')
    .groupBy('t.instance_id')
    .select<{ instance_id: InstanceId; count: number }[]>('t.instance_id', db.raw('count(*)'));

export const messagesOf = (db: Db, reader: InstanceId, sender: InstanceId, page: Page) =>
  readAcrossChannels(db, reader, db.raw('m.sender_id = ?', [sender]), page);
