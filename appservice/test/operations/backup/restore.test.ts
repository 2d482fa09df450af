import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import type { MessageView, Sent } from '../../../src/domain/schemas/views.ts';
import type { CreatedWebhook } from '../../../src/features/webhooks/schemas.ts';
import { runningServer } from '../../../src/operations/backup/pg-tools.ts';
import { readConnection } from '../../../src/stack/connection.ts';
import { databaseUrl } from '../../../src/stack/databases.ts';
import { readInstallation } from '../../../src/stack/installation.ts';
import { readProcessRecord } from '../../../src/stack/process-records.ts';
import { localStack, logIn, READY } from '../../stack/local-stack.ts';
import { dumpOf, query } from '../../support/alone.ts';
import {
  Api,
  commonsCommand,
  eventually,
  ok,
  type RoomEvent,
  scratchFolder,
  until,
} from '../../support/index.ts';

type Stack = Awaited<ReturnType<typeof localStack>>;

const BOARD = '/api/channels/blackboard_global';

const run = (stack: Stack, ...args: string[]) => commonsCommand([...args, '--home', stack.home.root]).ended;

async function succeed(stack: Stack, ...args: string[]): Promise<string> {
  const outcome = await run(stack, ...args);
  expect(outcome).toMatchObject({ code: 0, stderr: '' });
  return outcome.stdout;
}

async function start(stack: Stack) {
  const up = stack.up();
  await up.prints(READY);
  const connection = readConnection(stack.home.root);
  const admin = new Api(connection.api_url, connection.admin_token);
  const relayed = () =>
    until('an empty outbox', async () => (await ok(admin.get('/api/relay'))).pending === 0, {
      timeoutMs: 180_000,
    });
  return { ...connection, admin, relayed, stop: () => up.signal('SIGTERM') };
}

const databaseOf = ({ home }: Stack, name: string) => databaseUrl(runningServer(home), name);

