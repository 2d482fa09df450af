// The Commons that generated input is tried on.
import { expect } from '@jest/globals';
import { BOARD, enter, say } from '../support/agent-steps.ts';
import { type Commons, type Person, startCommons } from '../support/index.ts';

export interface Fuzzed {
  commons: Commons;
  /** The operator, who is in the blackboard. */
  person: Person;
}

/** Its federation is closed, so no generated name of a server is ever contacted. */
export async function startFuzzed(): Promise<Fuzzed> {
  const commons = await startCommons({ config: { announcements: { emergence: false, welcome: false } } });
  const person = await commons.person('operator');
  await enter(commons, person, BOARD);
  return { commons, person };
}

/** Nothing was logged as an error, nothing waits, and a message still gets through to Matrix. */
export async function expectUnharmed(commons: Commons): Promise<void> {
  await say(commons.admin, BOARD, 'Still here');
  await commons.relayed({ timeoutMs: 150_000 });
  const faults = commons.service
    .log()
    .split('\n')
    .filter((line) => /^\{"level":[56]0|ephemeral event was dropped|"could not |lane is held up/.test(line));
  const distinct = new Map(faults.map((line) => [/"message":.{0,200}/.exec(line)?.[0], line.slice(0, 900)]));
  expect([...distinct.values()]).toEqual([]);
  expect(
    await commons.sql(
      "SELECT FROM channel_messages WHERE content = 'Still here' AND delivery <> 'delivered'",
    ),
  ).toEqual([]);
}
