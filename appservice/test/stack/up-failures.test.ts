import { existsSync, writeFileSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import { isFree, occupy } from '../../src/stack/addresses.ts';
import { makeHome } from '../../src/stack/home.ts';
import { recordProcess, stopOrphans } from '../../src/stack/process-records.ts';
import { Command, type Outcome } from '../support/command.ts';
import { onCleanup, scratchFolder, until } from '../support/index.ts';
import { localStack, READY, stillRunning } from './local-stack.ts';

function expectOneLine({ code, stderr }: Outcome, reason: string | RegExp): void {
  expect(stderr).toMatch(/^commons: .*\n$/);
  expect(stderr).toMatch(reason);
  expect(code).toBe(1);
}

test('a taken port is named, and no server name is fixed', async () => {
  const { up, basePort, home } = await localStack();
  const squatter = await occupy(basePort + 8);
  onCleanup(() => squatter?.close());
  expectOneLine(await up().ended, `port ${basePort + 8}, for Synapse, is in use`);
  expect(existsSync(home.installation)).toBe(false);
});

test('a missing tool is named, with the line to run', async () => {
  const { up } = await localStack();
  const bare = {
    PATH: scratchFolder(),
    XDG_CACHE_HOME: scratchFolder(),
    MAMBA_EXE: undefined,
    CONDA_EXE: undefined,
  };
  expectOneLine(
    await up([], bare).ended,
    /(Python|PostgreSQL) [\d.]+ is missing; .* or run: (sudo apt|brew) install/,
  );
});

test('a wrong key in the config is named', async () => {
  const { up, home } = await localStack();
  writeFileSync(makeHome(home.root).config, 'patterns:\n  treshold: 2\n');
  expectOneLine(await up().ended, 'patterns.treshold is not a setting; did you mean patterns.threshold?');
});

test('a bad server name, and a data folder that is a file', async () => {
  const { up, home } = await localStack();
  writeFileSync(home.root, '');
  expectOneLine(await up().ended, 'as the data folder');
  expectOneLine(
    await (await localStack()).up(['--server-name', 'My Server']).ended,
    'must be a lower-case host name',
  );
});

test("Synapse's own refusal is passed on, and PostgreSQL is stopped", async () => {
  const { up, basePort } = await localStack();
  const outcome = await up([], { COMMONS_SYNAPSE_EXTRA_SETTINGS: '{ default_room_version: "0" }' }).ended;
  expectOneLine(outcome, /Synapse ended \(exit code 1\): .*Unknown default_room_version.*synapse\.log/);
  expect(await isFree(basePort + 2)).toBe(true);
});

test('a first start that is killed, and then interrupted, goes on at the next', async () => {
  const { up, pids } = await localStack();
  const killed = up();
  await until('the cluster to be begun', () => pids().length > 0);
  await killed.signal('SIGKILL');

  const interrupted = up();
  await interrupted.prints(/Starting Synapse/);
  const started = await until('Synapse to be launched', () => pids().length === 2 && pids());
  expect(await interrupted.ctrlC()).toMatchObject({ code: 0, stderr: '' });
  expect(stillRunning(started)).toEqual([]);

  const last = up();
  await last.prints(READY);
  expect(await last.signal('SIGTERM')).toMatchObject({ code: 0, stderr: '' });
});

test("a process that has only inherited a leftover's id is left alone", async () => {
  const home = makeHome(scratchFolder());
  const bystander = new Command(['cat']);
  const pidFile = `${home.root}/postmaster.pid`;
  writeFileSync(pidFile, `${bystander.pid}\n`);
  recordProcess(home, 'postgres', {
    pid: bystander.pid,
    identity: 'an-earlier-start',
    stopSignal: 'SIGTERM',
    pidFile,
  });

  await stopOrphans(home);
  expect(stillRunning([bystander.pid])).toEqual([bystander.pid]);
  expect(existsSync(pidFile)).toBe(false);
});
