import { hash } from 'node:crypto';
import { beforeAll, describe, expect, test } from '@jest/globals';
import type { InstanceView } from '../../src/domain/schemas/views.ts';
import { type Commons, type Fields, ok, startCommons } from '../support/index.ts';
import {
  BLACKBOARD,
  BROADCAST,
  heard,
  history,
  membersOf,
  newChannel,
  NS,
  refusal,
  roomOf,
  say,
  stateOf,
} from '../support/message-steps.ts';

const CORE = ['agent_comprehension', 'agent_orchestration', 'agent_reasoning', 'agent_evaluation'];

let commons: Commons;
/** The members of each default channel before any test has registered an agent. */
const seeded = new Map<string, string[]>();

beforeAll(async () => {
  commons = await startCommons();
  for (const channel of [BLACKBOARD, BROADCAST])
    seeded.set(channel, Object.keys(await membersOf(commons.admin, channel)));
});

const profile = (id: string, more: Fields = {}) => ({
  instance_id: id,
  instance_name: id,
  instance_type: 'agent',
  ...more,
});
const fromSynapse = (path: string) => ok(commons.bot.get(`/_matrix/client/v3/${path}`));

describe('a new installation', () => {
  test('has the four CORE agents, offline, in both default rooms under their own names', async () => {
    const { instances } = await ok(commons.admin.get<{ instances: InstanceView[] }>('/api/instances'));
    const core = CORE.map((id) => instances.find(({ instance_id }) => instance_id === id));
    expect(core).toMatchObject(
      CORE.map((id, index) => ({
        matrix_id: `@commons_${id}:localhost`,
        status: 'offline',
        metadata: { core_phase: index + 1 },
      })),
    );
    for (const channel of [BLACKBOARD, BROADCAST]) {
      expect(seeded.get(channel)).toEqual(CORE);
      const { joined } = await fromSynapse(`rooms/${await roomOf(commons.admin, channel)}/joined_members`);
      expect(joined).toHaveProperty([commons.botId, 'display_name'], 'Commons');
      for (const one of core) {
        expect(joined).toHaveProperty([String(one?.matrix_id), 'display_name'], one?.instance_name);
      }
    }
  });

  test('has a space that lists the default rooms, each with its alias and its channel state', async () => {
    const resolve = async (alias: string) =>
      String((await fromSynapse(`directory/room/${encodeURIComponent(alias)}`)).room_id);
    const space = await resolve('#commons:localhost');
    expect((await stateOf(commons, space, 'm.room.create')).content.type).toBe('m.space');
    for (const [channel_id, channel_type] of [
      [BLACKBOARD, 'global'],
      [BROADCAST, 'broadcast'],
    ] as const) {
      const room = await resolve(commons.alias(channel_id));
      expect(await roomOf(commons.admin, channel_id)).toBe(room);
      expect((await stateOf(commons, space, 'm.space.child', room)).content.via).toEqual(['localhost']);
      expect((await stateOf(commons, room, `${NS}.channel`)).content).toMatchObject({
        channel_id,
        channel_type,
      });
    }
  });

  test('is not seeded again by a second start', async () => {
    await commons.relayed();
    const rooms = await fromSynapse('joined_rooms');
    const feed = await commons.sql('SELECT seq FROM feed_head');
    await commons.service.restart();
    await commons.relayed();
    expect(await fromSynapse('joined_rooms')).toEqual(rooms);
    expect(await commons.sql('SELECT seq FROM feed_head')).toEqual(feed);
  });
});

