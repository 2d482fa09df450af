// How long the lanes take to move when the leading replica is killed, or frozen.
import { BLACKBOARD } from '../src/domain/ids.ts';
import { until } from '../test/support/index.ts';
import { leads, processOf, type Replica, startReplica, whileSuspended } from '../test/support/replica.ts';
import { account, join } from './baselines.ts';
import { Flights, followSync, sendToChannel } from './load.ts';
import { drain, PATIENCE, percentile, roomOf, type Scenario } from './scenario.ts';

const ROUNDS = 8;

export const failover: Scenario = async ({ start }) => {
  const commons = await start({ faults: true });
  const replicas = [commons, await startReplica(commons, { balanced: true })];
  const [{ token }, ada] = await Promise.all([commons.agent('speaker'), account(commons, 'ada')]);
  await join(ada, await roomOf(commons, BLACKBOARD));
  const [killed, frozen] = [new Flights(), new Flights()];
  for (const { hear } of [killed, frozen]) await followSync(ada, hear);
  await drain(commons);

  async function roles(flights: Flights): Promise<[Replica, () => Promise<void>]> {
    const leader = await until(
      'one leader',
      () => replicas.filter(leads).length === 1 && replicas.find(leads),
      PATIENCE,
    );
    const { url = '' } = replicas.find((one) => one !== leader) ?? {};
    return [
      leader,
      () => flights.fly(sendToChannel({ url, token }, BLACKBOARD), { listeners: 1, count: 1, perSecond: 1 }),
    ];
  }

  for (let round = 0; round < ROUNDS; round++) {
    const [first, speak] = await roles(killed);
    await Promise.all([first.service.kill(), speak()]);
    await first.service.start();
    const [second, speakAgain] = await roles(frozen);
    await whileSuspended([processOf(second, 'service')], speakAgain);
  }
  const spread = ({ times }: Flights) =>
    `p50 ${percentile(times, 50).toFixed(0)} ms, at most ${percentile(times, 100).toFixed(0)} ms`;
  return [
    ["From the leader's SIGKILL to the next message on `/sync`", spread(killed)],
    ['From its SIGSTOP', spread(frozen)],
  ];
};
