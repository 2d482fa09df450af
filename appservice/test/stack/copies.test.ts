import { execFileSync } from 'node:child_process';
import { readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from '@jest/globals';
import { type Connection, readConnection } from '../../src/stack/connection.ts';
import { type Home, makeHome } from '../../src/stack/home.ts';
import { Api, commonsCommand, ok, scratchFolder, until } from '../support/index.ts';
import { localStack, logIn, READY, stillRunning } from './local-stack.ts';

let original: Awaited<ReturnType<typeof localStack>>;
let connection: Connection;
let pids: number[];

beforeAll(async () => {
  original = await localStack();
  const settings =
    'backup: { before_migration: try }\nsynapse: { extra_settings: { allow_guest_access: no } }\n';
  writeFileSync(makeHome(original.home.root).config, settings);
  await original.up().prints(READY);
  connection = readConnection(original.home.root);
  pids = original.pids();
});

const run = ({ root }: Pick<Home, 'root'>, ...args: string[]) =>
  commonsCommand([...args, '--home', root]).ended;

/** The processes are paused meanwhile, so that the copy is as consistent as a snapshot of the disk. */
async function copyOfOriginal() {
  const copy = await localStack('the copy');
  const postgres = Number(pids[0]);
  const backends = readFileSync(`/proc/${postgres}/task/${postgres}/children`, 'utf8')
    .trim()
    .split(' ')
    .map(Number);
  const signalAll = (signal: NodeJS.Signals) => {
    for (const pid of stillRunning([...pids, ...backends])) process.kill(pid, signal);
  };
  signalAll('SIGSTOP');
  try {
    execFileSync('cp', ['-a', original.home.root, copy.home.root]);
  } finally {
    signalAll('SIGCONT');
  }
  return copy;
}

const statusOfAgent = async ({ api_url, admin_token }: Connection, id: string) =>
  (await new Api(api_url, admin_token).get(`/api/instances/${id}`)).status;

async function expectOriginalUndisturbed(): Promise<void> {
  expect(original.pids()).toEqual(pids);
  expect(stillRunning(pids)).toHaveLength(3);
  expect((await fetch(`${connection.api_url}/readyz`)).status).toBe(200);
  expect(readConnection(original.home.root)).toEqual(connection);
}

test('a person who creates a room is listed as its admin, and guests stay out', async () => {
  const operator = await logIn(connection.homeserver_url, connection.human);
  const { room_id } = await ok(operator.post<{ room_id: string }>('/_matrix/client/v3/createRoom', {}));
  expect(
    await ok(operator.get(`/_matrix/client/v3/rooms/${room_id}/state/m.room.power_levels`)),
  ).toMatchObject({
    users: { [connection.human.user_id]: 100 },
  });
  expect(
    await new Api(connection.homeserver_url).post('/_matrix/client/v3/register?kind=guest', {}),
  ).toMatchObject({
    status: 403,
    body: { error: 'Guest access is disabled' },
  });
});

test('commands that would reach the original through a copy are refused', async () => {
  const { home } = await copyOfOriginal();
  const reason = `is a copy that was made while ${original.home.root} was running`;
  for (const args of [['agent', 'add', 'stray'], ['admin-token', 'rotate'], ['mcp'], ['demo']])
    expect(await run(home, ...args)).toMatchObject({ code: 1, stderr: expect.stringContaining(reason) });
  expect(await run(home, 'doctor')).toMatchObject({ code: 1, stdout: expect.stringContaining(reason) });
  expect((await run(home, 'federation', 'allow', 'example.org')).stdout).toContain('next start');
  expect(await statusOfAgent(connection, 'stray')).toBe(404);

  // `verify` starts the copy's own servers, and finds that the original has their ports.
  expect((await run(home, 'verify')).stderr).toMatch(/may be inconsistent[^]*is in use; .*--base-port/);
  expect((await run(home, 'doctor')).stdout).toContain('something else listens on its port');
  await expectOriginalUndisturbed();
});

test('a link to the folder is the folder', async () => {
  const root = join(scratchFolder(), 'link');
  symlinkSync(original.home.root, root);
  expect(await run({ root }, 'agent', 'add', 'linked')).toMatchObject({ code: 0 });
  expect(await statusOfAgent(connection, 'linked')).toBe(200);
});

test("a copy of a folder that records no owner is refused too, and its backup holds the copy's data", async () => {
  const { home } = await copyOfOriginal();
  rmSync(home.owner);
  expect((await run(home, 'agent', 'add', 'stray')).stderr).toContain('is a copy');
  const backup = join(scratchFolder(), 'backup');
  expect(await run(home, 'backup', backup)).toMatchObject({ code: 0 });
  // Only a PostgreSQL that ran on the copy can have logged this there.
  expect(readFileSync(join(home.logs, 'postgres.log'), 'utf8')).toContain('automatic recovery in progress');
  await expectOriginalUndisturbed();
});

test('a copy starts beside the original, and is not taken for running once it has been killed', async () => {
  const copy = await copyOfOriginal();
  const up = copy.up();
  await up.prints(READY);
  expect(await run(copy.home, 'agent', 'add', 'twin')).toMatchObject({ code: 0 });
  expect(await statusOfAgent(readConnection(copy.home.root), 'twin')).toBe(200);
  expect(await statusOfAgent(connection, 'twin')).toBe(404);

  const copyPids = copy.pids();
  await up.signal('SIGKILL');
  await until('its processes to end', () => stillRunning(copyPids).length === 0);
  expect((await run(copy.home, 'agent', 'add', 'twin')).stderr).toContain('no Commons is running');
  await expectOriginalUndisturbed();
});
