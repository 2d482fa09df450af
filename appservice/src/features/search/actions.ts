import PQueue from 'p-queue';
import { z } from 'zod';
import { readerOf } from '../../actions/access.ts';
import type { Call } from '../../actions/call.ts';
import { withCanonicalIds } from '../../actions/reading.ts';
import { CommonsError } from '../../domain/errors.ts';
import { SYSTEM } from '../../domain/ids.ts';
import { presentMessage } from '../../domain/present.ts';
import { parseQuery } from '../../domain/words.ts';
import { audienceOf } from '../../store/audience.ts';
import { decodeCursor, toPage } from '../../store/paging.ts';
import { type Embedder, embedderOf } from './embedder.ts';
import { indexerOf } from './indexer.ts';
import type { SearchAnswer, SearchMessages } from './schemas.ts';
import { MATCHES_RANKED, messagesAt, searchedChannels } from './store.ts';

/** Results are read on the service's own connections, which writes need too, so searches take turns at that. */
const reads = new PQueue({ concurrency: 1 });

const NOBODY = { ids: [], stems: [], subject: '' };

/** What a query is about is not what it excludes. */
const withoutExclusions = (q: string): string =>
  q.replaceAll(/(?<!\S)-(?:["“”][^"“”]*["“”]?|\S+)/g, (term) =>
    parseQuery(term)[0]?.[0]?.excluded ? '' : term,
  );

function whyByWords({ by }: Call, embedder: Embedder, q: string): string {
  if (embedder.notice === null) {
    return `Searched by words only, because the model for search by meaning ${embedder.reads(q) ? 'did not answer in time' : 'does not know this language'}.`;
  }
  // The cause may name a path or a host, which is for the operator alone.
  return by === SYSTEM && embedder.fault !== null
    ? `${embedder.notice} The cause: ${embedder.fault}.`
    : embedder.notice;
}

const stillWaiting = (count: number): string =>
  `${count === 1 ? '1 message is' : `${count.toLocaleString('en')} messages are`} still being indexed, and can so far be found only by words.`;

const STILL_LOADING =
  'The search index is still being built, so this went by words only, among the newest ' +
  `${MATCHES_RANKED.toLocaleString('en')} matches and without direct messages or encrypted channels.`;

export async function searchMessages(call: Call, asked: SearchMessages): Promise<SearchAnswer> {
  const { q = '', channel_id, page, page_size, cursor, match, ...filters } = withCanonicalIds(call, asked);
  const request = { ...filters, match: q === '' ? 'words' : match };
  if (q === '' && !Object.values(filters).some(Boolean))
    throw new CommonsError('invalid_request', 'q: is required, unless a filter such as tag is given.').inChat(
      'That holds no word to search for.',
    );
  if (q !== '' && parseQuery(q).length === 0)
    throw new CommonsError('invalid_request', 'q: holds no word to search for.').inChat(
      'That holds no word to search for.',
    );
  if (channel_id !== undefined) await readerOf(call, channel_id);
  const [offset, newest] =
    cursor === undefined
      ? [(page - 1) * page_size, null]
      : decodeCursor(cursor, z.tuple([z.int().min(0), z.int()]));
  const embedder = embedderOf(call.ledger);

  return indexerOf(call.ledger).use(async (index) => {
    const readable = await searchedChannels(call.db, call.by, channel_id);
    const isForOthers = audienceOf(call.db, call.by) !== null;
    const channels = readable.map((one) => (isForOthers ? { ...one, is_side: one.is_pair } : one));
    const withoutIndex = await index.call('isFarFromReady');
    const byMeaning = request.match === 'meaning' && !withoutIndex;
    const authors = byMeaning ? await index.call('authorsNamed', withoutExclusions(q), channels) : NOBODY;
    const { model, baseline } = embedder;
    const isReadable = authors.subject.trim() !== '' && embedder.reads(authors.subject);
    const [vector] = (isReadable ? await embedder.embed([authors.subject]) : null) ?? [];
    const meaning = vector ? { vector, baseline } : null;
    const search = { reader: call.by, channels, request, q, authors, meaning, model, newest, offset };
    const found = await index.call('search', { ...search, withoutIndex, limit: page_size + 1 });

    const { items, pagination } = toPage(found.matches, asked, () => [offset + page_size, found.newest]);
    const ids = items.map(({ id }) => id);
    const rows = await reads.add(() => messagesAt(call.db, call.by, ids));
    const results = items.flatMap(({ id, rank, highlight }) => {
      const message = rows.find((row) => row.id === id);
      return message ? [{ ...presentMessage(message), highlight, rank }] : [];
    });
    const unindexed = embedder.isWanted ? found.unindexed : 0;
    const backlog = unindexed > 0 ? stillWaiting(unindexed) : null;
    const byWords = authors.subject.trim() ? whyByWords(call, embedder, authors.subject) : null;
    const notice = withoutIndex ? STILL_LOADING : meaning ? backlog : byWords;
    return { results, pagination, match: meaning ? 'meaning' : 'words', notice, unindexed };
  });
}
