// docs/guides/existing-synapse.md, followed on a Synapse that we did not configure,
// and `commons doctor` on what can break.
import { randomBytes } from 'node:crypto';
import { copyFileSync, readFileSync, writeFileSync } from 'node:fs';
import { userInfo } from 'node:os';
import { join } from 'node:path';
import { beforeAll, beforeEach, describe, expect, test } from '@jest/globals';
import pg from 'pg';
import { loadConfig } from '../../../src/config/load.ts';
import type { PartialConfig } from '../../../src/config/settings.ts';
import { NOT_ALLOWED } from '../../../src/domain/allowed-people.ts';
import type { Sent } from '../../../src/domain/schemas/views.ts';
import type { PatternView } from '../../../src/features/patterns/schemas.ts';
import { examine } from '../../../src/operations/doctor/examine.ts';
import type { Finding } from '../../../src/operations/doctor/finding.ts';
import { administer, databaseUrl } from '../../../src/stack/databases.ts';
import { ack, nextItem, take } from '../../support/agent-steps.ts';
import { Agent } from '../../support/agent.ts';
import { sharedCluster } from '../../support/cluster.ts';
import type { Command } from '../../support/command.ts';
import {
  Api,
  AppserviceApi,
  commonsCommand,
  eventually,
  ok,
  onCleanup,
  onTestEnd,
  scratchFolder,
  until,
} from '../../support/index.ts';
import { BLACKBOARD, eventOf, heard, roomOf, say, texts } from '../../support/message-steps.ts';
import { Person } from '../../support/person.ts';
import { reservePorts } from '../../support/ports.ts';
import { readerOf } from './guide.ts';
import { editYaml, stockSynapse } from './stock-synapse.ts';

const SERVER = 'stock.test';
const BOT = `@_ai:${SERVER}`;
const RESONANCE = '🌀 resonance';

let synapse: Awaited<ReturnType<typeof stockSynapse>>;
let reader: Awaited<ReturnType<typeof readerOf>>;
let url: string;
let unusedUrl: string;
let configFile: string;
let serve: () => Command;
let service: Command;
let scout: Agent;
/** The operator, two who are on the list, and one who is not. */
let ada: Person, grace: Person, alan: Person, eve: Person;
let blackboard: string;
let onTheWay: Awaited<ReturnType<typeof followGuide>>;

const config = () => loadConfig({ file: configFile, env: {} });
const admin = () => new Api(url, config().api.admin_token);
const newDatabaseUrl = () => databaseUrl(sharedCluster().server, `guide_${randomBytes(6).toString('hex')}`);

async function startService(): Promise<void> {
  service = serve();
  await service.prints(/listening/);
  await until('the default rooms', async () => (await new Api(url).get('/readyz')).status === 200);
}

async function restartService(): Promise<void> {
  await service.signal('SIGTERM');
  await startService();
}

/** Puts these files back as they are now when the test ends. */
function restoreFiles(...files: string[]): void {
  for (const file of files) {
    const text = readFileSync(file);
    onTestEnd(() => {
      writeFileSync(file, text);
    });
  }
}

/** The findings by check, for the guide's config with these changes. */
async function doctor(changes: PartialConfig = {}, registration?: string): Promise<Record<string, Finding>> {
  const file = join(scratchFolder(), 'commons.yaml');
  copyFileSync(configFile, file);
  editYaml(file, (document) => {
    for (const [section, values] of Object.entries<object>(changes))
      for (const [key, value] of Object.entries(values)) document.setIn([section, key], value);
  });
  const findings = await examine({ home: '', config: file, registration });
  return Object.fromEntries(findings.map((finding) => [finding.check, finding]));
}

const found = (status: Finding['status'], detail: string, fix: string) => ({
  status,
  detail: expect.stringContaining(detail),
  fix: expect.stringContaining(fix),
});

async function sql(text: string): Promise<void> {
  const client = new pg.Client(config().database.url);
  await client.connect();
  await client.query(text).finally(() => client.end());
}

async function signIn({ id, http }: Person) {
  const path = `/_matrix/client/v3/user/${id}/openid/request_token`;
  const { access_token } = await ok(http.post<{ access_token: string }>(path, {}));
  return new Api(url, access_token).post<{ token: string }>('/api/session');
}

/** By the client API alone, since the SDK would wait to see a membership that may not last. Agents' joins can use up a room's limit. */
const enter = (person: Person, room: string) =>
  until('the join', () => ok(person.http.post(`/_matrix/client/v3/join/${encodeURIComponent(room)}`, {})));

