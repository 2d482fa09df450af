import type { Call } from '../../actions/call.ts';
import { notFound } from '../../domain/errors.ts';
import type { InstanceId } from '../../domain/ids.ts';
import type { InboxItem } from '../../domain/model.ts';
import { iso } from '../../domain/present.ts';
import { type Db, only } from '../../store/database.ts';
import { messagesInFull } from '../../store/history.ts';
import type { ListTasks, Task, TaskView } from './schemas.ts';
import * as store from './store.ts';

export async function presentTasks(db: Db, tasks: Task[]): Promise<TaskView[]> {
  const allSteps = await store.stepsOf(db, ...tasks.map((task) => task.task_id));
  const ids = [...tasks.map((task) => task.brief_id), ...allSteps.flatMap((step) => step.result_id ?? [])];
  const texts = new Map(
    (await messagesInFull(db, ids)).map((message) => [message.message_id, message.content]),
  );
  const stepsOf = Map.groupBy(allSteps, (step) => step.task_id);
  return tasks.map(({ id, brief_id, created_at, ended_at, ...task }) => {
    const steps = (stepsOf.get(task.task_id) ?? []).map(
      ({ step, title, assignee, after, status, claimed_by, leased_until, result_id }) => ({
        step,
        title,
        assignee,
        after,
        status,
        claimed_by,
        lease_expires_at: iso(leased_until),
        result: texts.get(result_id ?? '') ?? null,
      }),
    );
    const result = task.status === 'completed' ? (steps.at(-1)?.result ?? null) : null;
    return {
      ...task,
      description: texts.get(brief_id) ?? '',
      steps,
      result,
      created_at: created_at.toISOString(),
      ended_at: iso(ended_at),
    };
  });
}

export async function findTask(db: Db, by: InstanceId, id: string): Promise<Task> {
  const task = await store.visibleTask(db, by, id);
  if (!task) throw notFound('task', id);
  return task;
}

export const getTask = async ({ db, by }: Call, id: string) =>
  only(await presentTasks(db, [await findTask(db, by, id)]));

export async function listTasks({ db, by }: Call, request: ListTasks) {
  const { items, pagination } = await store.listTasks(db, by, request);
  return { tasks: await presentTasks(db, items), pagination };
}

/** With only the results that a step waited for, directly or through others. */
export function narrowedTo(step: number | null, task: TaskView): TaskView {
  if (step === null) return task;
  const needed = new Set([step]);
  for (const one of needed) for (const earlier of task.steps[one - 1]?.after ?? []) needed.add(earlier);
  return { ...task, steps: task.steps.map((one) => (needed.has(one.step) ? one : { ...one, result: null })) };
}

export async function fillInboxItem({ db }: Call, { task_id, step }: InboxItem) {
  const [task] = task_id === null ? [] : await presentTasks(db, [await store.getTask(db, task_id)]);
  return { task: task ? narrowedTo(step, task) : null, step };
}
