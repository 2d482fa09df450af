// The pair of servers that the tests in this folder share. Each test opens the channels that it needs.
import { beforeAll, beforeEach } from '@jest/globals';
import { waitForRemovals } from '../../../src/stack/server-lists.ts';
import { ack, take } from '../../support/agent-steps.ts';
import { type Agent, type Commons, onTestEnd, until } from '../../support/index.ts';
import { nameOf, type Pair, startPair } from '../../support/pair.ts';

export let pair: Pair, here: Commons, there: Commons;
/** `scout` and `sage` are here. `rover` is there, and so is `twin`, who has the same id as `scout`. */
export let scout: Agent, sage: Agent, twin: Agent, rover: Agent;

beforeAll(async () => {
  pair = await startPair();
  ({ here, there } = pair);
  [scout, sage, twin, rover] = await Promise.all([
    here.agent('scout', { instance_name: 'Scout' }),
    here.agent('sage'),
    there.agent('scout'),
    there.agent('rover'),
  ]);
});

beforeEach(async () => {
  onTestEnd(() => pair.heal());
  for (const commons of [here, there]) commons.restoreAfterTest();
  for (const agent of [scout, sage, twin, rover]) {
    const items = await take(agent, 'peek=true&limit=50');
    if (items.length > 0) await ack(agent, ...items);
  }
});

/** `here` denies the other server until the test ends, and that server has heard of it. */
export async function deny(): Promise<void> {
  await here.reconfigure({ federation: { denied_servers: [nameOf(there)] } });
  await until(
    'the other server to be told',
    () => waitForRemovals(here.config, [nameOf(there)], new AbortController().signal),
    { seen: () => here.sql('SELECT lane, errand, attempts FROM outbox') },
  );
}

/** After another test's partition, each side takes the other for away until it has asked again. */
export const bothReachable = () =>
  until('each server to find the other reachable', async () => {
    const cuts = (commons: Commons, other: Commons) =>
      commons.sql('SELECT FROM peer_servers WHERE server = $1 AND cut IS NOT NULL', [nameOf(other)]);
    return (await Promise.all([cuts(here, there), cuts(there, here)])).flat().length === 0;
  });
