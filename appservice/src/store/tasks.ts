import type { Knex } from 'knex';
import type { InstanceId, MessageId } from '../domain/ids.ts';
import type { ListTasks } from '../domain/schemas/work.ts';
import type { Step, Task } from '../domain/work.ts';
import { readableChannels } from './channels.ts';
import { type Db, only } from './database.ts';
import { bySerial, type Paged, readCountedPage } from './paging.ts';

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

export async function taskOfBrief(db: Db, brief_id: MessageId): Promise<Task | null> {
  return (await tasks(db).where({ brief_id }).first()) ?? null;
}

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

export const lapsedSteps = (db: Db, now: Date): Promise<Step[]> =>
  steps(db).where('status', 'claimed').where('leased_until', '<=', now);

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
export const strandedTasks = (db: Db): Promise<Task[]> =>
  tasks(db)
    .whereIn('status', ['running', 'failed'])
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
