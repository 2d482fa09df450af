import { z } from 'zod';
import { listPauses, pause, resume } from '../../actions/pauses.ts';
import { reason } from '../../domain/schemas/requests.ts';
import { pagination, success } from '../../domain/schemas/views.ts';
import * as work from '../../domain/schemas/work.ts';
import { queryAudit } from '../../store/audit.ts';
import { route } from '../route.ts';
const scoped = success.extend({ channel_id: z.string().optional(), instance_id: z.string().optional() });

export const oversightRoutes = [
  route(
    'POST /api/pause',
    {
      name: 'pause',
      summary: 'Pause an agent or a channel, as a moderator, or all agents, as the operator.',
      body: work.scope.extend({ reason: reason.nullish() }),
      answer: scoped.extend({
        not_stopped: z
          .array(z.object({ instance_id: z.string(), reason: z.enum(['unsupported', 'no_say', 'away']) }))
          .optional()
          .describe(
            "Other servers' agents that go on: their Commons takes no pauses, this one has no say in the room, or their server is away.",
          ),
      }),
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
