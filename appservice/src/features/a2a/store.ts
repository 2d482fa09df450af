import { hash } from 'node:crypto';
import type { Knex } from 'knex';
import { z } from 'zod';
import type { ChannelId, InstanceId, MessageId } from '../../domain/ids.ts';
import type { InboxItem } from '../../domain/model.ts';
import type { MessageInFull } from '../../domain/present.ts';
import type { Page } from '../../domain/schemas/requests.ts';
import { readableChannels } from '../../store/channels.ts';
import type { Db } from '../../store/database.ts';
import { shownTo } from '../../store/history.ts';
import { type Paged, readCountedPage } from '../../store/paging.ts';
import { prepared, write } from '../../store/statements.ts';
import type { Exposure, Parties, State, TaskInState, TaskRow } from './schemas.ts';

const agents = (db: Db) => db.table<Exposure>('a2a_agents');
const tasks = (db: Db) => db.table<TaskRow>('a2a_tasks');

export const findExposure = async (db: Db, instance_id: InstanceId): Promise<Exposure | null> =>
  (await agents(db).where({ instance_id }).first()) ?? null;

export const allExposed = (db: Db): Promise<Exposure[]> =>
  agents(db).where({ exposed: true }).orderBy('instance_id');

/** What is left out stays as it was. */
export async function saveExposure(db: Db, change: Partial<Exposure>): Promise<void> {
  await agents(db).insert(change).onConflict('instance_id').merge();
}

export async function deleteExposure(db: Db, instance_id: InstanceId): Promise<void> {
  await agents(db).where({ instance_id }).delete();
}

export async function eraseDescriptions(db: Db, written_by: InstanceId, until: Date): Promise<void> {
  await agents(db)
    .where({ written_by })
    .where('written_at', '<=', until)
    .update({ description: null, written_by: null, written_at: null });
}

/** Stands for an id that a caller has chosen. Another caller, or a call to another agent, may use the same id. */
export const hashOf = ({ caller_id, agent_id }: Parties, id: string): string =>
  hash('sha256', JSON.stringify([caller_id, agent_id, id]));

/** Until a task has an outcome, its state is that of its question `q` and of the inbox item `i` for that. */
const STATE = `coalesce(t.outcome, CASE
  WHEN i.stopped THEN 'canceled'
  WHEN q.delivery = 'failed' OR t.agent_id = ANY (q.hidden_for) OR me.membership <> 'join' THEN 'failed'
  WHEN i.times_taken > 0 OR EXISTS (
    SELECT FROM a2a_messages a JOIN channel_messages later USING (message_id)
    WHERE a.task_id = t.task_id AND later.seq > q.seq) THEN 'working'
  WHEN i.id IS NULL THEN 'failed'
  ELSE 'submitted' END)`;

/** Every read for a caller starts here, so none reaches another caller's tasks. */
const tasksBetween = (db: Db, { caller_id, agent_id }: Parties): Knex.QueryBuilder =>
  db
    .table('a2a_tasks as t')
    .join('channel_messages as q', 'q.message_id', 't.question_id')
    .joinRaw('LEFT JOIN inbox_items i ON i.message_id = t.question_id AND i.instance_id = t.agent_id')
    .joinRaw('LEFT JOIN channel_members me ON me.channel_id = t.channel_id AND me.instance_id = t.agent_id')
    .where({ 't.caller_id': caller_id, 't.agent_id': agent_id })
    .whereIn('t.channel_id', readableChannels(db, caller_id).select('c.channel_id'))
    .whereRaw('NOT t.caller_id = ANY (q.hidden_for)')
    .select('t.*', db.raw(`${STATE} AS state`));

export const findTask = async (db: Db, parties: Parties, id: string): Promise<TaskInState | null> =>
  (await tasksBetween(db, parties).where('t.task_id', id).first<TaskInState | undefined>()) ?? null;

export interface TaskFilters {
  contextId?: string;
  state?: State | 'none';
  after?: Date;
}

