// How a task moves on. Its steps wait, open, are claimed and end.
import { newLeaseId } from '../../actions/inbox.ts';
import { patternsUsed } from '../../domain/answers.ts';
import { type Announcement, naming } from '../../domain/announcements.ts';
import { type InstanceId, type MessageId, SYSTEM } from '../../domain/ids.ts';
import type { Member } from '../../domain/model.ts';
import { archiveChannel } from '../../ledger/channels.ts';
import { putInInbox } from '../../ledger/inbox.ts';
import { ensureInstance } from '../../ledger/lookups.ts';
import { isCurrent, withdrawInvitations } from '../../ledger/members.ts';
import { announce } from '../../ledger/messages.ts';
import { addressedTo } from '../../ledger/operator.ts';
import type { Tx } from '../../ledger/tx.ts';
import { messagesInFull } from '../../store/history.ts';
import { currentMembersAmong } from '../../store/members.ts';
import { getMessage } from '../../store/messages.ts';
import { heldUpSteps, namesOf } from './availability.ts';
import * as notices from './notices.ts';
import { asideToOrigin, originOf, tellOrigin } from './origin.ts';
import { isPublished, publish, repeatRemarks } from './remote/publishing.ts';
import { resultStep } from './results.ts';
import type { Note, Step, Task, TaskStatus } from './schemas.ts';
import {
  deleteOffers,
  deleteOutcomes,
  getTask,
  insertNote,
  stepsOf,
  updateStep,
  updateTask,
} from './store.ts';

export const UNCLAIMED = { claimed_by: null, claim_id: null, leased_until: null } as const;

export async function tellOfTask(tx: Tx, task: Task, step: Step | null): Promise<void> {
  const { channel_id, task_id, status, created_by } = task;
  const news = {
    type: 'task',
    channel_id,
    task_id,
    status,
    step: step?.step ?? null,
    step_status: step?.status ?? null,
  } as const;
  tx.tellMembers(channel_id, news, created_by);
  if (isPublished(task)) await publish(tx, task);
}

/** Returns false if the message is a note already. */
export async function addNote(
  tx: Tx,
  task: Task,
  kind: Note['kind'],
  message_id: MessageId,
  step: number | null,
): Promise<boolean> {
  const isNew = await insertNote(tx.db, {
    task_id: task.task_id,
    kind,
    message_id,
    step,
    created_at: tx.now,
  });
  if (isNew && isPublished(task)) {
    await repeatRemarks(tx, task);
    await publish(tx, task);
  }
  return isNew;
}

/** Those of a step's agents who can still post in the task's channel. */
export async function candidatesFor(tx: Tx, task: Task, { assignee }: Step): Promise<InstanceId[]> {
  const named = assignee === null ? task.agents : [assignee];
  const members = await currentMembersAmong(tx.db, task.channel_id, named);
  return named.filter((id) => members.some((member) => member.instance_id === id && canWork(member)));
}

/** An agent of another server is only invited until its own Commons has brought it in. */
export const canWork = (member: Member): boolean => isCurrent(member) && member.role !== 'observer';

/** Why nobody can read the brief, or null if it is there. */
export async function missingBrief(tx: Tx, { brief_id }: Task): Promise<string | null> {
  const brief = await getMessage(tx.db, brief_id);
  if (!brief || brief.deleted_at) return 'its brief was deleted, or has expired';
  return brief.delivery === 'failed' ? 'Matrix refused its brief' : null;
}

export async function openSteps(tx: Tx, task: Task, steps: Step[]): Promise<void> {
  for (const step of steps) await offerStep(tx, task, step);
  if (steps.length > 0) await tellOfHoldUps(tx, task);
}

/** Says once that steps lie there because their agents are offline or paused. */
export async function tellOfHoldUps(tx: Tx, task: Task): Promise<void> {
  const { steps, why } = await heldUpSteps(tx.db, task.task_id);
  if (why === null) return;
  for (const step of steps) await updateStep(tx.db, step, { hold_up_told: true });
  await announce(tx, task.channel_id, notices.heldUp(task, why));
  await asideToOrigin(tx, task, notices.waitsBecause(why));
}

