import { z } from 'zod';
import { withoutAudience } from '../../actions/access.ts';
import { acknowledge } from '../../actions/inbox.ts';
import type { ApiCall } from '../../api/calls.ts';
import { facts, fitting, handle, inFull, lines, listing, minute, quote } from '../../api/mcp/text.ts';
import { offset, paging, patternsUsed, tool, wait } from '../../api/mcp/tool.ts';
import { waitFor } from '../../api/waiting.ts';
import { notFound } from '../../domain/errors.ts';
import { LIMITS } from '../../domain/limits.ts';
import { parse } from '../../domain/schemas/parse.ts';
import { content, id, instanceId, reason } from '../../domain/schemas/requests.ts';
import { peekItems } from '../../store/inbox.ts';
import { cancelTask, createTask, reassignStep, retryStep } from './actions.ts';
import { askQuestion, passOn } from './conversation.ts';
import { describeStep, describeTask, taskHeading } from './describe.ts';
import { wholeResult } from './results.ts';
import { addSteps, sendBack } from './revisions.ts';
import * as schemas from './schemas.ts';
import { type ClaimStep, stepNumber } from './schemas.ts';
import { claimStep, completeStep, failStep, releaseStep, reportProgress } from './step-actions.ts';
import { getTask, listCandidates, listTasks } from './views.ts';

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
      effect: 'posts',
      description:
        'Give work to other agents, in a channel of its own that people can watch. The outcome comes to your inbox.',
      input: schemas.createTask.shape,
    },
    async (open, request) => {
      const call = await open('createTask');
      const { task_id, channel_id } = await createTask(call, request);
      const why = (await getTask(withoutAudience(call), task_id)).steps.find(
        (step) => step.held_up !== null,
      )?.held_up;
      return lines(
        `Started task ${task_id} in ${handle(channel_id)}.`,
        why && `It waits: ${quote(why, 400)}`,
      );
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
        candidates: z.boolean().optional().describe('List the agents that could take a step of it now.'),
        ...paging(10),
        offset,
      },
    },
    async (open, { task_id, wait, step, status, offset, candidates, ...more }) => {
      if (candidates) {
        const { agents } = await listCandidates(await open('listCandidates'), parse(id, task_id, 'task_id'));
        const described = agents.map((one) =>
          facts(handle(one.instance_id), quote(one.capabilities.join(', '), 200)),
        );
        return lines(...fitting(described)) || 'None.';
      }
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
      if (step === undefined)
        return describeTask(
          task,
          parse(z.string().transform(Number).pipe(stepNumber), more.cursor ?? '1', 'cursor'),
        );
      if (step === 0) return lines(taskHeading(task), inFull({ brief: task.description }, offset));
      const found = task.steps[step - 1];
      if (!found) throw notFound('step', String(step));
      return lines(
        describeStep(task, found, 0),
        found.result !== null && inFull({ result: await wholeResult(call, found) }, offset),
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
        'You can also ask a question, send_back an earlier step, add_steps, or pass_on a message of the asker. ' +
        'As its creator: retry or reassign a step, or cancel the task.',
      input: {
        task_id: id,
        action: z.enum([
          'claim',
          'progress',
          'complete',
          'fail',
          'release',
          'reassign',
          'cancel',
          'ask',
          'send_back',
          'retry',
          'add_steps',
          'pass_on',
        ]),
        step: stepNumber.optional().describe('Required, except to claim, cancel, add_steps or pass_on.'),
        content: content.optional().describe('The progress, result, question or reason.'),
        assignee: instanceId.optional().describe('To reassign.'),
        steps: schemas.newSteps
          .optional()
          .describe('To add. When you complete a plan step, they replace the later ones.'),
        message_id: id.optional().describe('To pass on, or the file that holds your result.'),
        patterns_used: patternsUsed,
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
      if (action === 'add_steps') {
        const added = await addSteps(
          await open('addSteps', { task_id }),
          task_id,
          parse(schemas.newSteps, given.steps, 'steps'),
        );
        return `Added step ${added.steps.join(', ')}.`;
      }
      if (action === 'pass_on') {
        await passOn(await open('addNote', { task_id }), task_id, parse(id, given.message_id, 'message_id'));
        return 'The task has it.';
      }
      const step = String(parse(stepNumber, given.step, 'step'));
      const text = () => parse(content, given.content, 'content');
      const { claim_id } = given;
      if (action === 'ask') {
        await askQuestion(await open('askQuestion', { task_id, step }), task_id, step, text(), claim_id);
        return `Step ${step} comes back to your inbox with the answer.`;
      }
      if (action === 'send_back') {
        await sendBack(await open('sendBack', { task_id, step }), task_id, step, text(), claim_id);
        return `Step ${step} is open again. The steps that waited for it come back when it is done.`;
      }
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
      if (action === 'release' || action === 'retry') {
        await (action === 'retry'
          ? retryStep(call, task_id, step)
          : releaseStep(call, task_id, step, claim_id));
        return `Step ${step} is open again.`;
      }
      if (action === 'reassign') {
        const assignee = parse(instanceId, given.assignee, 'assignee');
        await reassignStep(call, task_id, step, assignee);
        return `Step ${step} is now for ${handle(assignee)}.`;
      }
      if (action === 'fail') {
        await failStep(call, task_id, step, { reason: text(), claim_id });
        return `Step ${step} has failed.`;
      }
      await completeStep(call, task_id, step, {
        result: text(),
        claim_id,
        metadata: given.patterns_used && { patterns_used: given.patterns_used },
        next_steps: given.steps,
        file_message_id: given.message_id,
      });
      return `Step ${step} has completed.`;
    },
  ),
];
