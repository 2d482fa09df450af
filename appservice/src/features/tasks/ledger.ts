// How a task moves on. Its steps wait, open, are claimed and end.
import { getMessage } from '../../store/messages.ts';
import type { Announcement } from '../../domain/announcements.ts';
import { type InstanceId, type MessageId, SYSTEM } from '../../domain/ids.ts';
import type { Member } from '../../domain/model.ts';
import { isJoined } from '../../domain/permissions.ts';
import { archiveChannel } from '../../ledger/channels.ts';
import { putInInbox } from '../../ledger/inbox.ts';
import { ensureInstance } from '../../ledger/lookups.ts';
import { announce } from '../../ledger/messages.ts';
import { addressedTo } from '../../ledger/operator.ts';
import type { Tx } from '../../ledger/tx.ts';
import { currentMembersAmong } from '../../store/members.ts';
import * as notices from './notices.ts';
import type { Step, Task, TaskStatus } from './schemas.ts';
import { deleteOffers, deleteOutcomes, getTask, stepsOf, updateStep, updateTask } from './store.ts';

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

/** Those of a step's agents who can still post in the task's channel. */
async function candidatesFor(tx: Tx, task: Task, { assignee }: Step): Promise<InstanceId[]> {
  const named = assignee === null ? task.agents : [assignee];
  const members = await currentMembersAmong(tx.db, task.channel_id, named);
  return named.filter((id) => members.some((member) => member.instance_id === id && canWork(member)));
}

export const canWork = (member: Member): boolean => isJoined(member) && member.role !== 'observer';

/** Why nobody can read the brief, or null if it is there. */
export async function missingBrief(tx: Tx, { brief_id }: Task): Promise<string | null> {
  const brief = await getMessage(tx.db, brief_id);
  if (!brief || brief.deleted_at) return 'its brief was deleted, or has expired';
  return brief.delivery === 'failed' ? 'Matrix refused its brief' : null;
}

/** Offers a step to its candidates. If it cannot be done it fails, so that the task's creator hears of it. */
export async function openStep(tx: Tx, task: Task, step: Step): Promise<void> {
  const { task_id, channel_id, brief_id: message_id } = task;
  const noBrief = await missingBrief(tx, task);
  if (noBrief !== null) return failWithoutBrief(tx, task, [step], noBrief);
  const agents = await candidatesFor(tx, task, step);
  if (agents.length === 0) {
    const why = await announce(tx, channel_id, notices.stepOrphaned(task, step));
    return endStep(tx, task, step, { status: 'failed', claimed_by: null, result_id: why.message_id });
  }
  tellOfTask(tx, task, await updateStep(tx.db, step, { status: 'open', result_id: null, ...UNCLAIMED }));
  await deleteOffers(tx.db, task_id, step.step);
  const offer = {
    kind: 'task',
    channel_id,
    message_id,
    task_id,
    step: step.step,
    shared: step.assignee === null,
  } as const;
  await putInInbox(tx, ...agents.map((instance_id) => ({ ...offer, instance_id })));
}

/** Takes a claim back and offers the step anew. The claim does not count as an attempt that failed. */
export async function reopenStep(tx: Tx, task: Task, step: Step): Promise<void> {
  await openStep(tx, task, await updateStep(tx.db, step, { attempts: step.attempts - 1 }));
}

/** The one notice is the task's end, and each step's reason. */
async function failWithoutBrief(tx: Tx, task: Task, steps: Step[], why: string): Promise<void> {
  const result_id = await end(tx, task, 'failed', notices.briefMissing(task, why));
  for (const step of steps) {
    tellOfTask(
      tx,
      { ...task, status: 'failed' },
      await updateStep(tx.db, step, { status: 'failed', result_id, ...UNCLAIMED }),
    );
    await deleteOffers(tx.db, task.task_id, step.step);
  }
}

/** Fails or reopens the steps that can no longer be done, because the brief or their agent is gone. */
export async function reviewTask(tx: Tx, { task_id }: Task): Promise<void> {
  let task = await getTask(tx.db, task_id);
  const live = (await stepsOf(tx.db, task_id)).filter(
    ({ status }) => status === 'open' || status === 'claimed',
  );
  if (live.length === 0) return;
  const noBrief = await missingBrief(tx, task);
  if (noBrief !== null) return failWithoutBrief(tx, task, live, noBrief);
  for (const step of live) {
    const agents = await candidatesFor(tx, task, step);
    if (step.claimed_by !== null && !agents.includes(step.claimed_by)) await reopenStep(tx, task, step);
    else if (agents.length === 0) await openStep(tx, task, step);
    else continue;
    task = await getTask(tx.db, task_id);
  }
}

/** Opens the steps whose turn has come, or completes the task. */
export async function advance(tx: Tx, task: Task): Promise<void> {
  const steps = await stepsOf(tx.db, task.task_id);
  const done = new Set(steps.filter((step) => step.status === 'completed').map((step) => step.step));
  if (done.size === steps.length) return void (await end(tx, task, 'completed', notices.taskCompleted(task)));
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

/** Returns the notice's id. A failed task keeps its channel open, since its creator may yet reassign the step. */
async function end(
  tx: Tx,
  task: Task,
  status: Exclude<TaskStatus, 'running'>,
  news: Announcement,
  isNews = true,
): Promise<MessageId> {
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
  return message_id;
}
