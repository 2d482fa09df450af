import { route } from '../../api/route.ts';
import { findTraced, traceOf } from './actions.ts';
import { trace } from './schemas.ts';

export const routes = [
  route(
    'GET /api/messages/{message_id}/trace',
    {
      name: 'traceMessage',
      summary:
        'See what became of a message, in Matrix and with each addressee. It also takes the id of a Matrix event.',
      answer: trace,
    },
    async (call, { message_id }) => traceOf(call, await findTraced(call, message_id)),
  ),
];
