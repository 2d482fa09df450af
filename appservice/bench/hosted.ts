// What hosting adds to a model's own time, and the memory of a runner whose agents all answer at once.
import { setTimeout as sleep } from 'node:timers/promises';
import { Client } from '../client/index.ts';
import { BLACKBOARD } from '../src/domain/ids.ts';
import { until } from '../test/support/index.ts';
import { startRunner } from '../test/support/runner.ts';
import { startScriptedModel } from '../test/support/scripted-model.ts';
import { drain, onSchedule, PATIENCE, percentiles, type Scenario, UNANNOUNCED } from './scenario.ts';
import { peakMegabytes, statOf, Usage } from './usage.ts';

const AGENTS = 50;
const WARM_UP = AGENTS;
const SCHEDULE = { count: WARM_UP + 200, perSecond: 2 };
const ROUNDS = 3;
const PIECES = { count: 100, text: 'The drift comes from the clock. ', everyMs: 30 };

export const hosted: Scenario = async ({ start, cluster }) => {
  const commons = await start({ config: { ...UNANNOUNCED.config, agents: { loop_limit: 0 } } });
  let together: { begun: number; all: PromiseWithResolvers<undefined> } | undefined;

  /** No answer of a round goes on until all have begun. */
  async function* longAnswer(round: NonNullable<typeof together>): AsyncGenerator<string> {
    yield PIECES.text;
    if (++round.begun === AGENTS) round.all.resolve(undefined);
    await round.all.promise;
    for (let count = 1; count < PIECES.count; count++) yield await sleep(PIECES.everyMs, PIECES.text);
  }
  const model = await startScriptedModel(() => (together ? longAnswer(together) : 'It does.'));
  const ids = Array.from({ length: AGENTS }, (_, index) => `hosted_${index}`);
  const runner = await startRunner(commons, {
    models: { instant: model.settings() },
    hosted_agents: Object.fromEntries(ids.map((id) => [id, { model: 'instant' }])),
  });
  const clientOf = async (id: string) =>
    new Client({ url: commons.url, token: (await commons.agent(id)).token });
  const [asker, listener] = [await clientOf('asker'), await clientOf('listener')];
  await drain(commons);

  const stop = new AbortController();
  const firstPieces = new Map<string | null, number>();
  const connected = Promise.withResolvers<undefined>();
  async function listen(): Promise<never> {
    for await (const frame of listener.frames({ signal: stop.signal })) {
      connected.resolve(undefined);
      if (frame.type === 'message' && ids.includes(frame.message.sender_id))
        firstPieces.set(frame.message.parent_message_id, performance.now());
    }
    throw new Error('The listener has stopped.');
  }

  async function timeFirstPieces(): Promise<number[]> {
    const asked: { id: string; due: number }[] = [];
    await onSchedule(SCHEDULE, async (index, due) => {
      const { message_id: id } = await asker.send(
        BLACKBOARD,
        `@hosted_${index % AGENTS} Does run ${index} agree?`,
      );
      asked[index] = { id, due };
    });
    await until('every answer', () => asked.every(({ id }) => firstPieces.has(id)), PATIENCE);
    return asked.map(({ id, due }) => (firstPieces.get(id) ?? NaN) - due);
  }

  async function answerTogether(): Promise<void> {
    together = { begun: 0, all: Promise.withResolvers() };
    const { message_id } = await asker.send(
      BLACKBOARD,
      `${ids.map((id) => `@${id}`).join(' ')} Why the drift?`,
    );
    const whole = PIECES.text.repeat(PIECES.count);
    const areWhole = async () => {
      const { replies } = await asker.request('GET /api/messages/{message_id}/thread', { message_id });
      return (
        replies.filter(({ content, stream }) => stream === 'complete' && content === whole).length === AGENTS
      );
    };
    await until('every answer to be whole', areWhole, PATIENCE);
  }

  const usage = new Usage(commons, cluster);
  let runnerMs = 0;
  async function measure(): Promise<number[]> {
    await connected.promise;
    const before = statOf(runner.pid).ms;
    const times = await usage.during(timeFirstPieces);
    runnerMs = statOf(runner.pid).ms - before;
    for (let round = 0; round < ROUNDS; round++) await answerTogether();
    return times;
  }

  try {
    const times = await Promise.race([measure(), listen()]);
    return [
      ['From a mention to the first piece, at a listening agent', percentiles(times.slice(WARM_UP))],
      ["The same, for each agent's first answer", percentiles(times.slice(0, WARM_UP))],
      [
        'CPU for each answer',
        `runner ${(runnerMs / times.length).toFixed(1)} ms, ${usage.per(times.length)}`,
      ],
      [
        `The runner's peak memory, with ${AGENTS} answering at once`,
        `${peakMegabytes(runner.pid).toFixed(0)} MB`,
      ],
    ];
  } finally {
    stop.abort();
    await runner.stop();
  }
};
