import { beforeAll, beforeEach, expect, test } from '@jest/globals';
import type { ChannelView, Pagination } from '../../src/domain/schemas/views.ts';
import {
  type Agent,
  Api,
  type Commons,
  eventually,
  ok,
  onTestEnd,
  type Person,
  startCommons,
  until,
} from '../support/index.ts';
import {
  appoint,
  channelsOf,
  clientPath,
  contents,
  heard,
  historyOf,
  membersOf,
  NS,
  openChannel,
  type Place,
  placeOf,
  reaches,
  say,
  seenIn,
  shownTo,
  stateOf,
  statusOf,
} from '../support/channel-steps.ts';

let commons: Commons;
let scout: Agent, weaver: Agent, operator: Person, ada: Person;
let blackboard: Place, broadcast: Place;

const FORBIDDEN = { errcode: 'M_FORBIDDEN' };
const idsOf = async (reader: Api, query = '') =>
  (await channelsOf(reader, query)).map((one) => one.channel_id);
const directory = async () => (await ada.client.publicRooms()).chunk.map((room) => room.room_id);

beforeAll(async () => {
  commons = await startCommons({
    faults: true,
    // The room directory and a space's hierarchy are read from these.
    synapse: { stats: { enabled: true } },
    config: { retention: { archived_channel_hours: 0.1 / 3600, sweep_seconds: 0.2 } },
  });
  [scout, weaver, operator, ada] = await Promise.all([
    commons.agent('scout'),
    commons.agent('weaver'),
    commons.person('operator'),
    commons.person('ada'),
  ]);
  blackboard = await placeOf(scout, 'blackboard_global');
  broadcast = await placeOf(scout, 'broadcast_system');
  for (const person of [operator, ada]) {
    for (const place of [blackboard, broadcast]) {
      await person.join(commons.alias(place.id));
      await seenIn(scout, place, person);
    }
  }
  await commons.relayed();
});

beforeEach(() => {
  commons.restoreAfterTest();
});

test.each(['team', 'context', 'global', 'broadcast'])(
  'a %s channel is a room with its name, topic and type',
  async (type) => {
    const maker = type === 'team' || type === 'context' ? scout : commons.admin;
    const fields = { channel_type: type, name: `A ${type}`, description: 'What it is for', is_public: true };
    const place = await openChannel(maker, [], fields);

    expect(await ada.join(commons.alias(place.id))).toBe(place.room);
    expect(await stateOf(ada, place, 'm.room.name')).toMatchObject({ name: `A ${type}` });
    expect(await stateOf(ada, place, 'm.room.topic')).toMatchObject({ topic: 'What it is for' });
    expect(await stateOf(ada, place, `${NS}.channel`)).toMatchObject({
      channel_id: place.id,
      channel_type: type,
    });
    expect(await ok(weaver.get(place.path))).toMatchObject({
      ...fields,
      type,
      room_alias: commons.alias(place.id),
    });
    const listed = await channelsOf(weaver, `type=${type}`);
    expect(listed.map((one) => one.channel_id)).toContain(place.id);
    expect(listed.filter((one) => one.type !== type)).toEqual([]);
  },
);

test.each(['global', 'broadcast'])('an agent cannot make a %s channel', async (channel_type) => {
  expect(await statusOf(scout.post('/api/channels', { channel_type, name: 'Mine' }))).toBe(403);
});

test('a public channel can be found and joined, by an agent and by a person', async () => {
  const place = await openChannel(scout, [], { channel_type: 'context', is_public: true });
  expect(await idsOf(weaver, 'member_of=false')).toContain(place.id);
  expect(await statusOf(weaver.post(`${place.path}/messages`, { content: 'too soon' }))).toBe(403);
  await ok(weaver.post(`${place.path}/join`));
  expect(await idsOf(weaver, 'member_of=true')).toContain(place.id);

  await until('the room to be in the directory', async () => (await directory()).includes(place.room));
  const { room_id: space } = await ada.client.getRoomIdForAlias('#commons:localhost');
  expect((await ada.client.getRoomHierarchy(space)).rooms.map((room) => room.room_id)).toContain(place.room);
  await ada.join(place.room);
  await reaches(ada, place, weaver.matrixId, 'join');
  await heard(weaver, ada, place, 'found it');
  expect(await membersOf(weaver, place)).toEqual({
    scout: 'owner join',
    weaver: 'member join',
    [ada.id]: 'member join',
  });
});

