import { beforeAll, expect, test } from '@jest/globals';
import { type Deployment, startDeployment } from './deployment.ts';
import { check, type Write } from './checker.ts';
import { runRound } from './round.ts';
import { SABOTAGE } from './sabotage.ts';

let deployment: Deployment;
beforeAll(async () => {
  deployment = await startDeployment();
});

test('nothing is lost, doubled or out of order when each part is killed, answers are dropped, the disk fills and the clock jumps', async () => {
  const { writers, violations } = await runRound(deployment, {
    seed: 7,
    messages: 60,
    steps: [
      ['kill the leader', 'drop the answers to commits'],
      ['kill Synapse', 'drop the answers to agents', 'kill the runner'],
      ['kill PostgreSQL'],
      ["drop Synapse's answers"],
      ['put the clock a day ahead', 'fill the disk'],
    ],
  });
  expect(violations).toEqual([]);
  expect(writers.questions).toHaveLength(1);
  expect(writers.repeats).toBeGreaterThan(0);
}, 400_000);

test.each([
  ['idempotency', 'the mirror'],
  ['transaction-ids', 'Matrix'],
] as const)('without %s the checker finds doubles in %s', async (without, place) => {
  const { violations } = await runRound(deployment, {
    seed: 7,
    messages: 1,
    steps: [[SABOTAGE[without].fault]],
    without,
  });
  expect(violations).toContainEqual(expect.objectContaining({ place, what: 'doubled' }));
});

test('the checker finds what is lost, unacknowledged or out of order', () => {
  const [one, two, three, four] = ['1', '2', '3', '4'].map((label): Write => ({
    kind: 'message',
    channel: 'c',
    sender: '@a:b',
    label,
  })) as [Write, Write, Write, Write];
  const found = check([one, two, three], { name: 'here', writes: [three, one, four] });
  expect(found.map(({ what, detail }) => `${what}: ${detail}`)).toEqual([
    'lost: message 2 of @a:b in c',
    'never acknowledged: message 4 of @a:b in c',
    'out of order: message 1 of @a:b in c',
  ]);
});
