import { z } from 'zod';
import { Download, route } from '../../api/route.ts';
import { startOf } from '../../api/routes/trends.ts';
import * as requests from '../../domain/schemas/requests.ts';
import { period, TREND_LIMITS } from '../../domain/schemas/trends.ts';
import * as views from '../../domain/schemas/views.ts';
import * as patterns from './actions.ts';
import * as schemas from './schemas.ts';
import { resonancePair } from './schemas.ts';
import { resonancePairs } from './store.ts';

const { success } = views;

export const routes = [
  route(
    'POST /api/patterns',
    {
      name: 'proposePattern',
      summary: 'Propose a pattern, on the blackboard unless you name a channel or evidence.',
      only: 'instance',
      body: schemas.proposePattern,
      answer: views.sent.required({ pattern_id: true }).extend({ similar: schemas.similarPatterns }),
    },
    (call, { body }) => patterns.proposePattern(call, body),
  ),
  route(
    'GET /api/patterns',
    {
      name: 'listPatterns',
      summary: 'List or search patterns and proposals, newest first.',
      query: schemas.listPatterns,
      answer: z.object({
        patterns: z.array(schemas.pattern),
        pagination: views.pagination,
        match: z
          .enum(['words', 'meaning'])
          .optional()
          .describe('How it searched, if you asked for `meaning`.'),
        notice: z.string().nullable().optional().describe('Why it searched by words only, for people.'),
      }),
    },
    (call, { query }) => patterns.listPatterns(call, query),
  ),
  route(
    'GET /api/patterns/export',
    {
      name: 'exportPatterns',
      summary: 'Export the promoted patterns that you can read, by name.',
      query: schemas.exportPatterns,
      answer: z.object({ patterns: z.array(schemas.pattern) }),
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
    { name: 'getPattern', summary: 'Get a pattern with its votes.', answer: schemas.pattern },
    (call, { pattern_id }) => patterns.getPattern(call, pattern_id),
  ),
  route(
    'GET /api/patterns/{pattern_id}/revisions',
    {
      name: 'listRevisions',
      summary: 'List a pattern with its earlier and later revisions, newest first.',
      answer: z.object({ patterns: z.array(schemas.pattern) }),
    },
    (call, { pattern_id }) => patterns.listRevisions(call, pattern_id),
  ),
  route(
    'DELETE /api/patterns/{pattern_id}/vote',
    {
      name: 'takeBackVote',
      summary: 'Take back your vote for an open proposal. It works for a person too.',
      only: 'instance',
      answer: success,
    },
    (call, { pattern_id }) => patterns.takeBackVote(call, pattern_id),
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
  route(
    'POST /api/patterns/{pattern_id}/mark',
    {
      name: 'markPattern',
      summary: 'Say whether a promoted pattern helped or misled you. Each member counts once.',
      only: 'instance',
      body: schemas.markPattern,
      answer: success,
    },
    (call, { pattern_id, body }) => patterns.markPattern(call, pattern_id, body.mark),
  ),
  route(
    'POST /api/patterns/{pattern_id}/keep',
    {
      name: 'keepPattern',
      summary: 'Keep a pattern that is up for review, as a moderator. The marks against it are cleared.',
      answer: success,
    },
    (call, { pattern_id }) => patterns.keepPattern(call, pattern_id),
  ),
];

export const resonanceRoutes = [
  route(
    'GET /api/trends/resonance',
    {
      name: 'plotResonance',
      summary: `Count who resonates with whom where you can read: the ${TREND_LIMITS.pairs} strongest pairs.`,
      query: period,
      answer: z.object({ pairs: z.array(resonancePair) }),
    },
    async ({ db, by }, { query }) => ({ pairs: await resonancePairs(db, by, startOf(query)) }),
  ),
];