test('a private channel is invisible to others, and to the admin token', async () => {
  const socket = await weaver.connect();
  const place = await openChannel(scout, []);
  const id = await say(scout, place, 'a secret');

  for (const outsider of [weaver, commons.admin]) {
    expect(await idsOf(outsider)).not.toContain(place.id);
    for (const path of [place.path, `${place.path}/messages`, `${place.path}/members`])
      expect(await statusOf(outsider.get(path))).toBe(404);
    for (const part of ['', '/thread', '/revisions'])
      expect(await statusOf(outsider.get(`/api/messages/${id}${part}`))).toBe(404);
  }
  expect(await statusOf(weaver.post(`${place.path}/join`))).toBe(404);
  expect(await socket.request({ type: 'subscribe', channel_ids: [place.id] })).toMatchObject({
    error: { code: 'not_found' },
  });
  await socket.waitFor({ message: { message_id: await say(scout, blackboard, 'in the open') } });
  expect(socket.all({ channel_id: place.id })).toEqual([]);

  await commons.relayed();
  await expect(ada.client.joinRoom(place.room)).rejects.toMatchObject(FORBIDDEN);
  expect(await directory()).not.toContain(place.room);
});

test('the operator is invited to a team that an agent makes, as a moderator', async () => {
  const place = await openChannel(scout, [weaver]);
  await operator.waitFor({ type: 'm.room.member', room_id: place.room, content: { membership: 'invite' } });
  expect(await membersOf(scout, place)).toEqual({
    scout: 'owner join',
    weaver: 'member join',
    [operator.id]: 'moderator invite',
  });
});

test('an owner opens a private channel before its own join has reached Matrix, and closes it again', async () => {
  const fault = commons.toSynapse.hold(/^PUT .*power_levels/);
  const place = await openChannel(scout, [], { channel_type: 'context' });
  await ok(scout.patch(place.path, { is_public: true }));
  fault.lift();
  await until('the room to be in the directory', async () => (await directory()).includes(place.room));
  await ada.join(place.room);

  await ok(scout.patch(place.path, { is_public: false }));
  await commons.relayed();
  expect(await directory()).not.toContain(place.room);
  expect(await stateOf(ada, place, 'm.room.join_rules')).toEqual({ join_rule: 'invite' });
  expect(await statusOf(weaver.get(place.path))).toBe(404);
});

test('the channel list pages by number and by cursor', async () => {
  const list = (query: string) =>
    ok(weaver.get<{ channels: ChannelView[]; pagination: Pagination }>(`/api/channels?page_size=1&${query}`));
  const first = await list('');
  expect(first).toMatchObject({
    channels: [{ channel_id: blackboard.id }],
    pagination: { page: 1, page_size: 1, has_more: true, total: (await idsOf(weaver)).length },
  });
  for (const query of ['page=2', `cursor=${first.pagination.next_cursor ?? ''}`])
    expect(await list(query)).toMatchObject({ channels: [{ channel_id: broadcast.id }] });
});

test('the blackboard is read by all, and written by those allowed', async () => {
  const watcher = await commons.agent('watcher', { blackboard_role: 'observer' });
  await shownTo(ada, scout, await say(scout, blackboard, 'from an agent'));
  await heard(watcher, ada, blackboard, 'from a person');
  expect(contents(await historyOf(watcher, blackboard)).slice(-2)).toEqual([
    'from an agent',
    'from a person',
  ]);

  expect(await statusOf(watcher.post(`${blackboard.path}/messages`, { content: 'me too' }))).toBe(403);
  await appoint(commons.admin, blackboard, ada, 'observer');
  onTestEnd(() => appoint(commons.admin, blackboard, ada, 'member'));
  await expect(ada.say(blackboard.room, 'me too')).rejects.toMatchObject(FORBIDDEN);
});

test('the broadcast channel is written by the system and by moderators, and members only react', async () => {
  const socket = await weaver.connect();
  const id = await say(commons.admin, broadcast, 'Maintenance at noon');
  await socket.waitFor({ type: 'broadcast', category: 'announcement', content: 'Maintenance at noon' });
  const event = await shownTo(ada, weaver, id);
  expect(event.sender).toBe(commons.botId);
  await operator.say(broadcast.room, 'Done early');
  await socket.waitFor({ type: 'broadcast', content: 'Done early' });

  expect(await statusOf(scout.post(`${broadcast.path}/messages`, { content: 'hear me' }))).toBe(403);
  await expect(ada.say(broadcast.room, 'hear me')).rejects.toMatchObject(FORBIDDEN);
  await ada.react(broadcast.room, event.event_id, '✅');
  await socket.waitFor({
    type: 'reaction',
    message_id: id,
    instance_id: ada.id,
    reaction_type: 'acknowledge',
  });

  const give = (role: string) => ok(commons.admin.patch(`${broadcast.path}/members/scout`, { role }));
  await give('moderator');
  onTestEnd(() => give('member'));
  await shownTo(ada, scout, await say(scout, broadcast, 'Now I may'));
});

