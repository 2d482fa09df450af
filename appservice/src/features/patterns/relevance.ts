// How much patterns bear on a text, by words and by meaning. A library is small, so its words and vectors are made
// when first needed and kept in memory. Nothing of a question is stored or sent to the database.
import { hash } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { LRUCache } from 'lru-cache';
import { stemsOf } from '../../domain/words.ts';
import type { Ledger } from '../../ledger/ledger.ts';
import { type Embedder, embedderOf } from '../search/embedder.ts';
import { beginningsOf, isFormOf, isStopWord, type Keyword, keywordsOf } from '../search/word-forms.ts';
import type { Pattern } from './schemas.ts';
import { type Candidate, getPatterns } from './store.ts';
import { EXAMPLES, troubleFrom } from './trouble.ts';

export interface Relevance extends Candidate {
  /** About 0 for an unrelated text and 1 for the same. Null if the model has not given both vectors in time. */
  meaning: number | null;
  /** The share of the text's keywords that the pattern has, with rare ones counting for more. */
  words: number;
  /** How many keywords that is. */
  shared: number;
  /** The text has all of the pattern's name, and that is more than one keyword. */
  isNamed: boolean;
  /** How far the text reports trouble, as `troubleFrom` gives it. It is 0 without the model. */
  trouble: number;
}

interface Embedded {
  /** What the model reads. */
  text: string;
  embedding?: { model: string; vector?: Float32Array; done: Promise<unknown> };
}

interface Entry extends Embedded {
  stems: Set<string>;
  /** The keywords of its name. */
  name: string[];
}

/** The model reads no more than about this of a text. */
const EMBEDDED_LENGTH = 1_000;
/** Patterns for one call of the model. Only the first call goes ahead of the search index's work. */
const BATCH = 24;

export const textOf = (pattern: Pick<Pattern, 'name' | 'description' | 'examples'>): string =>
  [`${pattern.name}: ${pattern.description}`, ...pattern.examples].join('\n').slice(0, EMBEDDED_LENGTH);