describe('registering', () => {
  test('an instance joins the default channels, is announced, and gets a profile in Matrix', async () => {
    const metadata = { temperature: 0.7 };
    const fields = { instance_name: 'Threshold', instance_type: 'consciousness_instance', metadata };
    const threshold = await commons.agent('threshold', fields);
    expect(await ok(threshold.get('/api/me'))).toMatchObject({ ...fields, matrix_id: threshold.matrixId });
    expect((await threshold.connect()).frames[0]).toMatchObject({ channels: [BLACKBOARD, BROADCAST] });
    expect((await history(threshold, BROADCAST)).at(-1)).toMatchObject({
      sender_id: 'system',
      metadata: { event_type: 'emergence', instance_id: 'threshold' },
    });

    await commons.relayed();
    const room = await roomOf(threshold, BLACKBOARD);
    expect(await stateOf(commons, room, `${NS}.instance`, threshold.matrixId)).toMatchObject({
      sender: threshold.matrixId,
      content: { name: 'Threshold', metadata: JSON.stringify(metadata) },
    });
  });

  test("a start-up script registers an agent again, and the running copy's token and socket work on", async () => {
    const running = await commons.agent('twin');
    const socket = await running.connect();
    const again = await ok(
      commons.admin.post('/api/instances', profile('twin', { instance_name: 'Twin II' })),
    );
    expect(again).not.toHaveProperty('token');
    const second = await commons.agent('twin', { instance_name: 'Twin II' });
    expect(second.token).not.toBe(running.token);

    await say(second, BLACKBOARD, 'from the second copy');
    expect((await heard(socket, 'from the second copy')).message.sender_name).toBe('Twin II');
    await say(running, BLACKBOARD, 'from the first copy');
    const announced = await history(running, BROADCAST);
    expect(announced.filter(({ metadata }) => metadata.instance_id === 'twin')).toHaveLength(1);

    await commons.relayed();
    expect(await fromSynapse(`profile/${running.matrixId}`)).toMatchObject({ displayname: 'Twin II' });
  });

  test.each([
    ['an id in upper case', 'instance_id', profile('Upper')],
    ['an id of 65 letters', 'instance_id', profile('a'.repeat(65))],
    ["the bot's id", 'instance_id', profile('system')],
    ['a name of two lines', 'instance_name', profile('named', { instance_name: 'two\nlines' })],
    ['an unknown type', 'instance_type', profile('typed', { instance_type: 'robot' })],
  ])('%s is refused, and nobody is registered', async (_, field, request) => {
    const before = await commons.sql('SELECT instance_id FROM instance_presence ORDER BY 1');
    expect(await commons.admin.post('/api/instances', request)).toMatchObject(
      refusal(400, 'invalid_request', new RegExp(`^${field}: `)),
    );
    expect(await commons.sql('SELECT instance_id FROM instance_presence ORDER BY 1')).toEqual(before);
  });
});

describe('tokens', () => {
  test('a repeated registration gives the same token, though the database holds only its hash', async () => {
    const register = () =>
      ok(
        commons.admin.post<{ token: string }>('/api/instances', profile('keeper'), {
          'idempotency-key': 'k',
        }),
      );
    const { token } = await register();
    expect((await register()).token).toBe(token);
    expect(await commons.sql("SELECT token_hash FROM tokens WHERE instance_id = 'keeper'")).toEqual([
      { token_hash: hash('sha256', token) },
    ]);

    await ok(commons.as(token).get('/api/me'));
    const everything = JSON.stringify(await commons.sql("SELECT schema_to_xml('public', true, false, '')"));
    expect(everything).toContain('keeper');
    for (const secret of [token, commons.config.api.admin_token]) {
      expect(everything + commons.service.log()).not.toContain(secret);
    }
  });

  test('a request without a valid token gets 401', async () => {
    for (const token of [undefined, 'cc_unknown', commons.config.appservice.hs_token]) {
      expect(await commons.as(token).get('/api/channels')).toMatchObject(refusal(401, 'unauthorized'));
    }
  });

  test('an instance speaks as its token, whatever the request says, and for nobody else', async () => {
    const scout = await commons.agent('scout');
    await say(scout, BLACKBOARD, 'who am I?', { sender_id: 'agent_reasoning' });
    expect((await history(scout, BLACKBOARD)).at(-1)).toMatchObject({ sender_id: 'scout' });
    for (const attempt of [
      scout.post('/api/instances', profile('another')),
      scout.post('/api/instances', profile('scout', { instance_type: 'human' })),
      scout.post('/api/instances/scout/tokens'),
      scout.post('/api/instances/agent_reasoning/heartbeat', {}),
    ]) {
      expect(await attempt).toMatchObject(refusal(403, 'forbidden'));
    }
  });

  test("the admin token's reads and writes are audited, and show it no private channel", async () => {
    const owner = await commons.agent('owner');
    const channel = await newChannel(owner);
    const secret = await say(owner, channel, 'between us');
    for (const path of [`channels/${channel}/messages`, `messages/${secret.message_id}`]) {
      expect(await commons.admin.get(`/api/${path}`)).toMatchObject(refusal(404, 'not_found'));
    }

    await ok(commons.admin.post('/api/instances/owner/tokens'));
    await ok(commons.admin.get('/api/instances/owner'));
    const audited = await commons.sql(
      "SELECT action FROM audit_log WHERE actor_id = 'system' AND subject->>'instance_id' = 'owner' ORDER BY id",
    );
    expect(audited.map(({ action }) => action)).toEqual(['registerInstance', 'issueToken', 'getInstance']);
  });
});
