import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import {
  type Agent,
  type Commons,
  eventually,
  type Fields,
  ok,
  type Person,
  startCommons,
} from '../support/index.ts';
import {
  accept,
  appoint,
  clientPath,
  contents,
  ENCRYPTED_ROOM,
  heard,
  historyOf,
  levelsOf,
  MEGOLM,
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

const createRoom = async (request: Fields) => (await ada.client.createRoom(request)).room_id;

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

test('an owner encrypts a private channel, at once or later, and cannot go back', async () => {
  const born = await openChannel(scout, [ada], { encrypted: true });
  const later = await openChannel(scout, [weaver, ada]);
  expect(await ok(scout.get(later.path))).toMatchObject({ encrypted: false });
  await ok(scout.patch(`${later.path}/members/weaver`, { role: 'moderator' }));
  expect(await statusOf(weaver.patch(later.path, { encrypted: true }))).toBe(403);
  await ok(scout.patch(later.path, { encrypted: true }));
  await commons.relayed();

  for (const place of [born, later]) {
    expect(await stateOf(ada, place, 'm.room.encryption')).toEqual(MEGOLM);
    expect(await statusOf(scout.patch(place.path, { encrypted: false }))).toBe(409);
    expect(await statusOf(scout.patch(place.path, { is_public: true }))).toBe(400);
    expect(await ok(scout.get(place.path))).toMatchObject({ encrypted: true, is_public: false });
  }
  const open = { channel_type: 'team', name: 'Square', is_public: true, encrypted: true };
  expect(await statusOf(scout.post('/api/channels', open))).toBe(400);
});

test('a person encrypts a room in Matrix, and an empty event does not undo that', async () => {
  const theirs = await placeOfRoom(scout, await createRoom({ ...ENCRYPTED_ROOM, invite: [scout.matrixId] }));
  expect(await ok(scout.get(theirs.path))).toMatchObject({ encrypted: true });

  const ours = await openChannel(scout, [ada]);
  await appoint(scout, ours, ada, 'owner');
  for (const content of [MEGOLM, {}])
    await ok(ada.http.put(clientPath('rooms', ours.room, 'state', 'm.room.encryption', ''), content));
  await ada.client.setRoomName(ours.room, 'Vault');
  await eventually(async () => {
    expect(await ok(scout.get(ours.path))).toMatchObject({ name: 'Vault', encrypted: true });
  });
});

test('an encrypted direct chat does not move to a plain room that its person starts', async () => {
  const direct = { is_direct: true, invite: [weaver.matrixId] };
  const first = await placeOfRoom(weaver, await createRoom({ ...ENCRYPTED_ROOM, ...direct }));
  const second = await placeOfRoom(weaver, await createRoom(direct));
  expect(await ok(weaver.get(first.path))).toMatchObject({ room_id: first.room, encrypted: true });
  expect(await ok(weaver.get(second.path))).toMatchObject({ type: 'dm', encrypted: false });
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
