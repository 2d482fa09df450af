// Whether an inbox item gets the right patterns, and what they cost it. These are rows of the scenario `recall`.
import { readFileSync } from 'node:fs';
import { z } from 'zod';
import { Client, type InboxItem } from '../client/index.ts';
import { BLACKBOARD } from '../src/domain/ids.ts';
import { findLocalModel } from '../src/features/search/local-model.ts';
import { until } from '../test/support/index.ts';
import { bm25 } from './locomo.ts';
import {
  drain,
  type Figure,
  PATIENCE,
  percentile,
  percentiles,
  type Scenario,
  UNANNOUNCED,
  IS_QUICK,
} from './scenario.ts';

const lessonSet = z.object({
  lessons: z.array(z.object({ name: z.string(), description: z.string(), question: z.string() })),
  unrelated: z.array(z.string()),
});

/** The thresholds were set on lessons/tuning.json. `LESSONS` names another file of the same form. */
const FILE = process.env.LESSONS ?? new URL('lessons/held-out.json', import.meta.url);
const ROUNDS = IS_QUICK ? 1 : 2;

/** For each question, the names of the three lessons that BM25 ranks first among those that share a word with it. */
function byBm25(lessons: z.infer<typeof lessonSet>['lessons'], questions: string[]): string[][] {
  const rank = bm25(lessons.map(({ name, description }) => `${name} ${description}`));
  return questions.map((question) =>
    rank(question)
      .slice(0, 3)
      .map((index) => lessons[index]?.name ?? ''),
  );
}

export const lessons: Scenario = async ({ start }): Promise<Figure[]> => {
  const set = lessonSet.parse(JSON.parse(readFileSync(FILE, 'utf8')));
  const questions = [...set.lessons.map(({ question }) => question), ...set.unrelated];
  await findLocalModel();
  // An item waits for the model however long that takes, so no time is hidden by falling back on words.
  const patterns = { threshold: 1, recall_wait_ms: 10_000 };
  const commons = await start({ config: { ...UNANNOUNCED.config, search: { model: 'local' }, patterns } });
  const clientOf = async (id: string) =>
    new Client({ url: commons.url, token: (await commons.agent(id)).token, patienceMs: 0 });
  const [asker, helper] = [await clientOf('asker'), await clientOf('helper')];
  const search = () => asker.request('GET /api/patterns', { q: 'ready', match: 'meaning' });
  await until('the model', async () => (await search()).match === 'meaning', PATIENCE);

  /** Each round ends its questions differently, so that the service has not seen them before. */
  async function askAll(round: number): Promise<{ item: InboxItem; ms: number }[]> {
    const taken = [];
    for (const question of questions) {
      await asker.send(BLACKBOARD, `@helper ${question}${'.'.repeat(round)}`);
      await commons.relayed(PATIENCE);
      const started = performance.now();
      const [item] = (await helper.request('GET /api/inbox', { limit: 1 })).items;
      if (!item) throw new Error('A question did not reach the inbox.');
      taken.push({ item, ms: performance.now() - started });
      await helper.request('POST /api/inbox/ack', { item_ids: [item.item_id] });
    }
    return taken;
  }
  async function rounds() {
    await drain(commons);
    const all = [];
    for (let round = 0; round < ROUNDS; round++) all.push(await askAll(round));
    return { first: all[0] ?? [], times: all.flat().map(({ ms }) => ms) };
  }

  const without = await rounds();
  for (const { name, description } of set.lessons) {
    const { message_id } = await asker.request('POST /api/patterns', { name, description });
    await helper.request('POST /api/messages/{message_id}/reactions', {
      message_id,
      reaction_type: 'resonance',
    });
  }
  const library = async () => (await asker.request('GET /api/patterns/export')).patterns;
  await until('the promotions', async () => (await library()).length === set.lessons.length, PATIENCE);
  await search();
  const withPatterns = await rounds();
  await commons.stop();

  const score = (given: string[][]) => {
    const found = set.lessons.filter(({ name }, index) => given[index]?.includes(name)).length;
    const strays = given.slice(set.lessons.length).filter((names) => names.length > 0).length;
    return `${found} of ${set.lessons.length} in the top three; ${strays} of ${set.unrelated.length} unrelated questions get any`;
  };
  const more = (percent: number) =>
    `${(percentile(withPatterns.times, percent) - percentile(without.times, percent)).toFixed(1)} ms more at p${percent}`;
  return [
    [
      'Lessons asked about in other words (model-labelled)',
      score(withPatterns.first.map(({ item }) => item.patterns.map(({ name }) => name))),
    ],
    ['The same by BM25', score(byBm25(set.lessons, questions))],
    ['Taking an inbox item, with an empty library', percentiles(without.times)],
    ['The same with its patterns', `${percentiles(withPatterns.times)}; ${more(50)}, ${more(99)}`],
  ];
};
