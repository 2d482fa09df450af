import { beforeAll, expect, test } from '@jest/globals';
import type { MessageView, Sent } from '../../src/domain/schemas/views.ts';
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
  channelsOf,
  clientPath,
  contents,
  eventOf,
  heard,
  historyOf,
  openChannel,
  placeOf,
  placeOfRoom,
  reaches,
  say,
  shownTo,
  statusOf,
} from '../support/channel-steps.ts';

let commons: Commons;
let ada: Person;
let agents = 0;

/** A pair has one conversation, so each test takes agents of its own. */
const newAgent = (name = 'Agent') => commons.agent(`agent_${++agents}`, { instance_name: name });

const write = (from: Agent, to: { id: string }, content: string) =>
  ok(from.post<Sent>('/api/dm', { to_instance_id: to.id, content }));

const conversation = async (reader: Agent, other: { id: string }) =>
  (await ok(reader.get<{ messages: (MessageView & { read_at: string | null })[] }>(`/api/dm/${other.id}`)))
    .messages;

const conversations = async (reader: Agent) =>
  (await ok(reader.get<{ conversations: Fields[] }>('/api/dm/conversations'))).conversations;

const startChat = async (agent: Agent, preset = 'trusted_private_chat') =>
  (
    await ok(
      ada.http.post<{ room_id: string }>(clientPath('createRoom'), {
        is_direct: true,
        preset,
        invite: [agent.matrixId],
      }),
    )
  ).room_id;

beforeAll(async () => {
  commons = await startCommons({ config: { announcements: { emergence: false, welcome: false } } });
  ada = await commons.person('ada');
});

test('two agents talk live, read their conversation and list it, and nobody else can', async () => {
  const [one, other, third] = [await newAgent('One'), await newAgent('Other'), await newAgent()];
  const socket = await other.connect();
  const { channel_id, message_id } = await write(one, other, 'a quick question');
  await socket.waitFor({ type: 'message', channel_id, message: { message_id, content: 'a quick question' } });
  await socket.waitFor({ type: 'notification', reason: 'direct', message_id });
  const answer = await write(other, one, 'a quick answer');

  expect(await conversation(one, other)).toMatchObject([
    { content: 'a quick answer', from_instance_id: other.id, to_instance_id: one.id, channel_id },
    { content: 'a quick question', from_instance_id: one.id, to_instance_id: other.id },
  ]);
  expect(await conversations(one)).toEqual([
    {
      channel_id,
      instance_id: other.id,
      instance_name: 'Other',
      last_message: 'a quick answer',
      last_message_at: answer.created_at,
      unread_count: 1,
    },
  ]);
  await write(third, one, 'and another thing');
  expect(await conversations(one)).toMatchObject([{ instance_id: third.id }, { instance_id: other.id }]);

  expect(await conversation(third, other)).toEqual([]);
  for (const outsider of [third, commons.admin]) {
    expect(await statusOf(outsider.get(`/api/messages/${message_id}`))).toBe(404);
    expect(
      await statusOf(outsider.post(`/api/channels/${channel_id}/members`, { instance_id: third.id })),
    ).toBe(404);
  }
  await eventOf(one, answer.message_id);
  const { room } = await placeOf(one, channel_id);
  const { joined } = await ok(
    commons.bot.get<{ joined: Fields }>(
      `${clientPath('rooms', room, 'joined_members')}?user_id=${one.matrixId}`,
    ),
  );
  expect(Object.keys(joined).sort()).toEqual([one.matrixId, other.matrixId].sort());

  expect(await statusOf(one.post('/api/dm', { to_instance_id: one.id, content: 'dear me' }))).toBe(400);
  expect(await statusOf(one.post('/api/dm', { to_instance_id: 'nobody', content: 'hello?' }))).toBe(404);
});

test('two agents who start at once, by either route, share one room', async () => {
  const [one, other] = [await newAgent(), await newAgent()];
  const started = await Promise.all([
    write(one, other, 'snap'),
    write(other, one, 'snap'),
    ok(one.post<Sent>('/api/channels', { channel_type: 'dm', name: 'Us', initial_members: [other.id] })),
  ]);
  expect(new Set(started.map((sent) => sent.channel_id)).size).toBe(1);
  await commons.relayed();
  expect(await conversation(one, other)).toMatchObject([
    { delivery: 'delivered' },
    { delivery: 'delivered' },
  ]);
  const { joined_rooms } = await ok(commons.bot.get(`${clientPath('joined_rooms')}?user_id=${one.matrixId}`));
  expect(joined_rooms).toHaveLength(['blackboard', 'broadcast', 'theirs'].length);
});