/** Offers a step to its candidates. If it cannot be done it fails, so that the task's creator hears of it. */
export async function offerStep(
  tx: Tx,
  task: Task,
  step: Step,
  notBefore: Date | null = null,
): Promise<void> {
  const { task_id, channel_id } = task;
  const noBrief = await missingBrief(tx, task);
  if (noBrief !== null) return failWithoutBrief(tx, task, [step], noBrief);
  const agents = await candidatesFor(tx, task, step);
  if (agents.length === 0) {
    const why = await announce(tx, channel_id, notices.stepOrphaned(task, step));
    return endStep(tx, task, step, { status: 'failed', claimed_by: null, result_id: why.message_id });
  }
  await tellOfTask(
    tx,
    task,
    await updateStep(tx.db, step, {
      status: 'open',
      offer_id: step.offer_id ?? newLeaseId(),
      result_id: null,
      hold_up_told: false,
      ...UNCLAIMED,
    }),
  );
  await deleteOffers(tx.db, task_id, step.step);
  await putInInboxes(tx, task, step, agents, notBefore);
}

/** An agent of another server gets its item there, from what the owner publishes. */
export async function putInInboxes(
  tx: Tx,
  { task_id, channel_id, brief_id: message_id }: Task,
  step: Step,
  agents: InstanceId[],
  notBefore: Date | null,
): Promise<void> {
  const offer = {
    kind: 'task',
    channel_id,
    message_id,
    task_id,
    step: step.step,
    shared: step.assignee === null,
    leased_until: notBefore,
  } as const;
  await putInInbox(tx, ...agents.map((instance_id) => ({ ...offer, instance_id })));
}

export type Claim = Pick<Step, 'started_at'> & {
  claimed_by: InstanceId;
  claim_id: string;
  leased_until: Date;
};

/** In a mirror nothing is announced, since the owner does that. */
export async function takeStep(tx: Tx, task: Task, open: Step, claim: Claim): Promise<Step> {
  const { claimed_by: by } = claim;
  const step = await updateStep(tx.db, open, { status: 'claimed', attempts: open.attempts + 1, ...claim });
  await deleteOffers(tx.db, task.task_id, step.step, by);
  await tellOfTask(tx, task, step);
  if (task.owner_id !== null) return step;
  const nameOf = await namesOf(tx.db, [by]);
  await announce(tx, task.channel_id, naming([by], notices.stepClaimed(task, step, nameOf(by))));
  return step;
}

/** Takes a claim back and offers the step anew. The claim does not count as an attempt that failed. */
export async function reopenStep(tx: Tx, task: Task, step: Step): Promise<void> {
  await openSteps(tx, task, [await updateStep(tx.db, step, { attempts: step.attempts - 1 })]);
}

/** Makes steps wait again, as if they had never been tried. Whatever is being done on them is refused. */
export async function resetSteps(tx: Tx, { task_id }: Task, steps: Step[]): Promise<Task> {
  const fresh = {
    status: 'waiting',
    result_id: null,
    file_id: null,
    question_id: null,
    progress_id: null,
    offer_id: null,
    attempts: 0,
  } as const;
  const before = await getTask(tx.db, task_id);
  const reset: Step[] = [];
  for (const step of steps) {
    reset.push(await updateStep(tx.db, step, { ...fresh, ...UNCLAIMED }));
    await deleteOffers(tx.db, task_id, step.step);
  }
  const recovered = !(await stepsOf(tx.db, task_id)).some(({ status }) => status === 'failed');
  if (recovered) await deleteOutcomes(tx.db, task_id);
  const task = await updateTask(tx.db, task_id, {
    void_claims: [...before.void_claims, ...steps.flatMap((step) => step.claim_id ?? [])],
    ...(recovered && { status: 'running', ended_at: null }),
  });
  for (const step of reset) await tellOfTask(tx, task, step);
  return task;
}

