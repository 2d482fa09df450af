// What a task's agents do.
import { accessTo } from '../../actions/access.ts';
import { type Call, perform, performed, SUCCESS } from '../../actions/call.ts';
import { leaseEnd, newLeaseId } from '../../actions/inbox.ts';
import { assertNotPaused } from '../../actions/paused.ts';
import { say } from '../../actions/sending.ts';
import { naming } from '../../domain/announcements.ts';
import { reasonFrom } from '../../domain/answers.ts';
import { CommonsError, notFound } from '../../domain/errors.ts';
import type { InstanceId, MessageId } from '../../domain/ids.ts';
import { assertFitsInEvent } from '../../domain/limits.ts';
import { type Access, assertMayPost } from '../../domain/permissions.ts';
import type { Metadata } from '../../domain/schemas/metadata.ts';
import { maskSecrets } from '../../domain/secrets.ts';
import { channelOf, ensureInstance } from '../../ledger/lookups.ts';
import { announce } from '../../ledger/messages.ts';
import { resetLoopGuard } from '../../ledger/pauses.ts';
import type { Tx } from '../../ledger/tx.ts';
import { messageShownTo } from '../../store/history.ts';
import { pausesOn } from '../../store/pauses.ts';
import { assertUnfinished, stepAmong } from './actions.ts';
import { endStep, offerStep, reopenStep, tellOfTask } from './ledger.ts';
import { stepClaimed, stepRetried, triesAgain } from './notices.ts';
import { asideToOrigin } from './origin.ts';
import { extendPlan, numbered } from './plans.ts';
import { postAsFile, previewOf } from './results.ts';
import type { ClaimStep, CompleteStep, FailStep, NewSteps, ReportProgress, Step, Task } from './schemas.ts';
import { deleteOffers, deleteStepsAfter, stepsOf, updateStep } from './store.ts';
import { findTask } from './views.ts';

/** A step fails on this try even if its error may pass. Someone is waiting, and can have it tried again later. */
const MOST_TRIES = 3;

export async function atWork({ by }: Call, tx: Tx, id: string) {
  const task = await findTask(tx.db, by, id);
  assertUnfinished(task);
  const access = await accessTo(tx.db, by, task.channel_id);
  assertMayPost(access);
  return { task, access, steps: await stepsOf(tx.db, id) };
}

const isFor = (task: Task, step: Step, by: InstanceId): boolean =>
  step.assignee === null ? task.agents.includes(by) : step.assignee === by;

function assertOpenTo(task: Task, step: Step, by: InstanceId): void {
  const refuse = (why: string): never => {
    throw new CommonsError('conflict', `Step ${step.step} ${why}.`);
  };
  if (step.status === 'claimed')
    refuse(`is claimed by ${step.claimed_by === by ? 'another copy of you' : String(step.claimed_by)}`);
  if (step.question_id !== null) refuse('waits for the answer to its question');
  if (step.status === 'waiting') refuse(`waits for step ${step.after.join(' and ')}`);
  if (step.status !== 'open') refuse(`is ${step.status}`);
  if (!isFor(task, step, by)) refuse(`is for ${step.assignee ?? "the task's agents"}`);
}

function assertNotVoid({ void_claims }: Task, claimId: string | undefined): void {
  if (claimId !== undefined && void_claims.includes(claimId))
    throw new CommonsError('conflict', 'The step has been started afresh since you claimed it.');
}

