// The owner's side: what agents on other servers do with their steps. Whatever arrives here first wins.
import { leaseEnd } from '../../../actions/inbox.ts';
import { type Announcement, naming } from '../../../domain/announcements.ts';
import { CommonsError } from '../../../domain/errors.ts';
import type { InstanceId } from '../../../domain/ids.ts';
import type { Message } from '../../../domain/model.ts';
import { isAdmitted } from '../../../domain/trust.ts';
import { putInInbox } from '../../../ledger/inbox.ts';
import { channelOf } from '../../../ledger/lookups.ts';
import { resetLoopGuard } from '../../../ledger/loop-guard.ts';
import { announce } from '../../../ledger/messages.ts';
import type { Tx } from '../../../ledger/tx.ts';
import { stepAmong } from '../actions.ts';
import { namesOf } from '../availability.ts';
import {
  candidatesFor,
  endStep,
  lapseStep,
  reopenStep,
  reviewTask,
  takeStep,
  tellOfTask,
} from '../ledger.ts';
import * as notices from '../notices.ts';
import { asideToOrigin } from '../origin.ts';
import { assertReturnable, takeFailure, takeQuestion, takeResult, takeReturn } from '../outcomes.ts';
import { laterSteps } from '../plans.ts';
import type { Step, Task } from '../schemas.ts';
import { getTask, stepOf, stepsOf, taskIn, updateStep, updateTask } from '../store.ts';
import { stepsBehind } from '../views.ts';
import { type Report, report as reportSchema, type StepClaimed } from './events.ts';

/** The task of a room, if it is ours and has not ended, and the sender is one of its agents on another server. */
async function taskFor(
  tx: Tx,
  { channelId, by }: Pick<StepClaimed, 'channelId' | 'by'>,
): Promise<Task | null> {
  const task = tx.names.isForeign(by) && isAdmitted(tx.trustOf(by)) && (await taskIn(tx.db, channelId));
  if (!task || task.owner_id !== null || !task.agents.includes(by)) return null;
  return task.status === 'running' || task.status === 'failed' ? task : null;
}

/**
 * The step, if it is still offered to the agent as it was. A claim from the agent's own server is no obstacle,
 * because that server decides among its own agents, and its leases run out there first.
 */
async function offered(
  tx: Tx,
  task: Task,
  by: InstanceId,
  { step: number, offer_id }: Pick<Report, 'step' | 'offer_id'>,
): Promise<Step | null> {
  const step = await stepOf(tx.db, task.task_id, number);
  if (step?.offer_id !== offer_id || !(await candidatesFor(tx, task, step)).includes(by)) return null;
  const isHeldThere =
    step.status === 'claimed' && tx.names.serverOf(step.claimed_by ?? '') === tx.names.serverOf(by);
  return step.status === 'open' || isHeldThere ? step : null;
}

async function announceOf(tx: Tx, task: Task, by: InstanceId, news: (name: string) => Announcement) {
  return announce(tx, task.channel_id, naming([by], news((await namesOf(tx.db, [by]))(by))));
}

/** A step that is the agent's alone fails. Otherwise the others go on, and the agent is offered no more. */
async function takeRefusal(tx: Tx, task: Task, step: Step, by: InstanceId): Promise<void> {
  const { task_id, channel_id, created_by } = task;
  const { message_id, content } = await announceOf(tx, task, by, (name) =>
    notices.stepRefused(task, step, name),
  );
  const others = (await candidatesFor(tx, task, step)).filter((id) => id !== by);
  if (others.length === 0)
    return endStep(tx, task, step, { status: 'failed', claimed_by: null, result_id: message_id });
  await putInInbox(tx, { instance_id: created_by, kind: 'mention', channel_id, message_id });
  await asideToOrigin(tx, task, content);
  // It stays while a step is its own, so that it can refuse that one too.
  if ((await stepsOf(tx.db, task_id)).some(({ assignee }) => assignee === by)) return;
  await tellOfTask(
    tx,
    await updateTask(tx.db, task_id, { agents: task.agents.filter((id) => id !== by) }),
    null,
  );
  await reviewTask(tx, task);
}

