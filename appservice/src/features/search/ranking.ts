// Scoring the chosen messages for a query. A score is for each slot, and `NO_MATCH` leaves its message out.
// Every statistic comes from the chosen messages alone, so a score tells nothing of those that the reader cannot see.
import type { InstanceId } from '../../domain/ids.ts';
import { parseQuery, type Query, type Term } from '../../domain/words.ts';
import { NONE } from './column.ts';
import { label, type MessageIndex, narrow } from './message-index.ts';
import { type Keyword, keywordsOf } from './word-forms.ts';

const NO_MATCH = -1;

const flagOf = (index: MessageIndex, { stems }: Pick<Term, 'stems'>): Uint8Array =>
  index.having([label('flag', stems[0] ?? '')]);

/** Leaves chosen only what `satisfies` in domain/words.ts would accept. */
function enforce(index: MessageIndex, chosen: Uint8Array, clauses: Query): void {
  for (const clause of clauses) {
    const satisfied = new Uint8Array(chosen.length);
    for (const term of clause) {
      const present = index.having(term.stems);
      const asFlag = term.excluded && term.dashed ? flagOf(index, term) : null;
      for (let slot = 0; slot < chosen.length; slot++)
        if (term.excluded ? !present[slot] || asFlag?.[slot] : present[slot]) satisfied[slot] = 1;
    }
    narrow(chosen, satisfied);
  }
}

function joined(lists: Int32Array[]): Int32Array {
  if (lists.length === 1 && lists[0]) return lists[0];
  const all = new Int32Array(lists.reduce((sum, list) => sum + list.length, 0));
  lists.reduce((from, list) => (all.set(list, from), from + list.length), 0);
  return all.sort();
}

/** For each shortest stretch of a text that has a position of every list, the text scores more the shorter it is. */
function addCovers(index: MessageIndex, lists: Int32Array[], width: number, scores: Float32Array): void {
  const cursors = new Int32Array(lists.length);
  for (let end = 0; ;) {
    let [start, first] = [Infinity, 0];
    for (let which = 0; which < lists.length; which++)
      end = Math.max(end, lists[which]?.[cursors[which] ?? 0] ?? Infinity);
    if (end === Infinity) return;
    for (let which = 0; which < lists.length; which++) {
      const list = lists[which] ?? cursors;
      let at = cursors[which] ?? 0;
      while (at + 1 < list.length && (list[at + 1] ?? 0) <= end) at++;
      cursors[which] = at;
      if ((list[at] ?? 0) < start) [start, first] = [list[at] ?? 0, which];
    }
    cursors[first] = (cursors[first] ?? 0) + 1;
    const slot = index.words.ownerAt(start);
    if (slot !== NONE && (start === end || slot === index.words.ownerAt(end)))
      scores[slot] = (scores[slot] ?? 0) + 1 / (1 + Math.max(0, end - start + 1 - width));
  }
}

/** Every clause must hold. The score is the cover density of PostgreSQL's `ts_rank_cd`, by the text's length. */
export function byWords(index: MessageIndex, chosen: Uint8Array, q: string): Float32Array {
  const query = parseQuery(q);
  const { plain = [], mixed = [] } = Object.groupBy(query, (clause) =>
    clause.some((term) => term.excluded) ? 'mixed' : 'plain',
  );
  enforce(index, chosen, mixed);
  const scores = new Float32Array(chosen.length);
  const distinct = [
    ...new Map(plain.map((clause) => [String(clause.map((term) => term.stems)), clause])).values(),
  ];
  const lists = distinct.map((clause) => joined(clause.map(({ stems }) => index.words.positionsOf(stems))));
  if (lists.length > 0) addCovers(index, lists, lists.length, scores);
  const lengths = index.lengths.values;
  for (let slot = 0; slot < scores.length; slot++) {
    const covers = scores[slot] ?? 0;
    if (!chosen[slot] || (covers === 0 && lists.length > 0)) scores[slot] = NO_MATCH;
    else if (covers > 0) scores[slot] = (0.1 * covers) / Math.log(1 + (lengths[slot] ?? 0));
  }
  for (const term of query.flat().filter(({ dashed }) => dashed))
    favour(scores, flagOf(index, term), AS_FLAG);
  return scores;
}