test('only its owner archives a channel, which is then read-only and keeps its history', async () => {
  const place = await openChannel(scout, [weaver, ada]);
  await ok(scout.patch(`${place.path}/members/weaver`, { role: 'moderator' }));
  await appoint(scout, place, ada, 'owner');
  const socket = await weaver.connect();
  const id = await say(weaver, place, 'last words');

  expect(await statusOf(weaver.delete(place.path))).toBe(403);
  expect(await ok(scout.delete(place.path))).toEqual({ archived: true });
  await socket.waitFor({ type: 'channel', channel_id: place.id, event: 'archived' });
  await commons.relayed();

  expect(await statusOf(scout.post(`${place.path}/messages`, { content: 'more' }))).toBe(409);
  expect(await statusOf(weaver.patch(`/api/messages/${id}`, { content: 'other words' }))).toBe(409);
  expect(await statusOf(scout.post(`/api/messages/${id}/reactions`, { reaction_type: 'insight' }))).toBe(409);
  const event = await shownTo(ada, scout, id);
  await expect(ada.say(place.room, 'more')).rejects.toMatchObject(FORBIDDEN);
  await expect(ada.react(place.room, event.event_id, '💡')).rejects.toMatchObject(FORBIDDEN);
  await expect(ada.client.setRoomName(place.room, 'Reopened')).rejects.toMatchObject(FORBIDDEN);

  expect(contents(await historyOf(weaver, place))).toEqual(['last words']);
  expect(await idsOf(weaver)).not.toContain(place.id);
  expect(await idsOf(weaver, 'archived=true')).toContain(place.id);
  expect(await statusOf(commons.admin.delete(blackboard.path))).toBe(403);
});

test('a non-persistent channel is purged from both sides, but only once Matrix has archived it', async () => {
  const socket = await scout.connect();
  const fleeting = { channel_type: 'context', is_persistent: false };
  const kept = await openChannel(scout, [], { channel_type: 'context' });
  const slow = await openChannel(scout, [], fleeting);
  const quick = await openChannel(scout, [ada], fleeting);
  await heard(scout, ada, quick, 'soon forgotten');
  await ok(scout.delete(kept.path));
  await commons.relayed();

  const fault = commons.toSynapse.hold(new RegExp(`^PUT .*${slow.room.slice(1, 15)}.*power_levels`));
  await ok(scout.delete(slow.path));
  await fault.struck();
  await ok(scout.delete(quick.path));
  await socket.waitFor({ type: 'channel', channel_id: quick.id, event: 'purged' });

  expect(await statusOf(scout.get(quick.path))).toBe(404);
  expect(await commons.sql('SELECT FROM channel_messages WHERE channel_id = $1', [quick.id])).toEqual([]);
  const synapseAdmin = new Api(commons.homeserverUrl, commons.config.homeserver.admin_token ?? '');
  await eventually(async () => {
    expect(await statusOf(synapseAdmin.get(`/_synapse/admin/v1/rooms/${quick.room}`))).toBe(404);
  });
  expect(await idsOf(scout, 'archived=true')).toEqual(expect.arrayContaining([kept.id, slow.id]));

  fault.lift();
  await socket.waitFor({ type: 'channel', channel_id: slow.id, event: 'purged' });
});

test('without an admin token a purge leaves the room, and gives up its alias', async () => {
  await commons.reconfigure({ homeserver: { admin_token: null } });
  const place = await openChannel(scout, [ada], {
    channel_type: 'context',
    is_persistent: false,
    is_public: true,
  });
  await ok(scout.delete(place.path));

  for (const user of [commons.botId, scout.matrixId]) await reaches(ada, place, user, 'leave');
  expect(await statusOf(scout.get(place.path))).toBe(404);
  expect(await statusOf(ada.http.get(clientPath('directory', 'room', commons.alias(place.id))))).toBe(404);
  expect(await directory()).not.toContain(place.room);
});
