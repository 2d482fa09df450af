// Search by meaning: how well it finds, how fast it is in a long history, and what its indexing costs others.
import { globSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { packageRoot } from '../../bin/launcher/paths.js';
import { BLACKBOARD } from '../src/domain/ids.ts';
import { findLocalModel } from '../src/features/search/local-model.ts';
import { loosened } from '../src/features/search/word-forms.ts';
import type { Agent, Commons } from '../test/support/index.ts';
import { searchProcess } from '../test/support/search.ts';
import { Flights, hearAll, listen, sendToChannel, socketUrl } from './load.ts';
import { evidenceFound, readConversations } from './locomo.ts';
import { lessons } from './lessons.ts';
import {
  drain,
  IS_QUICK,
  type Figure,
  onSchedule,
  percentile,
  percentiles,
  rate,
  registerAgents,
  type Scenario,
  UNANNOUNCED,
} from './scenario.ts';
import {
  indexed,
  insertMessages,
  insertTexts,
  newTeam,
  search,
  searchByMeaning,
  wordsRead,
} from './searching.ts';

const SIZES = IS_QUICK ? [1_000, 60_000] : [100_000, 1_000_000];
/** A long history is made of every pair of so many sentences. */
const SENTENCES = IS_QUICK ? 100 : 1_000;
const SEARCHES = { count: IS_QUICK ? 10 : 100, warmUp: 5, perSecond: 5 };
const ROUND = { listeners: IS_QUICK ? 3 : 100, count: IS_QUICK ? 10 : 100, perSecond: 10 };
const ROUNDS = IS_QUICK ? 1 : 2;
/** More than the model can embed in a round. */
const BACKLOG = 100 * ROUND.count;

/** Ordinary English about software, from our own manual. */
function sentencesOfManual(): string[] {
  const pages = globSync(join(packageRoot, 'docs/**/*.md')).sort();
  const text = pages.map((page) => readFileSync(page, 'utf8').replaceAll(/[\s`]+/g, ' ')).join(' ');
  const sentences = [...new Set(text.match(/(?<=[.|-] )[A-Z][a-z]*(?: [^\s|]*[^\s|.]){6,30}\.(?= )/g))];
  if (sentences.length < SENTENCES + SEARCHES.count) throw new Error('The manual has too few sentences.');
  return sentences;
}

async function deliveryWhileIndexing(
  commons: Commons,
  reader: Agent,
  sentences: string[],
): Promise<Figure[]> {
  const channel = await newTeam(commons, reader);
  const [idle, busy] = [new Flights(), new Flights()];
  const send = sendToChannel(reader, BLACKBOARD);
  const sockets = [];
  for (const agent of await registerAgents(commons, 'listener', ROUND.listeners))
    sockets.push(await listen(socketUrl(agent), hearAll(idle, busy)));
  const texts = Array.from({ length: BACKLOG }, (_, at) => sentences[at % sentences.length] ?? '');
  const waiting = async () => (await searchByMeaning(reader, { q: 'ready' })).unindexed;
  let [embedded, milliseconds] = [0, 0];

  await drain(commons);
  await idle.fly(send, { ...ROUND, count: ROUND.count / 2, warmUp: true });
  for (let round = 0; round < ROUNDS; round++) {
    await drain(commons);
    await idle.fly(send, ROUND);
    await drain(commons);
    await insertTexts(commons, channel, Array<string>(BACKLOG).fill(reader.id), texts);
    const [before, start] = [await waiting(), performance.now()];
    await busy.fly(send, ROUND);
    const left = await waiting();
    if (left === 0) throw new Error('The index caught up before the round was over.');
    embedded += before + ROUND.count - left;
    milliseconds += performance.now() - start;
    await commons.sql('DELETE FROM channel_messages WHERE channel_id = $1', [channel]);
    await indexed(reader);
  }
  for (const socket of sockets) socket.terminate();
  return [
    [`Agent to agent, ${ROUND.listeners} listening, while the index catches up`, percentiles(busy.times)],
    ['The same, with no backlog', percentiles(idle.times)],
    ['Ratio of their p99', (percentile(busy.times, 99) / percentile(idle.times, 99)).toFixed(2)],
    ['Messages embedded meanwhile', rate(embedded, milliseconds)],
  ];
}

/**
 * Each message is two sentences and a number of its own. Embedding a million would take hours, so its vector is the
 * first half of the real vector of one sentence and the second half of that of the other.
 */
async function grow(
  commons: Commons,
  places: { sentences: string; history: string },
  from: number,
  to: number,
) {
  const pairs = (n: string) =>
    `JOIN sentences one ON one.number = ${n} % ${SENTENCES} JOIN sentences other ON other.number = (${n} + ${n} / ${SENTENCES}) % ${SENTENCES}`;
  const sentences = (channel: string) => `WITH sentences AS MATERIALIZED (
    SELECT nonce::int - 1 AS number, sender_id, content, model, vectors
    FROM channel_messages JOIN message_vectors ON message = id WHERE channel_id = ${channel})`;
  const triggers = (state: string) =>
    commons.sql(
      `ALTER TABLE channel_messages ${state} TRIGGER ALL; ALTER TABLE message_vectors ${state} TRIGGER ALL`,
    );
  // The service is stopped, and reads everything afresh. The triggers would only slow the set-up.
  await triggers('DISABLE');
  await insertMessages(
    commons,
    places.history,
    `${sentences('$2')} SELECT n, one.sender_id AS sender, concat_ws(' ', one.content, other.content, '#' || n) AS content
     FROM generate_series($3::int + 1, $4::int) n ${pairs('n')}`,
    [places.sentences, from, to],
  );
  await commons.sql(
    `${sentences('$1')} INSERT INTO message_vectors (message, model, vectors)
     SELECT m.id, one.model, overlay(other.vectors PLACING substring(one.vectors FOR length(one.vectors) / 2) FROM 1)
     FROM channel_messages m ${pairs('m.seq')} WHERE m.channel_id = $2 AND m.seq > $3 ORDER BY m.id`,
    [places.sentences, places.history, from],
  );
  await triggers('ENABLE');
  await commons.sql('ANALYZE channel_messages, message_vectors');
  await commons.sql('CHECKPOINT');
}

async function timed(
  queries: string[],
  ask: (q: string) => Promise<{ results: unknown[] }>,
): Promise<number[]> {
  const times: number[] = [];
  const { count, warmUp, perSecond } = SEARCHES;
  for (const q of queries.slice(0, warmUp)) await ask(q);
  let found = 0;
  await onSchedule({ count, perSecond }, async (turn, due) => {
    if ((await ask(queries[turn] ?? '')).results.length > 0) found++;
    times.push(performance.now() - due);
  });
  if (found < count / 2) throw new Error('Most searches found nothing.');
  return times;
}

const megabytesOf = (pid: number): string =>
  `${(Number(/^VmRSS:\s+(\d+)/m.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1]) / 1024).toFixed(0)} MiB`;

async function longHistories(commons: Commons, reader: Agent, all: string[]): Promise<Figure[]> {
  const places = { sentences: await newTeam(commons, reader), history: await newTeam(commons, reader) };
  const [said, queries] = [all.slice(0, SENTENCES), all.slice(SENTENCES)];
  await insertTexts(commons, places.sentences, Array<string>(SENTENCES).fill(reader.id), said);
  await indexed(reader);

  const figures: Figure[] = [];
  for (const [step, size] of SIZES.entries()) {
    await commons.service.stop();
    await grow(commons, places, SIZES[step - 1] ?? 0, size);
    await commons.service.start();
    const start = performance.now();
    const seconds = () => `${((performance.now() - start) / 1000).toFixed(1)} s`;
    await wordsRead(reader);
    const words = seconds();
    await indexed(reader);
    const built = `words after ${words}, vectors after ${seconds()}`;
    const times = await timed(queries, (q) => searchByMeaning(reader, { q }));
    const byWords = await timed(queries, (q) => search(reader, { q: loosened(q) }));
    const at = `at ${size.toLocaleString('en')}`;
    figures.push(
      [`Search by meaning ${at}`, percentiles(times)],
      ['The same by words alone, any of which will do', percentiles(byWords)],
      [`Building the index ${at}, from stored vectors`, built],
      [`The index's process ${at}`, megabytesOf(searchProcess(commons, 'index'))],
    );
  }
  return [...figures, ["The model's process", megabytesOf(searchProcess(commons, 'model'))]];
}

/** The scenario is long, so each part shows its figures and its duration as it ends. */
async function part(measure: () => Promise<Figure[]>): Promise<Figure[]> {
  const start = performance.now();
  const figures = await measure();
  for (const figure of figures) console.error(`  ${figure.join(': ')}`);
  console.error(`  That took ${((performance.now() - start) / 1000).toFixed(0)} s.`);
  return figures;
}

export const recall: Scenario = async (bench) => {
  const { start, locomo } = bench;
  const conversations = locomo === undefined ? null : readConversations(locomo);
  const sentences = sentencesOfManual();
  await findLocalModel();
  const ofLessons = await part(() => lessons(bench));
  const commons = await start(UNANNOUNCED);
  const reader = await commons.agent('reader');
  const ofEvidence: Figure[] = conversations
    ? await part(() => evidenceFound(commons, conversations))
    : [['LoCoMo', 'Not measured. Name its file with --locomo.']];
  const ofDelivery = await part(() => deliveryWhileIndexing(commons, reader, sentences));
  const ofHistories = await part(() => longHistories(commons, reader, sentences));
  return [...ofEvidence, ...ofLessons, ...ofHistories, ...ofDelivery];
};
