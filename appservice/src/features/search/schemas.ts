import { z } from 'zod';
import { id, messageFilters, page, query } from '../../domain/schemas/requests.ts';
import { message, pagination } from '../../domain/schemas/views.ts';

export const match = z.enum(['words', 'meaning']);

export const searchMessages = page.extend({
  ...messageFilters,
  q: query
    .optional()
    .describe(`${query.description ?? ''} Left out, the filters alone choose, newest first.`),
  channel_id: id.optional(),
  match: match
    .default('words')
    .describe(
      '`words` finds the messages that have every word. `meaning` ranks by words and meaning together.',
    ),
});
export type SearchMessages = z.infer<typeof searchMessages>;

export const searchResult = message.extend({
  highlight: z.string().describe('Escaped HTML, with the matches in `<mark>`.'),
  rank: z.number(),
});

export const searchAnswer = z.object({
  results: z.array(searchResult),
  pagination,
  match: match.describe('How it searched. Without a model, a search by meaning goes by words.'),
  notice: z
    .string()
    .nullable()
    .describe('A sentence for the searcher, if meaning could not be used in full.'),
  unindexed: z.int().describe('How many messages that you can read are, so far, found only by their words.'),
});
export type SearchAnswer = z.infer<typeof searchAnswer>;

declare module '../../domain/feature-types.ts' {
  interface FeatureTypes {
    search: { action: 'searchMessages'; table: 'message_vectors' | 'search_changes' };
  }
}
