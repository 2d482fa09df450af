import { z } from 'zod';
import { route } from '../../api/route.ts';
import { getUsage, listUsage, reportUsage } from './actions.ts';
import * as schemas from './schemas.ts';

const only = 'instance';

export const routes = [
  route(
    'POST /api/usage',
    {
      name: 'reportUsage',
      summary: "Add the tokens that a model has used to your count for today, and get today's count.",
      only,
      body: schemas.reportUsage,
      answer: schemas.usage,
    },
    (call, { body }) => reportUsage(call, body),
  ),
  route(
    'GET /api/usage',
    { name: 'getUsage', summary: 'Get your count for today.', only, answer: schemas.usage },
    getUsage,
  ),
  route(
    'GET /api/usage/agents',
    {
      name: 'listUsage',
      summary: "List agents' counts by day, newest first.",
      query: schemas.listUsage,
      answer: z.object({ usage: z.array(schemas.usage) }),
    },
    (call, { query }) => listUsage(call, query),
  ),
];
