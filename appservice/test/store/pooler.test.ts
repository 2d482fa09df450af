// PostgreSQL behind the real PgBouncer, with its default settings.
import { chmodSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { administer, DATABASE_USER } from '../../src/stack/databases.ts';
import { postgresUser } from '../../src/stack/find-postgres.ts';
import { sharesSessions } from '../../src/store/pool.ts';
import { ReplicaSession } from '../../src/store/replicas.ts';
import { freePort, query, serveAlone, settingsFor } from '../support/alone.ts';
import { sharedCluster } from '../support/cluster.ts';
import { Command } from '../support/command.ts';
import { findPgBouncer } from '../support/find-tools.ts';
import { commonsCommand, emptyDatabase, ok, onCleanup, scratchFolder, until } from '../support/index.ts';

const MESSAGES = '/api/channels/blackboard_global/messages';

/** Returns a function that makes an empty database, and gives its URL through the pooler. */
async function startPooler(...settings: string[]): Promise<() => Promise<string>> {
  const [{ server }, port] = [sharedCluster(), await freePort()];
  // Under root it runs as `nobody`, who cannot enter a scratch folder.
  const folder = mkdtempSync(join(tmpdir(), 'pgbouncer-'));
  onCleanup(() => {
    rmSync(folder, { recursive: true });
  });
  chmodSync(folder, 0o755);
  const [users, ini] = [join(folder, 'users'), join(folder, 'pgbouncer.ini')];
  const lines = [
    ...['[databases]', `* = host=${server.host} port=${server.port}`, '[pgbouncer]'],
    ...[`listen_addr = ${server.host}`, `listen_port = ${port}`, 'unix_socket_dir ='],
    ...['auth_type = scram-sha-256', `auth_file = ${users}`, ...(postgresUser ? ['user = nobody'] : [])],
    ...settings,
  ];
  writeFileSync(users, `"${DATABASE_USER}" "${server.password}"\n`);
  writeFileSync(ini, `${lines.join('\n')}\n`);
  for (const file of [users, ini]) chmodSync(file, 0o644);
  const pooler = new Command([await findPgBouncer(), ini]);
  onCleanup(() => pooler.signal('SIGKILL'));

  const through = (url: string) => Object.assign(new URL(url), { port }).href;
  const first = through(await emptyDatabase());
  await until('PgBouncer', () => administer(first, 'SELECT').catch(() => false), {
    seen: () => pooler.output,
  });
  return async () => through(await emptyDatabase());
}

test('in session mode two replicas work as one, hand the lead over, and are backed up and restored', async () => {
  const newDatabase = await startPooler('pool_mode = session', 'default_pool_size = 30');
  const url = await newDatabase();
  const leader = await serveAlone(url);
  const follower = await serveAlone(url);
  const scout = await leader.agent('scout');
  const socket = await follower.as('scout', scout.token).connect();
  const said = Array.from({ length: 20 }, (_, index) => `Line ${index}`);
  await Promise.all(said.map((content) => ok(scout.post(MESSAGES, { content }))));
  for (const content of said) await socket.waitFor({ type: 'message', message: { content } });

  await leader.stop();
  await until('a new leader', async () => {
    const held =
      "SELECT FROM pg_locks JOIN pg_database d ON d.oid = database WHERE datname = current_database() AND locktype = 'advisory' AND objid = 2";
    return (await query(url, held)).length === 1;
  });

  const [backup, restored] = [join(scratchFolder(), 'backup'), await newDatabase()];
  const run = async (command: string, database: string) =>
    commonsCommand([command, backup, '--config', emptyConfig()], {
      env: settingsFor(database, await freePort()),
    }).ended;
  expect(await run('backup', url)).toMatchObject({ code: 0 });
  expect(await run('restore', restored)).toMatchObject({ code: 0 });
  expect(await query(restored, "SELECT FROM channel_messages WHERE sender_id = 'scout'")).toHaveLength(20);
  expect((await follower.stop()).stdout).toMatch(/this replica follows[^]*this replica leads/);
});

function emptyConfig(): string {
  const file = join(scratchFolder(), 'commons.yaml');
  writeFileSync(file, '{}\n');
  return file;
}

test('in session mode a replica hears the others, and not itself', async () => {
  const url = await (await startPooler('pool_mode = session'))();
  const heard: string[] = [];
  const one = new ReplicaSession(url, (text) => heard.push(text), Boolean);
  const other = new ReplicaSession(url, Boolean, Boolean);
  for (const session of [one, other]) {
    onCleanup(session.close.bind(session));
    await session.open();
  }
  await one.say(['its own']);
  await other.say(["the other's"]);
  await until('a notification', () => heard.includes("the other's"));
  expect(heard).toEqual(["the other's"]);
});

test('transaction mode is refused with its remedy, before anything is stored', async () => {
  const url = await (await startPooler('pool_mode = transaction'))();
  const env = { ...settingsFor(url, await freePort()), COMMONS_BACKUP_BEFORE_MIGRATION: 'skip' };
  const run = (...args: string[]) => commonsCommand([...args, '--config', emptyConfig()], { env }).ended;
  for (const args of [['serve'], ['backup', join(scratchFolder(), 'backup')]]) {
    expect(await run(...args)).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/^commons: .*transaction mode.*pool_mode to session.*\n$/),
    });
  }
  expect((await run('doctor')).stdout).toMatch(/database .*transaction mode/);
  expect(await query(url, "SELECT FROM pg_tables WHERE schemaname = 'public'")).toEqual([]);
});

test.each([
  ['takes its sessions in turn', ['pool_mode = transaction', 'server_round_robin = 1']],
  ['is in statement mode', ['pool_mode = statement']],
])('a pooler that %s is found out too', async (_, settings) => {
  const url = await (await startPooler(...settings))();
  // This fills its pool with several sessions.
  await Promise.all([1, 2, 3].map(() => query(url, 'SELECT pg_sleep(0.2)')));
  expect(await sharesSessions(url)).toBe(true);
});