export const claimStep = (call: Call, id: string, request: ClaimStep) =>
  perform(call, async (tx) => {
    const { by } = call;
    const { task, steps } = await atWork(call, tx, id);
    const mine = steps.filter((one) => isFor(task, one, by));
    const first = mine.find((one) => one.status === 'open') ?? mine.find((one) => one.status !== 'completed');
    const open = request.step === undefined ? first : stepAmong(steps, request.step);
    if (!open) throw new CommonsError('conflict', 'The task has no step left for you.');
    assertOpenTo(task, open, by);
    assertNotVoid(task, request.resumes);

    const [claim_id, leased_until] = [newLeaseId(), leaseEnd(call, request.lease)];
    const step = await updateStep(tx.db, open, {
      status: 'claimed',
      claimed_by: by,
      claim_id,
      leased_until,
      attempts: open.attempts + 1,
      started_at: request.resumes === undefined ? tx.now : open.started_at,
    });
    await deleteOffers(tx.db, id, step.step, by);
    tellOfTask(tx, task, step);
    await announce(
      tx,
      task.channel_id,
      naming([by], stepClaimed(task, step, (await ensureInstance(tx, by)).instance_name)),
    );
    return {
      task_id: id,
      step: step.step,
      claim_id,
      lease_expires_at: leased_until.toISOString(),
      attempts: step.attempts,
    };
  });

export const holds = (step: Step, by: InstanceId, claimId: string | undefined): boolean =>
  step.status === 'claimed' && step.claimed_by === by && (claimId ?? step.claim_id) === step.claim_id;

function heldStep(steps: Step[], number: string, by: InstanceId, claimId: string | undefined): Step {
  const step = stepAmong(steps, number);
  if (holds(step, by, claimId)) return step;
  throw new CommonsError('conflict', `You have no claim on step ${step.step}, which is ${step.status}.`);
}

/** A claim that has only run out is not withdrawn, as long as the step can be claimed again. */
export async function watchClaim({ db, by }: Call, id: string, number: string, claimId: string) {
  const task = await findTask(db, by, id);
  const step = (await stepsOf(db, id)).find((one) => String(one.step) === number);
  const isLive = step !== undefined && (step.status === 'open' || holds(step, by, claimId));
  return { withdrawn: !isLive || task.void_claims.includes(claimId) };
}

/** The claim is not counted, so an agent can restart any number of times without failing its step. */
export const releaseStep = (call: Call, id: string, number: string, claimId: string | undefined) =>
  performed(call, async (tx) => {
    const { task, steps } = await atWork(call, tx, id);
    const step = heldStep(steps, number, call.by, claimId);
    await reopenStep(tx, task, step);
  });

export const reportProgress = (
  call: Call,
  id: string,
  number: string,
  { content, claim_id, lease }: ReportProgress,
) =>
  // A bare renewal comes every few seconds, and the audit log is never pruned.
  perform({ ...call, audited: content !== undefined }, async (tx) => {
    const { task, steps, access } = await atWork(call, tx, id);
    assertNotPaused(await pausesOn(tx.db, call.by), task.channel_id);
    const step = heldStep(steps, number, call.by, claim_id);
    const leased_until = leaseEnd(call, lease);
    await updateStep(tx.db, step, { leased_until });
    const metadata = { event_type: 'task_progress', task_id: id, step: step.step };
    // Several agents' reports are no conversation, however they interleave.
    if (content !== undefined) {
      const report = await say(tx, access, { content, message_type: 'text', metadata, concurrent: true });
      await updateStep(tx.db, step, { progress_id: report.message_id });
    }
    return { ...SUCCESS, lease_expires_at: leased_until.toISOString() };
  });

/** A step that nobody has claimed can be ended in one go, so work is not lost to a claim that ran out. */
export async function stepToEnd(call: Call, tx: Tx, id: string, number: string, claimId: string | undefined) {
  const work = await atWork(call, tx, id);
  const step = stepAmong(work.steps, number);
  if (!holds(step, call.by, claimId)) assertOpenTo(work.task, step, call.by);
  assertNotVoid(work.task, claimId);
  return { ...work, step };
}

