import type { Knex } from 'knex';
import type { ChannelId, InstanceId, MessageId } from '../../domain/ids.ts';
import type { Member, Message } from '../../domain/model.ts';
import { audienceOf } from '../../store/audience.ts';
import { getChannel, readableChannels } from '../../store/channels.ts';
import { type Db, only } from '../../store/database.ts';
import { noticesIn } from '../../store/messages.ts';
import { bySerial, type Paged, readCountedPage } from '../../store/paging.ts';
import { sealBy, type Sealing } from '../../store/sealing.ts';
import type { ListTasks, NewStep, Note, Step, Task } from './schemas.ts';

const tasks = (db: Db) => db.table<Task>('tasks');
const steps = (db: Db) => db.table<Step>('task_steps');

const notes = (db: Db) => db.table<Note>('task_notes');
const copies = (db: Db) =>
  db.table<{ task_id: string; source_id: MessageId; copy_id: MessageId }>('task_copies');

const sealingOf = (identity: string[]): Sealing => ({
  where: 'encrypted',
  identity,
  columns: ['title'],
  blanks: () => ({ title: '' }),
});

export const sealings = { tasks: sealingOf(['id']), task_steps: sealingOf(['task_id', 'step']) };

/** Gives a title's columns, for the task that has this channel. */
async function titlesIn(db: Db, channelId: ChannelId): Promise<(title: string) => { title: string }> {
  const { encrypted = false } = (await getChannel(db, channelId)) ?? {};
  return (title) => (encrypted ? sealBy(db, sealings.tasks, { title, encrypted }) : { title });
}

/** A change to a task or a step as it is written. */
async function withTitle<Change extends { title?: string }>(
  db: Db,
  task_id: string,
  change: Change,
): Promise<Change> {
  if (change.title === undefined) return change;
  return { ...change, ...(await titlesIn(db, (await getTask(db, task_id)).channel_id))(change.title) };
}

type Defaulted = 'id' | 'ended_at' | 'void_claims' | 'cancellation_id' | 'owner_id' | 'version';

export async function insertTask(db: Db, task: Omit<Task, Defaulted> & Partial<Task>): Promise<Task> {
  const titled = await titlesIn(db, task.channel_id);
  return only(
    await tasks(db)
      .insert({ ...task, ...titled(task.title) })
      .returning('*'),
  );
}

export async function insertSteps(
  db: Db,
  task_id: string,
  plan: (NewStep & Partial<Step>)[],
): Promise<Step[]> {
  const titled = await titlesIn(db, (await getTask(db, task_id)).channel_id);
  return steps(db)
    .insert(plan.map((step) => ({ status: 'waiting' as const, ...step, ...titled(step.title), task_id })))
    .returning('*');
}

/** For the task with this row number. */
export async function stepTitles(db: Db, id: number): Promise<string[]> {
  const { task_id } = only(await tasks(db).where({ id }));
  return (await stepsOf(db, task_id)).map((step) => step.title);
}

/** What was noted about those steps then concerns the whole task. */
export async function deleteStepsAfter(
  db: Db,
  { task_id, step }: Pick<Step, 'task_id' | 'step'>,
): Promise<void> {
  await steps(db).where({ task_id }).where('step', '>', step).delete();
  await notes(db).where({ task_id }).where('step', '>', step).update({ step: null });
}

export async function replaceNotes(db: Db, task_id: string, all: Omit<Note, 'id'>[]): Promise<void> {
  await notes(db).where({ task_id }).delete();
  if (all.length > 0) await notes(db).insert(all).onConflict().ignore();
}

/** Returns false if the message is a note already. */
export async function insertNote(db: Db, note: Omit<Note, 'id'>): Promise<boolean> {
  return (await notes(db).insert(note).onConflict().ignore().returning('id')).length > 0;
}

export const notesOf = (db: Db, ...taskIds: string[]): Promise<Note[]> =>
  notes(db).whereIn('task_id', taskIds).orderBy('id');

export const roomsOf = (
  db: Db,
  ...taskIds: string[]
): Promise<{ task_id: string; room_id: string | null; encrypted: boolean }[]> =>
  tasks(db)
    .joinRaw('JOIN channels USING (channel_id)')
    .whereIn('task_id', taskIds)
    .select('task_id', 'room_id', 'channels.encrypted');

/** Records that a message repeats words of a task in another room. */
export async function insertCopy(
  db: Db,
  task_id: string,
  sources: MessageId[],
  copy_id: MessageId,
): Promise<void> {
  await copies(db).insert([...new Set(sources)].map((source_id) => ({ task_id, source_id, copy_id })));
}

export const copiesOf = (
  db: Db,
  which: { task_id: string } | { source_id: MessageId },
): Promise<MessageId[]> => copies(db).where(which).pluck('copy_id');

