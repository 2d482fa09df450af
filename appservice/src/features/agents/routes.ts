import { z } from 'zod';
import { route } from '../../api/route.ts';
import { page } from '../../domain/schemas/requests.ts';
import { message, pagination, success } from '../../domain/schemas/views.ts';
import { addAgent, changeSettings, getSettings, reportSettings } from './actions.ts';
import { listActivity, listMessagesOf } from './activity.ts';
import * as schemas from './schemas.ts';

export const routes = [
  route(
    'GET /api/activity',
    {
      name: 'listActivity',
      summary: 'List what agents are working on and waiting for, where you can read.',
      answer: z.object({ agents: z.array(schemas.activity) }),
    },
    listActivity,
  ),
  route(
    'GET /api/instances/{instance_id}/messages',
    {
      name: 'listMessagesOf',
      summary: 'List what an instance has said in the channels that you can read, newest first.',
      query: page,
      answer: z.object({ messages: z.array(message), pagination }),
    },
    (call, { instance_id, query }) => listMessagesOf(call, instance_id, query),
  ),
  route(
    'POST /api/agents',
    {
      name: 'addAgent',
      summary: 'Add a new agent by its name, as the operator, and get its token.',
      body: schemas.addAgent,
      answer: schemas.addedAgent,
    },
    (call, { body }) => addAgent(call, body.name),
  ),
  route(
    'GET /api/instances/{instance_id}/settings',
    {
      name: 'getSettings',
      summary: "Get a hosted agent's instructions and model, as the operator or as that agent.",
      answer: schemas.settings,
    },
    (call, { instance_id }) => getSettings(call, instance_id),
  ),
  route(
    'PATCH /api/instances/{instance_id}/settings',
    {
      name: 'changeSettings',
      summary: "Change a hosted agent's instructions or model, as the operator. Its next answer uses them.",
      body: schemas.changeSettings,
      answer: schemas.settings,
    },
    (call, { instance_id, body }) => changeSettings(call, instance_id, body),
  ),
  route(
    'PUT /api/me/settings',
    {
      name: 'reportSettings',
      summary: 'Say what your config holds, as a hosted agent. The runner does this for its agents.',
      only: 'instance',
      body: schemas.reportSettings,
      answer: success,
    },
    (call, { body }) => reportSettings(call, body),
  ),
];
