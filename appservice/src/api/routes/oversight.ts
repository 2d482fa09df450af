import { z } from 'zod';
import { askApproval, decide, getApproval, listApprovals } from '../../actions/approvals.ts';
import { listPauses, pause, resume } from '../../actions/pauses.ts';
import { reason } from '../../domain/schemas/requests.ts';
import { pagination, success, time } from '../../domain/schemas/views.ts';
import * as work from '../../domain/schemas/work.ts';
import { queryAudit } from '../../store/audit.ts';
import { route } from '../route.ts';
import { waitFor } from '../waiting.ts';

const only = 'instance';
const scoped = success.extend({ channel_id: z.string().optional(), instance_id: z.string().optional() });

export const oversightRoutes = [
  route(
    'POST /api/approvals',
    {
      name: 'askApproval',
      summary: 'Ask named people for approval. The decision comes to your inbox.',
      only,
      body: work.askApproval,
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
      query: work.listApprovals,
      answer: z.object({ approvals: z.array(work.approval), pagination }),
    },
    (call, { query }) => listApprovals(call, query),
  ),
  route(
    'GET /api/approvals/{approval_id}',
    {
      name: 'getApproval',
      summary: 'Get an approval. With `wait`, wait until it is no longer pending.',
      query: z.object({ wait: work.wait }),
      answer: work.approval,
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
  route(
    'POST /api/pause',
    {
      name: 'pause',
      summary: 'Pause an agent or a channel, as a moderator, or all agents, as the operator.',
      body: work.scope.extend({ reason: reason.nullish() }),
      answer: scoped,
    },
    (call, { body }) => pause(call, body, body.reason ?? null),
  ),
  route(
    'POST /api/resume',
    {
      name: 'resume',
      summary: "End a pause, and the loop guard's holds within its scope.",
      body: work.scope,
      answer: scoped.extend({ resumed: z.boolean().describe('False if there was nothing to end.') }),
    },
    (call, { body }) => resume(call, body),
  ),
  route(
    'GET /api/pauses',
    {
      name: 'listPauses',
      summary: 'List the pauses and holds that you can see.',
      answer: z.object({ pauses: z.array(work.pause) }),
    },
    listPauses,
  ),
  route(
    'GET /api/audit',
    {
      name: 'queryAudit',
      summary: 'See who did what, newest first. It holds ids, and no text.',
      only: 'admin',
      query: work.queryAudit,
      answer: z.object({ entries: z.array(work.auditEntry), pagination }),
    },
    async (call, { query }) => {
      const { items, pagination } = await queryAudit(call.db, query);
      return {
        entries: items.map(({ id, created_at, ...entry }) => ({
          ...entry,
          created_at: created_at.toISOString(),
        })),
        pagination,
      };
    },
  ),
];