/** Starts a step afresh, and with it those that have built on it. Its earlier outcome stays as a note. */
export async function restartStep(tx: Tx, task: Task, step: Step, feedback?: MessageId): Promise<void> {
  if (step.result_id !== null)
    await addNote(tx, task, step.status === 'failed' ? 'failure' : 'draft', step.result_id, step.step);
  if (feedback !== undefined) await addNote(tx, task, 'feedback', feedback, step.step);
  const affected = [step];
  for (const later of await stepsOf(tx.db, task.task_id)) {
    const hasBegun = later.status !== 'waiting' || later.question_id !== null;
    if (hasBegun && affected.some((earlier) => later.after.includes(earlier.step))) affected.push(later);
  }
  await advance(tx, await resetSteps(tx, task, affected));
}

/** The one notice is the task's end, and each step's reason. */
async function failWithoutBrief(tx: Tx, task: Task, steps: Step[], why: string): Promise<void> {
  const news = notices.briefMissing(task, why);
  const result_id = await end(tx, task, 'failed', news);
  await asideToOrigin(tx, task, news.content);
  for (const step of steps) {
    await tellOfTask(
      tx,
      { ...task, status: 'failed' },
      await updateStep(tx.db, step, { status: 'failed', result_id, question_id: null, ...UNCLAIMED }),
    );
    await deleteOffers(tx.db, task.task_id, step.step);
  }
}

/** Fails or reopens the steps that can no longer be done, because the brief or their agent is gone. */
export async function reviewTask(tx: Tx, { task_id }: Task): Promise<void> {
  let task = await getTask(tx.db, task_id);
  const live = (await stepsOf(tx.db, task_id)).filter(
    ({ status, question_id }) => status === 'open' || status === 'claimed' || question_id !== null,
  );
  if (live.length === 0) return;
  const noBrief = await missingBrief(tx, task);
  if (noBrief !== null) return failWithoutBrief(tx, task, live, noBrief);
  for (const step of live) {
    const agents = await candidatesFor(tx, task, step);
    if (step.claimed_by !== null && !agents.includes(step.claimed_by)) await reopenStep(tx, task, step);
    else if (agents.length === 0) await offerStep(tx, task, step);
    else continue;
    task = await getTask(tx.db, task_id);
  }
}

/** Opens the steps whose turn has come, or completes the task. */
export async function advance(tx: Tx, task: Task): Promise<void> {
  const steps = await stepsOf(tx.db, task.task_id);
  const done = new Set(steps.filter((step) => step.status === 'completed').map((step) => step.step));
  if (done.size === steps.length) return complete(tx, task, steps);
  const isDue = ({ status, question_id, after }: Step) =>
    status === 'waiting' && question_id === null && after.every((earlier) => done.has(earlier));
  await openSteps(tx, task, steps.filter(isDue));
}

async function complete(tx: Tx, task: Task, steps: Step[]): Promise<void> {
  await end(tx, task, 'completed', notices.taskCompleted(task));
  if (task.origin_id === null) return;
  const [last, judged] = [steps.at(-1), resultStep(steps)];
  const ids = [judged?.result_id, last !== judged && last?.result_id, judged?.file_id];
  const sources = ids.filter((id) => typeof id === 'string');
  const found = await messagesInFull(tx.db, [...sources, ...steps.flatMap((step) => step.result_id ?? [])]);
  // Another server may name any message as its file.
  const inRoom = found.filter(({ channel_id }) => channel_id === task.channel_id);
  const [work, review, file] = ids.map((id) => inRoom.find(({ message_id }) => message_id === id));
  const news = notices.result(task, work, review);
  // The task's own room is archived by now, so this is where the asker can mark the patterns that its steps used.
  const patterns_used = [
    ...new Set([work, ...found].flatMap((one) => (one ? patternsUsed(one.metadata) : []))),
  ];
  if (work && patterns_used.length > 0) Object.assign(news.metadata, { patterns_used });
  await tellOrigin(tx, task, news, sources, file?.attachment);
}