function favour(scores: Float32Array, flags: Uint8Array, factor: number): void {
  for (let slot = 0; slot < scores.length; slot++)
    if (flags[slot] && (scores[slot] ?? 0) > 0) scores[slot] = (scores[slot] ?? 0) * factor;
}

/** BM25's usual constants. */
const [K1, B] = [1.2, 0.75];
/** Another form of a word, or a synonym, counts as so much of the word itself. */
const OTHER_FORM = 0.5;
/** The share of a message's score that goes to the next message on either side, and to the one beyond. */
const [NEXT_TO, NEXT_BUT_ONE] = [0.25, 0.125];
const BY_NAMED_AUTHOR = 1.5;
/** For a message that writes a flag or a negative number as the query does. */
const AS_FLAG = 2;
/** By words alone, a message is about the query if it has so much of the keywords, weighted by their rarity. */
const ENOUGH_KEYWORDS = 0.45;

/** By meaning alone it needs this similarity. The best of many unrelated texts is nearer than the best of few. */
const enoughSimilarity = (messages: number): number =>
  Math.min(0.33, Math.max(0.18, 0.078 * Math.sqrt(2 * Math.log(messages))));

export interface Question {
  q: string;
  /** Null without a model. */
  meaning: { vector: Float32Array; baseline: number } | null;
  /** Those whom it names, and the stems of their names. */
  authors: { ids: InstanceId[]; stems: string[] };
}

function phrasesOf(index: MessageIndex, { stems, synonyms, inflects }: Keyword): [string[], number][] {
  const forms = inflects ? index.words.formsOf(stems[0] ?? '').map((form) => [form]) : [];
  return [[stems, 1], ...[...synonyms, ...forms].map((other): [string[], number] => [other, OTHER_FORM])];
}

/** BM25, and the share of the keywords that each message has. Its author's name counts as one of its words. */
function weighKeywords(
  index: MessageIndex,
  chosen: Uint8Array,
  question: Question,
  byAuthor: Uint8Array | null,
) {
  const lengths = index.lengths.values;
  let [messages, words, allRarity] = [0, 0, 0];
  for (let slot = 0; slot < chosen.length; slot++) {
    if (!chosen[slot]) continue;
    messages++;
    words += lengths[slot] ?? 0;
  }
  const [bm25, share, counts] = [0, 0, 0].map(() => new Float32Array(chosen.length)) as [
    Float32Array,
    Float32Array,
    Float32Array,
  ];
  for (const keyword of keywordsOf(question.q)) {
    const having: number[] = [];
    const count = (slot: number, weight: number) => {
      if (slot === NONE || !chosen[slot]) return;
      if (counts[slot] === 0) having.push(slot);
      counts[slot] = (counts[slot] ?? 0) + weight;
    };
    for (const [phrase, weight] of phrasesOf(index, keyword))
      for (const position of index.words.positionsOf(phrase)) count(index.words.ownerAt(position), weight);
    if (byAuthor && keyword.stems.every((stem) => question.authors.stems.includes(stem)))
      for (let slot = 0; slot < chosen.length; slot++) if (byAuthor[slot]) count(slot, OTHER_FORM);

    const frequency = Math.max(1, having.length);
    const rarity = Math.log(1 + (Math.max(0, messages - frequency) + 0.5) / (frequency + 0.5));
    allRarity += keyword.isGuess && having.length === 0 ? rarity / 4 : rarity;
    for (const slot of having) {
      const times = counts[slot] ?? 0;
      const length = 1 - B + (B * (lengths[slot] ?? 0) * messages) / (words || 1);
      bm25[slot] = (bm25[slot] ?? 0) + (rarity * times * (K1 + 1)) / (times + K1 * length);
      share[slot] = (share[slot] ?? 0) + rarity;
      counts[slot] = 0;
    }
  }
  return { bm25, share, allRarity: allRarity || 1, messages };
}

function largest(values: Float32Array): number {
  let most = 0;
  for (let at = 0; at < values.length; at++) most = Math.max(most, values[at] ?? 0);
  return most;
}