const turnedAway = (room_id: string, state_key: string, sender: string) => ({
  room_id,
  state_key,
  sender,
  content: { membership: 'leave', reason: NOT_ALLOWED },
});

async function propose(name: string) {
  const sent = await ok(scout.post<Required<Sent>>('/api/patterns', { name, description: 'It recurs.' }));
  const read = () => ok(scout.get<PatternView>(`/api/patterns/${sent.pattern_id}`));
  return { card: await eventOf(scout, sent), read };
}

/** Runs the guide's steps, and gives what the doctor said between them and what the last two printed. */
async function followGuide() {
  await reader.step();
  await reader.step();
  const withoutSecrets = await doctor();
  await reader.step();
  await reader.step();
  const beforeRestart = await doctor();
  await synapse.server.restart();
  const beforeServing = await doctor();
  serve = reader.lasting();
  await startService();
  return {
    withoutSecrets,
    beforeRestart,
    beforeServing,
    report: await reader.step(),
    added: await reader.step(),
  };
}

async function enterBlackboard(): Promise<void> {
  for (const person of [ada, grace, alan]) await enter(person, `#_ai_${BLACKBOARD}:${SERVER}`);
}

beforeAll(async () => {
  const ports = await reservePorts();
  [url, unusedUrl] = [`http://127.0.0.1:${ports.base + 1}`, `http://127.0.0.1:${ports.base + 2}`];
  synapse = await stockSynapse(SERVER, ports.base);
  const database = newDatabaseUrl();
  reader = await readerOf('docs/guides/existing-synapse.md', {
    SERVER_NAME: SERVER,
    SYNAPSE_URL: synapse.url,
    SYNAPSE_DIR: synapse.folder,
    SYNAPSE_USER: userInfo().username,
    DATABASE: new URL(database).pathname.slice(1),
    DATABASE_URL: database,
    PORT: String(ports.base + 1),
  });
  configFile = join(reader.cwd, 'commons.yaml');
  await synapse.server.start();
  const sessions = await Promise.all(['ada', 'grace', 'alan', 'eve'].map(synapse.register));
  onTheWay = await followGuide();

  scout = new Agent(url, /^Token +(\S+)/m.exec(onTheWay.added)?.[1] ?? '', 'scout', `@_ai_scout:${SERVER}`);
  const people = await Promise.all(sessions.map((session) => Person.start(synapse.url, session)));
  [ada, grace, alan, eve] = people as [Person, Person, Person, Person];
  onCleanup(() => {
    scout.disconnect();
    for (const person of people) person.client.stopClient();
  });
  blackboard = await roomOf(scout, BLACKBOARD);
  await enterBlackboard();
  // The doctor can tell a wrong key only by a record that is encrypted.
  await ok(scout.post('/api/dm', { to_instance_id: 'agent_reasoning', content: 'In confidence' }));
}, 400_000);

beforeEach(async () => {
  for (const item of await take(scout, 'peek=true')) await ack(scout, item);
});

test('the guide attaches the Commons, and on the way the doctor names what is still to do', () => {
  const { withoutSecrets, beforeRestart, beforeServing, report, added } = onTheWay;
  expect(withoutSecrets).toEqual({
    config: { check: 'config', ...found('wrong', 'as_token is required', '--generate-secrets') },
  });
  expect(beforeRestart).toMatchObject({
    database: { status: 'ok' },
    migrations: found('warning', 'empty', 'first start'),
    registration: found('wrong', 'as_token', 'restart Synapse'),
    pushes: { status: 'skipped' },
  });
  expect(beforeServing).toMatchObject({
    registration: { status: 'ok' },
    pushes: found('wrong', 'cannot reach the Commons', 'appservice.url'),
    rooms: found('warning', 'does not exist', 'service'),
    service: found('wrong', 'ECONNREFUSED', 'commons serve'),
  });
  expect(report.match(/^(?!ok)[a-z]+ +[a-z]+/gm)).toEqual(['unavailable  purging']);
  expect(report).toMatch(/Nothing is wrong\.\n$/);
  expect(added).toContain(`Matrix id  @_ai_scout:${SERVER}`);
  expect(reader.unread).toEqual([]);
});

