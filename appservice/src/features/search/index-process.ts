// The program that holds the search index. Ranking and highlighting happen here, on connections of its own, so that
// no search can delay a write. The words of direct messages are indexed nowhere but in its memory.
import type { Config } from '../../config/schema.ts';
import { plainText } from '../../domain/markdown.ts';
import { splitReasoning } from '../../domain/markdown/reasoning.ts';
import { searchedParts, searchedText, searchQuery } from '../../domain/words.ts';
import { type Db, openDatabase } from '../../store/database.ts';
import { authorsNamed } from './authors.ts';
import { highlight, hitFinder } from './highlight.ts';
import { type Batch, LiveIndex } from './live-index.ts';
import { byMeaning, type Question } from './meaning.ts';
import { passagesOf } from './passages.ts';
import { best, byWords } from './ranking.ts';
import * as store from './store.ts';
import { answerCalls } from './subprocess.ts';
import { encodeVectors } from './vector-index.ts';
import { loosened } from './word-forms.ts';

let db: Db;
let live: LiveIndex;

interface Search extends Omit<store.Scope, 'newest'>, Question {
  model: string | null;
  /** Null for a first page. */
  newest: store.Row | null;
  withoutIndex: boolean;
  offset: number;
  limit: number;
}

/** The shortest decimal that is the same 32-bit number. */
const tidy = (score: number): number =>
  [6, 7, 8].map((digits) => Number(score.toPrecision(digits))).find((one) => Math.fround(one) === score) ??
  Number(score.toPrecision(9));

function rankInIndex(asked: Search) {
  const { q, meaning, offset, limit, request } = asked;
  return live.current(asked.model, (index) => {
    const newest = asked.newest ?? index.newest;
    const { chosen, unindexed } = index.choose({ ...asked, newest });
    const scores = request.match === 'meaning' ? byMeaning(index, chosen, asked) : byWords(index, chosen, q);
    const page = best(scores, offset + limit).slice(offset);
    return {
      newest,
      unindexed,
      ranked: page.map((slot) => ({
        id: index.rows.at(slot),
        rank: tidy(scores[slot] ?? 0),
        passage: (meaning && index.vectors?.bestPassage(meaning.vector, slot)) ?? 0,
      })),
    };
  });
}

async function rankInDatabase(asked: Search): ReturnType<typeof rankInIndex> {
  const { q, request } = asked;
  const newest = asked.newest ?? (await store.newestRow(db));
  const words = q === '' ? undefined : searchQuery(request.match === 'meaning' ? loosened(q) : q);
  const found = await store.newestMatches(db, { ...asked, newest }, words, asked);
  // No message has vectors in the index yet.
  const unindexed = await store.countMessagesIn(db, asked.channels);
  return { newest, unindexed, ranked: found.map((one) => ({ ...one, passage: 0 })) };
}

async function search(asked: Search) {
  const { q, request } = asked;
  const { ranked, ...counts } = await (asked.withoutIndex ? rankInDatabase : rankInIndex)(asked);
  const ids = ranked.map(({ id }) => id);
  const messages = new Map((await store.messagesAmong(db, ids)).map((message) => [message.id, message]));
  const hitsIn = hitFinder({ q, match: request.match });
  const matches = ranked.map(({ id, rank, passage }) => {
    const message = messages.get(id);
    if (!message) return { id, rank, highlight: '' };
    const before = passage > 0 ? passagesOf(searchedText(message)).slice(0, passage).join('') : '';
    // The text as people see it comes first. A match that is only in a link's address needs the source.
    const { answer, reasoning } = splitReasoning(message.content);
    const [source = '', ...others] = searchedParts(message);
    const parts = [...[answer, reasoning, ...others].map(plainText).filter(Boolean), source];
    return { id, rank, highlight: highlight(parts, hitsIn, plainText(before).length) };
  });
  return { matches, ...counts };
}

const program = {
  open({ database, encryption }: Pick<Config, 'database' | 'encryption'>): void {
    db = openDatabase(database.url, encryption, () => undefined);
    live = new LiveIndex(db);
  },

  search,

  isFarFromReady: () => live.isFarFromReady(),

  async authorsNamed(q: string, channels: store.SearchedChannel[]) {
    const instances = await store.namesOfInstances(db);
    const anyone = authorsNamed(q, instances);
    if (anyone.ids.length === 0) return anyone;
    const senders = await live.current(null, (index) => index.sendersIn(channels));
    return authorsNamed(
      q,
      instances.filter(({ instance_id }) => senders.has(instance_id)),
    );
  },

  /** Returns whether there is more to read. */
  catchUp: (model: string | null) => live.current(model, () => live.isReadingVectors),

  nextBatch: (model: string) => live.nextBatch(model),

  /** `vectors` has one for each passage of the batch, in order. */
  save: (model: string, batch: Batch, vectors: Float32Array[]) =>
    store.saveVectors(
      db,
      model,
      batch.map(({ passages, ...message }) => ({
        ...message,
        vectors: encodeVectors(vectors.splice(0, passages.length)),
      })),
    ),
};
export type IndexProgram = typeof program;

answerCalls(program);
