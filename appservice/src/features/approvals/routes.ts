import { z } from 'zod';
import { route } from '../../api/route.ts';
import { waitFor } from '../../api/waiting.ts';
import { pagination, success, time } from '../../domain/schemas/views.ts';
import * as work from '../../domain/schemas/work.ts';
import { askApproval, decide, getApproval, listApprovals } from './actions.ts';
import * as schemas from './schemas.ts';

const only = 'instance';

export const routes = [
  route(
    'POST /api/approvals',
    {
      name: 'askApproval',
      summary: 'Ask named people for approval. The decision comes to your inbox.',
      only,
      body: schemas.askApproval,
      answer: z.object({ approval_id: z.string(), channel_id: z.string(), expires_at: time }),
    },
    (call, { body }) => askApproval(call, body),
  ),
  route(
    'GET /api/approvals',
    {
      name: 'listApprovals',
      summary: 'List the approvals that you asked for or are asked for, newest first.',
      only,
      query: schemas.listApprovals,
      answer: z.object({ approvals: z.array(schemas.approval), pagination }),
    },
    (call, { query }) => listApprovals(call, query),
  ),
  route(
    'GET /api/approvals/{approval_id}',
    {
      name: 'getApproval',
      summary: 'Get an approval. With `wait`, wait until it is no longer pending.',
      query: z.object({ wait: work.wait }),
      answer: schemas.approval,
    },
    (call, { approval_id, query }) =>
      waitFor(call, query.wait, {
        look: () => getApproval(call, approval_id),
        suffices: ({ status }) => status !== 'pending',
        wakesOn: ['approval'],
      }),
  ),
  route(
    'POST /api/approvals/{approval_id}/decision',
    {
      name: 'decideApproval',
      summary: 'Give or refuse approval, as a person whom it names.',
      only,
      body: z.object({ approve: z.boolean() }),
      answer: success,
    },
    (call, { approval_id, body }) => decide(call, approval_id, body.approve ? 'approved' : 'refused'),
  ),
];
