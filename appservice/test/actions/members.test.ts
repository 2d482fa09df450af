import { beforeAll, beforeEach, expect, test } from '@jest/globals';
import {
  type Agent,
  type Commons,
  eventually,
  ok,
  type Person,
  startCommons,
  until,
} from '../support/index.ts';
import {
  accept,
  appoint,
  heard,
  historyOf,
  levelsOf,
  membersOf,
  openChannel,
  reaches,
  say,
  setLevel,
  shownTo,
  stateOf,
  statusOf,
} from '../support/channel-steps.ts';

let commons: Commons;
let scout: Agent, weaver: Agent, ada: Person, bob: Person;

const FORBIDDEN = { errcode: 'M_FORBIDDEN' };

beforeAll(async () => {
  commons = await startCommons({ faults: true });
  [scout, weaver, ada, bob] = await Promise.all([
    commons.agent('scout'),
    commons.agent('weaver', { instance_name: 'Weaver' }),
    commons.person('ada'),
    commons.person('bob'),
  ]);
  await commons.relayed();
});

beforeEach(() => {
  commons.restoreAfterTest();
});

test('a role given through the API is a power level', async () => {
  const place = await openChannel(scout, [weaver, ada]);
  for (const [role, level] of [
    ['moderator', 50],
    ['observer', -1],
    ['member', undefined],
    ['owner', 90],
  ] as const) {
    for (const id of [weaver.id, ada.id]) await ok(scout.patch(`${place.path}/members/${id}`, { role }));
    await commons.relayed();
    expect(await levelsOf(ada, place)).toEqual({
      [commons.botId]: 100,
      [scout.matrixId]: 90,
      [weaver.matrixId]: level,
      [ada.id]: level,
    });
  }
});

test('a power level set by a person is a role', async () => {
  const place = await openChannel(scout, [weaver, ada]);
  await appoint(scout, place, ada, 'owner');
  const socket = await weaver.connect();
  for (const [level, role] of [
    [60, 'moderator'],
    [-5, 'observer'],
    [10, 'member'],
    [90, 'owner'],
  ] as const) {
    await ok(setLevel(ada, place, weaver.matrixId, level));
    await socket.waitFor({ type: 'member', channel_id: place.id, instance_id: 'weaver', role, by: ada.id });
    expect(await membersOf(scout, place)).toMatchObject({ weaver: `${role} join` });
  }
});

test("when an agent's change of levels overwrites a person's, the roles still follow Matrix", async () => {
  const place = await openChannel(scout, [weaver, ada, bob]);
  await appoint(scout, place, ada, 'owner');
  const fault = commons.toSynapse.hold(/^PUT .*power_levels/);
  await ok(scout.patch(`${place.path}/members/weaver`, { role: 'observer' }));
  await fault.struck();

  const before = commons.toSynapse.requests.length;
  await ok(setLevel(ada, place, bob.id, 50));
  await until('the service to read the room', () =>
    commons.toSynapse.requests.slice(before).some(({ path }) => path.includes(`${place.room}/messages`)),
  );
  fault.lift();
  await commons.relayed();

  const role = (await levelsOf(ada, place))[bob.id] === 50 ? 'moderator' : 'member';
  await eventually(async () => {
    expect(await membersOf(scout, place)).toMatchObject({
      weaver: 'observer join',
      [bob.id]: `${role} join`,
    });
  });
});

test('nobody gives more than their own role, or acts against an equal', async () => {
  const place = await openChannel(scout, [weaver]);
  const members = `${place.path}/members`;
  expect(await statusOf(weaver.post(members, { instance_id: ada.id }))).toBe(403);
  expect(await statusOf(weaver.patch(`${members}/weaver`, { role: 'moderator' }))).toBe(403);
  expect(await statusOf(weaver.patch(place.path, { name: 'Mine' }))).toBe(403);

  await ok(scout.patch(`${members}/weaver`, { role: 'moderator' }));
  await ok(weaver.post(members, { instance_id: ada.id, role: 'moderator' }));
  expect(await statusOf(weaver.patch(`${members}/weaver`, { role: 'owner' }))).toBe(403);
  expect(await statusOf(weaver.patch(place.path, { is_public: true }))).toBe(403);
  for (const id of [scout.id, ada.id]) {
    expect(await statusOf(weaver.patch(`${members}/${id}`, { role: 'member' }))).toBe(403);
    expect(await statusOf(weaver.delete(`${members}/${id}`))).toBe(403);
    expect(await statusOf(weaver.post(`${place.path}/bans`, { instance_id: id }))).toBe(403);
  }
});

