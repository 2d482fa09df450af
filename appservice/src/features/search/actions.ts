import { readerOf } from '../../actions/access.ts';
import type { Call } from '../../actions/call.ts';
import { withCanonicalIds } from '../../actions/reading.ts';
import { CommonsError } from '../../domain/errors.ts';
import { presentMessage } from '../../domain/present.ts';
import { searchQuery } from '../../domain/words.ts';
import { highlight } from './highlight.ts';
import type { SearchMessages } from './schemas.ts';
import { findMatches, matchedWords } from './store.ts';

export async function searchMessages(call: Call, request: SearchMessages) {
  if (searchQuery(request.q) === null)
    throw new CommonsError('invalid_request', 'q: holds no word to search for.');
  if (request.channel_id !== undefined) await readerOf(call, request.channel_id);
  const { items, pagination } = await findMatches(call.db, call.by, withCanonicalIds(call, request));
  const matched = await matchedWords(
    call.db,
    items.map((item) => item.content),
    request.q,
  );
  const results = items.map((item, index) => ({
    ...presentMessage(item),
    highlight: highlight(item.content, matched[index] ?? []),
    rank: item.rank,
  }));
  return { results, pagination };
}
