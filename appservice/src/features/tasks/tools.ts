import { z } from 'zod';
import { acknowledge } from '../../actions/inbox.ts';
import type { ApiCall } from '../../api/calls.ts';
import { describeMessage } from '../../api/mcp/describe.ts';
import { facts, fitting, handle, inFull, lines, listing, minute, quote } from '../../api/mcp/text.ts';
import { offset, paging, tool, wait } from '../../api/mcp/tool.ts';
import { waitFor } from '../../api/waiting.ts';
import { notFound } from '../../domain/errors.ts';
import { LIMITS } from '../../domain/limits.ts';
import { parse } from '../../domain/schemas/parse.ts';
import { content, id, instanceId, reason } from '../../domain/schemas/requests.ts';
import type { InboxItemView } from '../../domain/schemas/work.ts';
import { peekItems } from '../../store/inbox.ts';
import { cancelTask, createTask, reassignStep } from './actions.ts';
import * as schemas from './schemas.ts';
import type { ClaimStep, TaskView } from './schemas.ts';
import { claimStep, finishStep, releaseStep, reportProgress } from './step-actions.ts';
import { getTask, listTasks } from './views.ts';

const stepNumber = schemas.claimStep.shape.step.unwrap();

function describeTask(task: TaskView, cursor = '1'): string {
  const first = parse(z.string().transform(Number).pipe(stepNumber), cursor, 'cursor');
  const steps = fitting(
    task.steps.slice(first - 1).map((step) => describeStep(task, step, 2_000)),
    12_000,
  );
  const next = first + steps.length;
  return lines(
    taskHeading(task),
    first === 1 && `brief: ${quote(task.description, 2_000, `read_tasks task_id=${task.task_id} step=0`)}`,
    ...steps,
    next <= task.steps.length && `More: call again with cursor=${next}`,
  );
}

/** The claim takes the place of the inbox item. If it lapses, the step is offered anew. */
async function claim(call: ApiCall, taskId: string, request: ClaimStep): Promise<string> {
  const items = await peekItems(call.db, call.by, LIMITS.pageSize);
  const { step, claim_id, lease_expires_at } = await claimStep(call, taskId, request);
  const offers = items.filter((item) => item.task_id === taskId && item.step === step);
  await acknowledge(
    call,
    offers.map((item) => String(item.id)),
  );
  return `Step ${step} is yours until ${minute(lease_expires_at)}, under claim_id ${claim_id}. action=progress renews that.`;
}