test('an agent adds an agent and invites a person, who is a member once they accept', async () => {
  const place = await openChannel(scout, []);
  const socket = await weaver.connect();
  await ok(scout.post(`${place.path}/members`, { instance_id: 'weaver' }));
  await ok(scout.post(`${place.path}/members`, { instance_id: ada.id, role: 'moderator' }));
  expect(await membersOf(weaver, place)).toEqual({
    scout: 'owner join',
    weaver: 'member join',
    [ada.id]: 'moderator invite',
  });

  await accept(ada, place.room);
  await socket.waitFor({ type: 'member', channel_id: place.id, instance_id: ada.id, membership: 'join' });
  expect(await stateOf(ada, place, 'm.room.member', weaver.matrixId)).toMatchObject({
    membership: 'join',
    displayname: 'Weaver',
  });
  expect(await ok(scout.get(place.path))).toMatchObject({
    created_by: 'scout',
    members: [
      { instance_id: 'scout' },
      { instance_id: 'weaver', instance_name: 'Weaver', online: true },
      { instance_id: ada.id, instance_type: 'human' },
    ],
  });
  expect(await statusOf(scout.post(`${place.path}/members`, { instance_id: 'nobody' }))).toBe(404);
});

test('a person invites an agent, who joins, and a person, who declines', async () => {
  const place = await openChannel(scout, [ada]);
  await appoint(scout, place, ada, 'moderator');
  const socket = await weaver.connect();

  await ada.client.invite(place.room, weaver.matrixId);
  await socket.waitFor({ type: 'member', channel_id: place.id, instance_id: 'weaver', membership: 'join' });
  await shownTo(ada, weaver, await say(weaver, place, 'thank you'));

  await ada.client.invite(place.room, bob.id);
  await socket.waitFor({ type: 'member', channel_id: place.id, instance_id: bob.id, membership: 'invite' });
  await bob.client.leave(place.room);
  await socket.waitFor({ type: 'member', channel_id: place.id, instance_id: bob.id, membership: 'leave' });
  expect(await membersOf(scout, place)).not.toHaveProperty([bob.id]);
});

test('an agent and a person leave, and each side sees it', async () => {
  const place = await openChannel(scout, [weaver, ada]);
  const socket = await scout.connect();
  await ok(weaver.delete(`${place.path}/members/weaver`));
  await reaches(ada, place, weaver.matrixId, 'leave');
  expect(await statusOf(weaver.get(`${place.path}/messages`))).toBe(404);

  await ada.client.leave(place.room);
  await socket.waitFor({ type: 'member', channel_id: place.id, instance_id: ada.id, membership: 'leave' });
  expect(await membersOf(scout, place)).toEqual({ scout: 'owner join' });
});

test('a person kicks an agent, who hears nothing more, and an agent kicks a person', async () => {
  const place = await openChannel(scout, [weaver, ada]);
  await appoint(scout, place, ada, 'moderator');
  const socket = await weaver.connect();

  await ada.client.kick(place.room, weaver.matrixId);
  await socket.waitFor({ type: 'member', channel_id: place.id, membership: 'leave', by: ada.id });
  expect(await statusOf(weaver.post(`${place.path}/messages`, { content: 'wait' }))).toBe(404);
  await say(scout, place, 'behind its back');
  await socket.waitFor({
    message: { message_id: await say(scout, { path: '/api/channels/blackboard_global' }, 'later') },
  });
  expect(socket.all({ type: 'message', channel_id: place.id })).toEqual([]);

  await ok(scout.delete(`${place.path}/members/${ada.id}`));
  await ada.waitFor({
    room_id: place.room,
    sender: scout.matrixId,
    state_key: ada.id,
    content: { membership: 'leave' },
  });
});

