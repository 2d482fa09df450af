import { writeFileSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import { eventually, onTestEnd, until } from '../support/index.ts';
import type { Script } from '../support/scripted-model.ts';
import {
  adaAsks,
  adaSays,
  admin,
  answersTo,
  answerTo,
  asAda,
  commons,
  endpoint,
  friend,
  firstThen,
  host,
  never,
  requestsTo,
  runner,
  scripted,
  tell,
} from './setting.ts';

const tokensOf = async (instance_id: string) =>
  (await admin.request('GET /api/instances/{instance_id}/tokens', { instance_id })).tokens;
const instanceOf = (instance_id: string) =>
  admin.request('GET /api/instances/{instance_id}', { instance_id });

test('a killed runner leaves one answer and one token, and does not bring back an agent that was removed', async () => {
  await host('victim', () => (requestsTo('victim').length > 1 ? 'Whole.' : firstThen('Half', never())));
  await host('outcast', () => 'Here again.');
  await admin.request('DELETE /api/agents/{instance_id}', { instance_id: 'outcast' });
  const tokens = await tokensOf('victim');
  const question = await adaSays('@victim hello');
  await until('the first piece', async () => (await answersTo(question, 'victim')).length);

  await runner.stop('SIGKILL');
  await runner.start();
  await answerTo(question, 'victim');
  expect(await answersTo(question, 'victim')).toMatchObject([{ content: 'Whole.' }]);
  expect(tokens).toHaveLength(1);
  expect(await tokensOf('victim')).toEqual(tokens);

  expect(await instanceOf('outcast')).toHaveProperty('removed_at');
  expect(runner.log).toContain('it was removed, and stays so until `commons agent add outcast --reopen`');
  await commons.agent('outcast', { reopen: true });
  expect((await adaAsks('outcast', 'back?')).content).toBe('Here again.');
});

test('a changed config lets an answer finish, a broken one changes nothing, and a dropped agent goes offline', async () => {
  const rest = Promise.withResolvers<string>();
  await host('changing', () => firstThen('Old ', rest.promise));
  const question = await adaSays('@changing hello');
  await until('the first piece', async () => (await answersTo(question, 'changing')).length);
  await host('changing', ({ system }) => system.slice(-4), { instructions: 'New.' });
  rest.resolve('answer.');
  expect((await answerTo(question, 'changing')).content).toBe('Old answer.');

  writeFileSync(runner.file, 'hosted_agents:\n  changing: { modle: changing }\n');
  await until('the complaint', () =>
    runner.log.includes('hosted_agents.changing has no setting modle; did you mean model?'),
  );
  expect((await adaAsks('changing', 'again')).content).toBe('New.');

  await admin.request('POST /api/instances/{instance_id}/tokens/rotate', { instance_id: 'changing' });
  expect((await adaAsks('changing', 'after a rotation')).content).toBe('New.');

  await runner.configure({ hosted_agents: { changing: { enabled: false } } });
  const dropped = await instanceOf('changing');
  expect([dropped.status, dropped.metadata.hosted]).toEqual(['offline', undefined]);
  // What is left is the operator's, from the rotation.
  expect(await tokensOf('changing')).toHaveLength(1);
});

test("the operator's instructions and model hold from the next answer and after a restart, until the config changes them", async () => {
  const echo: Script = ({ model, system }) => `${model}: ${String(system.split('\n').at(-1))}`;
  await runner.configure({ models: { second: scripted('second', echo), ears: scripted('ears', echo) } });
  await host('tuned', echo, { instructions: 'Be long.', transcription: 'ears' });
  const instance_id = 'tuned';
  const change = (changes: { instructions?: string | null; model?: string | null }, by = asAda) =>
    by.request('PATCH /api/instances/{instance_id}/settings', { instance_id, ...changes });
  const answer = async () => (await tell('tuned', 'hello')).content;

  await expect(change({ model: 'second' }, friend)).rejects.toThrow('Only the operator');
  await expect(change({ model: 'ears' })).rejects.toThrow('offers no model called');
  const changed = await change({ instructions: 'Be brief.', model: 'second' });
  expect(changed.configured).toEqual({ instructions: 'Be long.', model: 'tuned' });
  expect(JSON.stringify(changed)).not.toContain(endpoint.url);
  expect(await answer()).toBe('second: Be brief.');
  await runner.stop();
  await runner.start();
  expect(await answer()).toBe('second: Be brief.');

  await host('tuned', echo, { instructions: 'Be kind.' });
  expect(await answer()).toBe('second: Be kind.');
  await change({ model: null });
  expect(await answer()).toBe('tuned: Be kind.');
});

test('the default model is behind the CORE agents, which keep their names', async () => {
  const core = ['agent_comprehension', 'agent_orchestration', 'agent_reasoning', 'agent_evaluation'];
  await runner.configure({ models: { default: scripted('default', () => 'I think so.') } });
  onTestEnd(() =>
    runner.configure({ hosted_agents: Object.fromEntries(core.map((id) => [id, { enabled: false }])) }),
  );
  expect(await adaAsks('agent_reasoning', 'is it so?')).toMatchObject({
    content: 'I think so.',
    sender_name: 'Reasoning Agent',
  });
  await eventually(async () => {
    expect(await Promise.all(core.map(instanceOf))).toMatchObject(core.map(() => ({ status: 'online' })));
  });
});