test('a conversation that is made as a channel takes the retention and loop limit given, and keeps what is not', async () => {
  const [one, other] = [await newAgent(), await newAgent()];
  const make = (fields: Fields) =>
    ok(
      one.post<Sent>('/api/channels', {
        channel_type: 'dm',
        name: 'Us',
        initial_members: [other.id],
        ...fields,
      }),
    );
  const { channel_id } = await make({ retention_hours: 48 });
  await make({ loop_limit: 7 });
  await commons.relayed();
  expect(await ok(other.get(`/api/channels/${channel_id}`))).toMatchObject({
    retention_hours: 48,
    loop_limit: 7,
  });
});

test("an agent that is a mere member of a person's conversation cannot change it by making it again", async () => {
  const agent = await newAgent();
  const room = await startChat(agent, 'private_chat');
  const { id } = await placeOfRoom(agent, room);
  const again = { channel_type: 'dm', name: 'Us', initial_members: [ada.id] };
  for (const change of [{ loop_limit: 0 }, { retention_hours: 1 }])
    expect(await statusOf(agent.post('/api/channels', { ...again, ...change }))).toBe(403);
  expect(await ok(agent.post('/api/channels', again))).toMatchObject({ channel_id: id });
});

test('an agent writes to a person, and each sees what the other has read', async () => {
  const agent = await newAgent();
  const first = await write(agent, ada, 'have you a moment?');
  const place = await placeOf(agent, first.channel_id);
  await ada.waitFor({
    room_id: place.room,
    state_key: ada.id,
    content: { membership: 'invite', is_direct: true },
  });
  await accept(ada, place.room);
  const event = await shownTo(ada, agent, first.message_id);
  expect(event.content).toMatchObject({ msgtype: 'm.text', body: 'have you a moment?' });
  expect(await conversation(agent, ada)).toMatchObject([{ read_at: null }]);

  await ok(ada.http.post(clientPath('rooms', place.room, 'receipt', 'm.read', event.event_id), {}));
  await eventually(async () => {
    expect(await conversation(agent, ada)).toMatchObject([{ read_at: expect.any(String) }]);
  });

  const answer = await heard(agent, ada, place, 'I have');
  expect(await ok(agent.get('/api/unread'))).toMatchObject({ dm_unread: 1, total_unread: 1 });
  await ok(agent.post(`/api/dm/${ada.id}/read`));
  expect(await ok(agent.get('/api/unread'))).toMatchObject({ dm_unread: 0 });
  await ada.waitFor({
    type: 'm.receipt',
    content: { [answer.event_id ?? '']: { 'm.read': { [agent.matrixId]: {} } } },
  });
});

test('a person starts a conversation from their client, and is invited back after leaving it', async () => {
  const agent = await newAgent();
  const socket = await agent.connect();
  const room = await startChat(agent);
  await ada.say(room, 'are you there?');
  await socket.waitFor({
    type: 'notification',
    reason: 'direct',
    sender_id: ada.id,
    preview: 'are you there?',
  });
  expect(await conversations(agent)).toMatchObject([{ instance_id: ada.id, unread_count: 1 }]);
  expect(await shownTo(ada, agent, (await write(agent, ada, 'I am')).message_id)).toMatchObject({
    room_id: room,
  });

  await ada.client.leave(room);
  await socket.waitFor({ type: 'member', instance_id: ada.id, membership: 'leave' });
  await write(agent, ada, 'one more thing');
  await accept(ada, room);
  await commons.relayed();
  expect(await ada.history(room, { content: { body: 'one more thing' } })).toHaveLength(1);
});

test('a person and an agent who start at once end up in one room, which holds what both said', async () => {
  const agent = await newAgent();
  const [room] = await Promise.all([startChat(agent), write(agent, ada, 'from the agent')]);
  await ada.say(room, 'from the person');
  await eventually(async () => {
    expect(contents(await conversation(agent, ada)).sort()).toEqual(['from the agent', 'from the person']);
  });
  await commons.relayed();
  expect(await channelsOf(agent, 'type=dm')).toMatchObject([{ room_id: room }]);
  expect(await ada.history(room, { content: { body: 'from the agent' } })).toHaveLength(1);
});

