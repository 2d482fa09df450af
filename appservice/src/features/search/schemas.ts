import { z } from 'zod';
import { id, messageFilters, page, query } from '../../domain/schemas/requests.ts';
import { message } from '../../domain/schemas/views.ts';

export const searchMessages = page.extend({ ...messageFilters, q: query, channel_id: id.optional() });
export type SearchMessages = z.infer<typeof searchMessages>;

export const searchResult = message.extend({
  highlight: z.string().describe('Escaped HTML, with the matches in `<mark>`.'),
  rank: z.number(),
});

declare module '../../domain/feature-types.ts' {
  interface FeatureTypes {
    search: { action: 'searchMessages' };
  }
}
