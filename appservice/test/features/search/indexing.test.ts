// Whatever happens to a message reaches the index. The model is a scripted endpoint, so that it can be made to fail.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from '@jest/globals';
import type { Sent } from '../../../src/domain/schemas/views.ts';
import { homeAt } from '../../../src/stack/home.ts';
import { keyIdOf } from '../../../src/store/keyring.ts';
import { dumpOf, query, serveAlone, settingsFor, freePort } from '../../support/alone.ts';
import { contents, heard, openChannel, type Place, say } from '../../support/channel-steps.ts';
import {
  type Agent,
  type Api,
  type Commons,
  commonsCommand,
  emptyDatabase,
  eventually,
  ok,
  onTestEnd,
  scratchFolder,
  startCommons,
  until,
} from '../../support/index.ts';
import { startReplica, through } from '../../support/replica.ts';
import { byMeaning, indexedFor } from '../../support/search.ts';
import { backwards, startEndpoint } from './endpoint.ts';

let endpoint: Awaited<ReturnType<typeof startEndpoint>>;
let commons: Commons;
let scout: Agent;
let place: Place;

const meant = async (word: string, reader: Api = scout) =>
  contents((await byMeaning(reader, backwards(word))).results);

const hasVectors = async (id: string) =>
  (
    await commons.sql(
      'SELECT FROM message_vectors JOIN channel_messages ON id = message WHERE message_id = $1',
      [id],
    )
  ).length > 0;

function answerWith(status: typeof endpoint.status): void {
  endpoint.status = status;
  onTestEnd(async () => {
    endpoint.status = () => 200;
    await indexedFor(scout);
  });
}

const withEndpoint = (model = 'mirror') => ({
  COMMONS_SEARCH_MODEL: model,
  COMMONS_SEARCH_URL: endpoint.url,
});

beforeAll(async () => {
  endpoint = await startEndpoint();
  commons = await startCommons({
    config: { search: { model: 'mirror', url: endpoint.url }, retention: { sweep_seconds: 0.5 } },
  });
  scout = await commons.agent('scout');
  place = await openChannel(scout, []);
  await indexedFor(scout);
});

test('an edit, a deletion and the end of a stream reach the index', async () => {
  const [edited, deleted] = [await say(scout, place, 'basalt'), await say(scout, place, 'marble')];
  const streamed = await say(scout, place, 'red', { stream: true });
  await indexedFor(scout);
  expect([await meant('basalt'), await meant('marble')]).toEqual([['basalt'], ['marble']]);

  await ok(scout.patch(`/api/messages/${edited}`, { content: 'granite' }));
  await ok(scout.delete(`/api/messages/${deleted}`));
  await ok(scout.post(`/api/messages/${streamed}/stream`, { text: ' sandstone', done: true }));
  expect([await meant('basalt'), await meant('marble'), await hasVectors(deleted)]).toEqual([[], [], false]);
  await indexedFor(scout);
  expect([await meant('granite'), await meant('sandstone')]).toEqual([['granite'], ['red sandstone']]);
});

test('a message counts as unindexed until it is embedded, and an edit meanwhile wins', async () => {
  const { promise: released, resolve: release } = Promise.withResolvers<number>();
  answerWith((texts) => (texts.includes('walnut') ? released : 200));
  const id = await say(scout, place, 'walnut');
  await until('the text to reach the model', () => endpoint.texts.includes('walnut'));
  expect(await byMeaning(scout, 'walnuts')).toMatchObject({
    results: [{ content: 'walnut' }],
    unindexed: 1,
    notice: expect.stringMatching(/^1 message is still being indexed/),
  });
  expect(await byMeaning(commons.admin, 'walnuts')).toMatchObject({ results: [], unindexed: 0 });

  await ok(scout.patch(`/api/messages/${id}`, { content: 'chestnut' }));
  release(200);
  await indexedFor(scout);
  expect([await meant('walnut'), await meant('chestnut')]).toEqual([[], ['chestnut']]);
});

