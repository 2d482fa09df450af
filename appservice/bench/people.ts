// Between an agent and a person, beside direct sends.
import { BLACKBOARD } from '../src/domain/ids.ts';
import { account, join, startDirect } from './baselines.ts';
import { Flights, followSync, hearAll, listen, sendToChannel, sendToRoom, socketUrl } from './load.ts';
import { percentiles, ratio, roomOf, type Scenario } from './scenario.ts';
import { Usage } from './usage.ts';

const ROUND = { listeners: 1, count: 25, perSecond: 5 };
const ROUNDS = 8;

export const people: Scenario = async ({ start, cluster }) => {
  // The proxy on the pushes tells when each was sent, and its own time counts against us.
  const commons = await start({ faults: true });
  commons.configure({ homeserver: { url: commons.homeserverUrl } });
  await commons.service.restart();
  const [agent, ada, room] = await Promise.all([
    commons.agent('speaker'),
    account(commons, 'ada'),
    roomOf(commons, BLACKBOARD),
  ]);
  await join(ada, room);
  const [ours, direct, inbound] = [new Flights(), new Flights(), new Flights()];
  await followSync(ada, hearAll(ours, direct));
  const sendDirectly = (await startDirect(commons, agent))(agent);
  const [ourUsage, directUsage] = [new Usage(commons, cluster), new Usage(commons, cluster)];
  for (let round = 0; round <= ROUNDS; round++) {
    const plan = { ...ROUND, warmUp: round === 0 };
    await ourUsage.during(() => ours.fly(sendToChannel(agent, BLACKBOARD), plan));
    await directUsage.during(() => direct.fly(sendDirectly, plan));
  }

  const sincePush: number[] = [];
  await listen(socketUrl(agent), (content) => {
    const push = commons.toService.requests.findLast(({ body }) =>
      body.includes(String(content).slice(0, 16)),
    );
    sincePush.push(performance.now() - (push?.at ?? NaN));
    inbound.hear(content);
  });
  await inbound.fly(sendToRoom(ada, room), { ...ROUND, warmUp: true });
  sincePush.length = 0;
  await inbound.fly(sendToRoom(ada, room), { ...ROUND, count: ROUND.count * ROUNDS });

  return [
    ["Agent to a person's `/sync`", percentiles(ours.times)],
    ['Direct', percentiles(direct.times)],
    ['Median over that of direct', ratio(ours.times, direct.times)],
    ['Processor time for a message', ourUsage.per(ROUND.count * (ROUNDS + 1))],
    ['The same, direct', directUsage.per(ROUND.count * (ROUNDS + 1))],
    ['A person to an agent', percentiles(inbound.times)],
    ["The same, from Synapse's push", percentiles(sincePush)],
  ];
};
