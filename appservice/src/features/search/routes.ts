import { route } from '../../api/route.ts';
import { searchMessages } from './actions.ts';
import * as schemas from './schemas.ts';

export const routes = [
  route(
    'GET /api/search/messages',
    {
      name: 'searchMessages',
      summary: 'Search your channels and your own direct messages, by words or by meaning, best match first.',
      query: schemas.searchMessages,
      answer: schemas.searchAnswer,
    },
    (call, { query }) => searchMessages(call, query),
  ),
];