/** The copies in a task's own room, by the id of what they repeat. */
export async function copiesWithin(
  db: Db,
  { task_id, channel_id }: Task,
): Promise<Map<MessageId, MessageId>> {
  const found = await copies(db)
    .join('channel_messages', 'message_id', 'copy_id')
    .whereRaw('task_id = ? AND channel_id = ?', [task_id, channel_id])
    .select<{ source_id: MessageId; copy_id: MessageId }[]>('source_id', 'copy_id');
  return new Map(found.map(({ source_id, copy_id }) => [source_id, copy_id]));
}

/** Those of some messages that are in a task's room, deleted or not. */
export const messagesAmong = (db: Db, { channel_id }: Task, ids: (MessageId | null)[]) =>
  db
    .table<Message>('channel_messages')
    .where({ channel_id })
    .whereIn(
      'message_id',
      ids.filter((id) => id !== null),
    )
    .select('message_id', 'sender_id', 'delivery', 'deleted_at');

export async function taskById(db: Db, task_id: string): Promise<Task | null> {
  return (await tasks(db).where({ task_id }).first()) ?? null;
}

/** A task has a channel of its own. */
export async function taskIn(db: Db, channel_id: ChannelId): Promise<Task | null> {
  return (await tasks(db).where({ channel_id }).first()) ?? null;
}

/** Mirrors are left out, since their owners steer them. */
const unfinished = (db: Db) => tasks(db).whereNull('owner_id').whereIn('status', ['running', 'failed']);

export const unfinishedTasks = (db: Db): Promise<Task[]> => unfinished(db).orderBy('id');

/** The unfinished tasks that have this channel, or that a member asked for in it. The newest comes first. */
export const tasksAround = (db: Db, channel_id: ChannelId, member: InstanceId): Promise<Task[]> =>
  unfinished(db)
    .whereRaw('(channel_id = :channel_id OR (origin_channel_id = :channel_id AND requested_by = :member))', {
      channel_id,
      member,
    })
    .orderBy('id', 'desc');

/** The unfinished tasks whose rooms someone has joined or is invited to. The newest comes first. */
export const tasksWithMember = (
  db: Db,
  id: InstanceId,
): Promise<
  (Pick<Task, 'task_id' | 'channel_id'> & { membership: 'join' | 'invite'; room_deferred: boolean })[]
> =>
  unfinished(db)
    .joinRaw('JOIN channel_members USING (channel_id) JOIN channels USING (channel_id)')
    .whereRaw("instance_id = ? AND membership IN ('join', 'invite')", [id])
    .orderBy('tasks.id', 'desc')
    .select('task_id', 'channel_id', 'membership', 'room_deferred');

export const tasksStartedBy = (db: Db, id: InstanceId, until: Date): Promise<Task[]> =>
  tasks(db).whereRaw('? IN (created_by, requested_by)', [id]).where('created_at', '<=', until).orderBy('id');

/** The channels of the tasks that have a result. With a time, only of those that ended after it. */
export const channelsWithResults = (db: Db, endedAfter: Date | null): Knex.QueryBuilder =>
  db
    .table('tasks')
    .whereRaw('coalesce(ended_at > ?, true)', [endedAfter])
    .whereExists(db.table('task_steps as s').whereRaw("s.task_id = tasks.task_id AND s.status = 'completed'"))
    .select('channel_id');

/** Gives a task and all of its steps one title. */
export async function retitle(db: Db, task_id: string, title: string): Promise<void> {
  const change = await withTitle(db, task_id, { title });
  await tasks(db).where({ task_id }).update(change);
  await steps(db).where({ task_id }).update(change);
}

/** The bot's messages about a task, which quote its steps' titles. */
export const noticesAbout = async (db: Db, { channel_id, task_id }: Task): Promise<MessageId[]> =>
  (await noticesIn(db, { channel_id }, { task_id })).map((one) => one.message_id).reverse();

/** For an id that a row holds. */
export async function getTask(db: Db, task_id: string): Promise<Task> {
  return only(await tasks(db).where({ task_id }));
}

export async function updateTask(db: Db, task_id: string, change: Partial<Task>): Promise<Task> {
  return only(
    await tasks(db)
      .where({ task_id })
      .update(await withTitle(db, task_id, change))
      .returning('*'),
  );
}

export const stepsOf = (db: Db, ...taskIds: string[]): Promise<Step[]> =>
  steps(db).whereIn('task_id', taskIds).orderBy('step');

export async function stepOf(db: Db, task_id: string, step: number): Promise<Step | null> {
  return (await steps(db).where({ task_id, step }).first()) ?? null;
}

