import type { Knex } from 'knex';
import { type ChannelId, type InstanceId, type MessageId, SYSTEM } from '../../domain/ids.ts';
import type { Message } from '../../domain/model.ts';
import { readableChannels } from '../../store/channels.ts';
import { type Db, only } from '../../store/database.ts';
import { bySerial, type Paged, readCountedPage } from '../../store/paging.ts';
import type { ListTasks, Step, Task } from './schemas.ts';

const tasks = (db: Db) => db.table<Task>('tasks');
const steps = (db: Db) => db.table<Step>('task_steps');

type NewStep = Pick<Step, 'step' | 'title' | 'assignee' | 'after'>;

export async function insertTask(
  db: Db,
  task: Omit<Task, 'id' | 'ended_at'>,
  plan: NewStep[],
): Promise<Task> {
  const stored = only(await tasks(db).insert(task).returning('*'));
  await steps(db).insert(
    plan.map((step) => ({ ...step, task_id: task.task_id, status: 'waiting' as const })),
  );
  return stored;
}

export async function taskById(db: Db, task_id: string): Promise<Task | null> {
  return (await tasks(db).where({ task_id }).first()) ?? null;
}

/** A task has a channel of its own. */
export async function taskIn(db: Db, channel_id: ChannelId): Promise<Task | null> {
  return (await tasks(db).where({ channel_id }).first()) ?? null;
}

const unfinished = (db: Db) => tasks(db).whereIn('status', ['running', 'failed']);

export const unfinishedTasks = (db: Db): Promise<Task[]> => unfinished(db).orderBy('id');

export const tasksCreatedBy = (db: Db, created_by: InstanceId, until: Date): Promise<Task[]> =>
  tasks(db).where({ created_by }).where('created_at', '<=', until).orderBy('id');

/** Gives a task and all of its steps one title. */
export async function retitle(db: Db, task_id: string, title: string): Promise<void> {
  await tasks(db).where({ task_id }).update({ title });
  await steps(db).where({ task_id }).update({ title });
}

/** The bot's messages about a task, which quote its steps' titles. */
export const noticesAbout = (db: Db, { channel_id, task_id }: Task): Promise<MessageId[]> =>
  db
    .table<Message>('channel_messages')
    .where({ channel_id, sender_id: SYSTEM, deleted_at: null })
    .whereRaw('metadata @> ?', [JSON.stringify({ task_id })])
    .pluck('message_id');

/** For an id that a row holds. */
export async function getTask(db: Db, task_id: string): Promise<Task> {
  return only(await tasks(db).where({ task_id }));
}

export async function updateTask(db: Db, task_id: string, change: Partial<Task>): Promise<Task> {
  return only(await tasks(db).where({ task_id }).update(change).returning('*'));
}

export const stepsOf = (db: Db, ...taskIds: string[]): Promise<Step[]> =>
  steps(db).whereIn('task_id', taskIds).orderBy('step');

export async function updateStep(db: Db, { task_id, step }: Step, change: Partial<Step>): Promise<Step> {
  return only(await steps(db).where({ task_id, step }).update(change).returning('*'));
}

export const lapsedSteps = (db: Db, now: Date, one?: Step): Promise<Step[]> =>
  steps(db)
    .where({ status: 'claimed', ...(one && { task_id: one.task_id, step: one.step }) })
    .where('leased_until', '<=', now);

/** The open and claimed steps of the tasks that an agent works on. */
export const liveStepsFor = (db: Db, id: InstanceId): Promise<Step[]> =>
  steps(db)
    .whereIn('status', ['open', 'claimed'])
    .whereIn(
      'task_id',
      db
        .table('tasks')
        .whereIn('status', ['running', 'failed'])
        .whereRaw('? = ANY (agents)', [id])
        .select('task_id'),
    )
    .orderBy(['task_id', 'step']);

/** Unfinished tasks whose channel someone has archived. */
export const tasksInArchives = (db: Db, _now: Date, one?: Task): Promise<Task[]> =>
  unfinished(db)
    .where({ ...(one && { id: one.id }) })
    .whereExists(
      db.table('channels as c').whereRaw('c.channel_id = tasks.channel_id AND c.archived_at IS NOT NULL'),
    );

const visible = (db: Db, reader: InstanceId): Knex.QueryBuilder =>
  db
    .table('tasks')
    .whereRaw('(created_by = ? OR channel_id IN ?)', [
      reader,
      readableChannels(db, reader).select('c.channel_id'),
    ]);

export async function visibleTask(db: Db, reader: InstanceId, task_id: string): Promise<Task | null> {
  return (await visible(db, reader).where({ task_id }).first<Task | undefined>()) ?? null;
}

export const listTasks = (db: Db, reader: InstanceId, { status, ...page }: ListTasks): Promise<Paged<Task>> =>
  readCountedPage<Task>(
    visible(db, reader).where({ ...(status && { status }) }),
    page,
    bySerial('tasks', 'desc'),
  );

/** Takes back the news of a task's end, unless its creator is reading it. */
export async function deleteOutcomes(db: Db, task_id: string): Promise<void> {
  await db.table('inbox_items').where({ task_id, step: null, lease_id: null }).delete();
}

/** Takes back the offers of a step, or with null of every step, but for those to `except`. */
export async function deleteOffers(
  db: Db,
  taskId: string,
  step: number | null,
  except: InstanceId = '',
): Promise<void> {
  await db
    .table('inbox_items')
    .where('task_id', taskId)
    .whereRaw('step = coalesce(?, step)', [step])
    .whereNot('instance_id', except)
    .delete();
}