test('retention, a purge and an erasure take the vectors too', async () => {
  const ada = await commons.person('ada');
  const [kept, purged] = [
    await openChannel(scout, [ada]),
    await openChannel(scout, [], { is_persistent: false }),
  ];
  const brief = await openChannel(scout, []);
  const words = ['expired', 'purged', 'erased'];
  await say(scout, brief, 'expired');
  await say(scout, purged, 'purged');
  await heard(scout, ada, kept, 'erased');
  await indexedFor(scout);
  const rows = await commons.sql(
    'SELECT message FROM message_vectors JOIN channel_messages ON id = message WHERE content = ANY ($1)',
    [words],
  );
  expect(rows).toHaveLength(3);

  await ok(scout.patch(brief.path, { retention_hours: 0.001 }));
  await ok(scout.delete(purged.path));
  await commons.relayed();
  await commons.sql(
    "UPDATE channels SET archive_confirmed_at = now() - interval '1 year' WHERE channel_id = $1",
    [purged.id],
  );
  await ok(commons.admin.post(`/api/instances/${ada.id}/erasure`));
  await eventually(async () => {
    const ids = rows.map(({ message }) => message);
    expect(await commons.sql('SELECT FROM message_vectors WHERE message = ANY ($1)', [ids])).toEqual([]);
  });
  for (const word of words)
    expect([await meant(word), (await byMeaning(scout, word)).results]).toEqual([[], []]);
});

test('while the endpoint fails, search goes by words and the operator learns why', async () => {
  answerWith(() => 401);
  await say(scout, place, 'juniper');
  await eventually(async () => {
    expect(await byMeaning(scout, 'juniper')).toMatchObject({
      results: [{ content: 'juniper' }],
      match: 'words',
      notice: expect.stringMatching(/not available at the moment\.$/),
      unindexed: 1,
    });
  });
  const config = homeAt(commons.folder).serviceConfig;
  const { stdout } = await commonsCommand(['doctor', '--config', config], { env: withEndpoint() }).ended;
  expect(stdout).toMatch(/search.*by words only.*answered 401/);

  endpoint.status = () => 200;
  await indexedFor(scout);
  expect(await meant('juniper')).toEqual(['juniper']);
});

test("the endpoint's key may be in the data folder's file of keys", async () => {
  writeFileSync(homeAt(commons.folder).keys, 'MIRROR_KEY=from-the-file\r\n');
  onTestEnd(() => indexedFor(scout));
  await commons.reconfigure({ search: { api_key_env: 'MIRROR_KEY' } });
  await indexedFor(scout);
  expect(endpoint.authorizations).toContain('Bearer from-the-file');
});

test('a text that the endpoint refuses holds up no other', async () => {
  answerWith((texts) => (texts.includes('hemlock') ? 400 : 200));
  for (const text of ['rosemary', 'hemlock', 'lavender']) await say(scout, place, text);
  await indexedFor(scout);
  expect([await meant('rosemary'), await meant('lavender')]).toEqual([['rosemary'], ['lavender']]);
});

test('a second replica sees every change at once, and embeds nothing twice', async () => {
  const replica = await startReplica(commons);
  onTestEnd(() => replica.service.stop());
  const there = through(replica, scout);
  await indexedFor(there);
  const id = await say(scout, place, 'cobalt');
  expect((await byMeaning(there, 'cobalts')).results).toMatchObject([{ message_id: id }]);
  await indexedFor(there);
  expect(await meant('cobalt', there)).toEqual(['cobalt']);
  expect(endpoint.texts.filter((text) => text === 'cobalt')).toHaveLength(1);
  await ok(there.delete(`/api/messages/${id}`));
  expect(await meant('cobalt')).toEqual([]);
});

test('a rebuilt database is indexed again', async () => {
  await say(scout, place, 'saffron');
  await commons.relayed();
  commons.restoreAfterTest();
  await commons.service.stop();
  const config = homeAt(commons.folder).serviceConfig;
  expect(await commonsCommand(['rebuild', '--replace', '--config', config]).ended).toMatchObject({ code: 0 });
  await commons.service.start();
  await indexedFor(scout);
  expect(await meant('saffron')).toEqual(['saffron']);
});