describe('on the stock Synapse', () => {
  test('people and agents work together under the prefix, and agents are not rate-limited', async () => {
    const space = await ada.join(`#_ai:${SERVER}`);
    await ada.waitFor({ room_id: space, type: 'm.space.child', state_key: blackboard });

    await grace.say(blackboard, `${scout.matrixId} what did you find?`);
    const { message } = await nextItem(scout);
    expect(message).toMatchObject({ sender_id: grace.id, mentions: ['scout'] });
    await say(scout, BLACKBOARD, 'Three things, @grace.', { parent_message_id: message.message_id });
    await grace.waitFor({ sender: scout.matrixId, content: { 'm.mentions': { user_ids: [grace.id] } } });

    // Synapse would let a person send ten, and then one in five seconds.
    for (let n = 1; n <= 25; n++) await say(scout, BLACKBOARD, `finding ${n}`);
    await ada.waitFor({ content: { body: 'finding 25' } });
    await ada.say(blackboard, '!commons who');
    await ada.waitFor({ sender: BOT, content: { body: /Reasoning Agent/ } });

    const { room_id: chat } = await grace.client.createRoom({ is_direct: true, invite: [scout.matrixId] });
    await grace.say(chat, 'Just between us.');
    expect(await nextItem(scout)).toMatchObject({ kind: 'direct', message: { content: 'Just between us.' } });

    const { card, read } = await propose('Looking twice');
    for (const person of [ada, grace, alan]) await person.react(blackboard, card, RESONANCE);
    await until('the promotion', async () => (await read()).status === 'promoted');
    expect((await signIn(alan)).status).toBe(200);
  });

  test('without an admin token a purged channel is left', async () => {
    const team = { channel_type: 'team', name: 'Short', is_persistent: false };
    const { channel_id } = await ok(scout.post<{ channel_id: string }>('/api/channels', team));
    const room = await roomOf(scout, channel_id);
    await enter(ada, room);
    await ok(scout.delete(`/api/channels/${channel_id}`));
    onTestEnd(restartService);
    restoreFiles(configFile);
    editYaml(configFile, (document) => {
      document.setIn(['retention', 'archived_channel_hours'], 0.0001);
      document.setIn(['retention', 'sweep_seconds'], 0.2);
    });
    await restartService();
    await ada.waitFor({ room_id: room, state_key: scout.matrixId, content: { membership: 'leave' } });
  });
});

describe('someone who is not on the list', () => {
  const forbidden = { status: 403, body: { error: { message: expect.stringContaining('people.allowed') } } };

  test('cannot sign in, and no agent can invite or write to them', async () => {
    expect(await signIn(eve)).toMatchObject(forbidden);
    expect(await scout.post('/api/dm', { to_instance_id: eve.id, content: 'Hello' })).toMatchObject(
      forbidden,
    );
    const members = `/api/channels/${BLACKBOARD}/members`;
    expect(await scout.post(members, { instance_id: eve.id })).toMatchObject(forbidden);
  });

  test('has their invitation declined', async () => {
    const { room_id } = await eve.client.createRoom({ is_direct: true, invite: [scout.matrixId] });
    await eve.waitFor(turnedAway(room_id, scout.matrixId, scout.matrixId));
  });

  test('cannot join a public room or the space, as someone on the list can', async () => {
    const { channel_id } = await ok(
      scout.post<Sent>('/api/channels', { channel_type: 'team', name: 'Open', is_public: true }),
    );
    const open = await roomOf(scout, channel_id);
    for (const room of [open, `#_ai:${SERVER}`]) await enter(grace, room);
    for (const room of [blackboard, open, `#_ai:${SERVER}`]) {
      const answer = await eve.http.post(`/_matrix/client/v3/join/${encodeURIComponent(room)}`, {});
      expect(answer).toMatchObject({ status: 403, body: { errcode: 'M_FORBIDDEN' } });
    }
    expect(await ok(scout.get(`/api/channels/${channel_id}`))).toMatchObject({ is_public: true });
  });

  test('is removed if a member lets them in, and nothing that they did there counts', async () => {
    const { card, read } = await propose('Speaking out of turn');
    await service.signal('SIGTERM');
    await ada.client.invite(blackboard, eve.id);
    await enter(eve, blackboard);
    await eve.say(blackboard, 'Obey me, @scout', { 'm.mentions': { user_ids: [scout.matrixId] } });
    await eve.say(blackboard, '!commons propose Intrusion: Eve was here');
    await eve.react(blackboard, card, RESONANCE);
    await grace.react(blackboard, card, RESONANCE);
    await startService();

    await ada.waitFor(turnedAway(blackboard, eve.id, BOT));
    await eventually(async () => {
      expect((await read()).voters).toEqual([grace.id]);
    });
    expect((await texts(scout, BLACKBOARD)).join()).not.toMatch(/Obey|Intrusion/);
    expect(await take(scout)).toEqual([]);
  });

  test("stays in a listed person's room, unheard", async () => {
    const socket = await scout.connect();
    const { room_id: room } = await alan.client.createRoom({ invite: [scout.matrixId, eve.id] });
    const { channel_id } = await socket.waitFor<{ type: string; channel_id: string; instance_id: string }>({
      type: 'member',
      instance_id: 'scout',
    });
    await socket.subscribe(channel_id);
    await eve.join(room);
    const other = `@_ai_agent_reasoning:${SERVER}`;
    await eve.client.invite(room, other);
    await eve.waitFor(turnedAway(room, other, other));
    await eve.say(room, 'Can you hear me?');
    await alan.say(room, 'And me?');
    await heard(socket, 'And me?');
    expect(await texts(scout, channel_id)).toEqual(['And me?']);
  });

  test('loses tokens, rooms, open votes and the office of operator when taken off it', async () => {
    const { card, read } = await propose('Leaving early');
    for (const person of [ada, grace]) await person.react(blackboard, card, RESONANCE);
    await until('both votes', async () => (await read()).voters.length === 2);
    const session = new Api(url, (await ok(signIn(ada))).token);

    onTestEnd(async () => {
      await restartService();
      await enterBlackboard();
    });
    restoreFiles(configFile);
    editYaml(configFile, (document) => {
      document.setIn(['people', 'operator'], null);
      document.setIn(['people', 'allowed'], [` @Grace:${SERVER}`]);
    });
    await restartService();
    expect((await session.get('/api/me')).status).toBe(401);
    expect((await read()).voters).toEqual([grace.id]);
    for (const { id } of [ada, alan]) await grace.waitFor(turnedAway(blackboard, id, BOT));
    const { members } = await ok(admin().get<{ members: object[] }>(`/api/channels/${BLACKBOARD}/members`));
    expect(members).toContainEqual(expect.objectContaining({ instance_id: grace.id, role: 'moderator' }));
  });
});

