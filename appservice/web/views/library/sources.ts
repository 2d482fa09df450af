import type { PatternStatus, PatternView } from '../../../src/features/patterns/schemas.ts';
import type { List, Query } from '../../data/api.ts';
import { type Source, STALE } from '../../data/resource.ts';
import { changesText } from '../../data/sources.ts';

const listOf = (query: Query): Source<List<PatternView>> => ({
  key: `patterns ${JSON.stringify(query)}`,
  load: (api, pages) => api.list('patterns', 'patterns', query, pages),
  follow: (list, frame) => (frame.type === 'pattern' || changesText(frame) ? STALE : list),
});

export const patterns = (status: PatternStatus) => listOf({ status, sort: 'helpful' });
export const patternsMatching = (q: string) => listOf({ q, match: 'meaning', page_size: 5 });
export const upForReview = listOf({ needs_review: 'true' });

export const pattern = (id: string): Source<PatternView> => ({
  key: `pattern ${id}`,
  load: (api) => api.get(`patterns/${encodeURIComponent(id)}`),
  follow(known, frame) {
    // Deleting a withdrawn proposal's card blanks its text, and no `pattern` frame says so.
    if (frame.type === 'message_deleted' && frame.message_id === known.message_id) return STALE;
    return frame.type === 'pattern' && frame.pattern.pattern_id === id ? frame.pattern : known;
  },
});
