// How long one agent's message takes to reach a hundred others, beside the floor and ordinary bots.
import { BLACKBOARD } from '../src/domain/ids.ts';
import { startBots, startFloor } from './baselines.ts';
import { Flights, hearAll, listen, sendToChannel, socketUrl } from './load.ts';
import { drain, percentiles, ratio, registerAgents, type Scenario, UNANNOUNCED } from './scenario.ts';
import { Usage, withSynapseFrozen } from './usage.ts';

const LISTENERS = 100;
const ROUND = { listeners: LISTENERS, count: 100, perSecond: 10 };
/** The Commons and the floor take turns, so that a drift in the machine's speed hits both. */
const ROUNDS = 6;

export const latency: Scenario = async ({ start, cluster, plot }) => {
  const commons = await start(UNANNOUNCED);
  const [ours, alone, floor, bots] = [new Flights(), new Flights(), new Flights(), new Flights()];
  const send = sendToChannel(await commons.agent('speaker'), BLACKBOARD);
  for (const agent of await registerAgents(commons, 'listener', LISTENERS))
    await listen(socketUrl(agent), hearAll(ours, alone));
  const bare = await startFloor(cluster, LISTENERS, floor);
  const usage = new Usage(commons, cluster);

  for (let round = 0; round <= ROUNDS; round++) {
    const plan = { ...ROUND, warmUp: round === 0 };
    await drain(commons);
    await floor.fly(bare.send, plan);
    await usage.during(() => ours.fly(send, plan));
    await withSynapseFrozen(commons, () => alone.fly(send, { ...plan, count: 50 }));
  }
  bare.stop();

  await commons.service.stop();
  const sendAsBot = await startBots(commons, LISTENERS, bots);
  await bots.fly(sendAsBot, { ...ROUND, count: 10, warmUp: true });
  await bots.fly(sendAsBot, ROUND);

  plot({ Floor: floor.times, Commons: ours.times, Bots: bots.times });
  return [
    [`Agent to agent, ${LISTENERS} listening`, percentiles(ours.times)],
    ['The same, with Synapse frozen', percentiles(alone.times)],
    ['Floor', percentiles(floor.times)],
    ['Bots', percentiles(bots.times)],
    ['Median over that of the floor', ratio(ours.times, floor.times)],
    ['Median of bots over ours', ratio(bots.times, ours.times)],
    ['Processor time for a message', usage.per(ROUND.count * (ROUNDS + 1))],
  ];
};
