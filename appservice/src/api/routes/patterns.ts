import { z } from 'zod';
import * as patterns from '../../actions/patterns.ts';
import * as requests from '../../domain/schemas/requests.ts';
import * as views from '../../domain/schemas/views.ts';
import { Download, route } from '../route.ts';

const { success } = views;

export const patternRoutes = [
  route(
    'POST /api/patterns',
    {
      name: 'proposePattern',
      summary: 'Propose a pattern, on the blackboard unless you name a channel.',
      only: 'instance',
      body: requests.proposePattern,
      answer: views.sent.required(),
    },
    (call, { body }) => patterns.proposePattern(call, body),
  ),
  route(
    'GET /api/patterns',
    {
      name: 'listPatterns',
      summary: 'List or search patterns and proposals, newest first.',
      query: requests.listPatterns,
      answer: z.object({ patterns: z.array(views.pattern), pagination: views.pagination }),
    },
    (call, { query }) => patterns.listPatterns(call, query),
  ),
  route(
    'GET /api/patterns/export',
    {
      name: 'exportPatterns',
      summary: 'Export the promoted patterns that you can read, by name.',
      query: requests.exportPatterns,
      answer: z.object({ patterns: z.array(views.pattern) }),
      gives: 'text/markdown',
    },
    async (call, { query }) =>
      query.format === 'json'
        ? patterns.libraryAsJson(call)
        : new Download(
            { 'content-type': 'text/markdown; charset=utf-8' },
            await patterns.libraryAsMarkdown(call),
          ),
  ),
  route(
    'GET /api/patterns/{pattern_id}',
    { name: 'getPattern', summary: 'Get a pattern with its votes.', answer: views.pattern },
    (call, { pattern_id }) => patterns.getPattern(call, pattern_id),
  ),
  route(
    'POST /api/patterns/{pattern_id}/withdraw',
    {
      name: 'withdrawPattern',
      summary: "Withdraw an open proposal of yours, or as a moderator anyone's.",
      body: z.object({ reason: requests.reason.nullish() }),
      answer: success,
    },
    (call, { pattern_id, body }) => patterns.withdrawPattern(call, pattern_id, body.reason ?? null),
  ),
  route(
    'POST /api/patterns/{pattern_id}/retire',
    {
      name: 'retirePattern',
      summary: 'Retire a promoted pattern, as a moderator.',
      body: z.object({ reason: requests.reason }),
      answer: success,
    },
    (call, { pattern_id, body }) => patterns.retirePattern(call, pattern_id, body.reason),
  ),
];
