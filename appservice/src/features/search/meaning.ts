// Ranking by words and meaning together. Every statistic comes from the chosen messages alone, so a score tells
// nothing of those that the reader cannot see.
import type { InstanceId } from '../../domain/ids.ts';
import { parseQuery } from '../../domain/words.ts';
import { integers, NONE } from './column.ts';
import type { MessageIndex } from './message-index.ts';
import { enforce, favour, favourFlags, NO_MATCH } from './ranking.ts';
import { type Keyword, keywordsOf } from './word-forms.ts';

/** BM25's usual constants. */
const [K1, B] = [1.2, 0.75];
/** Another form of a word, or a synonym, counts as so much of the word itself. */
const OTHER_FORM = 0.5;
/** The share of a message's score that goes to the next message on either side, and to the one beyond. */
const [NEXT_TO, NEXT_BUT_ONE] = [0.25, 0.125];
const BY_NAMED_AUTHOR = 1.5;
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

/** How often each chosen message has a keyword, and which of them have it. */
class Counts {
  readonly times: Float32Array;
  readonly having = integers();
  readonly #chosen: Uint8Array;

  constructor(chosen: Uint8Array) {
    this.#chosen = chosen;
    this.times = new Float32Array(chosen.length);
  }

  add(slots: Int32Array, weight: number): void {
    const [times, chosen] = [this.times, this.#chosen];
    for (const slot of slots) {
      if (slot === NONE || chosen[slot] === 0) continue;
      if (times[slot] === 0) this.having.push(slot);
      times[slot] = (times[slot] ?? 0) + weight;
    }
  }
}

/** BM25, and the share of the keywords' weight that each chosen message has. */
class KeywordScores {
  readonly bm25: Float32Array;
  readonly weights: Float32Array;
  allWeight = 0;
  readonly messages: number = 0;
  readonly #lengths: Int32Array;
  readonly #averageLength: number;

  constructor(lengths: Int32Array, chosen: Uint8Array) {
    let words = 0;
    for (let slot = 0; slot < chosen.length; slot++) {
      this.messages += chosen[slot] ?? 0;
      words += (chosen[slot] ?? 0) * (lengths[slot] ?? 0);
    }
    [this.bm25, this.weights] = [new Float32Array(chosen.length), new Float32Array(chosen.length)];
    [this.#lengths, this.#averageLength] = [lengths, words / this.messages || 1];
  }

  /** Empties the counts, for the next keyword. */
  add({ times, having }: Counts, isGuess: boolean): void {
    const { bm25, weights } = this;
    const frequency = Math.max(1, having.length);
    const rarity = Math.log(1 + (Math.max(0, this.messages - frequency) + 0.5) / (frequency + 0.5));
    this.allWeight += isGuess && having.length === 0 ? rarity / 4 : rarity;
    for (let at = 0; at < having.length; at++) {
      const slot = having.at(at);
      const count = times[slot] ?? 0;
      const length = 1 - B + (B * (this.#lengths[slot] ?? 0)) / this.#averageLength;
      bm25[slot] = (bm25[slot] ?? 0) + (rarity * count * (K1 + 1)) / (count + K1 * length);
      weights[slot] = (weights[slot] ?? 0) + rarity;
      times[slot] = 0;
    }
    having.length = 0;
  }
}

function slotsOf(flags: Uint8Array): Int32Array {
  const slots = integers();
  for (let slot = 0; slot < flags.length; slot++) if (flags[slot]) slots.push(slot);
  return slots.values.subarray(0, slots.length);
}

/** The name of a message's author counts as one of its words. */
function scoreKeywords(
  index: MessageIndex,
  chosen: Uint8Array,
  question: Question,
  byAuthor: Uint8Array | null,
) {
  const [scores, counts] = [new KeywordScores(index.lengths.values, chosen), new Counts(chosen)];
  for (const keyword of keywordsOf(question.q)) {
    for (const [phrase, weight] of phrasesOf(index, keyword))
      counts.add(index.words.ownersOf(phrase), weight);
    if (byAuthor && keyword.stems.every((stem) => question.authors.stems.includes(stem)))
      counts.add(slotsOf(byAuthor), OTHER_FORM);
    scores.add(counts, keyword.isGuess);
  }
  return scores;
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

/** Each message's own score, and the evidence that it is about the query, of which 1 is enough. */
function combine(
  { bm25, weights, allWeight, messages }: KeywordScores,
  cosines: Float32Array,
  baseline: number,
) {
  const [mostWords, enough] = [largest(bm25) || 1, enoughSimilarity(messages || 1)];
  const mostSimilar = Math.max((largest(cosines) - baseline) / (1 - baseline), enough);
  const [own, evidence] = [new Float32Array(bm25.length), new Float32Array(bm25.length)];
  for (let slot = 0; slot < own.length; slot++) {
    if (bm25[slot] === 0 && cosines[slot] === 0) continue;
    const similarity = Math.max(0, ((cosines[slot] ?? 0) - baseline) / (1 - baseline));
    own[slot] = ((bm25[slot] ?? 0) / mostWords + similarity / mostSimilar) / 2;
    const ofMeaning = similarity / enough;
    const ofWords = (weights[slot] ?? 0) / ((allWeight || 1) * ENOUGH_KEYWORDS);
    evidence[slot] = Math.sqrt(ofMeaning * ofMeaning + ofWords * ofWords);
  }
  return { own, evidence };
}

/** The more clearly the subject has come up, the less evidence a message needs that scores well, down to half. */
function dropWeak(scores: Float32Array, chosen: Uint8Array, evidence: Float32Array, needed: number): void {
  const neededIfGood = needed * Math.min(1, Math.max(0.5, needed / (largest(evidence) || 1)));
  const good = largest(scores) / 3;
  for (let slot = 0; slot < scores.length; slot++) {
    const least = (scores[slot] ?? 0) >= good ? neededIfGood : needed;
    if (chosen[slot] === 0 || (evidence[slot] ?? 0) < least) scores[slot] = NO_MATCH;
  }
}

/** Words and meaning count equally. Only phrases in quotes and exclusions must hold. */
export function byMeaning(index: MessageIndex, chosen: Uint8Array, question: Question): Float32Array {
  const query = parseQuery(question.q);
  const binding = query.filter((clause) => clause.every(({ quoted, excluded }) => quoted || excluded));
  enforce(index, chosen, binding);
  const byAuthor = question.authors.ids.length > 0 ? index.sentBy(question.authors.ids) : null;
  const { vector, baseline = 0 } = question.meaning ?? {};
  const cosines = (vector && index.vectors?.cosines(vector, chosen)) ?? new Float32Array(chosen.length);
  const keywords = scoreKeywords(index, chosen, question, byAuthor);
  // Of alternatives, one is as good as all.
  keywords.allWeight /= Math.max(1, ...query.map((clause) => clause.length));
  const { own, evidence } = combine(keywords, cosines, baseline);

  const scores = withNeighbours(index, own);
  if (byAuthor) favour(scores, byAuthor, BY_NAMED_AUTHOR);
  favourFlags(index, query, scores);
  // A quoted phrase is evidence by itself. One who asks what a member said would rather see a near miss than nothing.
  const hasPhrase = binding.flat().some(({ excluded }) => !excluded);
  dropWeak(scores, chosen, evidence, hasPhrase ? 0 : byAuthor ? 0.6 : 1);
  return scores;
}
