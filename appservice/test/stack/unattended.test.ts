// One stack that nobody looks after. Each test finds it running, and leaves it so.
import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from '@jest/globals';
import pg from 'pg';
import { loadConfig } from '../../src/config/load.ts';
import { occupy } from '../../src/stack/addresses.ts';
import { type Connection, readConnection } from '../../src/stack/connection.ts';
import { findSynapse } from '../../src/stack/find-synapse.ts';
import { homeAt } from '../../src/stack/home.ts';
import type { LogRecord } from '../../src/stack/logs.ts';
import { type Part, readProcessRecord } from '../../src/stack/process-records.ts';
import { Agent } from '../support/agent.ts';
import { type Command, launcher } from '../support/command.ts';
import { findSystemdAnalyze } from '../support/find-tools.ts';
import { Api, commonsCommand, eventually, ok, onTestEnd, scratchFolder, until } from '../support/index.ts';
import { processOf } from '../support/replica.ts';
import { say } from '../web/scene.ts';
import { localStack, READY, stillRunning } from './local-stack.ts';

let stack: Awaited<ReturnType<typeof localStack>>;
let running: Command;
let connection: Connection;
let scout: Agent;

/** Only the first start is told the ports. */
async function start(): Promise<void> {
  const flags = existsSync(stack.home.serviceConfig)
    ? ['--home', stack.home.root, '--no-element']
    : stack.flags;
  const env = {
    COMMONS_HEALTH_RESTART_AFTER_SECONDS: '10',
    COMMONS_LOG_LEVEL: 'debug',
    COMMONS_LOG_MAX_BYTES: '5000',
    COMMONS_LOG_OLD_FILES: '2',
  };
  running = commonsCommand(['up', ...flags], { env });
  await running.prints(READY);
  expect(readConnection(stack.home.root).api_url).toBe(`http://127.0.0.1:${stack.basePort + 1}`);
}

beforeAll(async () => {
  stack = await localStack('ada\'s "100%" $HOME\\ <é&>');
  await start();
  connection = readConnection(stack.home.root);
  const profile = { instance_id: 'scout', instance_name: 'Scout', instance_type: 'agent' };
  const admin = new Api(connection.api_url, connection.admin_token);
  const { token } = await ok(admin.post<{ token: string }>('/api/instances', profile));
  scout = new Agent(connection.api_url, token, 'scout', '@commons_scout:localhost');
});

const statusOf = async (path: string) => (await new Api(connection.api_url).get(path)).status;

async function metrics(): Promise<Record<string, number>> {
  const lines = (await ok(new Api(connection.api_url).get<string>('/metrics'))).matchAll(
    /^commons_(\S+) (\S+)$/gm,
  );
  return Object.fromEntries([...lines].map(([, name = '', value]) => [name, Number(value)]));
}

const metricsBecome = (expected: Record<string, number>) =>
  eventually(async () => {
    expect(await metrics()).toMatchObject(expected);
  });

/** Kills a part, and takes its port so that it cannot come back until it is let. */
async function crash(part: Part, offset: number) {
  const { pid } = await until(part, () => readProcessRecord(stack.home, part));
  process.kill(pid, 'SIGKILL');
  const squatter = await until('its port', () => occupy(stack.basePort + offset));
  return () => squatter.close();
}

const logFiles = (part: string) =>
  readdirSync(stack.home.logs)
    .filter((name) => name.startsWith(`${part}.log`))
    .sort();

/** Oldest first. */
const records = (part: string) =>
  logFiles(part)
    .reverse()
    .flatMap((name) => readFileSync(join(stack.home.logs, name), 'utf8').split('\n').filter(Boolean))
    .map((line) => JSON.parse(line) as LogRecord);