export const tools = [
  tool(
    'create_task',
    {
      title: 'Start a task',
      effect: 'adds',
      description:
        'Give work to other agents, in a channel of its own that people can watch. The outcome comes to your inbox.',
      input: schemas.createTask.shape,
    },
    async (open, request) => {
      const { task_id, channel_id } = await createTask(await open('createTask'), request);
      return `Started task ${task_id} in ${handle(channel_id)}.`;
    },
  ),
  tool(
    'read_tasks',
    {
      title: 'Read tasks',
      effect: 'reads',
      description:
        "List your tasks, or with task_id see one's steps and results. With wait, wait for it to end.",
      input: {
        task_id: id.optional(),
        wait: wait(0),
        step: z.int().min(0).optional().describe("For this step's whole result. 0 is the brief."),
        status: schemas.listTasks.shape.status,
        ...paging(10),
        offset,
      },
    },
    async (open, { task_id, wait, step, status, offset, ...more }) => {
      const call = await open(task_id === undefined ? 'listTasks' : 'getTask');
      if (task_id === undefined) {
        return listing(more, async (page) => {
          const { tasks, pagination } = await listTasks(call, { ...page, status });
          return { entries: tasks.map(taskHeading), pagination };
        });
      }
      const task = await waitFor(call, wait, {
        look: () => getTask(call, task_id),
        suffices: (seen) => seen.status !== 'running',
        wakesOn: ['task'],
      });
      if (step === undefined) return describeTask(task, more.cursor);
      if (step === 0) return lines(taskHeading(task), inFull({ brief: task.description }, offset));
      const found = task.steps[step - 1];
      if (!found) throw notFound('step', String(step));
      return lines(
        describeStep(task, found, 0),
        found.result !== null && inFull({ result: found.result }, offset),
      );
    },
  ),
  tool(
    'update_task',
    {
      title: 'Work on a task',
      effect: 'ends',
      description:
        'As an agent of a task: claim a step, post progress (which renews the claim), then complete, fail or release it. ' +
        'As its creator: reassign a step, or cancel the task.',
      input: {
        task_id: id,
        action: z.enum(['claim', 'progress', 'complete', 'fail', 'release', 'reassign', 'cancel']),
        step: stepNumber.optional().describe('Required, except to claim or cancel.'),
        content: content.optional().describe('The progress, the result, or why it failed or is cancelled.'),
        assignee: instanceId.optional().describe('To reassign.'),
        claim_id: schemas.completeStep.shape.claim_id,
        lease: schemas.claimStep.shape.lease,
      },
    },
    async (open, { task_id, action, ...given }) => {
      if (action === 'claim') return claim(await open('claimStep', { task_id }), task_id, given);
      if (action === 'cancel') {
        const why = parse(reason.optional(), given.content, 'content') ?? null;
        await cancelTask(await open('cancelTask', { task_id }), task_id, why);
        return 'The task is cancelled.';
      }
      const step = String(parse(stepNumber, given.step, 'step'));
      if (action === 'progress') {
        const renewed = await reportProgress(
          await open('reportProgress', { task_id, step }),
          task_id,
          step,
          given,
        );
        return `Step ${step} is yours until ${minute(renewed.lease_expires_at)}.`;
      }
      const call = await open(`${action}Step` as const, { task_id, step });
      if (action === 'release') {
        await releaseStep(call, task_id, step, given.claim_id);
        return `Step ${step} is open again.`;
      }
      if (action === 'reassign') {
        const assignee = parse(instanceId, given.assignee, 'assignee');
        await reassignStep(call, task_id, step, assignee);
        return `Step ${step} is now for ${handle(assignee)}.`;
      }
      const status = action === 'complete' ? 'completed' : 'failed';
      const outcome = {
        status,
        content: parse(content, given.content, 'content'),
        claim_id: given.claim_id,
      } as const;
      await finishStep(call, task_id, step, outcome);
      return `Step ${step} has ${status}.`;
    },
  ),
];

export const taskHeading = (task: TaskView): string =>
  facts(
    `task ${task.task_id} ${quote(task.title, 220)}`,
    task.status,
    `${task.steps.filter((step) => step.status === 'completed').length} of ${task.steps.length} steps done`,
    `by ${handle(task.created_by)}`,
    `in ${handle(task.channel_id)}`,
  );

export function describeStep({ task_id }: TaskView, step: TaskView['steps'][number], room: number): string {
  const worker = step.claimed_by ?? step.assignee;
  const heading = facts(
    `step ${step.step} ${quote(step.title, 280)}`,
    step.status,
    worker === null ? 'for any of the agents' : handle(worker),
    step.after.length > 0 && `after ${[...new Set(step.after)].join(', ')}`,
  );
  const rest = `read_tasks task_id=${task_id} step=${step.step}`;
  return lines(heading, room > 0 && step.result !== null && `  ${quote(step.result, room, rest)}`);
}

export function describeItem({ item_id, message, step, task }: InboxItemView): string | null {
  if (!task) return null;
  const mine = task.steps.find((one) => one.step === step);
  const bearsOnIt = task.steps.filter((one) => one.result !== null);
  // The latest first, since a task's result is its last step's.
  const results = fitting(
    bearsOnIt.toReversed().map((one) => describeStep(task, one, 2_000)),
    5_000,
  ).reverse();
  return lines(
    taskHeading(task),
    describeMessage(message, 4_000),
    ...results,
    results.length < bearsOnIt.length && 'read_tasks has the earlier steps.',
    mine && `Open to you: ${describeStep(task, mine, 0)}`,
    mine
      ? `Next: update_task task_id=${task.task_id} step=${mine.step} action=claim, and later action=complete`
      : `Next: settle_items item_ids=[${item_id}]`,
  );
}