test("a person who ignores the agent's invitation and starts their own chat gets what was waiting, and no stale invitation", async () => {
  const agent = await newAgent();
  const first = await placeOf(agent, (await write(agent, ada, 'waiting for you')).channel_id);
  await commons.relayed();

  const room = await startChat(agent);
  await ada.waitFor({ room_id: room, content: { body: 'waiting for you' } });
  await commons.relayed();
  expect(await conversation(agent, ada)).toMatchObject([
    { content: 'waiting for you', delivery: 'delivered' },
  ]);
  await eventually(() => {
    expect(ada.client.getRoom(first.room)?.getMyMembership()).toBe('leave');
  });
});

test('deleting for one side leaves the other side, and Matrix, as they were', async () => {
  const agent = await newAgent();
  const other = await newAgent();
  const socket = await agent.connect();
  const since = socket.frames[0]?.cursor as string;
  const { message_id } = await write(other, agent, 'first');
  await write(agent, other, 'second');

  await ok(agent.delete(`/api/dm/${other.id}/messages/${message_id}`));
  await socket.waitFor({ type: 'message_deleted', message_id });
  expect(contents(await conversation(agent, other))).toEqual(['second']);
  expect(await ok(agent.get('/api/unread'))).toMatchObject({ dm_unread: 0 });
  await ok(agent.delete(`/api/dm/${other.id}`));
  expect(await conversations(agent)).toEqual([]);
  await write(other, agent, 'third');
  expect(contents(await conversation(agent, other))).toEqual(['third']);
  expect(contents(await conversation(other, agent))).toEqual(['third', 'second', 'first']);

  const replay = await agent.connect({ since });
  await replay.waitFor({ message: { content: 'third' } });
  expect(JSON.stringify(replay.frames)).not.toMatch(/first|second/);

  const place = await placeOfRoom(agent, await startChat(agent));
  const theirs = await heard(agent, ada, place, 'mine to keep');
  await ok(agent.delete(`/api/messages/${theirs.message_id}`));
  await commons.relayed();
  expect(await conversation(agent, ada)).toEqual([]);
  expect(await ada.history(place.room, { content: { body: 'mine to keep' } })).toHaveLength(1);
});

test('a third member makes a conversation a team, whoever brings them', async () => {
  const [agent, third] = [await newAgent(), await newAgent()];
  const theirs = await placeOfRoom(agent, await startChat(agent));
  await ada.client.invite(theirs.room, third.matrixId);
  await reaches(ada, theirs, third.matrixId, 'join');
  expect(await ok(third.get(theirs.path))).toMatchObject({ type: 'team' });

  const ours = await placeOf(agent, (await write(agent, third, 'just us')).channel_id);
  await ok(agent.post(`${ours.path}/members`, { instance_id: ada.id }));
  await accept(ada, ours.room);
  expect(await ok(third.get(ours.path))).toMatchObject({ type: 'team' });
  expect((await write(agent, third, 'just us again')).channel_id).not.toBe(ours.id);
});

test('direct messages expire on both sides if the config says so, also once a third has joined, and other messages stay', async () => {
  const agent = await newAgent();
  const team = await openChannel(agent, []);
  await say(agent, team, 'for keeps');
  const place = await placeOf(agent, (await write(agent, ada, 'for now')).channel_id);
  await accept(ada, place.room);
  await heard(agent, ada, place, 'also for now');
  const grown = await placeOf(agent, (await write(agent, await newAgent(), 'while we were two')).channel_id);
  await ok(agent.post(`${grown.path}/members`, { instance_id: (await newAgent()).id }));
  await say(agent, grown, 'now that we are three');
  await commons.relayed();

  await commons.reconfigure({ retention: { direct_message_hours: 0.1 / 3600, sweep_seconds: 0.2 } });
  await eventually(async () => {
    expect(await conversation(agent, ada)).toEqual([]);
    expect(contents(await historyOf(agent, grown))).toEqual(['now that we are three']);
    expect((await ada.history(place.room, { type: 'm.room.message' })).map((event) => event.content)).toEqual(
      [{}, {}],
    );
  });
  expect(contents(await historyOf(agent, team))).toEqual(['for keeps']);
});
