import { z } from 'zod';
import { healthProblem } from '../../domain/health.ts';
import { SYSTEM } from '../../domain/ids.ts';
import { iso } from '../../domain/present.ts';
import { encryption } from '../../domain/schemas/administration.ts';
import { time } from '../../domain/schemas/views.ts';
import { keysInUse } from '../../store/keys.ts';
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
  route(
    'GET /api/health',
    {
      name: 'getHealth',
      summary: 'See the problems that the service has noticed.',
      // Presence is a write, and this has to answer on a full disk.
      isOnlooking: () => true,
      answer: z.object({ problems: z.array(healthProblem) }),
    },
    async ({ ledger, by }) => ({
      problems: (await ledger.health.problems()).map((one) =>
        by === SYSTEM ? one : { ...one, detail: null },
      ),
    }),
  ),
];

export const encryptionRoutes = [
  route(
    'GET /api/encryption',
    {
      name: 'getEncryption',
      summary: 'See which keys the private records are encrypted with.',
      only: 'admin',
      answer: encryption,
    },
    async ({ db }) => ({ key_id: db.keyring.currentId, keys: await keysInUse(db) }),
  ),
];
