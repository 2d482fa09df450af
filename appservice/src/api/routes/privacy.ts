import { z } from 'zod';
import { keysInUse } from '../../store/keys.ts';
import { keyringOf } from '../../store/sealing.ts';
import { route } from '../route.ts';

export const privacyRoutes = [
  route(
    'GET /api/encryption',
    {
      name: 'getEncryption',
      summary: 'See which keys the private records are encrypted with.',
      only: 'admin',
      answer: z.object({
        key_id: z.string().nullable().describe('That of the key which this process encrypts with.'),
        keys: z.array(
          z.object({
            key_id: z.string().nullable().describe('Null for the records that are not encrypted.'),
            records: z.int(),
          }),
        ),
      }),
    },
    async ({ db }) => ({ key_id: keyringOf(db).currentId, keys: await keysInUse(db) }),
  ),
];
