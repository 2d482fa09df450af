import type { ServerFrame } from '../../../src/domain/schemas/frames.ts';
import type { MessageView } from '../../../src/domain/schemas/views.ts';
import type { PatternStatus, PatternView } from '../../../src/features/patterns/schemas.ts';
import { patternsUsed } from '../../../src/domain/answers.ts';
import type { List, Query } from '../../data/api.ts';
import { followMessages } from '../../data/messages.ts';
import { type Source, STALE } from '../../data/resource.ts';
import { FULL_PAGE } from '../../data/sources.ts';

export const pathOf = (id: string): string => `patterns/${encodeURIComponent(id)}`;

/** A proposal loses its text when its card is deleted or fails, and no `pattern` frame says so. */
const losesCard = (frame: ServerFrame, shown: PatternView[]): boolean =>
  (frame.type === 'message_deleted' || frame.type === 'delivery_failed') &&
  shown.some(({ message_id }) => message_id === frame.message_id);

const listOf = (query: Query): Source<List<PatternView>> => ({
  key: `patterns ${JSON.stringify(query)}`,
  load: (api, pages) => api.list('patterns', 'patterns', { page_size: 24, ...query }, pages),
  follow: (list, frame) => (frame.type === 'pattern' || losesCard(frame, list.items) ? STALE : list),
});

export const patterns = (status: PatternStatus, sort = 'changed') => listOf({ status, sort });
export const patternsMatching = (q: string, page_size = 5) => listOf({ q, match: 'meaning', page_size });
export const upForReview = listOf({ needs_review: 'true' });
export const allProposals = listOf({ status: 'proposed', ...FULL_PAGE });

export const pattern = (id: string): Source<PatternView> => ({
  key: `pattern ${id}`,
  load: (api) => api.get(pathOf(id)),
  follow(known, frame) {
    if (losesCard(frame, [known])) return STALE;
    return frame.type === 'pattern' && frame.pattern.pattern_id === id ? frame.pattern : known;
  },
});

export const revisionsOf = (id: string): Source<PatternView[]> => ({
  key: `revisions of ${id}`,
  load: async (api) => (await api.get<{ patterns: PatternView[] }>(`${pathOf(id)}/revisions`)).patterns,
  follow: (all, frame) => (frame.type === 'pattern' || losesCard(frame, all) ? STALE : all),
});

export const usesOf = (id: string): Source<List<MessageView>> => ({
  key: `uses of ${id}`,
  load: (api, pages) => api.list(`${pathOf(id)}/uses`, 'messages', { page_size: 10 }, pages),
  follow(list, frame) {
    if (frame.type !== 'message' && frame.type !== 'message_edited') return followMessages(list, frame);
    const isListed = list.items.some(({ message_id }) => message_id === frame.message.message_id);
    return isListed === patternsUsed(frame.message.metadata).includes(id)
      ? followMessages(list, frame)
      : STALE;
  },
});