export async function endStep(
  tx: Tx,
  task: Task,
  step: Step,
  outcome: Pick<Step, 'claimed_by'> & {
    status: 'completed' | 'failed';
    result_id: MessageId;
    file_id?: MessageId;
  },
): Promise<void> {
  await tellOfTask(tx, task, await updateStep(tx.db, step, { ...UNCLAIMED, question_id: null, ...outcome }));
  await deleteOffers(tx.db, task.task_id, step.step);
  if (outcome.status === 'completed') return advance(tx, task);
  await end(tx, task, 'failed', notices.taskFailed(task, step));
  const reason = (await getMessage(tx.db, outcome.result_id))?.content ?? '';
  await tellOrigin(tx, task, notices.failure(task, step, reason), [outcome.result_id]);
}

/** An agent that keeps dying on a step must not keep the task waiting for ever. */
export async function lapseStep(tx: Tx, task: Task, step: Step): Promise<void> {
  const { message_id } = await announce(tx, task.channel_id, notices.stepLapsed(task, step));
  if (step.attempts < tx.config.agents.attempts) await openSteps(tx, task, [step]);
  else
    await endStep(tx, task, step, { status: 'failed', claimed_by: step.claimed_by, result_id: message_id });
}

/** Ends the steps that are offered or under way, as failures, so that they can be retried. Returns those steps. */
export async function stopSteps(
  tx: Tx,
  { task_id }: Task,
  by: InstanceId,
  agent?: InstanceId,
): Promise<Step[]> {
  const steps = (await stepsOf(tx.db, task_id))
    .filter(({ status }) => status === 'open' || status === 'claimed')
    .filter(({ claimed_by, assignee }) => agent === undefined || agent === (claimed_by ?? assignee));
  const { instance_name } = await ensureInstance(tx, by);
  for (const step of steps) {
    const task = await resetSteps(tx, await getTask(tx.db, task_id), [step]);
    const { message_id } = await announce(
      tx,
      task.channel_id,
      naming([by], notices.stepStopped(task, step, instance_name)),
    );
    await endStep(tx, task, step, { status: 'failed', claimed_by: step.claimed_by, result_id: message_id });
  }
  return steps;
}

export async function cancel(tx: Tx, task: Task, by: InstanceId, reason: string | null): Promise<void> {
  for (const step of await stepsOf(tx.db, task.task_id)) {
    if (step.status !== 'completed' && step.status !== 'failed')
      await updateStep(tx.db, step, { status: 'cancelled', question_id: null, ...UNCLAIMED });
  }
  await deleteOffers(tx.db, task.task_id, null);
  const news = naming(
    [by],
    notices.taskCancelled(task, (await ensureInstance(tx, by)).instance_name, reason),
  );
  const isNews = by !== task.created_by && by !== task.requested_by;
  await updateTask(tx.db, task.task_id, { cancellation_id: await end(tx, task, 'cancelled', news, isNews) });
  await asideToOrigin(tx, task, 'The task is cancelled.');
}

/** Returns the notice's id. A failed task keeps its channel open, since its creator may yet reassign the step. */
async function end(
  tx: Tx,
  task: Task,
  status: Exclude<TaskStatus, 'running'>,
  news: Announcement,
  isNews = true,
): Promise<MessageId> {
  const { task_id, channel_id, created_by, requested_by } = task;
  // A person is woken by the first of several steps that fail.
  const wakes = isNews && task.status !== status;
  const { message_id } = await announce(tx, channel_id, wakes ? addressedTo([requested_by], news) : news);
  await tellOfTask(tx, await updateTask(tx.db, task_id, { status, ended_at: tx.now }), null);
  await deleteOutcomes(tx.db, task_id);
  if (isNews)
    await putInInbox(tx, { instance_id: created_by, kind: 'task', channel_id, message_id, task_id });
  if (status === 'failed') return message_id;
  // An invitation can be neither accepted nor rejected once its room is purged. One stays only for a result that
  // is told nowhere else.
  const isOnlyHere = status === 'completed' && (await originOf(tx, task)) === null;
  await withdrawInvitations(tx, channel_id, isOnlyHere ? [requested_by] : []);
  await archiveChannel(tx, { kind: 'channel_archived', channelId: channel_id, by: SYSTEM });
  return message_id;
}