test('the vectors of a direct message and of an encrypted channel are encrypted, through a new key, a restore and a new model', async () => {
  const [OLD, NEW] = ['0ld'.repeat(12), 'n3w'.repeat(12)];
  let database = await emptyDatabase();
  const stored = () =>
    query(
      database,
      `SELECT model, length(vectors) AS plain, encode(substring(v.sealed FOR 6), 'hex') AS key
       FROM message_vectors v JOIN channel_messages ON id = message WHERE sender_id = 'writer'`,
    );
  async function serve(env: NodeJS.ProcessEnv, model: string, key: string): Promise<void> {
    const service = await serveAlone(database, {
      ...withEndpoint(model),
      COMMONS_ENCRYPTION_KEY: key,
      ...env,
    });
    const [side, stranger] = [service.as(sage.id, sage.token), service.as(other.id, other.token)];
    await eventually(async () => {
      expect(await stored()).toEqual(Array(2).fill({ model: `${model}/1024`, plain: 0, key: keyIdOf(key) }));
    });
    await indexedFor(side);
    expect([await meant('porcupine', side), await meant('porcupine', stranger)]).toEqual([['porcupine'], []]);
    expect([await meant('pangolin', side), await meant('pangolin', stranger)]).toEqual([['pangolin'], []]);
    expect(await dumpOf(database)).not.toMatch(/porcupin|pangolin/);
    await service.stop();
  }

  // It is written before there is a model, as in the data folder of an earlier release.
  const first = await serveAlone(database, { COMMONS_ENCRYPTION_KEY: OLD });
  const [writer, sage, other] = [
    await first.agent('writer'),
    await first.agent('sage'),
    await first.agent('other'),
  ];
  await ok(writer.post<Sent>('/api/dm', { to_instance_id: 'sage', content: 'porcupine' }));
  const vault = { channel_type: 'team', name: 'Vault', encrypted: true, initial_members: ['sage'] };
  const { channel_id } = await ok(writer.post<Sent>('/api/channels', vault));
  await ok(writer.post(`/api/channels/${channel_id}/messages`, { content: 'pangolin' }));
  await first.stop();
  await serve({ COMMONS_SEARCH_API_KEY_ENV: 'MIRROR_KEY', MIRROR_KEY: 'sesame\n' }, 'mirror', OLD);
  expect(endpoint.authorizations).toContain('Bearer sesame');
  await serve({ COMMONS_ENCRYPTION_OTHER_KEYS: `["${OLD}"]` }, 'mirror', NEW);

  const backup = join(scratchFolder(), 'backup');
  const run = async (command: string) =>
    commonsCommand([command, backup], {
      env: { ...settingsFor(database, await freePort()), COMMONS_ENCRYPTION_KEY: NEW },
    }).ended;
  expect(await run('backup')).toMatchObject({ code: 0 });
  database = await emptyDatabase();
  expect(await run('restore')).toMatchObject({ code: 0 });
  await serve({}, 'another', NEW);
});

test('until the index has read a long history, search goes by the words in the database, and says so', async () => {
  const database = await emptyDatabase();
  // With no model, the first search starts the index, so it cannot be ready for that one.
  const service = await serveAlone(database);
  const [writer, sage] = [await service.agent('writer'), await service.agent('sage')];
  await query(database, "SELECT setval(pg_get_serial_sequence('channel_messages', 'id'), 1000000)");
  await ok(writer.post('/api/dm', { to_instance_id: 'sage', content: 'A direct walrus' }));
  const team = { name: 'Closed', channel_type: 'team' };
  const { channel_id } = await ok(writer.post<{ channel_id: string }>('/api/channels', team));
  await ok(writer.post(`/api/channels/${channel_id}/messages`, { content: 'A private walrus' }));
  for (const content of ['The walrus sleeps', 'The walrus eats clams', 'A stuffed walrus', 'The seal'])
    await ok(writer.post('/api/channels/blackboard_global/messages', { content }));

  const q = 'what does the walrus eat? -stuffed';
  expect(await byMeaning(sage, q, { from: 'writer' })).toMatchObject({
    results: [
      { highlight: 'The <mark>walrus</mark> <mark>eats</mark> clams' },
      { content: 'The walrus sleeps' },
    ],
    match: 'words',
    notice: expect.stringMatching(/still being built.*without direct messages/),
  });
  await eventually(async () => {
    expect(contents((await byMeaning(sage, 'walrus')).results)).toContain('A direct walrus');
  });
  await service.stop();
});

test('a service that cannot fetch the local model starts, and says why it goes by words', async () => {
  const env = { COMMONS_SEARCH_MODEL: 'local', XDG_CACHE_HOME: scratchFolder(), HF_ENDPOINT: endpoint.url };
  const service = await serveAlone(await emptyDatabase(), env);
  await eventually(async () => {
    expect((await byMeaning(service.admin, 'anything')).notice).toMatch(
      /by words only.*127\.0\.0\.1.* answered 404/,
    );
  });
  await service.stop();
});