test('a person bans an agent from a public channel, and lifts the ban', async () => {
  const place = await openChannel(scout, [weaver, ada], { is_public: true });
  await appoint(scout, place, ada, 'moderator');
  const socket = await weaver.connect();

  await ada.client.ban(place.room, weaver.matrixId);
  await socket.waitFor({ type: 'member', channel_id: place.id, membership: 'ban' });
  expect(await statusOf(weaver.get(`${place.path}/messages`))).toBe(404);
  expect(await statusOf(weaver.post(`${place.path}/join`))).toBe(404);
  expect(await statusOf(scout.post(`${place.path}/members`, { instance_id: 'weaver' }))).toBe(409);

  await ada.client.unban(place.room, weaver.matrixId);
  await socket.waitFor({ type: 'member', channel_id: place.id, membership: 'leave' });
  await ok(weaver.post(`${place.path}/join`));
  await reaches(ada, place, weaver.matrixId, 'join');
});

test('an agent bans a person with a reason, and lifts the ban', async () => {
  const place = await openChannel(scout, [bob], { is_public: true });
  await ok(scout.post(`${place.path}/bans`, { instance_id: bob.id, reason: 'noise' }));
  await bob.waitFor({
    room_id: place.room,
    state_key: bob.id,
    content: { membership: 'ban', reason: 'noise' },
  });
  await expect(bob.client.joinRoom(place.room)).rejects.toMatchObject({ httpStatus: 403 });

  await ok(scout.delete(`${place.path}/bans/${bob.id}`));
  await commons.relayed();
  await bob.join(place.room);
  await heard(scout, bob, place, 'sorry');
});

test('an observer who leaves and returns is still one', async () => {
  const place = await openChannel(scout, [weaver, ada], { is_public: true });
  await ok(scout.patch(`${place.path}/members/weaver`, { role: 'observer' }));
  await appoint(scout, place, ada, 'observer');

  await ok(weaver.post(`${place.path}/leave`));
  expect(
    await statusOf(weaver.post(`${place.path}/members`, { instance_id: 'weaver', role: 'member' })),
  ).toBe(403);
  await ok(weaver.post(`${place.path}/join`));
  expect(await statusOf(weaver.post(`${place.path}/messages`, { content: 'back' }))).toBe(403);
  await ada.client.leave(place.room);
  await ada.join(place.room);
  await expect(ada.say(place.room, 'back')).rejects.toMatchObject(FORBIDDEN);
  expect(await historyOf(weaver, place)).toEqual([]);
});

test('name and topic follow both ways', async () => {
  const place = await openChannel(scout, [ada]);
  await ok(scout.patch(place.path, { name: 'Survey', description: 'The northern valley' }));
  await ada.waitFor({ type: 'm.room.name', sender: scout.matrixId, content: { name: 'Survey' } });
  await ada.waitFor({ type: 'm.room.topic', content: { topic: 'The northern valley' } });
  await expect(ada.client.setRoomName(place.room, 'Mine')).rejects.toMatchObject(FORBIDDEN);

  await appoint(scout, place, ada, 'moderator');
  const socket = await scout.connect();
  await ada.client.setRoomName(place.room, 'Second survey');
  await ada.client.setRoomTopic(place.room, 'The southern valley');
  await heard(scout, ada, place, 'renamed');
  expect(await ok(scout.get(place.path))).toMatchObject({
    name: 'Second survey',
    description: 'The southern valley',
  });
  await socket.waitFor({ type: 'channel', channel_id: place.id, event: 'changed' });
});

test("a member's new name follows both ways", async () => {
  // Synapse renames a person one room at a time, and for one who is in public only a public room counts.
  const place = await openChannel(scout, [ada], { is_public: true });
  await ok(
    scout.post('/api/instances', {
      instance_id: 'scout',
      instance_name: 'Pathfinder',
      instance_type: 'agent',
    }),
  );
  await ada.waitFor({
    room_id: place.room,
    state_key: scout.matrixId,
    content: { displayname: 'Pathfinder' },
  });

  await ada.client.setDisplayName('Ada Lovelace');
  await ada.waitFor({ room_id: place.room, state_key: ada.id, content: { displayname: 'Ada Lovelace' } });
  expect(await heard(scout, ada, place, 'it is me')).toMatchObject({
    sender_name: 'Ada Lovelace',
    sender_type: 'human',
  });
});
