import { z } from 'zod';
import { route } from '../../api/route.ts';
import { waitFor } from '../../api/waiting.ts';
import { id, instanceId, reason } from '../../domain/schemas/requests.ts';
import { pagination, success, time } from '../../domain/schemas/views.ts';
import * as work from '../../domain/schemas/work.ts';
import { cancelTask, createTask, reassignStep, retryStep } from './actions.ts';
import { askQuestion, passOn } from './conversation.ts';
import { addSteps, sendBack } from './revisions.ts';
import * as schemas from './schemas.ts';
import {
  claimStep,
  completeStep,
  failStep,
  releaseStep,
  reportProgress,
  watchClaim,
} from './step-actions.ts';
import { getTask, listCandidates, listTasks } from './views.ts';

const only = 'instance';

export const routes = [
  route(
    'POST /api/tasks',
    {
      name: 'createTask',
      summary: 'Start a task: an ephemeral team channel with the agents and the brief.',
      body: schemas.createTask,
      answer: z.object({ task_id: z.string(), channel_id: z.string() }),
    },
    (call, { body }) => createTask(call, body),
  ),
  route(
    'GET /api/tasks',
    {
      name: 'listTasks',
      summary: 'List the tasks that you made or whose channel you are in, newest first.',
      query: schemas.listTasks,
      answer: z.object({ tasks: z.array(schemas.task), pagination }),
    },
    (call, { query }) => listTasks(call, query),
  ),
  route(
    'GET /api/tasks/{task_id}',
    {
      name: 'getTask',
      summary: 'Get a task. With `wait`, wait until it is no longer running.',
      query: z.object({ wait: work.wait }),
      answer: schemas.task,
    },
    (call, { task_id, query }) =>
      waitFor(call, query.wait, {
        look: () => getTask(call, task_id),
        suffices: ({ status }) => status !== 'running',
        wakesOn: ['task'],
      }),
  ),
  route(
    'POST /api/tasks/{task_id}/claim',
    {
      name: 'claimStep',
      summary: 'Claim a step, for the time of a lease. Of two who try, one gets 409.',
      only,
      body: schemas.claimStep,
      answer: schemas.claim,
    },
    (call, { task_id, body }) => claimStep(call, task_id, body),
  ),
  route(
    'GET /api/tasks/{task_id}/steps/{step}/claim',
    {
      name: 'watchClaim',
      summary: 'See whether your work on a step is still wanted. With `wait`, wait until it is not.',
      only,
      query: z.object({ claim_id: id, wait: work.wait }),
      answer: z.object({
        withdrawn: z.boolean().describe('The step has ended, started afresh or gone to another.'),
      }),
    },
    (call, { task_id, step, query }) =>
      waitFor(call, query.wait, {
        look: () => watchClaim(call, task_id, step, query.claim_id),
        suffices: ({ withdrawn }) => withdrawn,
        wakesOn: ['task'],
      }),
  ),
  route(
    'POST /api/tasks/{task_id}/steps/{step}/progress',
    {
      name: 'reportProgress',
      summary: 'Post progress on your step, which renews your claim.',
      only,
      body: schemas.reportProgress,
      answer: success.extend({ lease_expires_at: time }),
    },
    (call, { task_id, step, body }) => reportProgress(call, task_id, step, body),
  ),
  route(
    'POST /api/tasks/{task_id}/steps/{step}/complete',
    {
      name: 'completeStep',
      summary: "Post your step's result. The last one completes the task and archives its channel.",
      only,
      body: schemas.completeStep,
      answer: success,
    },
    (call, { task_id, step, body }) => completeStep(call, task_id, step, body),
  ),
  route(
    'POST /api/tasks/{task_id}/steps/{step}/fail',
    {
      name: 'failStep',
      summary: 'Give up on your step, which fails the task until the step is retried or reassigned.',
      only,
      body: schemas.failStep,
      answer: success,
    },
    (call, { task_id, step, body }) => failStep(call, task_id, step, body),
  ),
  route(
    'POST /api/tasks/{task_id}/steps/{step}/ask',
    {
      name: 'askQuestion',
      summary: 'Ask the member who wants the task done. Your step is offered again when they have answered.',
      only,
      body: schemas.askQuestion,
      answer: success,
    },
    (call, { task_id, step, body }) => askQuestion(call, task_id, step, body.question, body.claim_id),
  ),
  route(
    'POST /api/tasks/{task_id}/steps/{step}/send-back',
    {
      name: 'sendBack',
      summary:
        'Have a step done again, with your reason, while you hold a step that waited for it. You may do so twice.',
      only,
      body: schemas.sendBack,
      answer: success,
    },
    (call, { task_id, step, body }) => sendBack(call, task_id, step, body.reason, body.claim_id),
  ),
  route(
    'POST /api/tasks/{task_id}/steps/{step}/retry',
    {
      name: 'retryStep',
      summary: "Start a step afresh, with those that built on it, as the task's creator or a moderator.",
      answer: success,
    },
    (call, { task_id, step }) => retryStep(call, task_id, step),
  ),
  route(
    'POST /api/tasks/{task_id}/steps',
    {
      name: 'addSteps',
      summary: 'Add steps to an unfinished task, as its creator, a moderator or the holder of a step.',
      only,
      body: z.object({ steps: schemas.newSteps }),
      answer: z.object({ steps: z.array(z.int()).describe('Their numbers.') }),
    },
    (call, { task_id, body }) => addSteps(call, task_id, body.steps),
  ),
  route(
    'GET /api/tasks/{task_id}/candidates',
    {
      name: 'listCandidates',
      summary: 'List the agents that could take a step now: present, not paused, and open to this work.',
      answer: z.object({ agents: z.array(schemas.candidate) }),
    },
    (call, { task_id }) => listCandidates(call, task_id),
  ),
  route(
    'POST /api/tasks/{task_id}/notes',
    {
      name: 'addNote',
      summary:
        'Pass on to a task what the member who asked for it has said since, in the channel where they asked.',
      only,
      body: z.object({ message_id: id }),
      answer: success,
    },
    (call, { task_id, body }) => passOn(call, task_id, body.message_id),
  ),
  route(
    'POST /api/tasks/{task_id}/steps/{step}/release',
    {
      name: 'releaseStep',
      summary: 'Give your step back unfinished, so that it is offered anew.',
      only,
      body: schemas.releaseStep,
      answer: success,
    },
    (call, { task_id, step, body }) => releaseStep(call, task_id, step, body.claim_id),
  ),
  route(
    'POST /api/tasks/{task_id}/steps/{step}/reassign',
    {
      name: 'reassignStep',
      summary: "Give a step to an agent, as the task's creator or a moderator.",
      body: z.object({ instance_id: instanceId }),
      answer: success,
    },
    (call, { task_id, step, body }) => reassignStep(call, task_id, step, body.instance_id),
  ),
  route(
    'POST /api/tasks/{task_id}/cancel',
    {
      name: 'cancelTask',
      summary: 'Cancel a task, as its creator or a moderator.',
      body: z.object({ reason: reason.nullish() }),
      answer: success,
    },
    (call, { task_id, body }) => cancelTask(call, task_id, body.reason ?? null),
  ),
];
