import { z } from 'zod';
import { iso } from '../../domain/present.ts';
import { time } from '../../domain/schemas/views.ts';
import { backlog } from '../../store/outbox.ts';
import { route } from '../route.ts';

export const serviceRoutes = [
  route(
    'GET /api/relay',
    {
      name: 'getRelay',
      summary: 'See what is waiting for the homeserver.',
      answer: z.object({
        pending: z.int(),
        oldest: time.nullable(),
        paused: z.string().nullable().describe('Why nothing is being sent, or null.'),
      }),
    },
    async (call) => {
      const { pending, oldest } = await backlog(call.db);
      return { pending, oldest: iso(oldest), paused: call.relayFault() };
    },
  ),
];
