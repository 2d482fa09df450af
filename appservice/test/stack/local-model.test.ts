// llama.cpp with a real model. The model is too small to show anything but that the parts are connected.
import { mkdirSync, writeFileSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import { readProcessRecord } from '../../src/stack/process-records.ts';
import { editYaml } from '../operations/doctor/stock-synapse.ts';
import { findSmallModel } from '../support/find-tools.ts';
import { Api, ok, until } from '../support/index.ts';
import { askerIn, filesWith, localStack, READY, stillRunning } from './local-stack.ts';

test('a local model answers behind its own key, is restarted, and stops with the runner once it is given up', async () => {
  const { home, up, basePort } = await localStack('local');
  const name = await findSmallModel();
  // The flag keeps these settings, which shorten the prompt and the answer.
  mkdirSync(home.root);
  const model = { provider: 'local', name, tools: false, max_output_tokens: 12, context_tokens: 4096 };
  writeFileSync(home.config, JSON.stringify({ models: { default: model } }));
  // llama.cpp would take every core, and crawls when other tests have them.
  const stack = up(['--model', `local:${name}`], { LLAMA_ARG_THREADS: '1' });
  expect(await stack.prints(READY)).toContain('Started the local model.');
  const pidOf = (part: 'model' | 'runner') => until(part, () => readProcessRecord(home, part)?.pid);

  const stranger = new Api(`http://127.0.0.1:${basePort + 3}`, 'a-guess');
  expect((await stranger.post('/v1/chat/completions', { messages: [] })).status).toBe(401);
  process.kill(await pidOf('model'), 'SIGKILL');
  await stack.prints(/Started the local model again/);
  const ask = await askerIn(home);
  expect(await ask('agent_reasoning', 'What is the capital of Zanzibar?')).toMatch(/\w/);
  // The count is llama.cpp's own, so the answer was no notice of a failure.
  await until('the tokens to be counted', async () =>
    /^commons_agent_tokens_today\{.*\} [1-9]/m.test(
      await ok(new Api(`http://127.0.0.1:${basePort + 1}`).get<string>('/metrics')),
    ),
  );
  expect(filesWith('Zanzibar', home.logs)).toBe('');

  const pids = [await pidOf('model'), await pidOf('runner')];
  editYaml(home.config, (config) => config.delete('models'));
  await until('both to stop', () => stillRunning(pids).length === 0);
  editYaml(home.config, (config) => {
    config.set('hosted_agents', { parrot: { command: ['echo', 'Polly'] } });
  });
  expect(await ask('parrot', 'Who are you?')).toBe('Polly');
  expect(readProcessRecord(home, 'model')).toBeUndefined();
  expect(await stack.ctrlC()).toMatchObject({ code: 0 });
}, 450_000);
