// A model behind the CORE agents, from the flag to the doctor. The endpoint is scripted.
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import type { Finding } from '../../src/operations/doctor/finding.ts';
import { readProcessRecord } from '../../src/stack/process-records.ts';
import { editYaml } from '../operations/doctor/stock-synapse.ts';
import { commonsCommand, scratchFolder, until } from '../support/index.ts';
import { startScriptedModel } from '../support/scripted-model.ts';
import { askerIn, filesWith, localStack, READY, stillRunning } from './local-stack.ts';

const KEY = 'the-key-from-the-environment';
const NAME = 'team/model:8b';

test('a model is chosen once, its key is never written down, and the runner lasts through what a stack does', async () => {
  const model = await startScriptedModel(({ key, model: name }) => {
    if (name === 'busy') return { status: 429 };
    if (name === 'unknown') return { status: 404 };
    return key === KEY ? 'Here I am.' : { status: 401 };
  });
  // The path of the runner's socket is too long to be used as it is.
  const { home, up, basePort } = await localStack('a long name '.repeat(10).trim());
  const run = async (...args: string[]) => {
    const outcome = await commonsCommand([...args, '--home', home.root]).ended;
    expect(outcome).toMatchObject({ code: 0 });
    return outcome.stdout;
  };
  const doctor = async (flags = ['--home', home.root], env = {}) => {
    const { stdout } = await commonsCommand(['doctor', '--json', ...flags], { env }).ended;
    const { findings } = JSON.parse(stdout) as { findings: Finding[] };
    return Object.fromEntries(findings.map(({ check, status, detail }) => [check, `${status}: ${detail}`]));
  };
  const runnerPid = () => readProcessRecord(home, 'runner')?.pid;

  const flags = [
    '--model',
    `openai-compatible:${NAME}`,
    '--model-url',
    model.url,
    '--model-key-env',
    'TEAM_KEY',
  ];
  const first = up(flags, { TEAM_KEY: KEY });
  expect(await first.prints(READY)).toMatch(/team\/model:8b answers\. .*\n {2}@agent_reasoning /);
  const ask = await askerIn(home);
  expect(await ask('agent_reasoning', 'Hello?')).toBe('Here I am.');
  expect(model.requests.at(-1)).toMatchObject({ model: NAME, key: KEY });
  expect(await doctor()).toMatchObject({
    runner: 'ok: It is running.',
    'model default': expect.stringMatching(/^ok/),
  });

  const killed = await until('the runner', runnerPid);
  process.kill(killed, 'SIGKILL');
  await first.prints(/Started the runner again/);
  const survivor = await until('the runner', runnerPid);
  await run('admin-token', 'rotate');
  await run('federation', 'allow', 'localhost:1');
  editYaml(home.config, (config) => {
    config.set('hosted_agents', { latecomer: { model: 'default' } });
  });
  expect(await ask('latecomer', 'And you?')).toBe('Here I am.');
  expect(await ask('agent_evaluation', 'Still there?')).toBe('Here I am.');
  expect(runnerPid()).toBe(survivor);

  // As beside `commons serve`, where the doctor has the key itself.
  const serveConfig = join(scratchFolder(), 'commons.yaml');
  writeFileSync(serveConfig, readFileSync(home.serviceConfig));
  expect(await doctor(['--config', serveConfig], { TEAM_KEY: KEY })).toMatchObject({
    runner: 'ok: Its agents are online.',
    'model default': expect.stringMatching(/^ok/),
  });

  expect(await run('unattended')).toMatch(/TEAM_KEY is not carried over\. Put .*keys\.env/);
  await first.ctrlC();
  expect(stillRunning([survivor])).toEqual([]);
  expect(filesWith('runner started', home.root)).toContain('logs/runner.log');
  expect(filesWith(KEY, home.root)).toBe('');

  const second = up();
  expect(await second.prints(READY)).toMatch(/has not answered:\n.*TEAM_KEY is not set\.\n.*keys\.env/);
  writeFileSync(home.keys, 'TEAM_KEY=another-key\n');
  await second.prints(/does not accept the key/);
  expect(await doctor()).toHaveProperty(
    ['model default'],
    expect.stringMatching(/^wrong: .*not accept the key/),
  );

  writeFileSync(home.keys, `TEAM_KEY=${KEY}\r\n`);
  editYaml(home.config, (config) => {
    for (const name of ['unknown', 'busy']) config.setIn(['models', name], model.settings({ name }));
    config.setIn(['models', 'dead'], model.settings({ url: `http://127.0.0.1:${basePort + 5}/v1` }));
    config.setIn(['models', 'transcription'], model.settings({ api_key_env: 'TEAM_KEY' }));
  });
  await second.prints(/(Started the runner\.[^]*){3}Model dead: /);
  expect(await doctor()).toMatchObject({
    'model default': expect.stringMatching(/^ok/),
    'model transcription': expect.stringMatching(/^ok/),
    'model unknown': expect.stringMatching(/^wrong: .*was not found/),
    'model dead': expect.stringMatching(/^wrong: .*cannot be reached/),
    'model busy': expect.stringMatching(/^warning: .*too many requests/),
  });
  expect(model.requests.map(({ dialect }) => dialect)).toContain('transcription');
  expect(await ask('agent_reasoning', 'Back?')).toBe('Here I am.');

  const backup = join(scratchFolder(), 'backup');
  await run('backup', backup);
  expect([existsSync(join(backup, 'files/config.yaml')), filesWith(KEY, backup)]).toEqual([true, '']);
  await second.ctrlC();
  expect(await doctor()).toMatchObject({
    runner: expect.stringMatching(/^wrong: It is not running/),
    'model default': 'skipped: It needs the runner.',
  });
}, 450_000);
