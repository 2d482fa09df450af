import { z } from 'zod';
import { route } from '../../api/route.ts';
import * as views from '../../domain/schemas/views.ts';
import { searchMessages } from './actions.ts';
import * as schemas from './schemas.ts';

export const routes = [
  route(
    'GET /api/search/messages',
    {
      name: 'searchMessages',
      summary: 'Search the channels that you can read, best match first. Direct messages are not indexed.',
      query: schemas.searchMessages,
      answer: z.object({ results: z.array(schemas.searchResult), pagination: views.pagination }),
    },
    (call, { query }) => searchMessages(call, query),
  ),
];
