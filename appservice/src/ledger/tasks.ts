// How a task moves on. Its steps wait, open, are claimed and end.
import type { Announcement } from '../domain/announcements.ts';
import { type InstanceId, SYSTEM } from '../domain/ids.ts';
import * as notices from '../domain/notices.ts';
import type { TaskStatus } from '../domain/vocabulary.ts';
import type { Step, Task } from '../domain/work.ts';
import { deleteOffers, deleteOutcomes } from '../store/inbox.ts';
import { getInstances } from '../store/instances.ts';
import { getTask, stepsOf, updateStep, updateTask } from '../store/tasks.ts';
import { archiveChannel } from './channels.ts';
import { putInInbox } from './inbox.ts';
import { announce } from './messages.ts';
import { addressedTo } from './operator.ts';
import { ensureInstance } from './people.ts';
import type { Tx } from './tx.ts';

export const UNCLAIMED = { claimed_by: null, claim_id: null, leased_until: null } as const;

export function tellOfTask(
  tx: Tx,
  { channel_id, task_id, status, created_by }: Task,
  step: Step | null,
): void {
  const news = {
    type: 'task',
    channel_id,
    task_id,
    status,
    step: step?.step ?? null,
    step_status: step?.status ?? null,
  } as const;
  tx.tellMembers(channel_id, news, created_by);
}

/** Its assignee, or else all of the task's agents, less those who have been removed. */
export async function candidatesFor(tx: Tx, task: Task, { assignee }: Step): Promise<InstanceId[]> {
  const named = assignee === null ? task.agents : [assignee];
  const removed = (await getInstances(tx.db, named)).filter((agent) => agent.removed_at);
  return named.filter((id) => !removed.some((agent) => agent.instance_id === id));
}

/** Offers a step to its candidates. With none it fails, so that the task's creator hears of it. */
export async function openStep(tx: Tx, task: Task, step: Step): Promise<void> {
  const { task_id, channel_id, brief_id: message_id } = task;
  const agents = await candidatesFor(tx, task, step);
  if (agents.length === 0) {
    const why = await announce(tx, channel_id, notices.stepOrphaned(task, step));
    return endStep(tx, task, step, { status: 'failed', claimed_by: null, result_id: why.message_id });
  }
  tellOfTask(tx, task, await updateStep(tx.db, step, { status: 'open', result_id: null, ...UNCLAIMED }));
  await deleteOffers(tx.db, task_id, step.step);
  const offer = { kind: 'task', channel_id, message_id, task_id, step: step.step } as const;
  await putInInbox(tx, ...agents.map((instance_id) => ({ ...offer, instance_id })));
}

/** Opens the steps whose turn has come, or completes the task. */
export async function advance(tx: Tx, task: Task): Promise<void> {
  const steps = await stepsOf(tx.db, task.task_id);
  const done = new Set(steps.filter((step) => step.status === 'completed').map((step) => step.step));
  if (done.size === steps.length) return end(tx, task, 'completed', notices.taskCompleted(task));
  for (const step of steps) {
    if (step.status === 'waiting' && step.after.every((earlier) => done.has(earlier)))
      await openStep(tx, task, step);
  }
}

export async function endStep(
  tx: Tx,
  task: Task,
  step: Step,
  outcome: Pick<Step, 'claimed_by' | 'result_id'> & { status: 'completed' | 'failed' },
): Promise<void> {
  tellOfTask(tx, task, await updateStep(tx.db, step, { ...UNCLAIMED, ...outcome }));
  await deleteOffers(tx.db, task.task_id, step.step);
  if (outcome.status === 'completed') await advance(tx, task);
  else await end(tx, task, 'failed', notices.taskFailed(task, step));
}

/** An agent that keeps dying on a step must not keep the task waiting for ever. */
export async function lapseStep(tx: Tx, step: Step): Promise<void> {
  const task = await getTask(tx.db, step.task_id);
  const { message_id } = await announce(tx, task.channel_id, notices.stepLapsed(task, step));
  if (step.attempts < tx.config.agents.attempts) await openStep(tx, task, step);
  else
    await endStep(tx, task, step, { status: 'failed', claimed_by: step.claimed_by, result_id: message_id });
}

export async function cancel(tx: Tx, task: Task, by: InstanceId, reason: string | null): Promise<void> {
  for (const step of await stepsOf(tx.db, task.task_id)) {
    if (step.status !== 'completed' && step.status !== 'failed')
      await updateStep(tx.db, step, { status: 'cancelled', ...UNCLAIMED });
  }
  await deleteOffers(tx.db, task.task_id, null);
  const news = notices.taskCancelled(task, (await ensureInstance(tx, by)).instance_name, reason);
  await end(tx, task, 'cancelled', news, by !== task.created_by);
}

/** A failed task keeps its channel open, since its creator may yet reassign the step. */
async function end(
  tx: Tx,
  task: Task,
  status: Exclude<TaskStatus, 'running'>,
  news: Announcement,
  isNews = true,
): Promise<void> {
  const { task_id, channel_id, created_by } = task;
  // A person is woken by the first of several steps that fail.
  const wakes = isNews && task.status !== status;
  const { message_id } = await announce(tx, channel_id, wakes ? addressedTo([created_by], news) : news);
  tellOfTask(tx, await updateTask(tx.db, task_id, { status, ended_at: tx.now }), null);
  await deleteOutcomes(tx.db, task_id);
  if (isNews)
    await putInInbox(tx, { instance_id: created_by, kind: 'task', channel_id, message_id, task_id });
  if (status !== 'failed')
    await archiveChannel(tx, { kind: 'channel_archived', channelId: channel_id, by: SYSTEM });
}
