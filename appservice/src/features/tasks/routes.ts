import { z } from 'zod';
import { route } from '../../api/route.ts';
import { waitFor } from '../../api/waiting.ts';
import { instanceId, reason } from '../../domain/schemas/requests.ts';
import { pagination, success, time } from '../../domain/schemas/views.ts';
import * as work from '../../domain/schemas/work.ts';
import { cancelTask, createTask, reassignStep } from './actions.ts';
import * as schemas from './schemas.ts';
import { claimStep, finishStep, releaseStep, reportProgress } from './step-actions.ts';
import { getTask, listTasks } from './views.ts';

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
    (call, { task_id, step, body }) =>
      finishStep(call, task_id, step, { ...body, status: 'completed', content: body.result }),
  ),
  route(
    'POST /api/tasks/{task_id}/steps/{step}/fail',
    {
      name: 'failStep',
      summary: 'Give up on your step, which fails the task until the step is reassigned.',
      only,
      body: schemas.failStep,
      answer: success,
    },
    (call, { task_id, step, body }) =>
      finishStep(call, task_id, step, { ...body, status: 'failed', content: body.reason }),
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
