// SQL logins beside `commons serve`, whose database user is no superuser. recovery/home.test.ts has those of a data folder.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import pg from 'pg';
import { COLUMNS } from '../../../src/features/research/columns.ts';
import { DATASETS } from '../../../src/features/research/schemas.ts';
import { setViewsAside } from '../../../src/features/research/views.ts';
import { databaseUrl } from '../../../src/stack/databases.ts';
import { closeDatabase, openDatabase } from '../../../src/store/database.ts';
import { type MakeWay, migrate } from '../../../src/store/migrations.ts';
import { freePort, query, serveAlone, settingsFor } from '../../support/alone.ts';
import { say } from '../../support/channel-steps.ts';
import { commonsCommand, ok, onCleanup, scratchFolder, startCluster } from '../../support/index.ts';

const BOARD = { path: '/api/channels/blackboard_global' };

const inDatabase = (url: string, name: string) => new URL(`/${name}`, url).href;

async function inTransaction(url: string) {
  const client = new pg.Client(url).on('error', () => undefined);
  await client.connect();
  await client.query('BEGIN; SELECT FROM reactions');
  return client;
}

test('a login reads its views and nothing else, through a migration and a backup, until it is removed', async () => {
  // A server of its own, since the test closes every database on it.
  const cluster = await startCluster({ durable: false });
  onCleanup(() => cluster.stop());
  const asSuperuser = (sql: string) => query(databaseUrl(cluster.server, 'postgres'), sql);
  await asSuperuser("CREATE ROLE lab LOGIN PASSWORD 'lab'");
  for (const name of ['chat', 'restored']) await asSuperuser(`CREATE DATABASE ${name} OWNER lab`);
  await asSuperuser('CREATE DATABASE synapse');
  const database = `postgres://lab:lab@${cluster.server.host}:${cluster.server.port}/chat`;

  // Without a key, direct messages are plain text in their table.
  const service = await serveAlone(database);
  const [scout, sage] = [await service.agent('scout'), await service.agent('sage')];
  const metadata = { consciousness_state: { phase: 2, uncertainty_level: 0.4 } };
  await say(scout, BOARD, 'in public', { metadata });
  const team = await ok(scout.post('/api/channels', { channel_type: 'team', name: 'Team' }));
  await say(scout, { path: `/api/channels/${String(team.channel_id)}` }, 'in private', { metadata });
  const direct = await ok(scout.post('/api/dm', { to_instance_id: 'sage', content: 'a secret', metadata }));
  const card = await ok(scout.post('/api/patterns', { name: 'Clocks', description: 'Check them' }));
  for (const { message_id } of [card, direct])
    await ok(sage.post(`/api/messages/${String(message_id)}/reactions`, { reaction_type: 'resonance' }));
  await ok(sage.post('/api/instances/sage/heartbeat', { current_phase: 1 }));
  const exported = await ok(sage.get<string>('/api/states/export?format=jsonl&channel_id=blackboard_global'));
  await service.stop();

  const folder = scratchFolder();
  const config = join(folder, 'commons.yaml');
  writeFileSync(config, 'log: { level: info }');
  const port = await freePort();
  const run = (args: string[], url = database) =>
    commonsCommand([...args, '--config', config, '--json'], { env: settingsFor(url, port) }).ended;
  const login = (...args: string[]) => run(['research', 'login', ...args]);
  const add = async (...args: string[]) => {
    const { stdout, stderr } = await login('add', ...args);
    expect(stderr).toBe('');
    return (JSON.parse(stdout) as { url: string }).url;
  };

  // Each refusal gives the statements that mend it.
  for (const statement of ['ALTER ROLE lab CREATEROLE;', 'REVOKE CONNECT ON DATABASE synapse FROM PUBLIC;']) {
    const { code, stderr } = await login('add', 'ada');
    expect([code, stderr]).toEqual([1, expect.stringContaining(statement)]);
    await query(
      databaseUrl(cluster.server, 'chat'),
      stderr.slice(stderr.search(/ALTER|GRANT CREATE|REVOKE/)),
    );
  }
  const [ada, grace] = [await add('ada'), await add('grace', '--private-channels')];

  const said = "SELECT content FROM messages WHERE message_type = 'text' ORDER BY time";
  expect(await query(ada, said)).toEqual([{ content: 'in public' }]);
  expect(await query(grace, said)).toEqual([{ content: 'in public' }, { content: 'in private' }]);
  expect(await query(grace, 'SELECT instance_id, channel_id, phase FROM states ORDER BY time')).toEqual([
    { instance_id: 'scout', channel_id: 'blackboard_global', phase: 2 },
    { instance_id: 'scout', channel_id: team.channel_id, phase: 2 },
    { instance_id: 'sage', channel_id: null, phase: 1 },
  ]);
  const [state] = await query(ada, "SELECT * FROM states WHERE instance_id = 'scout'");
  expect(`${JSON.stringify(state)}\n`).toBe(exported);
  expect(await query(database, "SELECT FROM message_reactions WHERE instance_id = 'system'")).not.toEqual([]);
  for (const view of ['reactions', 'votes'])
    expect(await query(grace, `SELECT instance_id, message_id FROM ${view}`)).toEqual([
      { instance_id: 'sage', message_id: card.message_id },
    ]);
  for (const view of DATASETS)
    expect(Object.keys((await query(ada, `SELECT * FROM ${view}`))[0] ?? {})).toEqual(
      Object.keys(COLUMNS[view]),
    );
  expect(await query(grace, "SELECT FROM channels WHERE channel_type = 'dm'")).toEqual([]);
  // The cast would fail on a hidden row, and quote it.
  expect(
    await query(grace, "SELECT FROM messages WHERE CASE WHEN content = 'a secret' THEN content::int END = 1"),
  ).toEqual([]);

  const tables = await query(
    database,
    "SELECT table_name FROM information_schema.tables WHERE table_schema = 'public'",
  );
  for (const sql of [
    ...tables.map(({ table_name }) => `SELECT FROM public.${String(table_name)}`),
    'SELECT FROM commons_research_grace.messages',
    'DELETE FROM channels',
    'CREATE TABLE notes ()',
    'CREATE TABLE public.notes ()',
    'CREATE TEMPORARY TABLE notes ()',
    'CREATE SCHEMA notes',
    'CALL public.link_states_to_messages()',
  ]) {
    await expect(
      query(ada, `BEGIN READ WRITE; SET search_path = commons_research_ada, public; ${sql}`),
    ).rejects.toThrow('permission denied');
  }
  for (const name of ['synapse', 'postgres'])
    await expect(query(inDatabase(ada, name), 'SELECT')).rejects.toThrow('permission denied');

  const reading = await inTransaction(ada);
  const laterMigration: MakeWay = async (sql) => {
    await sql('ALTER TABLE message_reactions ALTER reaction_type TYPE text');
    return () => Promise.resolve();
  };
  const db = openDatabase(database, { key: null, other_keys: [] }, () => undefined);
  await migrate(db, [setViewsAside, laterMigration]).finally(() => closeDatabase(db));
  await expect(reading.query('SELECT')).rejects.toThrow();
  expect(await query(ada, 'SELECT reaction_type FROM reactions')).toEqual([{ reaction_type: 'resonance' }]);

  const [backup, restored] = [join(folder, 'backup'), inDatabase(database, 'restored')];
  expect(await run(['backup', backup])).toMatchObject({ code: 0, stderr: '' });
  expect(await run(['restore', backup], restored)).toMatchObject({ code: 0, stderr: '' });
  expect(await query(restored, "SELECT FROM pg_namespace WHERE nspname LIKE '%research%'")).toEqual([]);

  const open = await inTransaction(ada);
  expect(await login('remove', 'ada')).toMatchObject({ code: 0, stderr: '' });
  await expect(open.query('SELECT')).rejects.toThrow();
  await expect(query(ada, 'SELECT')).rejects.toThrow('password authentication failed');
  expect(JSON.parse((await login('list')).stdout)).toEqual({
    logins: [{ role: 'commons_research_grace', scope: 'public and private channels' }],
  });
}, 300_000);
