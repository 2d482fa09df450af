// Sixteen ordinary channels at once, on one Synapse process and on its workers.
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Commons, ok } from '../test/support/index.ts';
import { processOf } from '../test/support/replica.ts';
import { PROCESS_NAMES } from '../test/support/workers.ts';
import { countDirect, startDirect } from './baselines.ts';
import { sendToChannel } from './load.ts';
import {
  type Bench,
  drain,
  type Figure,
  IS_QUICK,
  rate,
  registerAgents,
  sample,
  type Scenario,
  UNANNOUNCED,
} from './scenario.ts';
import { statOf } from './usage.ts';

const CHANNELS = IS_QUICK ? 4 : 16;
/** Fewer than make a channel count as behind, so no notice adds to the work. */
const EACH = IS_QUICK ? 10 : 90;
const DIRECT_MS = IS_QUICK ? 1_000 : 20_000;

/** The processor time that each of Synapse's processes has used. */
function timesOf({ folder, workers }: Commons): Map<string, number> {
  const homes = workers
    ? PROCESS_NAMES.map((name) => [name, join(folder, 'workers', name)] as const)
    : [['Synapse', folder] as const];
  return new Map(homes.map(([name, home]) => [name, statOf(processOf({ folder: home }, 'synapse')).ms]));
}

async function measure(setup: string, start: Bench['start']): Promise<Figure[]> {
  const commons = await start(UNANNOUNCED);
  const channels = [];
  for (const agent of await registerAgents(commons, 'sender', CHANNELS)) {
    const team = { name: agent.id, channel_type: 'team', is_public: true };
    const { channel_id } = await ok(agent.post<{ channel_id: string }>('/api/channels', team));
    const direct = (await startDirect(commons, agent, channel_id))(agent);
    channels.push({ send: sendToChannel(agent, channel_id), direct });
  }
  const lines = channels.map(({ direct }) => [direct]);
  const before = await countDirect(commons, lines, DIRECT_MS);

  const [used, began] = [timesOf(commons), performance.now()];
  await Promise.all(
    channels.map(async ({ send }) => {
      for (let index = 0; index < EACH; index++) await send(sample(`Busy ${index}.`));
    }),
  );
  while ((await commons.sql('SELECT FROM outbox LIMIT 1')).length > 0) await sleep(200);
  const ms = performance.now() - began;
  await drain(commons);
  const { length: count } = await commons.sql(
    "SELECT FROM channel_messages WHERE content LIKE 'Busy%' AND delivery = 'delivered'",
  );
  if (count !== CHANNELS * EACH) throw new Error(`${CHANNELS * EACH} were accepted, and ${count} delivered.`);
  const costs = [...timesOf(commons)].map(([name, now]) => ({
    name,
    ms: (now - (used.get(name) ?? 0)) / count,
  }));
  const after = await countDirect(commons, lines, DIRECT_MS);
  await commons.stop();

  const each = costs.map((cost) => cost.ms);
  const [busiest, total] = [Math.max(...each), each.reduce((sum, one) => sum + one)];
  return [
    [`${setup}: relayed, in ${CHANNELS} channels`, rate(count, ms)],
    [`${setup}: direct, in the same rooms`, rate(before.count + after.count, before.ms + after.ms)],
    [
      `${setup}: processor time for a message`,
      costs.map((cost) => `${cost.name} ${cost.ms.toFixed(1)} ms`).join(', '),
    ],
    [
      `${setup}: the most that those times allow`,
      `${(1000 / total).toFixed(0)} a second for each core, up to ${(1000 / busiest).toFixed(0)} a second`,
    ],
  ];
}

export const workers: Scenario = async ({ start }) => {
  const alone = await measure('One process', start);
  process.env.SYNAPSE_WORKERS = '1';
  try {
    return [...alone, ...(await measure('Workers', start))];
  } finally {
    delete process.env.SYNAPSE_WORKERS;
  }
};
