// How fast a burst is committed, how fast Synapse then takes it, and what it does to a quiet channel.
import { setTimeout as sleep } from 'node:timers/promises';
import { BLACKBOARD } from '../src/domain/ids.ts';
import { ok } from '../test/support/index.ts';
import { account, join } from './baselines.ts';
import { Flights, followSync, sendToChannel, sendToRoom } from './load.ts';
import {
  drain,
  percentile,
  rate,
  registerAgents,
  roomOf,
  sample,
  type Scenario,
  UNANNOUNCED,
} from './scenario.ts';

const AGENTS = 50;
const EACH = 100;
/** Direct sends are counted for so long before the burst, and again after it. */
const DIRECT_MS = 20_000;

export const burst: Scenario = async ({ start }) => {
  const commons = await start(UNANNOUNCED);
  const agents = await registerAgents(commons, 'sender', AGENTS);
  const [bystander, ada] = await Promise.all([commons.agent('bystander'), account(commons, 'ada')]);
  const team = { name: 'Quiet', channel_type: 'team', is_public: true };
  const { channel_id: quiet } = await ok(bystander.post<{ channel_id: string }>('/api/channels', team));
  await drain(commons);
  await join(ada, await roomOf(commons, quiet));
  const [room, aside] = [await roomOf(commons, BLACKBOARD), new Flights()];
  await followSync(ada, aside.hear);

  // One after the other, as they must be to keep their order.
  const direct = { count: 0, ms: 0 };
  async function sendDirectly(): Promise<void> {
    const began = performance.now();
    while (performance.now() - began < DIRECT_MS)
      await sendToRoom(commons.bot, room, agents[direct.count++ % AGENTS]?.matrixId)(sample('Direct.'));
    direct.ms += performance.now() - began;
    await drain(commons);
  }
  await sendDirectly();

  const began = performance.now();
  const accepting = Promise.all(
    agents.map(async (agent) => {
      for (let index = 0; index < EACH; index++)
        await sendToChannel(agent, BLACKBOARD)(sample(`Burst ${index}.`));
    }),
  ).then(() => performance.now() - began);
  const [acceptedMs] = await Promise.all([
    accepting,
    aside.fly(sendToChannel(bystander, quiet), { listeners: 1, count: 15, perSecond: 0.5 }),
  ]);
  while ((await commons.sql('SELECT FROM outbox LIMIT 1')).length > 0) await sleep(200);
  const relayedMs = performance.now() - began;

  const ids = agents.map(({ id }) => id);
  const { length: kept } = await commons.sql(
    "SELECT FROM channel_messages WHERE sender_id = ANY ($1) AND content LIKE 'Burst%' AND delivery = 'delivered'",
    [ids],
  );
  if (kept !== AGENTS * EACH)
    throw new Error(`${AGENTS * EACH} messages were accepted, and ${kept} delivered.`);
  await sendDirectly();

  return [
    [`Accepted, from ${AGENTS} agents`, rate(kept, acceptedMs)],
    ['Relayed, in one channel', rate(kept, relayedMs)],
    ['Direct, in the same room', rate(direct.count, direct.ms)],
    ['Relayed over direct', (kept / relayedMs / (direct.count / direct.ms)).toFixed(2)],
    ["A quiet channel's slowest message to `/sync`", `${percentile(aside.times, 100).toFixed(0)} ms`],
  ];
};