export function listTasks(
  db: Db,
  parties: Parties,
  { contextId, state, after }: TaskFilters,
  page: Page,
): Promise<Paged<TaskInState>> {
  const query = tasksBetween(db, parties);
  if (contextId) query.where('t.context_hash', hashOf(parties, contextId));
  if (state) query.whereRaw(`${STATE} = ?`, [state]);
  if (after) query.where('t.updated_at', '>=', after);
  return readCountedPage<TaskInState>(query, page, {
    columns: ['t.updated_at', 't.id'],
    direction: 'desc',
    keyOf: (task) => [task.updated_at, task.id],
    key: z.tuple([z.iso.datetime().regex(/^[12]/), z.int()]),
  });
}

export async function insertTask(db: Db, task: Omit<TaskRow, 'id' | 'outcome'>): Promise<void> {
  await tasks(db).insert(task);
}

export async function updateTask(db: Db, task_id: MessageId, change: Partial<TaskRow>): Promise<void> {
  await tasks(db).where({ task_id }).update(change);
}

/** The message that asks has a `request_hash`, by which a repeat of it is known. */
export const addMessage = (db: Db, taskId: MessageId, id: MessageId, requestHash: string | null = null) =>
  write(db, 'INSERT INTO a2a_messages (task_id, message_id, request_hash) VALUES ($1, $2, $3)', [
    taskId,
    id,
    requestHash,
  ]);

export const deleteTasksAskedIn = (db: Db, id: MessageId): Promise<void> =>
  write(db, 'DELETE FROM a2a_tasks WHERE task_id = $1 OR question_id = $1', [id]);

export const taskOfRequest = async (db: Db, request_hash: string): Promise<MessageId | undefined> =>
  (await db.table('a2a_messages').where({ request_hash }).pluck<MessageId[]>('task_id'))[0];

export async function taskOfMessage(db: Db, id: MessageId): Promise<TaskRow | undefined> {
  const sql = 'SELECT t.* FROM a2a_messages a JOIN a2a_tasks t USING (task_id) WHERE a.message_id = $1';
  return (await prepared<TaskRow>(db, sql, [id]))[0];
}

/** Oldest first. */
export const openTasksIn = (db: Db, channelId: ChannelId, agent: InstanceId): Promise<TaskRow[]> =>
  prepared(
    db,
    'SELECT * FROM a2a_tasks WHERE channel_id = $1 AND agent_id = $2 AND outcome IS NULL ORDER BY id',
    [channelId, agent],
  );

export const latestTaskIn = (db: Db, channel_id: ChannelId): Promise<TaskRow | undefined> =>
  tasks(db).where({ channel_id }).orderBy('id', 'desc').first();

export const hasContext = async (db: Db, context_hash: string): Promise<boolean> =>
  (await tasks(db).where({ context_hash }).first('id')) !== undefined;

export const itemsIn = (db: Db, channel_id: ChannelId, instance_id: InstanceId): Promise<InboxItem[]> =>
  db.table<InboxItem>('inbox_items').where({ instance_id, channel_id, kind: 'direct' }).orderBy('id');

const linked = (db: Db, reader: InstanceId): Knex.QueryBuilder =>
  shownTo(db, reader).join('a2a_messages as a', 'a.message_id', 'm.message_id');

/** Oldest first. */
export const messagesOf = (db: Db, { task_id, caller_id }: TaskRow): Promise<MessageInFull[]> =>
  linked(db, caller_id).where('a.task_id', task_id).orderBy('m.seq');

/** The messages of a task's context, newest first, as its agent may read them. */
export const messagesInContext = (db: Db, task: TaskRow, count: number): Promise<MessageInFull[]> =>
  linked(db, task.agent_id)
    .join('a2a_tasks as t', 't.task_id', 'a.task_id')
    .where('t.context_hash', task.context_hash)
    .orderBy('m.seq', 'desc')
    .limit(count);
