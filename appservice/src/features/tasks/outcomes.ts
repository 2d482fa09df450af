// What follows from an agent's last word on a step, whether the agent is ours or another server's.
import { leaseEnd } from '../../actions/inbox.ts';
import { naming } from '../../domain/announcements.ts';
import { reasonFrom } from '../../domain/answers.ts';
import { CommonsError } from '../../domain/errors.ts';
import type { MessageId } from '../../domain/ids.ts';
import { announce } from '../../ledger/messages.ts';
import type { Tx } from '../../ledger/tx.ts';
import { namesOf } from './availability.ts';
import { addNote, endStep, offerStep, resetSteps, restartStep } from './ledger.ts';
import * as notices from './notices.ts';
import { asideToOrigin, originOf, speakerIn, tellOrigin } from './origin.ts';
import { extendPlan, type Giver } from './plans.ts';
import { MOST_RETURNS, type NewStep, type Step, type Task } from './schemas.ts';
import { updateStep } from './store.ts';

/** A step fails on this try even if its error may pass. Someone is waiting, and can have it tried again later. */
const MOST_TRIES = 3;

export async function takeResult(
  agent: Giver,
  tx: Tx,
  task: Task,
  step: Step,
  { plan, ...result }: { result_id: MessageId; file_id?: MessageId; plan?: NewStep[] },
): Promise<void> {
  const planned = plan ? await extendPlan(agent, tx, task, plan, step) : task;
  await endStep(tx, planned, step, { status: 'completed', claimed_by: agent.by, ...result });
}

export async function takeFailure(
  { by }: Giver,
  tx: Tx,
  task: Task,
  step: Step,
  { result_id, reason, retry_after }: { result_id: MessageId; reason: string; retry_after?: number },
): Promise<void> {
  const attempts = step.attempts + Number(step.status !== 'claimed');
  if (retry_after === undefined || attempts >= Math.min(MOST_TRIES, tx.config.agents.attempts))
    return endStep(tx, task, step, { status: 'failed', claimed_by: by, result_id });
  await announce(tx, task.channel_id, notices.stepRetried(task, step, retry_after));
  // The tries take most of a minute, and the asker may never open the task's room.
  if (attempts === 1) await asideToOrigin(tx, task, notices.triesAgain(step, reasonFrom(reason)));
  const notBefore = retry_after > 0 ? leaseEnd(tx, retry_after) : null;
  await offerStep(tx, task, await updateStep(tx.db, step, { attempts, offer_id: null }), notBefore);
}

async function howToAnswer(tx: Tx, task: Task): Promise<string> {
  const origin = await originOf(tx, task);
  if (!origin || (await speakerIn(tx, origin.channel, task)) === null) return "Answer in the task's room.";
  return origin.channel.dm_pair
    ? 'Your next message is the answer.'
    : "Answer in this thread, or in the task's room.";
}

export async function takeQuestion(
  { by }: Giver,
  tx: Tx,
  before: Task,
  step: Step,
  { question_id, question }: { question_id: MessageId; question: string },
): Promise<void> {
  const task = await resetSteps(tx, before, [step]);
  await updateStep(tx.db, step, { question_id });
  await addNote(tx, task, 'question', question_id, null);
  await announce(tx, task.channel_id, notices.awaitsAnswer(task));
  const nameOf = await namesOf(tx.db, [by]);
  const asked = notices.question(task, nameOf(by), question, await howToAnswer(tx, task));
  await tellOrigin(tx, task, naming([by], asked), [question_id]);
}

/** `own` is the step of the agent that sends it back. One who is in charge of the task needs none. */
export function assertReturnable(step: Step, own: Step | undefined): void {
  if (own && step.kind !== 'work') throw new CommonsError('conflict', 'Only a `work` step can be sent back.');
  if (own && own.returns >= MOST_RETURNS)
    throw new CommonsError(
      'conflict',
      `You have sent work back ${MOST_RETURNS} times. Complete or fail your step.`,
    );
  if (step.status !== 'completed') throw new CommonsError('conflict', `Step ${step.step} is not completed.`);
}

export async function takeReturn(
  tx: Tx,
  task: Task,
  step: Step,
  own: Step | undefined,
  feedback: MessageId,
): Promise<void> {
  if (own) await updateStep(tx.db, own, { returns: own.returns + 1 });
  await restartStep(tx, task, step, feedback);
}