export async function updateStep(db: Db, { task_id, step }: Step, change: Partial<Step>): Promise<Step> {
  return only(
    await steps(db)
      .where({ task_id, step })
      .update(await withTitle(db, task_id, change))
      .returning('*'),
  );
}

export const lapsedSteps = (db: Db, now: Date, one?: Step): Promise<Step[]> =>
  steps(db)
    .where({ status: 'claimed', ...(one && { task_id: one.task_id, step: one.step }) })
    .where('leased_until', '<=', now);

/** A claim this young is not told yet. If its result follows at once, that is all the owner needs. */
const YOUNG_MS = 1_000;

/** Our agents' claims in mirrors, of whose leases the owner knows nothing, or little more than half. */
export const untoldClaims = (db: Db, now: Date, one?: Step): Promise<Step[]> =>
  steps(db)
    .where({ status: 'claimed', ...(one && { task_id: one.task_id, step: one.step }) })
    .where('leased_until', '>', now)
    .whereExists(db.table('tasks as t').whereRaw('t.task_id = task_steps.task_id AND owner_id IS NOT NULL'))
    .whereRaw(
      `CASE WHEN told_until IS NULL THEN started_at <= :young
       ELSE told_until < leased_until AND told_until - :now < (leased_until - :now) / 2 + interval '2 s' END`,
      { now, young: new Date(now.getTime() - YOUNG_MS) },
    );

/** Agents of other servers that were invited to a task's room before a time, and have not come. */
export const unansweredInvitations = (db: Db, ids: InstanceId[], before: Date) =>
  db
    .table<Member>('channel_members')
    .whereIn('instance_id', ids)
    .where({ membership: 'invite' })
    .where('joined_at', '<', before)
    .select('channel_id', 'instance_id');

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

export type Offer = Step & Pick<Task, 'agents' | 'channel_id'>;

/** The open steps of which no hold-up has been told. */
export const untoldOffers = (db: Db, task_id?: string): Promise<Offer[]> =>
  db
    .table('task_steps as s')
    .join('tasks as t', 't.task_id', 's.task_id')
    .whereIn('t.status', ['running', 'failed'])
    .whereNull('t.owner_id')
    .where({ 's.status': 'open', 's.hold_up_told': false, ...(task_id && { 's.task_id': task_id }) })
    .select<Offer[]>('s.*', 't.agents', 't.channel_id');

/** Unfinished tasks whose channel someone has archived. */
export const tasksInArchives = (db: Db, _now: Date, one?: Task): Promise<Task[]> =>
  unfinished(db)
    .where({ ...(one && { id: one.id }) })
    .whereExists(
      db.table('channels as c').whereRaw('c.channel_id = tasks.channel_id AND c.archived_at IS NOT NULL'),
    );

/** An audience token has no share in what its agent may read as a task's creator. */
const visible = (db: Db, reader: InstanceId): Knex.QueryBuilder =>
  db
    .table('tasks')
    .whereRaw('(? IN (created_by, requested_by) OR channel_id IN ?)', [
      audienceOf(db, reader) === null ? reader : null,
      readableChannels(db, reader).select('c.channel_id'),
    ]);

export async function visibleTask(db: Db, reader: InstanceId, task_id: string): Promise<Task | null> {
  return (await visible(db, reader).where({ task_id }).first<Task | undefined>()) ?? null;
}

export const listTasks = (
  db: Db,
  reader: InstanceId,
  { status, origin_channel_id, ...page }: ListTasks,
): Promise<Paged<Task>> =>
  readCountedPage<Task>(
    visible(db, reader).where({ ...(status && { status }), ...(origin_channel_id && { origin_channel_id }) }),
    page,
    bySerial('tasks', 'desc'),
  );

type StepInHand = Pick<Step, 'task_id' | 'step' | 'question_id'> &
  Pick<Task, 'channel_id' | 'brief_id' | 'requested_by'> & { agent: InstanceId };

/** In the tasks that someone may read, the steps that an agent has claimed or has asked a question about. */
export const stepsInHand = (db: Db, reader: InstanceId): Promise<StepInHand[]> =>
  db
    .table('task_steps as s')
    .join(visible(db, reader).whereIn('status', ['running', 'failed']).as('t'), 't.task_id', 's.task_id')
    .leftJoin('channel_messages as q', 'q.message_id', 's.question_id')
    .whereRaw("(s.status = 'claimed' OR q.id IS NOT NULL)")
    .orderBy(['t.id', 's.step'])
    .select('s.task_id', 's.step', 's.question_id', 't.channel_id', 't.brief_id', 't.requested_by')
    .select<StepInHand[]>(db.raw('coalesce(q.sender_id, s.claimed_by) AS agent'));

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