/** A claim that loses gets no answer of its own. The task's next event shows who has the step. */
export async function takeClaim(tx: Tx, fact: StepClaimed): Promise<void> {
  const { by, claim } = fact;
  const { action, claim_id, lease_seconds = 0 } = claim;
  const task = await taskFor(tx, fact);
  if (!task || task.task_id !== claim.task_id) return;
  if (action === 'refuse') {
    const step = (await stepsOf(tx.db, task.task_id)).find(({ offer_id }) => offer_id === claim.offer_id);
    const isLive = step && (step.status === 'open' || step.status === 'claimed');
    return isLive && (step.assignee ?? by) === by ? takeRefusal(tx, task, step, by) : undefined;
  }
  const step = await offered(tx, task, by, claim);
  if (!step || claim_id === undefined) return;
  const isHeld = step.claim_id === claim_id && step.claimed_by === by;
  const leased_until = leaseEnd(tx, lease_seconds);
  if (action === 'release') {
    if (isHeld) await reopenStep(tx, task, step);
  } else if (isHeld) {
    await updateStep(tx.db, step, { leased_until });
  } else if (step.status === 'claimed') {
    // The earlier claim has run out there, and that counts against the step's tries.
    await lapseStep(tx, task, step);
    await takeClaim(tx, fact);
  } else {
    await takeStep(tx, task, step, { claimed_by: by, claim_id, leased_until, started_at: tx.now });
  }
}

async function takeOutcome(tx: Tx, task: Task, step: Step, message: Message, report: Report): Promise<void> {
  const { sender_id: by, message_id, content, metadata } = message;
  const agent = { by, names: tx.names, config: tx.config };
  const { file_message_id: file_id, next_steps, retry_after } = report;
  switch (metadata.event_type) {
    case 'step_completed': {
      const plan = next_steps && (await laterSteps(agent, tx, step, next_steps));
      // A step that ends within a second is never claimed here.
      if (step.status === 'open') await updateStep(tx.db, step, { started_at: message.created_at });
      return takeResult(agent, tx, task, step, { result_id: message_id, file_id, plan });
    }
    case 'step_failed':
      return takeFailure(agent, tx, task, step, { result_id: message_id, reason: content, retry_after });
    case 'step_asked':
      return takeQuestion(agent, tx, task, step, { question_id: message_id, question: content });
    case 'step_sent_back': {
      const steps = await stepsOf(tx.db, task.task_id);
      const earlier = stepAmong(steps, Number(metadata.step));
      if (!stepsBehind(step.step, steps).has(earlier.step))
        throw new CommonsError('conflict', `It did not wait for step ${earlier.step}.`);
      assertReturnable(earlier, step);
      return takeReturn(tx, task, earlier, step, message_id);
    }
  }
}

async function takeProgress(
  tx: Tx,
  { channel_id: channelId, sender_id: by, message_id, metadata }: Message,
): Promise<void> {
  const task = await taskFor(tx, { channelId, by });
  const step = task && (await stepsOf(tx.db, task.task_id)).find((one) => one.step === metadata.step);
  if (step && (step.claimed_by ?? step.assignee) === by)
    await updateStep(tx.db, step, { progress_id: message_id });
}

/** Takes a message from another server, if it is about a step. Nobody is there to be refused, so the room is told instead. */
export async function takeReport(tx: Tx, message: Message): Promise<void> {
  const { channel_id: channelId, sender_id: by, metadata } = message;
  if (metadata.event_type === 'task_progress') return takeProgress(tx, message);
  const report = metadata.step_report !== undefined && reportSchema.safeParse(metadata.step_report).data;
  const task = report && (await taskFor(tx, { channelId, by }));
  if (!task) return;
  const step = await offered(tx, task, by, report);
  if (!step) {
    await announceOf(tx, task, by, (name) => notices.reportTooLate(task, report.step, name));
    return;
  }
  if (metadata.event_type !== 'step_asked') await resetLoopGuard(tx, await channelOf(tx, { channelId }));
  try {
    await takeOutcome(tx, task, step, message, report);
  } catch (error) {
    if (!(error instanceof CommonsError)) throw error;
    const why = await announceOf(tx, task, by, (name) =>
      notices.reportRefused(task, step, name, error.forPeople),
    );
    const outcome = { status: 'failed', claimed_by: by, result_id: why.message_id } as const;
    await endStep(tx, await getTask(tx.db, task.task_id), step, outcome);
  }
}
