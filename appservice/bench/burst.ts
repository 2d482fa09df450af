// How fast a burst is committed, how fast Synapse then takes it, and what it does to a quiet channel.
import { setTimeout as sleep } from 'node:timers/promises';
import { BLACKBOARD } from '../src/domain/ids.ts';
import { type Agent, type Commons, ok } from '../test/support/index.ts';
import { account, countDirect, join, startDirect } from './baselines.ts';
import { Flights, followSync, sendToChannel } from './load.ts';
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
import { Usage } from './usage.ts';

const AGENTS = 50;
const EACH = 100;
/** Direct sends are counted for so long before the burst, and again after it. */
const DIRECT_MS = 20_000;

/** The bytes that the tables and their indexes take: in all, and the feed's, which is trimmed. */
async function stored(commons: Commons): Promise<{ all: number; feed: number }> {
  const [sizes] = await commons.sql<{ all: number; feed: number }>(
    `SELECT sum(pg_total_relation_size(relid))::float8 AS all, pg_total_relation_size('feed')::float8 AS feed
     FROM pg_stat_user_tables`,
  );
  return sizes ?? { all: NaN, feed: NaN };
}

export const burst: Scenario = async ({ start, cluster }) => {
  const commons = await start(UNANNOUNCED);
  const agents = await registerAgents(commons, 'sender', AGENTS);
  const [bystander, ada] = await Promise.all([commons.agent('bystander'), account(commons, 'ada')]);
  const team = { name: 'Quiet', channel_type: 'team', is_public: true };
  const { channel_id: quiet } = await ok(bystander.post<{ channel_id: string }>('/api/channels', team));
  await drain(commons);
  await join(ada, await roomOf(commons, quiet));
  const aside = new Flights();
  await followSync(ada, aside.hear);

  const senders = agents.map(await startDirect(commons, bystander));
  const first = await countDirect(commons, [senders], DIRECT_MS);
  const before = await stored(commons);

  const [accepting, relaying] = [new Usage(commons, cluster), new Usage(commons, cluster)];
  const began = performance.now();
  async function post(agent: Agent): Promise<void> {
    for (let index = 0; index < EACH; index++)
      await sendToChannel(agent, BLACKBOARD)(sample(`Burst ${index}.`));
  }
  async function accept(): Promise<number> {
    await accepting.during(() => Promise.all(agents.map(post)));
    const ms = performance.now() - began;
    await relaying.during(async () => {
      while ((await commons.sql('SELECT FROM outbox LIMIT 1')).length > 0) await sleep(200);
    });
    return ms;
  }
  const [acceptedMs] = await Promise.all([
    accept(),
    aside.fly(sendToChannel(bystander, quiet), { listeners: 1, count: 15, perSecond: 0.5 }),
  ]);
  const relayedMs = performance.now() - began;

  const ids = agents.map(({ id }) => id);
  const { length: kept } = await commons.sql(
    "SELECT FROM channel_messages WHERE sender_id = ANY ($1) AND content LIKE 'Burst%' AND delivery = 'delivered'",
    [ids],
  );
  if (kept !== AGENTS * EACH)
    throw new Error(`${AGENTS * EACH} messages were accepted, and ${kept} delivered.`);
  await drain(commons);
  await commons.sql('VACUUM FULL');
  const after = await stored(commons);
  const grown = (part: 'all' | 'feed') => ((after[part] - before[part]) / kept).toFixed(0);
  const second = await countDirect(commons, [senders], DIRECT_MS);
  const direct = { count: first.count + second.count, ms: first.ms + second.ms };

  return [
    [`Accepted, from ${AGENTS} agents`, rate(kept, acceptedMs)],
    ['Relayed, in one channel', rate(kept, relayedMs)],
    ['Direct, in the same room', rate(direct.count, direct.ms)],
    ['Relayed over direct', (kept / relayedMs / (direct.count / direct.ms)).toFixed(2)],
    ["A quiet channel's slowest message to `/sync`", `${percentile(aside.times, 100).toFixed(0)} ms`],
    ['Processor time for a message, while accepting', accepting.per(kept)],
    ['The same, while relaying', relaying.per(kept)],
    ['On disk for a message', `${grown('all')} bytes, of which the feed ${grown('feed')}`],
  ];
};