/** Posts what an agent has to say of a step. Anything but a question is progress, so what went before was no loop. */
export async function sayOfStep(
  tx: Tx,
  access: Access,
  { task_id, step }: Step,
  what: 'completed' | 'failed' | 'asked' | 'sent_back',
  content: string,
  metadata?: Metadata | null,
): Promise<MessageId> {
  const about = { ...metadata, event_type: `step_${what}`, task_id, step };
  const { message_id } = await say(tx, access, { content, message_type: 'text', metadata: about });
  if (what !== 'asked')
    await resetLoopGuard(tx, await channelOf(tx, { channelId: access.channel.channel_id }));
  return message_id;
}

async function replaceLaterSteps(call: Call, tx: Tx, task: Task, step: Step, next: NewSteps): Promise<Task> {
  if (step.kind !== 'plan')
    throw new CommonsError(
      'invalid_request',
      'next_steps: only a `plan` step can replace the steps after it.',
    );
  const begun = (await stepsOf(tx.db, task.task_id)).find(
    (one) => one.step > step.step && one.status !== 'waiting',
  );
  if (begun) throw new CommonsError('conflict', `Step ${begun.step} has begun, so it cannot be replaced.`);
  await deleteStepsAfter(tx.db, step);
  // A step that waits for another of the new ones waits for the plan through that one.
  const plan = numbered(call, next, step.step, (number) =>
    next[number - step.step - 1]?.after.some((earlier) => earlier > step.step) ? [] : [step.step],
  );
  return extendPlan(call, tx, task, plan, true);
}

const storeResult = (call: Call, id: string, number: string, request: CompleteStep) =>
  performed(call, async (tx) => {
    const { result, metadata, file_message_id: file_id, next_steps } = request;
    const { task, step, access } = await stepToEnd(call, tx, id, number, request.claim_id);
    if (file_id !== undefined) {
      const file = await messageShownTo(tx.db, call.by, file_id);
      if (!file?.attachment || file.channel_id !== task.channel_id || file.sender_id !== call.by)
        throw notFound("file of yours in the task's channel", file_id);
    }
    const result_id = await sayOfStep(
      tx,
      access,
      step,
      'completed',
      file_id === undefined ? result : previewOf(result),
      metadata,
    );
    const planned = next_steps ? await replaceLaterSteps(call, tx, task, step, next_steps) : task;
    await endStep(tx, planned, step, { status: 'completed', claimed_by: call.by, result_id, file_id });
  });

/** A result that is too long for a message becomes a file and a preview. */
export async function completeStep(call: Call, id: string, number: string, request: CompleteStep) {
  try {
    return await storeResult(call, id, number, request);
  } catch (error) {
    const isTooLong = error instanceof CommonsError && error.code === 'too_large';
    if (!isTooLong || request.file_message_id !== undefined) throw error;
    assertFitsInEvent(previewOf(request.result), request.metadata ?? {}, []);
    const { channel_id } = await findTask(call.db, call.by, id);
    const file_message_id = await postAsFile(call, channel_id, number, request.result);
    return storeResult(call, id, number, { ...request, file_message_id });
  }
}

export const failStep = (
  call: Call,
  id: string,
  number: string,
  { reason, claim_id, is_error, retry_after }: FailStep,
) =>
  performed(call, async (tx) => {
    const { task, step, access } = await stepToEnd(call, tx, id, number, claim_id);
    const result_id = await sayOfStep(tx, access, step, 'failed', is_error ? maskSecrets(reason) : reason);
    const attempts = step.attempts + Number(step.status !== 'claimed');
    if (retry_after === undefined || attempts >= Math.min(MOST_TRIES, tx.config.agents.attempts))
      return endStep(tx, task, step, { status: 'failed', claimed_by: call.by, result_id });
    await announce(tx, task.channel_id, stepRetried(task, step, retry_after));
    // The tries take most of a minute, and the asker may never open the task's room.
    if (attempts === 1) await asideToOrigin(tx, task, triesAgain(step, reasonFrom(reason)));
    const notBefore = retry_after > 0 ? leaseEnd(call, retry_after) : null;
    await offerStep(tx, task, await updateStep(tx.db, step, { attempts }), notBefore);
  });
