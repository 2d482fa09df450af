// What a task's agents do.
import { accessTo } from '../../actions/access.ts';
import { type Call, perform, performed, SUCCESS } from '../../actions/call.ts';
import { leaseEnd, newLeaseId } from '../../actions/inbox.ts';
import { assertNotPaused } from '../../actions/paused.ts';
import { say } from '../../actions/sending.ts';
import type { ApiCall } from '../../api/calls.ts';
import { CommonsError, notFound } from '../../domain/errors.ts';
import type { InstanceId, MessageId } from '../../domain/ids.ts';
import { assertFitsInEvent } from '../../domain/limits.ts';
import { type Access, assertMayPost } from '../../domain/permissions.ts';
import type { Metadata } from '../../domain/schemas/metadata.ts';
import { maskSecrets } from '../../domain/secrets.ts';
import { channelOf } from '../../ledger/lookups.ts';
import { resetLoopGuard } from '../../ledger/loop-guard.ts';
import type { Tx } from '../../ledger/tx.ts';
import { messageShownTo } from '../../store/history.ts';
import { pausesOn } from '../../store/pauses.ts';
import { assertUnfinished, stepAmong } from './actions.ts';
import { reopenStep, takeStep } from './ledger.ts';
import { takeFailure, takeResult } from './outcomes.ts';
import { laterSteps } from './plans.ts';
import * as mirrored from './remote/claims.ts';
import { postAsFile, previewOf } from './results.ts';
import type { ClaimStep, CompleteStep, FailStep, ReportProgress, Step, Task } from './schemas.ts';
import { stepsOf, updateStep } from './store.ts';
import { findTask } from './views.ts';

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
  if (task.owner_id !== null && !step.offered_to.includes(by)) refuse('has not been offered to you');
}

function assertNotVoid({ void_claims }: Task, claimId: string | undefined): void {
  if (claimId !== undefined && void_claims.includes(claimId))
    throw new CommonsError('conflict', 'The step has been started afresh since you claimed it.');
}

const storeClaim = (call: Call, id: string, request: ClaimStep) =>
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
    const started_at = request.resumes === undefined ? tx.now : open.started_at;
    const step = await takeStep(tx, task, open, { claimed_by: by, claim_id, leased_until, started_at });
    if (task.owner_id !== null) await mirrored.noteClaim(tx, task, step);
    return {
      task_id: id,
      step: step.step,
      claim_id,
      lease_expires_at: leased_until.toISOString(),
      attempts: step.attempts,
    };
  });

export async function claimStep(call: ApiCall, id: string, request: ClaimStep) {
  const claim = await storeClaim(call, id, request);
  await mirrored.awaitDecision(call, claim);
  return claim;
}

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
    await (task.owner_id === null ? reopenStep : mirrored.release)(tx, task, step);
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
  if (work.task.owner_id !== null) mirrored.assertDecided(step, claimId);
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

const storeResult = (call: Call, id: string, number: string, request: CompleteStep) =>
  performed(call, async (tx) => {
    const { result, metadata, file_message_id: file_id, next_steps } = request;
    const { task, step, access } = await stepToEnd(call, tx, id, number, request.claim_id);
    if (file_id !== undefined) {
      const file = await messageShownTo(tx.db, call.by, file_id);
      if (!file?.attachment || file.channel_id !== task.channel_id || file.sender_id !== call.by)
        throw notFound("file of yours in the task's channel", file_id);
    }
    const plan = next_steps && (await laterSteps(call, tx, step, next_steps));
    const report = mirrored.reportOn(tx, task, step, { file_message_id: file_id, next_steps });
    const text = file_id === undefined ? result : previewOf(result);
    const result_id = await sayOfStep(tx, access, step, 'completed', text, { ...metadata, ...report });
    if (report)
      await mirrored.end(tx, task, step, { status: 'completed', claimed_by: call.by, result_id, file_id });
    else await takeResult(call, tx, task, step, { result_id, file_id, plan });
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
    const report = mirrored.reportOn(tx, task, step, { retry_after });
    const text = is_error ? maskSecrets(reason) : reason;
    const result_id = await sayOfStep(tx, access, step, 'failed', text, report);
    if (!report) return takeFailure(call, tx, task, step, { result_id, reason, retry_after });
    const not_before = retry_after ? leaseEnd(call, retry_after) : null;
    await mirrored.end(tx, task, step, { status: 'failed', claimed_by: call.by, result_id, not_before });
  });
