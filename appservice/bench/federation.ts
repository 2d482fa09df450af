// How long a message takes to cross to another server: between two Commons, and between two Matrix accounts.
import { BLACKBOARD } from '../src/domain/ids.ts';
import { ok } from '../test/support/index.ts';
import { reserveSite } from '../test/support/site.ts';
import { account, join, makeRoom } from './baselines.ts';
import { Flights, followSync, listen, sendToChannel, sendToRoom, socketUrl } from './load.ts';
import { PATIENCE, percentiles, ratio, type Scenario } from './scenario.ts';

const ROUND = { listeners: 1, count: 20, perSecond: 2 };
/** The two ways take turns, so that a drift in the machine's speed hits both. */
const ROUNDS = 6;

export const federation: Scenario = async ({ start }) => {
  const [near, far] = await Promise.all([reserveSite('localhost'), reserveSite('localhost')]);
  const here = await start({ site: near, config: { federation: { allowed_servers: [far.name] } } });
  const there = await start({ site: far, config: { federation: { allowed_servers: [near.name] } } });
  const [ours, plain] = [new Flights(), new Flights()];

  const [speaker, listener] = await Promise.all([here.agent('speaker'), there.agent('listener')]);
  await ok(there.admin.post('/api/links', { room: here.alias(BLACKBOARD), initial_members: [listener.id] }));
  await there.relayed(PATIENCE);
  await listen(socketUrl(listener), ours.hear);

  const [ada, bea] = await Promise.all([account(here, 'ada'), account(there, 'bea')]);
  const room = await makeRoom(ada);
  await join(bea, room, near.name);
  await followSync(bea, plain.hear);

  for (let round = 0; round <= ROUNDS; round++) {
    const plan = { ...ROUND, warmUp: round === 0 };
    await ours.fly(sendToChannel(speaker, BLACKBOARD), plan);
    await plain.fly(sendToRoom(ada, room), plan);
  }
  return [
    ["An agent to the other server's agent", percentiles(ours.times)],
    ["An account to the other server's `/sync`", percentiles(plain.times)],
    ['Ratio of the medians', ratio(ours.times, plain.times)],
  ];
};