test('the metrics count sockets and deliveries', async () => {
  await metricsBecome({
    outbox_depth: 0,
    relay_lag_seconds: 0,
    sockets: 0,
    homeserver_up: 1,
    database_up: 1,
  });
  const before = await metrics();
  const socket = await scout.connect();
  await say(scout, 'one');
  await metricsBecome({ sockets: 1, delivery_seconds_count: Number(before.delivery_seconds_count) + 1 });
  expect((await metrics()).delivery_seconds_sum).toBeGreaterThan(Number(before.delivery_seconds_sum));
  await socket.close();
  await metricsBecome({ sockets: 0, 'relayed_total{outcome="failed"}': 0 });
});

test('while Synapse is dead the Commons is ready and the outbox grows, and it drains once Synapse is restarted', async () => {
  const release = await crash('synapse', 8);
  const message = await say(scout, 'while it was away');
  await metricsBecome({ homeserver_up: 0 });
  const meanwhile = await metrics();
  expect(meanwhile.outbox_depth).toBeGreaterThan(0);
  expect(meanwhile.relay_lag_seconds).toBeGreaterThan(0);
  expect(await statusOf('/readyz')).toBe(200);

  release();
  await running.prints(
    /Synapse ended \(SIGKILL\); see .*synapse\.log\. Starting it again in 1 s[^]*Started Synapse again/,
  );
  await metricsBecome({ homeserver_up: 1, outbox_depth: 0 });
  expect(await ok(scout.get(`/api/messages/${message}`))).toMatchObject({ delivery: 'delivered' });
});

test('the Commons is not ready while the database hangs', async () => {
  const client = new pg.Client(loadConfig({ file: stack.home.serviceConfig, env: {} }).database.url);
  await client.connect();
  await client.query('BEGIN; LOCK TABLE outbox');
  expect(await statusOf('/readyz').finally(() => client.end())).toBe(503);
  expect(await statusOf('/readyz')).toBe(200);
});

test('a service that hangs is ended, and restarted like one that has died', async () => {
  const pids = stack.pids();
  process.kill(processOf({ folder: stack.home.root }, 'service'), 'SIGSTOP');
  await running.prints(/the Commons service hung for 10 s[^]*Started the Commons service again/);
  await say(scout, 'after the service');
  expect(stillRunning(pids)).toEqual(pids.slice(0, 2));
});

test('while PostgreSQL is dead the Commons is alive and not ready, and each failed restart waits longer', async () => {
  const release = await crash('postgres', 2);
  await running.prints(/PostgreSQL ended \(exit code 1\): .*FATAL: .* Starting it again in 2 s/);
  expect([await statusOf('/healthz'), await statusOf('/readyz')]).toEqual([200, 503]);
  expect(await metrics()).toMatchObject({ database_up: 0, outbox_depth: NaN });

  release();
  await running.prints(/Started PostgreSQL again/);
  await until('it to be ready', async () => (await statusOf('/readyz')) === 200);
  await say(scout, 'after the database');
  await metricsBecome({ homeserver_up: 1, outbox_depth: 0 });
  // A log may be rotated while it is read.
  await eventually(() => {
    expect(records('supervisor')).toContainEqual(
      expect.objectContaining({ level: 50, part: 'postgres', pause_seconds: 2 }),
    );
    expect(records('postgres')).toContainEqual(expect.objectContaining({ level: 60, severity: 'FATAL' }));
  });
});

/** Every log is JSON lines of one form, and is private and rotated. */
function expectTidyLogs(): void {
  const time = expect.stringMatching(/^\d{4}-\d\d-\d\dT[\d:.]+Z$/);
  for (const part of ['supervisor', 'service', 'synapse', 'postgres']) {
    expect(records(part).length).toBeGreaterThan(0);
    for (const record of records(part))
      expect(record).toMatchObject({ level: expect.any(Number), time, msg: expect.any(String) });
    for (const name of logFiles(part)) expect(statSync(join(stack.home.logs, name)).mode & 0o777).toBe(0o600);
  }
  expect(records('synapse')).toContainEqual(
    expect.objectContaining({ logger: expect.stringMatching(/^synapse\./) }),
  );
  expect(logFiles('synapse').filter((name) => name !== 'synapse.log')).toEqual([
    'synapse.log.1',
    'synapse.log.2',
  ]);
}

