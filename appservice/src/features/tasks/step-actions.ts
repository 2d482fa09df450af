// What a task's agents do.
import { accessTo } from '../../actions/access.ts';
import { type Call, perform, performed, SUCCESS } from '../../actions/call.ts';
import { leaseEnd, newLeaseId } from '../../actions/inbox.ts';
import { assertNotPaused } from '../../actions/paused.ts';
import { say } from '../../actions/sending.ts';
import { CommonsError } from '../../domain/errors.ts';
import type { InstanceId } from '../../domain/ids.ts';
import { assertMayPost } from '../../domain/permissions.ts';
import type { Metadata } from '../../domain/schemas/metadata.ts';
import { channelOf, ensureInstance } from '../../ledger/lookups.ts';
import { announce } from '../../ledger/messages.ts';
import { resetLoopGuard } from '../../ledger/pauses.ts';
import type { Tx } from '../../ledger/tx.ts';
import { pausesOn } from '../../store/pauses.ts';
import { assertUnfinished, stepAmong } from './actions.ts';
import { endStep, reopenStep, tellOfTask } from './ledger.ts';
import { stepClaimed } from './notices.ts';
import type { ClaimStep, ReportProgress, Step, Task } from './schemas.ts';
import { deleteOffers, stepsOf, updateStep } from './store.ts';
import { findTask } from './views.ts';

async function atWork({ by }: Call, tx: Tx, id: string) {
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
  if (step.status === 'waiting') refuse(`waits for step ${step.after.join(' and ')}`);
  if (step.status !== 'open') refuse(`is ${step.status}`);
  if (!isFor(task, step, by)) refuse(`is for ${step.assignee ?? "the task's agents"}`);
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

    const [claim_id, leased_until] = [newLeaseId(), leaseEnd(call, request.lease)];
    const step = await updateStep(tx.db, open, {
      status: 'claimed',
      claimed_by: by,
      claim_id,
      leased_until,
      attempts: open.attempts + 1,
    });
    await deleteOffers(tx.db, id, step.step, by);
    tellOfTask(tx, task, step);
    await announce(
      tx,
      task.channel_id,
      stepClaimed(task, step, (await ensureInstance(tx, by)).instance_name),
    );
    return { task_id: id, step: step.step, claim_id, lease_expires_at: leased_until.toISOString() };
  });

const holds = (step: Step, by: InstanceId, claimId: string | undefined): boolean =>
  step.status === 'claimed' && step.claimed_by === by && (claimId ?? step.claim_id) === step.claim_id;

function heldStep(steps: Step[], number: string, by: InstanceId, claimId: string | undefined): Step {
  const step = stepAmong(steps, number);
  if (holds(step, by, claimId)) return step;
  throw new CommonsError('conflict', `You have no claim on step ${step.step}, which is ${step.status}.`);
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
    if (content !== undefined)
      await say(tx, access, { content, message_type: 'text', metadata, concurrent: true });
    return { ...SUCCESS, lease_expires_at: leased_until.toISOString() };
  });

interface Outcome {
  status: 'completed' | 'failed';
  content: string;
  metadata?: Metadata | null;
  claim_id?: string;
}

/** A step that nobody has claimed can be ended in one go, so work is not lost to a claim that ran out. */
export const finishStep = (
  call: Call,
  id: string,
  number: string,
  { status, content, metadata, claim_id }: Outcome,
) =>
  performed(call, async (tx) => {
    const { task, steps, access } = await atWork(call, tx, id);
    const step = stepAmong(steps, number);
    if (!holds(step, call.by, claim_id)) assertOpenTo(task, step, call.by);
    const about = { ...metadata, event_type: `step_${status}`, task_id: id, step: step.step };
    const { message_id } = await say(tx, access, { content, message_type: 'text', metadata: about });
    await resetLoopGuard(tx, await channelOf(tx, { channelId: task.channel_id }));
    await endStep(tx, task, step, { status, claimed_by: call.by, result_id: message_id });
  });
