import { route } from '../../api/route.ts';
import { summarise } from './actions.ts';
import { summary, summaryRequest } from './schemas.ts';

export const routes = [
  route(
    'GET /api/summary',
    {
      name: 'summarise',
      summary:
        'Summarise what you have not read, a channel or a thread, by quoting the messages that matter.',
      query: summaryRequest,
      answer: summary,
    },
    (call, { query }) => summarise(call, query),
  ),
];
