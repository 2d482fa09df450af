import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import {
  type Agent,
  type Commons,
  eventually,
  type Fields,
  ok,
  type Person,
  startCommons,
  until,
} from '../support/index.ts';
import {
  accept,
  appoint,
  channelsOf,
  clientPath,
  contents,
  heard,
  historyOf,
  levelsOf,
  membersOf,
  openChannel,
  placeOf,
  placeOfRoom,
  reaches,
  say,
  setLevel,
  shownTo,
  stateOf,
  statusOf,
} from '../support/channel-steps.ts';

type RoomVersion = Commons['config']['homeserver']['room_version'];

let commons: Commons;
let scout: Agent, weaver: Agent, ada: Person;

const MEGOLM = { algorithm: 'm.megolm.v1.aes-sha2' };
const ENCRYPTED = { initial_state: [{ type: 'm.room.encryption', state_key: '', content: MEGOLM }] };

const createRoom = async (request: Fields) => (await ada.client.createRoom(request)).room_id;

const explanations = (room: string) =>
  ada.history(room, { type: 'm.room.message', content: { body: /encrypted.*invitation to a plain room/ } });

async function whisper(room: string): Promise<void> {
  for (const ciphertext of ['AAAA', 'BBBB', 'CCCC'])
    await ada.send(room, 'm.room.encrypted', { ...MEGOLM, ciphertext });
}

beforeAll(async () => {
  commons = await startCommons();
  [scout, weaver, ada] = await Promise.all([
    commons.agent('scout'),
    commons.agent('weaver'),
    commons.person('ada'),
  ]);
  await commons.relayed();
});

test('a person makes a channel of their room by inviting an agent, who can read what came before', async () => {
  const socket = await scout.connect();
  const room = await createRoom({ name: 'Garden', topic: 'What to plant' });
  await ada.say(room, 'before the invitation');
  await ada.client.invite(room, scout.matrixId);

  const place = await placeOfRoom(scout, room);
  await socket.waitFor({ type: 'member', channel_id: place.id, instance_id: 'scout', membership: 'join' });
  await eventually(async () => {
    expect(await ok(scout.get(place.path))).toMatchObject({
      type: 'team',
      name: 'Garden',
      description: 'What to plant',
      is_public: false,
      created_by: ada.id,
    });
    expect(await membersOf(scout, place)).toEqual({ [ada.id]: 'owner join', scout: 'member join' });
    expect(contents(await historyOf(scout, place))).toEqual(['before the invitation']);
  });
  await shownTo(ada, scout, await say(scout, place, 'beans'));
  expect(await statusOf(weaver.get(place.path))).toBe(404);
});

test('inviting the bot makes a channel too, which agents can join if the room is public', async () => {
  const room = await createRoom({ name: 'Market', preset: 'public_chat', invite: [commons.botId] });
  const place = await placeOfRoom(weaver, room);
  await ok(weaver.post(`${place.path}/join`));
  await shownTo(ada, weaver, await say(weaver, place, 'what is for sale?'));
  await heard(weaver, ada, place, 'apples');
});

test('a room stays a channel when its first agent leaves, and is one again after the last has', async () => {
  const room = await createRoom({ invite: [scout.matrixId, weaver.matrixId] });
  const place = await placeOfRoom(weaver, room);
  await commons.relayed();
  await ok(scout.post(`${place.path}/leave`));
  await reaches(ada, place, scout.matrixId, 'leave');
  await heard(weaver, ada, place, 'one left');

  await ok(weaver.post(`${place.path}/leave`));
  await reaches(ada, place, weaver.matrixId, 'leave');
  await ada.client.setRoomName(room, 'Renamed meanwhile');
  await ada.say(room, 'nobody left');
  await ada.client.invite(room, scout.matrixId);
  await eventually(async () => {
    expect(await ok(scout.get(place.path))).toMatchObject({ name: 'Renamed meanwhile' });
    expect(contents(await historyOf(scout, place))).toEqual(['one left', 'nobody left']);
  });
});

test('an encrypted room gets one explanation and a plain room in its place, and agents get no ciphertext', async () => {
  const socket = await scout.connect();
  const room = await createRoom({ ...ENCRYPTED, name: 'Vault', invite: [scout.matrixId, weaver.matrixId] });
  await whisper(room);
  for (const agent of [scout, weaver]) await reaches(ada, { room }, agent.matrixId, 'leave');
  expect(await explanations(room)).toHaveLength(1);

  const [plain, ...others] = (await channelsOf(weaver)).filter((channel) => channel.name === 'Vault');
  expect(others).toEqual([]);
  const place = await placeOf(scout, plain?.channel_id ?? '');
  await accept(ada, place.room);
  await ada.say(place.room, 'in the clear');
  await socket.waitFor({ type: 'message', message: { content: 'in the clear' } });
  expect(socket.all({ type: 'message' })).toHaveLength(1);
  expect(await membersOf(scout, place)).toEqual({
    [ada.id]: 'owner join',
    scout: 'member join',
    weaver: 'member join',
  });
});

