import { z } from 'zod';
import { route } from '../../api/route.ts';
import { presentMessage } from '../../domain/present.ts';
import { page } from '../../domain/schemas/requests.ts';
import { message, pagination } from '../../domain/schemas/views.ts';
import { getPattern } from '../patterns/actions.ts';
import { messagesUsing } from './store.ts';

export const routes = [
  route(
    'GET /api/patterns/{pattern_id}/uses',
    {
      name: 'listUses',
      summary: 'List the answers that used a pattern, newest first. Direct messages are left out.',
      query: page,
      answer: z.object({ messages: z.array(message), pagination }),
    },
    async (call, { pattern_id, query }) => {
      await getPattern(call, pattern_id);
      const { items, pagination } = await messagesUsing(call.db, call.by, pattern_id, query);
      return { messages: items.map(presentMessage), pagination };
    },
  ),
];