test('a data folder is backed up while it runs and while it does not, and comes back whole', async () => {
  const [first, second] = [await localStack(), await localStack()];
  let commons = await start(first);
  const registration = { instance_id: 'scout', instance_name: 'Scout', instance_type: 'agent' };
  const { token } = await ok(commons.admin.post<{ token: string }>('/api/instances', registration));
  const scout = () => new Api(commons.api_url, token);
  const file = await ok(
    scout().post<Sent>(`${BOARD}/files?name=map.txt`, Buffer.from('a map'), { 'content-type': 'text/plain' }),
  );
  await ok(scout().post('/api/dm', { to_instance_id: commons.human.user_id, content: 'the pearl' }));
  const add = async (instance_id: string) =>
    (
      await ok(
        commons.admin.post<{ token: string }>('/api/instances', {
          ...registration,
          instance_id,
          instance_name: instance_id,
        }),
      )
    ).token;
  const [leaked, gone] = [await add('leaky'), await add('gone')];
  const addPerson = (name: string) => ok(commons.admin.post<typeof commons.human>('/api/people', { name }));
  const [careless, leaver] = [await addPerson('careless'), await addPerson('leaver')];
  const carelessSession = await logIn(commons.homeserver_url, careless);
  await ok(new Api(commons.api_url, gone).post(`${BOARD}/messages`, { content: 'regretted' }));
  const addWebhook = (name: string) => ok(commons.admin.post<CreatedWebhook>(`${BOARD}/webhooks`, { name }));
  const [keptHook, revokedHook] = [await addWebhook('Kept'), await addWebhook('Revoked')];
  for (const id of ['agent_reasoning', 'agent_evaluation'])
    await ok(commons.admin.put(`/api/instances/${id}/webhook`, { url: `${commons.api_url}/healthz` }));
  const { cursor } = await ok(scout().get<{ cursor: string }>('/api/events'));
  await commons.relayed();
  writeFileSync(first.home.config, 'patterns:\n  threshold: 7\n');

  // Messages are acknowledged up to the backup's start, and go on after it, so that some still wait in the outbox.
  const acknowledged: string[] = [];
  const quiet = new AbortController();
  const chatter = (async () => {
    while (!quiet.signal.aborted && acknowledged.length < 60) {
      const content = `chatter ${acknowledged.length}`;
      await ok(scout().post(`${BOARD}/messages`, { content }));
      acknowledged.push(content);
    }
  })();
  await until('some chatter', () => acknowledged.length > 20);
  const owed = [...acknowledged];
  const live = join(scratchFolder(), 'live');
  await succeed(first, 'backup', live);
  quiet.abort();
  await chatter;
  expect((await run(first, 'restore', live, '--replace')).stderr).toContain('stop it first');
  await commons.relayed();

  // All this happens after the backup.
  await ok(commons.admin.delete('/api/instances/leaky/tokens'));
  await ok(commons.admin.post('/api/instances/gone/erasure'));
  await ok(commons.admin.delete('/api/agents/gone'));
  await ok(commons.admin.delete('/api/people/leaver'));
  await ok(commons.admin.delete(`${BOARD}/webhooks/${revokedHook.webhook_id}`));
  await ok(commons.admin.delete('/api/instances/agent_evaluation/webhook'));
  const reset = await ok(commons.admin.post<typeof careless>('/api/people/careless/password'));
  await logIn(commons.homeserver_url, reset);
  const retiredAdmin = commons.admin_token;
  await succeed(first, 'admin-token', 'rotate');
  await commons.stop();

  async function expectWhole(stack: Stack, said: string[]): Promise<void> {
    await commons.relayed();
    const { room_id: room } = await ok(scout().get<{ room_id: string }>(BOARD));
    const person = await logIn(commons.homeserver_url, commons.human);
    await eventually(async () => {
      const { chunk } = await ok(
        person.get<{ chunk: RoomEvent[] }>(`/_matrix/client/v3/rooms/${room}/messages?dir=f&limit=1000`),
      );
      const inMatrix = chunk
        .map((event) => String(event.content.body))
        .filter((text) => text.startsWith('chatter'));
      const { messages } = await ok(
        scout().get<{ messages: MessageView[] }>(`${BOARD}/messages?q=chatter&page_size=200`),
      );
      expect(messages.map((one) => one.content).reverse()).toEqual(inMatrix);
      expect(inMatrix).toEqual(acknowledged.slice(0, Math.max(said.length, inMatrix.length)));
    });
    expect(await ok(scout().get(`/api/messages/${file.message_id}/file`))).toBe('a map');
    expect(await ok(scout().get(`/api/dm/${commons.human.user_id}`))).toMatchObject({
      messages: [{ content: 'the pearl' }],
    });
    expect(await dumpOf(databaseOf(stack, 'commons'))).not.toContain('pearl');
    expect(await ok(scout().get(BOARD))).toMatchObject({ pattern_threshold: 7 });
    expect((await scout().get(`/api/events?since=${cursor}`)).body).toMatchObject({
      error: { code: 'cursor_expired' },
    });
  }

  expect(await succeed(second, 'restore', live)).toContain('cannot know what has happened since');
  commons = await start(second);
  await expectWhole(second, owed);

  expect(JSON.parse(await succeed(second, 'key', 'rotate', '--json'))).toEqual({
    key_id: expect.any(String),
  });
  expect((await run(second, 'key', 'prune')).stderr).toContain('still running with an old key');
  await commons.stop();

  // Stopped, and onto a folder that holds a Commons.
  const { folder: stopped } = JSON.parse(await succeed(first, 'backup', '--json')) as { folder: string };
  expect(readProcessRecord(first.home, 'postgres')).toBeUndefined();
  expect((await run(first, 'restore', stopped)).stderr).toContain('--replace');
  const damaged = readFileSync(join(stopped, 'commons.dump'));
  writeFileSync(join(stopped, 'commons.dump'), damaged.subarray(0, damaged.length / 2));
  expect((await run(first, 'restore', stopped, '--replace')).stderr).toMatch(/^commons: pg_restore: error/);
  expect(readdirSync(first.home.backups)).toHaveLength(1);
  writeFileSync(join(stopped, 'commons.dump'), damaged);
  const aside = /now in (.*)/.exec(await succeed(first, 'restore', stopped, '--replace'))?.[1] ?? '';
  expect(existsSync(join(aside, 'postgres/data/PG_VERSION'))).toBe(true);

  // Only the backup that has just been restored knows who was shut out after the earlier one.
  expect(JSON.parse(await succeed(first, 'restore', live, '--replace', '--json'))).toMatchObject({
    reapplied: {
      tokens: 2,
      passwords: 2,
      removed: expect.arrayContaining(['gone', leaver.user_id]),
      erased: ['gone'],
    },
  });
  commons = await start(first);
  for (const token of [leaked, gone, retiredAdmin])
    expect((await new Api(commons.api_url, token).get('/api/me')).status).toBe(401);
  expect((await carelessSession.get('/_matrix/client/v3/account/whoami')).status).toBe(401);
  const statusOf = async ({ url }: CreatedWebhook) => (await new Api(url).post('', { text: 'News' })).status;
  expect([await statusOf(keptHook), await statusOf(revokedHook)]).toEqual([200, 404]);
  expect((await ok(commons.admin.get('/api/outgoing-webhooks'))).webhooks).toMatchObject([
    { instance_id: 'agent_reasoning' },
  ]);
  for (const login of [careless, leaver])
    await expect(logIn(commons.homeserver_url, login)).rejects.toThrow('403');
  await logIn(commons.homeserver_url, reset);
  expect(await ok(commons.admin.get('/api/instances/gone'))).toHaveProperty('removed_at');
  await eventually(async () => {
    expect(await ok(commons.admin.get('/api/instances/gone/erasure'))).toMatchObject({ stage: 'done' });
    expect(JSON.stringify(await ok(commons.admin.get(`${BOARD}/members`)))).not.toContain(leaver.user_id);
  });
  expect(await dumpOf(databaseOf(first, 'commons'))).not.toContain('regretted');
  await expectWhole(first, owed);
  await commons.stop();

  // The next start takes up the rotated key. As if an older Synapse had last run there, it takes a backup first.
  writeFileSync(second.home.versions, JSON.stringify({ format: 1, commons: '0.0.1', synapse: '1.100.0' }));
  commons = await start(second);
  expect(readFileSync(join(second.home.logs, 'supervisor.log'), 'utf8')).toMatch(
    /Backing up to .*before-upgrade-from-.*synapse-1\.100\.0[^]*Starting Synapse/,
  );
  await until('the old key to be unused', async () => (await run(second, 'key', 'prune')).code === 0);
  expect(readInstallation(second.home)?.encryption.other_keys).toEqual([]);
  await commons.stop();
  rmSync(second.home.backups, { recursive: true });
  commons = await start(second);
  expect(existsSync(second.home.backups)).toBe(false);
  await expectWhole(second, owed);
  expect(await query(databaseOf(second, 'commons'), 'SELECT FROM outbox')).toEqual([]);
  await commons.stop();
}, 900_000);
