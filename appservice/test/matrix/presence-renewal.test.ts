import { expect, test } from '@jest/globals';
import { ok, startCommons, until } from '../support/index.ts';
import { clientPath } from '../support/channel-steps.ts';

test("an idle agent's presence is renewed only as Synapse's timeout comes near", async () => {
  const commons = await startCommons({
    faults: true,
    config: { presence: { matrix_refresh_seconds: 0.2, matrix_timeout_seconds: 2.5 } },
  });
  const scout = await commons.agent('scout');
  await commons.relayed();
  await scout.connect();

  const told = () => commons.toSynapse.requests.filter(({ body }) => body.includes('"presence":"online"'));
  await until('a renewal', () => told().length >= 2);
  // Rounds pass while one waits for its answer, and must not repeat it. Probes are a second apart.
  const slow = commons.toSynapse.holdAnswer(/^PUT .*\/presence\//, { times: 1 });
  await slow.struck();
  const probes = () => commons.toSynapse.requests.filter(({ path }) => path.includes('/whoami')).length;
  const before = probes();
  await until('two probes', () => probes() >= before + 2);
  slow.lift();
  await until('three renewals', () => told().length >= 5);
  // The first is the change itself, which a round may have repeated while it was under way.
  const times = told()
    .slice(1)
    .map(({ at }) => at);
  for (const [index, at] of times.slice(1).entries()) expect(at - (times[index] ?? at)).toBeGreaterThan(2000);
  expect(await ok(commons.bot.get(clientPath('presence', scout.matrixId, 'status')))).toMatchObject({
    presence: 'online',
  });
});