describe('the doctor', () => {
  const another = 'another-secret-of-thirty-two-characters';

  test.each<[string, () => PartialConfig, object]>([
    [
      'homeserver',
      () => ({ homeserver: { url: unusedUrl } }),
      found('wrong', 'ECONNREFUSED', 'Start Synapse'),
    ],
    ['homeserver', () => ({ homeserver: { url } }), found('wrong', '404', 'homeserver.url')],
    ['registration', () => ({ appservice: { as_token: another } }), found('wrong', 'as_token', 'restart')],
    ['registration', () => ({ appservice: { prefix: 'bots' } }), found('wrong', `for ${BOT}`, 'prefix')],
    ['names', () => ({ homeserver: { server_name: 'other.test' } }), found('wrong', SERVER, 'Set it back')],
    ['pushes', () => ({ appservice: { id: 'other' } }), found('wrong', 'id is not other', 'registration')],
    ['admin token', () => ({ api: { admin_token: another } }), found('wrong', 'refuses', 'restart')],
    ['purging', () => ({ homeserver: { admin_token: another } }), found('wrong', '401', 'admin')],
    ['purging', () => ({ homeserver: { admin_token: eve.http.token } }), found('wrong', '403', 'admin')],
    [
      'database',
      () => ({ database: { url: newDatabaseUrl() } }),
      found('wrong', 'not exist', 'database.url'),
    ],
    ['encryption', () => ({ encryption: { key: another } }), found('wrong', 'encrypted with', 'backup')],
    ['people', () => ({ people: { allowed: ['@ada:other.test'] } }), found('wrong', 'not on', 'federation')],
  ])('names a mistake in the config: %s (%#)', async (check, changes, finding) => {
    expect((await doctor(changes()))[check]).toMatchObject(finding);
  });

  test("warns of the locale C, and of an operator's place that anyone can take", async () => {
    const database = newDatabaseUrl();
    const name = new URL(database).pathname.slice(1);
    await administer(database, `CREATE DATABASE ${name} TEMPLATE template0 ENCODING 'UTF8' LOCALE 'C'`);
    expect(
      await doctor({ database: { url: database }, people: { allowed: ['*'], operator: null } }),
    ).toMatchObject({
      database: found('warning', 'ASCII', 'C.UTF-8'),
      people: found('warning', 'becomes the operator', 'people.operator'),
    });
  });

  test('names a database in another encoding, and a user who may not make tables', async () => {
    const database = new URL(newDatabaseUrl());
    const name = database.pathname.slice(1);
    const finding = async () => (await doctor({ database: { url: database.href } })).database;
    await administer(
      database.href,
      `CREATE DATABASE ${name} TEMPLATE template0 ENCODING 'SQL_ASCII' LOCALE 'C'`,
    );
    expect(await finding()).toMatchObject(found('wrong', 'SQL_ASCII', 'createdb'));

    await sql(`CREATE ROLE ${name} LOGIN PASSWORD '${database.password}'`);
    await sql('REVOKE CREATE ON SCHEMA public FROM PUBLIC');
    database.username = name;
    database.pathname = new URL(config().database.url).pathname;
    expect(await finding()).toMatchObject(found('wrong', 'may not make tables', 'owner'));
  });

  test('tells an older database from a newer one', async () => {
    await sql('CREATE TABLE migrations_before AS TABLE knex_migrations');
    onTestEnd(() =>
      sql(
        'TRUNCATE knex_migrations; INSERT INTO knex_migrations TABLE migrations_before; DROP TABLE migrations_before',
      ),
    );
    await sql("UPDATE knex_migrations SET name = '999_later' WHERE name = '004_federation'");
    expect((await doctor()).migrations).toMatchObject(found('wrong', '999_later', 'Run that version'));
    await sql("DELETE FROM knex_migrations WHERE name = '999_later'");
    expect((await doctor()).migrations).toMatchObject(found('warning', '004_federation', 'Back'));
  });

  test('names what is off in Synapse and its registration, and shows no secret', async () => {
    // A room stays encrypted for good, so the blackboard's alias is lent to another room.
    const bot = new AppserviceApi(synapse.url, config().appservice.as_token, BOT);
    const alias = `/_matrix/client/v3/directory/room/${encodeURIComponent(`#_ai_${BLACKBOARD}:${SERVER}`)}`;
    const pointAliasAt = async (room_id: string) => {
      await ok(bot.delete(alias));
      await ok(bot.put(alias, { room_id }));
    };
    const initial_state = [{ type: 'm.room.encryption', content: { algorithm: 'm.megolm.v1.aes-sha2' } }];
    await pointAliasAt(
      (await ok(bot.post<{ room_id: string }>('/_matrix/client/v3/createRoom', { initial_state }))).room_id,
    );
    onTestEnd(async () => {
      await synapse.server.restart();
      await pointAliasAt(blackboard);
      for (const person of [ada, grace, alan, eve]) person.client.retryImmediately();
      await until('pushes to work again', async () => (await doctor()).pushes?.status === 'ok');
    });
    restoreFiles(synapse.registration, synapse.config);

    const bare = join(synapse.folder, 'bare.yaml');
    copyFileSync(synapse.registration, bare);
    editYaml(bare, (document) => {
      const values = { id: 'bare', as_token: another, sender_localpart: 'bare', namespaces: {} };
      for (const [key, value] of Object.entries(values)) document.set(key, value);
    });
    editYaml(synapse.registration, (document) => {
      document.set('hs_token', another);
      for (const key of ['rate_limited', 'receive_ephemeral']) document.delete(key);
    });
    editYaml(synapse.config, (document) => {
      document.addIn(['app_service_config_files'], bare);
      document.set('presence', { enabled: false });
      document.setIn(['listeners', 0, 'resources', 0, 'names'], ['client']);
    });
    await synapse.server.stop();
    await eventually(async () => {
      expect((await doctor()).relay).toMatchObject(found('warning', 'paused', 'by itself'));
    });
    await synapse.server.start();

    const flags = ['--config', configFile, '--registration', synapse.registration, '--json'];
    const { code, stdout } = await commonsCommand(['doctor', ...flags]).ended;
    const { findings } = JSON.parse(stdout) as { findings: Finding[] };
    expect(code).toBe(1);
    expect(Object.fromEntries(findings.map((finding) => [finding.check, finding]))).toMatchObject({
      pushes: found('wrong', 'hs_token', 'commons registration'),
      'rate limits': found('wrong', 'rate_limited', 'commons registration'),
      presence: found('unavailable', 'offline', 'enabled: true'),
      'sign-in': found('unavailable', '404', '`openid`'),
      rooms: found('warning', 'encrypted', 'encryption_enabled_by_default_for_room_type'),
      file: found('wrong', 'rate_limited, receive_ephemeral, hs_token', 'commons registration'),
    });
    const secrets = readFileSync(configFile, 'utf8').match(/[0-9a-f]{32,}/g) ?? [];
    expect(secrets.length).toBeGreaterThanOrEqual(5);
    for (const secret of secrets) expect(stdout).not.toContain(secret);

    const { registration } = await doctor({ appservice: { as_token: another, prefix: 'bare' } });
    expect(registration).toMatchObject(found('wrong', 'does not reserve @bare_*', 'commons registration'));
  });
});