/** What a text is about. Unlike in a query, quotes in it ask for no phrase. */
export const subjectOf = (text: string): Keyword[] =>
  keywordsOf(text.replace(/["“”]/g, ' ')).filter((keyword) => !isStopWord(keyword));

const keyOf = ({ pattern_id, digest }: Candidate): string => `${pattern_id} ${digest}`;

export class PatternIndex {
  readonly #ledger: Ledger;
  readonly #embedder: Embedder;
  readonly #entries = new LRUCache<string, Entry>({ max: 50_000 });
  /** The stems of all patterns by their beginnings, so that a keyword is compared with only a few. */
  readonly #vocabulary = new Map<string, Set<string>>();
  /** By a hash of the question, since one message can be for many agents, and come to each more than once. */
  readonly #questions = new LRUCache<string, Float32Array>({ max: 1_000 });

  readonly #examples: Embedded[] = EXAMPLES.map((text) => ({ text }));
  #overdue = 0;

  constructor(ledger: Ledger) {
    this.#ledger = ledger;
    this.#embedder = embedderOf(ledger);
  }

  /** Makes what is missing for these patterns, so that no question has to wait for it. */
  async prepare(candidates: Candidate[]): Promise<void> {
    if (candidates.length === 0) return;
    await this.#embedMissing([...(await this.#entriesOf(candidates)).values(), ...this.#examples], true);
  }

  /** Whether the model is still at a question that it has failed to answer in time. */
  get isLate(): boolean {
    return this.#overdue > 0;
  }

  /** Waits for the model for at most `waitMs`. With 0 it does not ask the model. */
  async compare(text: string, candidates: Candidate[], waitMs: number): Promise<Relevance[]> {
    if (candidates.length === 0) return [];
    const entries = await this.#entriesOf(candidates);
    const question = await this.#embedInTime(text, [...entries.values(), ...this.#examples], waitMs);
    const similarityTo = ({ embedding }: Embedded) =>
      question && embedding?.vector && embedding.model === this.#embedder.model
        ? this.#embedder.similarity(question, embedding.vector)
        : null;
    const toExamples = this.#examples.map(similarityTo);
    const trouble = toExamples.every((one) => one !== null) ? troubleFrom(toExamples) : 0;
    const asked = new Set(stemsOf(text));
    const weights = subjectOf(text).map((keyword) => {
      const phrases = this.#formsOf(keyword);
      const having = new Set(
        [...entries.values()].filter(({ stems }) =>
          phrases.some((one) => one.every((stem) => stems.has(stem))),
        ),
      );
      return { having, weight: Math.log(1 + (entries.size + 1) / (having.size + 1)) };
    });
    const sum = (some: typeof weights) => some.reduce((total, { weight }) => total + weight, 0);
    const total = sum(weights) || 1;
    return [...entries].map(([candidate, entry]) => {
      const { name } = entry;
      const shared = weights.filter(({ having }) => having.has(entry));

      return {
        ...candidate,
        meaning: similarityTo(entry),
        trouble,
        words: sum(shared) / total,
        shared: shared.length,
        isNamed: name.length > 1 && name.every((stem) => asked.has(stem)),
      };
    });
  }

  /** The phrases that count as a keyword: itself, its synonyms, and its other forms in the library. */
  #formsOf({ stems, synonyms, inflects }: Keyword): string[][] {
    const [stem = ''] = stems;
    const near = inflects
      ? beginningsOf(stem).flatMap((start) => [...(this.#vocabulary.get(start) ?? [])])
      : [];
    return [stems, ...synonyms, ...near.filter((found) => isFormOf(stem, found)).map((found) => [found])];
  }

  async #entriesOf(candidates: Candidate[]): Promise<Map<Candidate, Entry>> {
    const missing = candidates.filter((one) => !this.#entries.has(keyOf(one)));
    const keys = new Map(missing.map((one) => [one.pattern_id, keyOf(one)]));
    for (const pattern of await getPatterns(this.#ledger.db, [...keys.keys()])) {
      const { pattern_id, name, description, mathematical_analogy, phenomenology, examples } = pattern;
      const key = keys.get(pattern_id);
      if (key === undefined || this.#entries.has(key)) continue;
      const whole = [name, description, mathematical_analogy, phenomenology, ...examples].join('\n');
      const stems = new Set(stemsOf(whole));
      for (const stem of stems) {
        for (const start of beginningsOf(stem))
          this.#vocabulary.set(start, (this.#vocabulary.get(start) ?? new Set<string>()).add(stem));
      }
      this.#entries.set(key, {
        text: textOf(pattern),
        stems,
        name: subjectOf(name).flatMap((one) => one.stems),
      });
    }
    return new Map(
      candidates.flatMap((candidate) => {
        const entry = this.#entries.get(keyOf(candidate));
        return entry ? [[candidate, entry]] : [];
      }),
    );
  }

  /** Resolves once each entry has its vector, or the model has failed. Then the next call tries again. */
  #embedMissing(entries: Embedded[], background: boolean): Promise<unknown> {
    const { model } = this.#embedder;
    if (model === null) return Promise.resolve();
    const missing = entries.filter((one) => one.embedding?.model !== model && this.#embedder.reads(one.text));
    let earlier: Promise<unknown> = Promise.resolve();
    for (let start = 0; start < missing.length; start += BATCH) {
      const batch = missing.slice(start, start + BATCH);
      const done = earlier.then(async () => {
        const texts = batch.map(({ text }) => text);
        const vectors = await this.#embedder.embed(texts, { background: background || start > 0 });
        for (const [at, entry] of batch.entries())
          entry.embedding = vectors ? { model, vector: vectors[at], done } : undefined;
      });
      for (const entry of batch) entry.embedding = { model, done };
      earlier = done;
    }
    return Promise.all(
      entries.flatMap(({ embedding }) => (embedding && !embedding.vector ? [embedding.done] : [])),
    );
  }

  async #embedInTime(text: string, entries: Embedded[], waitMs: number): Promise<Float32Array | undefined> {
    const { model } = this.#embedder;
    if (model === null || !this.#embedder.reads(text)) return undefined;
    const key = hash('sha256', `${model} ${text}`);
    if (waitMs === 0) return this.#questions.get(key);
    const question = this.#questions.has(key)
      ? null
      : this.#embedder.embed([text]).then((vectors) => this.#questions.set(key, vectors?.[0]));
    const both = Promise.all([question, this.#embedMissing(entries, false)]);
    const timer = new AbortController();
    const isLate = await Promise.race([both.then(() => false), sleep(waitMs, true, timer)]);
    timer.abort();
    if (isLate) {
      this.#overdue++;
      void Promise.resolve(question).finally(() => this.#overdue--);
    }
    return this.#questions.get(key);
  }
}

const indexes = new WeakMap<Ledger, PatternIndex>();

export function patternIndexOf(ledger: Ledger): PatternIndex {
  const index = indexes.get(ledger) ?? new PatternIndex(ledger);
  indexes.set(ledger, index);
  return index;
}

/**
 * The similarity from which a pattern is taken to be about a text, set on libraries of 20 from
 * bench/lessons/tuning.json. It rises with the library, in which some pattern would otherwise reach it by chance. It is
 * lower for a text that reports trouble, and higher for a casual one.
 */
export const relatedFrom = (librarySize: number, trouble = 0): number =>
  0.22 + 0.02 * Math.log(Math.max(librarySize, 20) / 20) - Math.min(0.1, Math.max(-0.1, 0.8 * trouble));

/** Meaning leads. Words, and what members say of a pattern, decide between those that are close. */
export const scoreOf = ({ meaning, words, helped, misled }: Relevance): number =>
  (meaning === null ? 0.6 * words : meaning + 0.1 * words) +
  (0.05 * (helped - misled)) / (helped + misled + 2);

export const bestFirst = (found: Relevance[]): Relevance[] =>
  found.toSorted((a, b) => scoreOf(b) - scoreOf(a) || b.id - a.id);
