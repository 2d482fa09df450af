// What the direct baseline pays because Synapse pushes its events to the Commons, which takes them in.
import { BLACKBOARD } from '../src/domain/ids.ts';
import { account, join, startDirect } from './baselines.ts';
import { Flights, followSync, hearAll } from './load.ts';
import { drain, percentiles, rate, ratio, roomOf, sample, type Scenario } from './scenario.ts';

const ROUND = { listeners: 1, count: 25, perSecond: 5 };
const ROUNDS = 8;
const BACK_TO_BACK = 50;

export const intake: Scenario = async ({ start }) => {
  const commons = await start({ faults: true });
  const [agent, ada] = await Promise.all([commons.agent('speaker'), account(commons, 'ada')]);
  await join(ada, await roomOf(commons, BLACKBOARD));
  const [taken, dropped] = [
    { flights: new Flights(), ms: 0 },
    { flights: new Flights(), ms: 0 },
  ];
  await followSync(ada, hearAll(taken.flights, dropped.flights));
  const send = (await startDirect(commons, agent))(agent);

  async function turn(side: typeof taken, warmUp: boolean): Promise<void> {
    await side.flights.fly(send, { ...ROUND, warmUp });
    const began = performance.now();
    for (let index = 0; index < BACK_TO_BACK; index++) await send(sample('Direct.'));
    if (!warmUp) side.ms += performance.now() - began;
  }
  for (let round = 0; round <= ROUNDS; round++) {
    await turn(taken, round === 0);
    await drain(commons);
    const dropping = commons.toService.refuse(/\/transactions\//, { status: 200, body: {} });
    await turn(dropped, round === 0);
    await dropping.struck();
    dropping.lift();
    await drain(commons);
  }

  return [
    ["Direct to a person's `/sync`", percentiles(taken.flights.times)],
    ['The same, with the pushes dropped', percentiles(dropped.flights.times)],
    ['Median over that', ratio(taken.flights.times, dropped.flights.times)],
    ['Direct, back to back', rate(BACK_TO_BACK * ROUNDS, taken.ms)],
    ['The same, with the pushes dropped', rate(BACK_TO_BACK * ROUNDS, dropped.ms)],
    ['Rate over that', (dropped.ms / taken.ms).toFixed(2)],
  ];
};
