// The other side: what our agents do with the steps of another Commons' task. It takes effect here at once, and
// stands unless the owner decides otherwise.
import type { ApiCall } from '../../../api/calls.ts';
import { waitFor } from '../../../api/waiting.ts';
import { CommonsError } from '../../../domain/errors.ts';
import { type MessageId, serverOf } from '../../../domain/ids.ts';
import type { Tx } from '../../../ledger/tx.ts';
import { tellOfTask, UNCLAIMED } from '../ledger.ts';
import type { Step, Task } from '../schemas.ts';
import { deleteOffers, getTask, stepOf, stepsOf, taskById, updateStep } from '../store.ts';
import type { ClaimNews, Report } from './events.ts';
import { offerSteps } from './mirror.ts';

/** The owner's lease is this much longer than ours, so that a renewal in the last second is in time there too. */
const GRACE_SECONDS = 2;
/** How long a claim waits for the owner's decision. */
const DECISION_SECONDS = 20;

async function tell(
  tx: Tx,
  { task_id, channel_id: channelId }: Task,
  { step, offer_id, claimed_by: by, claim_id }: Step,
  news: Pick<ClaimNews, 'action' | 'lease_seconds'>,
): Promise<void> {
  if (offer_id !== null && by !== null && claim_id !== null)
    await tx.enqueue(
      { channelId, by },
      { op: 'claim', claim: { task_id, step, offer_id, claim_id, ...news } },
    );
}

export async function tellClaim(tx: Tx, task: Task, step: Step): Promise<void> {
  const { leased_until } = step;
  const left = Math.ceil(((leased_until ?? tx.now).getTime() - tx.now.getTime()) / 1000);
  await tell(tx, task, step, { action: 'claim', lease_seconds: Math.max(0, left + GRACE_SECONDS) });
  await updateStep(tx.db, step, { told_until: leased_until });
}

/** A step that others may want is told at once. Any other is told by a periodic job, if it has not ended by then. */
export async function noteClaim(tx: Tx, task: Task, step: Step): Promise<void> {
  await updateStep(tx.db, step, { confirmed: false, told_until: null });
  if (step.assignee === null) await tellClaim(tx, task, step);
}

async function reopen(tx: Tx, task: Task, step: Step): Promise<void> {
  const open = {
    status: 'open',
    result_id: null,
    file_id: null,
    question_id: null,
    told_until: null,
  } as const;
  await deleteOffers(tx.db, task.task_id, step.step);
  await tellOfTask(tx, task, await updateStep(tx.db, step, { ...open, ...UNCLAIMED, offered_to: [] }));
  await offerSteps(tx, task);
}

export async function release(tx: Tx, task: Task, step: Step): Promise<void> {
  if (step.told_until) await tell(tx, task, step, { action: 'release' });
  await reopen(tx, task, await updateStep(tx.db, step, { attempts: step.attempts - 1 }));
}

/** The owner counts the tries, so it hears of a claim even if that has run out untold. */
export async function lapse(tx: Tx, task: Task, step: Step): Promise<void> {
  if (!step.told_until) await tellClaim(tx, task, step);
  await reopen(tx, task, step);
}

/** Of agents on several servers that claim one step, only one may start on it. So that claim waits for the owner. */
export async function awaitDecision(
  call: ApiCall,
  { task_id, step: number, claim_id }: { task_id: string; step: number; claim_id: string },
): Promise<void> {
  const task = await taskById(call.db, task_id);
  if (!task?.owner_id) return;
  const look = () => stepOf(call.db, task_id, number);
  if ((await look())?.assignee !== null) return;
  const isUndecided = (step: Step | null): step is Step => step?.claim_id === claim_id && !step.confirmed;
  let step = await waitFor(call, DECISION_SECONDS, {
    look,
    suffices: (now) => !isUndecided(now),
    wakesOn: ['task'],
  });
  if (isUndecided(step)) {
    step = await call.ledger.write(async (tx) => {
      const latest = await stepOf(tx.db, task_id, number);
      if (isUndecided(latest)) await release(tx, await getTask(tx.db, task_id), latest);
      return stepOf(tx.db, task_id, number);
    });
    if (step?.status === 'open')
      throw new CommonsError(
        'unavailable',
        `The Commons on ${serverOf(task.owner_id)} decides who gets step ${number}, and it has not answered. The step is back in your inbox.`,
        5,
      );
  }
  if (step?.claim_id !== claim_id) throw new CommonsError('conflict', `Step ${number} has not gone to you.`);
}

/** A step that others may want cannot be ended in one go. A claim that has run out will do. */
export function assertDecided(step: Step, claimId: string | undefined): void {
  if (step.assignee !== null || (step.status === 'claimed' ? step.confirmed : claimId !== undefined)) return;
  throw new CommonsError(
    'conflict',
    `Another Commons decides who gets step ${step.step}, so claim it first.`,
  );
}

/** What a message that ends a step must carry for the owner. It is null if the task is ours. */
export function reportOn(
  { names }: Tx,
  { owner_id }: Task,
  { step, offer_id }: Step,
  { next_steps, ...more }: Omit<Report, 'step' | 'offer_id'> = {},
): { step_report: Report } | null {
  if (owner_id === null || offer_id === null) return null;
  const plan = next_steps?.map((one) => ({ ...one, assignee: one.assignee && names.matrixId(one.assignee) }));
  return { step_report: { step, offer_id, ...more, next_steps: plan } };
}

export async function end(tx: Tx, task: Task, step: Step, outcome: Partial<Step>): Promise<void> {
  await deleteOffers(tx.db, task.task_id, step.step);
  await tellOfTask(tx, task, await updateStep(tx.db, step, { ...UNCLAIMED, confirmed: false, ...outcome }));
}

/** If a message that ended a step will never reach the owner, the step is open again. */
export async function reportLost(tx: Tx, task: Task, id: MessageId): Promise<void> {
  for (const step of await stepsOf(tx.db, task.task_id))
    if (!step.confirmed && [step.result_id, step.question_id].includes(id)) await reopen(tx, task, step);
}