test('stopping says goodbye to sockets, ends event streams whole, shuts every part down cleanly, and leaves tidy logs', async () => {
  await until("Synapse's log to be rotated twice", async () => {
    await say(scout, 'one more line for the log');
    return logFiles('synapse').includes('synapse.log.2');
  });
  onTestEnd(start);
  const socket = await scout.connect();
  const headers = { authorization: `Bearer ${scout.token}`, accept: 'text/event-stream' };
  const stream = await fetch(`${scout.url}/api/events`, { headers });
  const pids = stack.pids();
  expect(await running.signal('SIGTERM')).toMatchObject({ code: 0, stderr: '' });
  expect(await socket.closed()).toMatchObject({ code: 1001 });
  expect(await stream.text()).toMatch(/\n\n$/);
  expect(stillRunning(pids)).toEqual([]);
  expect(records('service').at(-1)?.msg).toBe('stopped');
  expect(records('postgres').at(-1)?.msg).toBe('database system is shut down');
  expectTidyLogs();
});

const unit = (name: string) => join(stack.home.root, 'units', name);

const writeUnits = (env?: NodeJS.ProcessEnv) =>
  commonsCommand(['unattended', '--home', stack.home.root, '--no-element'], { env }).ended;

test('one command writes both files, with the ports of the last start, and launchd could read its own', async () => {
  const outcome = await writeUnits({ COMMONS_PATTERNS_THRESHOLD: '2' });
  expect(outcome).toMatchObject({ code: 0, stderr: '' });
  expect(outcome.stdout).toContain('COMMONS_PATTERNS_THRESHOLD is not carried over');

  const read = 'import json, plistlib, sys; print(json.dumps(plistlib.loads(sys.stdin.buffer.read())))';
  const input = readFileSync(unit('org.consciousness-commons.plist'));
  expect(
    JSON.parse(execFileSync(await findSynapse(), ['-c', read], { input, encoding: 'utf8' })),
  ).toMatchObject({
    ProgramArguments: [process.execPath, launcher, 'up', ...stack.flags],
    WorkingDirectory: stack.home.root,
    EnvironmentVariables: { PATH: expect.stringContaining(String(process.env.PATH)) },
    KeepAlive: true,
  });
});

(process.platform === 'linux' ? test : test.skip)(
  'systemd accepts the unit, and reads its words as meant',
  async () => {
    const analyze = await findSystemdAnalyze();
    expect(await writeUnits()).toMatchObject({ code: 0 });
    const verify = (SYSTEMD_LOG_LEVEL: string) =>
      spawnSync(analyze, ['verify', unit('consciousness-commons.service')], {
        encoding: 'utf8',
        env: { PATH: process.env.PATH, SYSTEMD_LOG_LEVEL },
      });
    expect(verify('warning')).toMatchObject({
      status: 0,
      stderr: expect.not.stringContaining('consciousness-commons'),
    });
    // It prints the command for a shell, and undoes $$ only when it runs it.
    const { stdout } = verify('debug');
    const words = execFileSync(
      'sh',
      ['-c', `printf '%s\\n' ${/Command Line: (.*)/.exec(stdout)?.[1] ?? ''}`],
      { encoding: 'utf8' },
    );
    expect(words.replaceAll('$$', '$').trim().split('\n')).toEqual([
      process.execPath,
      launcher,
      'up',
      ...stack.flags,
    ]);
    expect(stdout).toContain(`WorkingDirectory: ${stack.home.root}\n`);
  },
);

test('a folder that has never run gets no unit', async () => {
  const { root } = homeAt(join(scratchFolder(), 'new'));
  expect(await commonsCommand(['unattended', '--home', root]).ended).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/^commons: .* has not run yet; .*\n$/),
  });
  expect(existsSync(root)).toBe(false);
});