test('someone who declined the plain room and tries the encrypted one again is invited again', async () => {
  const room = await createRoom({ ...ENCRYPTED, name: 'Cellar', invite: [scout.matrixId] });
  await reaches(ada, { room }, scout.matrixId, 'leave');
  const plain = (await channelsOf(scout)).find((channel) => channel.name === 'Cellar');
  const place = await placeOf(scout, plain?.channel_id ?? '');
  await ada.client.leave(place.room);
  await until('the refusal to arrive', async () => !(ada.id in (await membersOf(scout, place))));

  await ada.client.invite(room, scout.matrixId);
  await reaches(ada, { room }, scout.matrixId, 'leave');
  expect(await membersOf(scout, place)).toMatchObject({ [ada.id]: 'owner invite' });
  expect(await explanations(room)).toHaveLength(2);
});

test('an encrypted direct chat is explained once, and goes on in a plain one', async () => {
  const socket = await weaver.connect();
  const room = await createRoom({ ...ENCRYPTED, is_direct: true, invite: [weaver.matrixId] });
  await whisper(room);
  await reaches(ada, { room }, weaver.matrixId, 'leave');
  expect(await explanations(room)).toHaveLength(1);

  const [direct] = await channelsOf(weaver, 'type=dm');
  await accept(ada, direct?.room_id ?? '');
  await ada.say(direct?.room_id ?? '', 'in the clear');
  await socket.waitFor({ type: 'notification', reason: 'direct', preview: 'in the clear' });
  expect(socket.all({ type: 'message' })).toHaveLength(1);
});

test('a channel whose room is encrypted later moves to a plain room, with its members and history', async () => {
  const room = await createRoom({ name: 'Study', invite: [scout.matrixId] });
  const before = await placeOfRoom(scout, room);
  await heard(scout, ada, before, 'still plain');
  await eventually(async () => {
    expect(await membersOf(scout, before)).toMatchObject({ [ada.id]: 'owner join' });
  });
  await ok(ada.http.put(clientPath('rooms', room, 'state', 'm.room.encryption', ''), MEGOLM));
  await whisper(room);
  await reaches(ada, before, scout.matrixId, 'leave');
  expect(await explanations(room)).toHaveLength(1);

  const after = await placeOf(scout, before.id);
  await accept(ada, after.room);
  await heard(scout, ada, after, 'plain again');
  await shownTo(ada, scout, await say(scout, after, 'welcome back'));
  expect(contents(await historyOf(scout, after))).toEqual(['still plain', 'plain again', 'welcome back']);
  expect(await membersOf(scout, after)).toEqual({ [ada.id]: 'owner join', scout: 'member join' });
});

describe('in room version', () => {
  async function useVersion(room_version: RoomVersion): Promise<void> {
    if (commons.config.homeserver.room_version === room_version) return;
    commons.configure({ homeserver: { room_version } });
    await commons.service.restart();
  }

  let usual: RoomVersion;
  beforeAll(() => {
    usual = commons.config.homeserver.room_version;
  });
  afterAll(() => useVersion(usual));

  describe.each(['11', '10', '12'] as const)('%s', (room_version) => {
    beforeAll(() => useVersion(room_version));

    test('a channel works from its making to its archiving, and an observer gains nothing by trying', async () => {
      const place = await openChannel(scout, [weaver, ada]);
      expect(await stateOf(ada, place, 'm.room.create')).toMatchObject({ room_version });
      expect(place.room.includes(':')).toBe(room_version !== '12');
      const mine = await heard(scout, ada, place, 'from a person');
      const theirs = await shownTo(ada, scout, await say(scout, place, 'from an agent'));
      await ada.client.redactEvent(place.room, mine.event_id ?? '');
      await eventually(async () => {
        expect(contents(await historyOf(scout, place))).toEqual(['from an agent']);
      });

      await ok(scout.patch(`${place.path}/members/weaver`, { role: 'observer' }));
      await appoint(scout, place, ada, 'observer');
      expect(await statusOf(weaver.post(`${place.path}/messages`, { content: 'let me' }))).toBe(403);
      await expect(ada.say(place.room, 'let me')).rejects.toMatchObject({ errcode: 'M_FORBIDDEN' });
      await expect(ada.react(place.room, theirs.event_id, '🌀')).rejects.toMatchObject({
        errcode: 'M_FORBIDDEN',
      });

      await ok(scout.delete(place.path));
      await commons.relayed();
      expect(await levelsOf(ada, place)).toMatchObject({ [weaver.matrixId]: -1, [ada.id]: -1 });
      expect(await stateOf(ada, place, 'm.room.power_levels')).toMatchObject({ events_default: 100 });
    });

    test("a person's room works, and its maker is its owner", async () => {
      const place = await placeOfRoom(scout, await createRoom({ room_version, invite: [scout.matrixId] }));
      await shownTo(ada, scout, await say(scout, place, 'hello'));
      await ok(setLevel(ada, place, scout.matrixId, -1));
      await eventually(async () => {
        expect(await membersOf(scout, place)).toEqual({ [ada.id]: 'owner join', scout: 'observer join' });
      });
      expect(await statusOf(scout.post(`${place.path}/messages`, { content: 'let me' }))).toBe(403);
    });

    test('a direct conversation works, and both sides own it', async () => {
      const agent = await commons.agent(`agent_${room_version}`);
      const sent = await ok(
        agent.post<{ channel_id: string }>('/api/dm', { to_instance_id: ada.id, content: 'hello' }),
      );
      const place = await placeOf(agent, sent.channel_id);
      await accept(ada, place.room);
      await heard(agent, ada, place, 'hello to you');
      expect(await membersOf(agent, place)).toEqual({ [agent.id]: 'owner join', [ada.id]: 'owner join' });
    });
  });
});
