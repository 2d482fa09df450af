// Changing a task that is running: adding steps, and sending one back.
import { accessTo } from '../../actions/access.ts';
import { type Call, perform, performed } from '../../actions/call.ts';
import { CommonsError } from '../../domain/errors.ts';
import { isVirtual } from '../../domain/ids.ts';
import { assertMayPost } from '../../domain/permissions.ts';
import { assertCanGoOn, assertOurs, isInCharge, stepAmong } from './actions.ts';
import { advance } from './ledger.ts';
import { assertReturnable, takeReturn } from './outcomes.ts';
import { extendPlan, numbered } from './plans.ts';
import * as mirrored from './remote/claims.ts';
import type { NewSteps } from './schemas.ts';
import { atWork, holds, sayOfStep } from './step-actions.ts';
import { stepsOf } from './store.ts';
import { findTask, stepsBehind } from './views.ts';

/** The agent of a step may add work for the task's own agents. Only a planner, or one in charge, can bring in others. */
export const addSteps = (call: Call, id: string, more: NewSteps) =>
  perform(call, async (tx) => {
    const task = await findTask(tx.db, call.by, id);
    assertOurs(task);
    await assertCanGoOn(tx, task);
    const steps = await stepsOf(tx.db, id);
    const plan = numbered(call, more, steps.length);
    if (!(await isInCharge(tx, task, call.by))) {
      assertMayPost(await accessTo(tx.db, call.by, task.channel_id));
      const held = steps.filter((step) => holds(step, call.by, undefined));
      if (held.length === 0)
        throw new CommonsError(
          'forbidden',
          'To add steps you must be in charge of the task, or have a claim on a step.',
        );
      const widens = plan.some(
        ({ kind, assignee }) => kind === 'plan' || (assignee && !task.agents.includes(assignee)),
      );
      if (widens && !held.some(({ kind }) => kind === 'plan'))
        throw new CommonsError(
          'forbidden',
          'Only the agent of a `plan` step can bring in another agent, or add a plan.',
        );
    }
    await advance(tx, await extendPlan(call, tx, task, plan, null));
    return { steps: plan.map(({ step }) => step) };
  });

/** The sender's own step waits again, and comes back when the work has been redone. */
export const sendBack = (
  call: Call,
  id: string,
  number: string,
  reason: string,
  claimId: string | undefined,
) =>
  performed(call, async (tx) => {
    const { by } = call;
    const { task, steps, access } = await atWork(call, tx, id);
    const step = stepAmong(steps, number);
    const mine = steps.find(
      (one) => one !== step && holds(one, by, claimId) && stepsBehind(one.step, steps).has(step.step),
    );
    if (!mine && (claimId !== undefined || !isVirtual(by) || !(await isInCharge(tx, task, by))))
      throw new CommonsError('conflict', `You have no claim on a step that waited for step ${step.step}.`);
    if (!mine) assertOurs(task);
    assertReturnable(step, mine);
    const report = mine && mirrored.reportOn(tx, task, mine);
    const feedback = await sayOfStep(tx, access, step, 'sent_back', reason, report);
    if (report) await mirrored.end(tx, task, mine, { status: 'waiting' });
    else await takeReturn(tx, task, step, mine, feedback);
  });
