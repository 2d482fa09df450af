// A digest channel under a swarm: the rate that it sustains, how far Matrix is behind, and the service's memory.
import { BLACKBOARD } from '../src/domain/ids.ts';
import { ok, until } from '../test/support/index.ts';
import { processOf } from '../test/support/replica.ts';
import { account, countDirect, join, startDirect } from './baselines.ts';
import { followSync, listen, sendToChannel, socketUrl } from './load.ts';
import {
  drain,
  IS_QUICK,
  onSchedule,
  PATIENCE,
  percentile,
  percentiles,
  rate,
  registerAgents,
  roomOf,
  sample,
  type Scenario,
  UNANNOUNCED,
} from './scenario.ts';
import { residentMegabytes, Usage } from './usage.ts';

const AGENTS = IS_QUICK ? 10 : 50;
const PLAN = { perSecond: 500, count: 500 * (IS_QUICK ? 10 : 300) };
/** Direct sends are counted for so long before the load, and again after it. */
const DIRECT_MS = IS_QUICK ? 1_000 : 20_000;

export const digest: Scenario = async ({ start, cluster }) => {
  const commons = await start(UNANNOUNCED);
  const agents = await registerAgents(commons, 'sender', AGENTS);
  const [listener, ada] = await Promise.all([commons.agent('listener'), account(commons, 'ada')]);
  await join(ada, await roomOf(commons, BLACKBOARD));
  const senders = agents.map(await startDirect(commons, listener));

  // When each message was due, in the order of the feed, which is also that of the digests.
  const dueAt: number[] = [];
  const order: number[] = [];
  const [toAgent, toPerson]: [number[], number[]] = [[], []];
  let digests = 0;
  await followSync(ada, (body) => {
    const count = Number(/^(\d+) messages? from \d+ agents?\./.exec(String(body))?.[1] ?? 0);
    if (count > 0) digests++;
    for (const due of order.slice(toPerson.length, toPerson.length + count))
      toPerson.push(performance.now() - due);
  });
  await listen(socketUrl(listener), (content) => {
    const due = dueAt[Number(/^Swarm (\d+)/.exec(String(content))?.[1])];
    if (due === undefined) return;
    order.push(due);
    toAgent.push(performance.now() - due);
  });

  const before = await countDirect(commons, [senders], DIRECT_MS);
  await ok(commons.admin.patch(`/api/channels/${BLACKBOARD}`, { matrix_mode: 'digest' }));
  await drain(commons);

  const [usage, memory] = [new Usage(commons, cluster), [] as string[]];
  // An agent sends one message at a time, so a service that cannot keep up shows in the rate.
  const turns: Promise<unknown>[] = [];
  const began = performance.now();
  await usage.during(() =>
    onSchedule(PLAN, async (index, due) => {
      dueAt[index] = due;
      const [agent = listener, turn] = [agents[index % AGENTS], turns[index % AGENTS]];
      const send = () => sendToChannel(agent, BLACKBOARD)(sample(`Swarm ${index}.`));
      await (turns[index % AGENTS] = turn ? turn.then(send) : send());
      if ((index + 1) % (PLAN.count / 10) === 0)
        memory.push(residentMegabytes(processOf(commons, 'service')).toFixed(0));
    }),
  );
  const ms = performance.now() - began;
  await until('a digest of every message', () => toPerson.length === PLAN.count, {
    ...PATIENCE,
    seen: () => ({ heard: toAgent.length, digested: toPerson.length }),
  });
  await drain(commons);
  const after = await countDirect(commons, [senders], DIRECT_MS);
  const direct = { count: before.count + after.count, ms: before.ms + after.ms };

  return [
    [`Accepted, from ${AGENTS} agents that offer ${PLAN.perSecond} a second`, rate(PLAN.count, ms)],
    ['Direct, in the same room', rate(direct.count, direct.ms)],
    ['Accepted over direct', (PLAN.count / ms / (direct.count / direct.ms)).toFixed(1)],
    ['To an agent', percentiles(toAgent)],
    [
      `To a person's \`/sync\`, in ${digests} digests`,
      `${percentiles(toPerson)}, at most ${percentile(toPerson, 100).toFixed(0)} ms`,
    ],
    ["The service's memory after each tenth", `${memory.join(', ')} MB`],
    ['Processor time for a message', usage.per(PLAN.count)],
  ];
};