/** An answer often stands next to the message that names its subject. */
function withNeighbours(index: MessageIndex, own: Float32Array): Float32Array {
  const scores = own.slice();
  const previous = index.previous.values;
  const share = (one: number, other: number, weight: number) => {
    scores[one] = (scores[one] ?? 0) + weight * (own[other] ?? 0);
    scores[other] = (scores[other] ?? 0) + weight * (own[one] ?? 0);
  };
  for (let slot = 0; slot < own.length; slot++) {
    const next = previous[slot] ?? NONE;
    if (next === NONE) continue;
    share(slot, next, NEXT_TO);
    const beyond = previous[next] ?? NONE;
    if (beyond !== NONE) share(slot, beyond, NEXT_BUT_ONE);
  }
  return scores;
}

/** Words and meaning count equally. Only phrases in quotes and exclusions must hold. */
export function byMeaning(index: MessageIndex, chosen: Uint8Array, question: Question): Float32Array {
  const query = parseQuery(question.q);
  const binding = query.filter((clause) => clause.every(({ quoted, excluded }) => quoted || excluded));
  enforce(index, chosen, binding);
  const byAuthor = question.authors.ids.length > 0 ? index.sentBy(question.authors.ids) : null;
  const { bm25, share, allRarity, messages } = weighKeywords(index, chosen, question, byAuthor);
  const { vector, baseline = 0 } = question.meaning ?? {};
  const cosines = (vector && index.vectors?.cosines(vector, chosen)) ?? new Float32Array(chosen.length);

  const [mostWords, enough] = [largest(bm25) || 1, enoughSimilarity(messages || 1)];
  const similarity = (cosine: number) => Math.max(0, (cosine - baseline) / (1 - baseline));
  const mostSimilar = Math.max(similarity(largest(cosines)), enough);
  const own = new Float32Array(chosen.length);
  // At 1 or more, there is evidence enough that a message is about the query.
  const evidence = new Float32Array(chosen.length);
  for (let slot = 0; slot < own.length; slot++) {
    if (!bm25[slot] && !cosines[slot]) continue;
    const similar = similarity(cosines[slot] ?? 0);
    own[slot] = ((bm25[slot] ?? 0) / mostWords + similar / mostSimilar) / 2;
    evidence[slot] = Math.sqrt(
      (similar / enough) ** 2 + ((share[slot] ?? 0) / allRarity / ENOUGH_KEYWORDS) ** 2,
    );
  }

  const scores = withNeighbours(index, own);
  if (byAuthor) favour(scores, byAuthor, BY_NAMED_AUTHOR);
  for (const term of query.flat().filter(({ dashed }) => dashed))
    favour(scores, flagOf(index, term), AS_FLAG);

  // A quoted phrase is evidence by itself. One who asks what a member said would rather see a near miss than nothing.
  const needed = binding.flat().some(({ excluded }) => !excluded) ? 0 : byAuthor ? 0.6 : 1;
  // The more clearly the subject has come up, the less will do for a message that scores well, down to half.
  const neededIfGood = needed * Math.min(1, Math.max(0.5, needed / (largest(evidence) || 1)));
  const good = largest(scores) / 3;
  for (let slot = 0; slot < scores.length; slot++) {
    const least = (scores[slot] ?? 0) >= good ? neededIfGood : needed;
    if (!chosen[slot] || (evidence[slot] ?? 0) < least) scores[slot] = NO_MATCH;
  }
  return scores;
}

/** The slots with the highest scores, in order. Of equal ones the later comes first. */
export function best(scores: Float32Array, count: number): number[] {
  const kept: number[] = [];
  let least = NO_MATCH;
  const trim = () => {
    kept.sort((a, b) => (scores[b] ?? 0) - (scores[a] ?? 0) || b - a).splice(count);
    return scores[kept.at(-1) ?? 0] ?? NO_MATCH;
  };
  for (let slot = scores.length - 1; slot >= 0; slot--)
    if ((scores[slot] ?? NO_MATCH) > least && kept.push(slot) > 2 * count + 1_000) least = trim();
  trim();
  return kept;
}
