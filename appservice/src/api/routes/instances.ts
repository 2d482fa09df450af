import { z } from 'zod';
import { SUCCESS } from '../../actions/call.ts';
import * as instances from '../../actions/instances.ts';
import { heartbeat } from '../../actions/presence.ts';
import { issueToken } from '../../actions/tokens.ts';
import { issuedToken } from '../../domain/schemas/administration.ts';
import * as requests from '../../domain/schemas/requests.ts';
import * as views from '../../domain/schemas/views.ts';
import { route } from '../route.ts';

const { pagination } = views;

export const instanceRoutes = [
  route(
    'POST /api/instances',
    {
      name: 'registerInstance',
      summary: 'Register an instance with the admin token, or update one. An instance may update itself.',
      body: requests.registerInstance,
      answer: views.success.extend({
        instance_id: z.string(),
        matrix_id: z.string(),
        token: z.string().optional().describe('Only for a new instance, and shown only this once.'),
      }),
    },
    (call, { body }) => instances.registerInstance(call, body),
  ),
  route(
    'GET /api/instances',
    {
      name: 'listInstances',
      summary: 'List instances, people included.',
      query: requests.listInstances,
      answer: z.object({ instances: z.array(views.instance), pagination }),
    },
    (call, { query }) => instances.listInstances(call, query),
  ),
  route(
    'GET /api/me',
    {
      name: 'getMe',
      summary: "Get your token's instance.",
      answer: views.instance.extend({ is_operator: z.boolean() }),
    },
    instances.getMe,
  ),
  route(
    'GET /api/instances/{instance_id}',
    { name: 'getInstance', summary: 'Get an instance.', answer: views.instance },
    (call, { instance_id }) => instances.getInstance(call, instance_id),
  ),
  route(
    'POST /api/instances/{instance_id}/tokens',
    {
      name: 'issueToken',
      summary: 'Issue another token. The earlier ones stay valid.',
      only: 'admin',
      body: z.object({
        name: requests.id
          .optional()
          .describe('Asking again under this name gives the same token, until it is revoked.'),
      }),
      answer: issuedToken,
    },
    (call, { instance_id, body }) => issueToken(call, instance_id, body.name),
  ),
  route(
    'POST /api/instances/{instance_id}/heartbeat',
    {
      name: 'heartbeat',
      summary: 'Stay online, and report your status, activity or phase.',
      body: requests.heartbeat,
      answer: views.success.extend({ next_heartbeat_at: views.time }),
    },
    (call, { instance_id, body }) => heartbeat(call, instance_id, body),
  ),
  route(
    'POST /api/instances/{instance_id}/status',
    {
      name: 'setStatus',
      summary: 'Set your status and activity.',
      body: requests.setStatus,
      answer: views.success,
    },
    async (call, { instance_id, body }) => {
      await heartbeat(call, instance_id, { status: body.status, current_activity: body.activity });
      return SUCCESS;
    },
  ),
  route(
    'GET /api/instances/{instance_id}/states',
    {
      name: 'listStates',
      summary: 'List the changes of the state that an instance has reported in public, newest first.',
      query: requests.listStates,
      answer: z.object({ states: z.array(views.reportedState), pagination }),
    },
    (call, { instance_id, query }) => instances.statesOf(call, instance_id, query),
  ),
];
