// Searching the library by words and meaning, and finding the patterns that a proposal repeats.
import { z } from 'zod';
import type { InstanceId } from '../../domain/ids.ts';
import { parseQuery } from '../../domain/words.ts';
import type { Ledger } from '../../ledger/ledger.ts';
import type { Db } from '../../store/database.ts';
import { decodeCursor, type Paged, toPage } from '../../store/paging.ts';
import { embedderOf } from '../search/embedder.ts';
import { bestFirst, patternIndexOf, relatedFrom, type Relevance, textOf } from './relevance.ts';
import type { ListPatterns, Pattern } from './schemas.ts';
import * as store from './store.ts';

const SEARCH_WAIT_MS = 5_000;
/** A card's channel waits for this too. */
const REPEATS_WAIT_MS = 1_000;
/** Different lessons on one subject stay below these. */
const REPEATS_FROM = { meaning: 0.6, words: 0.6, shared: 3 };

/** A phrase or an exclusion asks for exact words. */
const isExact = (q: string): boolean =>
  parseQuery(q)
    .flat()
    .some((term) => term.quoted || term.excluded);

/** The patterns behind some results, in their order. */
export async function patternsOf(db: Db, found: Relevance[]): Promise<Pattern[]> {
  const ids = found.map(({ pattern_id }) => pattern_id);
  const patterns = await store.getPatterns(db, ids);
  return patterns.sort((a, b) => ids.indexOf(a.pattern_id) - ids.indexOf(b.pattern_id));
}

/** `notice` says why it went by words alone, if it did. */
export async function searchPatterns(
  { ledger, db, by }: { ledger: Ledger; db: Db; by: InstanceId },
  request: ListPatterns & { q: string },
): Promise<Paged<Pattern> & { notice: string | null }> {
  const { q, cursor, page, page_size } = request;
  const candidates = await store.searchCandidates(db, by, request);
  const exact = new Set(candidates.filter((one) => one.has_words).map((one) => one.id));
  const compared = await patternIndexOf(ledger).compare(q, candidates, SEARCH_WAIT_MS);
  const isLoose = !isExact(q);
  const isNear = ({ meaning, shared }: Relevance) => shared > 0 || (meaning ?? 0) >= relatedFrom(0);
  const found = bestFirst(compared.filter((one) => exact.has(one.id) || (isLoose && isNear(one))));

  const start = cursor === undefined ? (page - 1) * page_size : decodeCursor(cursor, z.int().min(0));
  const { items, pagination } = toPage(
    found.slice(start, start + page_size + 1),
    request,
    () => start + page_size,
  );
  const hadNoVectors = compared.length > 0 && compared.every(({ meaning }) => meaning === null);
  const notice =
    embedderOf(ledger).notice ??
    (hadNoVectors
      ? 'Searched by words only, because the model was too slow or does not know this language.'
      : null);
  return { items: await patternsOf(db, items), pagination: { ...pagination, total: found.length }, notice };
}

/** The earlier patterns and open proposals that say what this one says, among those that its channel may read. */
export async function repeatedBy(ledger: Ledger, proposal: Pattern): Promise<Pattern[]> {
  const { id, proposed_by, channel_id, supersedes } = proposal;
  const candidates = await store.candidatesFor(ledger.db, proposed_by, channel_id, 'standing');
  const earlier = candidates.filter((one) => one.id < id && one.pattern_id !== supersedes);
  const compared = await patternIndexOf(ledger).compare(textOf(proposal), earlier, REPEATS_WAIT_MS);
  const repeats = ({ meaning, words, shared }: Relevance) =>
    (meaning ?? 0) >= REPEATS_FROM.meaning || (words >= REPEATS_FROM.words && shared >= REPEATS_FROM.shared);
  return patternsOf(ledger.db, bestFirst(compared.filter(repeats)).slice(0, 3));
}
