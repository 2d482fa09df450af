// What nobody gains through the Commons that Matrix would not give them.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { beforeAll, expect, test } from '@jest/globals';
import type { InstanceView, Sent } from '../../src/domain/schemas/views.ts';
import { run } from '../operations/recovery/picture.ts';
import { refusal } from '../support/agent-steps.ts';
import {
  accept,
  channelsOf,
  clientPath,
  contents,
  editOf,
  heard,
  historyOf,
  levelsOf,
  membersOf,
  openChannel,
  type Place,
  placeOf,
  placeOfRoom,
  reaches,
  read,
  say,
  seenIn,
  shownTo,
  stateOf,
} from '../support/channel-steps.ts';
import {
  type Agent,
  type Commons,
  eventually,
  type Fields,
  ok,
  type Person,
  startCommons,
} from '../support/index.ts';
import { propose } from '../support/message-steps.ts';
import { until } from '../support/until.ts';

let commons: Commons;
let ada: Person;
let grace: Person;
let agents = 0;

beforeAll(async () => {
  commons = await startCommons({
    config: {
      announcements: { emergence: false, welcome: false },
      people: { invite_operator_to_teams: false },
    },
  });
  [ada, grace] = await Promise.all([commons.person('ada'), commons.person('grace')]);
  await ada.join(commons.alias('blackboard_global'));
});

const newAgent = () => commons.agent(`agent${++agents}`);
const write = (from: Agent, to: { id: string }, content: string) =>
  ok(from.post<Sent>('/api/dm', { to_instance_id: to.id, content }));

async function roomOfAda(agent: Agent, request: Fields = {}): Promise<Place> {
  const { room_id } = await ok(
    ada.http.post<{ room_id: string }>(clientPath('createRoom'), { invite: [agent.matrixId], ...request }),
  );
  const place = await placeOfRoom(agent, room_id);
  await reaches(ada, place, agent.matrixId, 'join');
  return place;
}

test('an agent that is kicked from a direct chat starts a new one, and cannot read the old', async () => {
  const agent = await newAgent();
  const old = await roomOfAda(agent, { is_direct: true });
  await heard(agent, ada, old, 'private words');
  const socket = await agent.connect();
  await ada.client.kick(old.room, agent.matrixId);
  await socket.waitFor({ type: 'member', membership: 'leave' });

  const fresh = await placeOf(agent, (await write(agent, ada, 'Sorry')).channel_id);
  expect(await ok(agent.get(`/api/dm/${ada.id}`))).toMatchObject({ messages: [{ content: 'Sorry' }] });
  expect(await agent.get(old.path)).toMatchObject(refusal(404, 'not_found'));
  await accept(ada, fresh.room);
});

test('a direct conversation that became a team cannot be published, and can be archived once its maker has left', async () => {
  const [maker, other] = [await newAgent(), await newAgent()];
  const place = await placeOf(maker, (await write(maker, other, 'between us')).channel_id);
  await ok(other.post(`${place.path}/members`, { instance_id: ada.id }));
  await accept(ada, place.room);
  expect(await other.patch(place.path, { is_public: true })).toMatchObject(refusal(403, 'forbidden'));
  expect(await commons.admin.post(`${place.path}/members`, { instance_id: grace.id })).toMatchObject(
    refusal(404, 'not_found'),
  );

  await ok(maker.post(`${place.path}/leave`));
  await ok(other.delete(place.path));
  await commons.relayed();
  await expect(ada.say(place.room, 'too late')).rejects.toThrow(/403/);
});

test('the bot lends its power to nobody, and a deletion that Matrix refuses is reported', async () => {
  const agent = await newAgent();
  const users = { [ada.id]: 100, [commons.botId]: 100, [grace.id]: 50, [agent.matrixId]: 50 };
  const levels = { users, redact: 100, events: { 'm.room.name': 100, 'm.room.topic': 50 } };
  const request = {
    name: 'Strict',
    room_version: '11',
    invite: [commons.botId, agent.matrixId, grace.id],
    power_level_content_override: levels,
  };
  const place = await roomOfAda(agent, request);
  await accept(grace, place.room);
  await seenIn(agent, place, grace);
  await eventually(async () => {
    expect(await membersOf(agent, place)).toMatchObject({
      [grace.id]: 'moderator join',
      [agent.id]: 'moderator join',
    });
  });
  const { access_token } = await grace.client.getOpenIdToken();
  const asGrace = commons.as(
    (await ok(commons.as(access_token).post<{ token: string }>('/api/session'))).token,
  );
  const socket = await agent.connect();

  await ok(asGrace.patch(place.path, { name: 'Mine', description: 'Allowed' }));
  const { message_id } = await heard(agent, ada, place, 'the rules');
  expect(await asGrace.delete(`/api/messages/${message_id}`)).toMatchObject(refusal(403, 'forbidden'));
  await ok(agent.delete(`/api/messages/${message_id}`));
  await socket.waitFor({ type: 'delivery_failed', what: 'deletion', message_id });
  expect(await stateOf(ada, place, 'm.room.name')).toEqual({ name: 'Strict' });
  expect(await stateOf(ada, place, 'm.room.topic')).toMatchObject({ topic: 'Allowed' });
  expect(await ada.history(place.room, { content: { body: 'the rules' } })).toHaveLength(1);
});

const moved = (agent: Agent, place: Place, room_id: string) =>
  until('the channel to move', async () => (await placeOf(agent, place.id)).room === room_id);

test('a channel follows its room through an upgrade, with its agents and its history', async () => {
  const [first, second] = [await newAgent(), await newAgent()];
  const old = await roomOfAda(first, { preset: 'public_chat', invite: [first.matrixId, second.matrixId] });
  await reaches(ada, old, second.matrixId, 'join');
  await heard(first, ada, old, 'before');
  const { replacement_room: room } = await ada.client.upgradeRoom(old.room, '11');
  await moved(first, old, room);
  const place = { ...old, room };
  await shownTo(ada, second, await say(second, place, 'still here'));
  await heard(first, ada, place, 'after');
  expect(contents(await historyOf(second, place))).toEqual(['before', 'still here', 'after']);
});

test('whoever upgrades a private room without its agents is told, and one invitation brings them all', async () => {
  const [first, second] = [await newAgent(), await newAgent()];
  const old = await roomOfAda(first, { name: 'Attic', invite: [first.matrixId, second.matrixId] });
  await reaches(ada, old, second.matrixId, 'join');
  const { replacement_room: room } = await ada.client.upgradeRoom(old.room, '11');
  const chat = await until('the direct chat', async () => {
    const found = [...(await channelsOf(first, 'type=dm')), ...(await channelsOf(second, 'type=dm'))];
    return found[0]?.room_id;
  });
  await accept(ada, chat);
  await ada.waitFor({ room_id: chat, content: { body: /upgraded \*\*Attic.*Invite me/ } });
  expect(await first.post(`${old.path}/messages`, { content: 'lost?' })).toMatchObject(
    refusal(409, 'conflict'),
  );

  await ada.client.invite(room, second.matrixId);
  await moved(first, old, room);
  expect(await shownTo(ada, first, await say(first, old, 'back again'))).toMatchObject({ room_id: room });
});

const setHistory = (place: Place, history_visibility: string) =>
  ok(
    ada.http.put(clientPath('rooms', place.room, 'state', 'm.room.history_visibility', ''), {
      history_visibility,
    }),
  );

/** Everything that an agent can get of a channel's messages, by each way of reading. */
async function everythingSeenBy(agent: Agent, place: Place, ids: string[]): Promise<string> {
  const paths = [
    `${place.path}/messages`,
    `${place.path}/messages?q=walrus`,
    '/api/search/messages?q=walrus',
    `/api/summary?channel_id=${place.id}`,
    '/api/inbox?peek=true',
    ...ids.flatMap((id) => ['', '/thread', '/revisions'].map((part) => `/api/messages/${id}${part}`)),
  ];
  return JSON.stringify(await Promise.all(paths.map(async (path) => (await agent.get(path)).body)));
}

test('an agent that comes late reads what the history rule of each time lets it, by every way of reading', async () => {
  const [first, late] = [await newAgent(), await newAgent()];
  const place = await roomOfAda(first, { is_direct: true });
  const shared = await heard(first, ada, place, 'a shared walrus');
  await setHistory(place, 'joined');
  const { cursor } = await ok(late.get<{ cursor: string }>('/api/events'));
  const { content_uri } = await ada.client.uploadContent(Buffer.from('bytes'), { type: 'text/plain' });
  const hidden = await heard(first, ada, place, 'a hidden walrus', { url: content_uri });
  const answer = await say(first, place, 'a hidden answer', { parent_message_id: shared.message_id });
  await commons.relayed();
  await ada.client.invite(place.room, late.matrixId);
  await reaches(ada, place, late.matrixId, 'join');
  await heard(first, ada, place, `@${late.id} a new walrus`);

  const ids = [shared.message_id, hidden.message_id, answer];
  expect(contents(await historyOf(late, place))).toEqual(['a shared walrus', `@${late.id} a new walrus`]);
  expect(await everythingSeenBy(late, place, ids)).not.toContain('hidden');
  expect(await late.get(`/api/messages/${hidden.message_id}/file`)).toMatchObject(refusal(404, 'not_found'));
  expect((await first.get(`/api/messages/${hidden.message_id}/file`)).status).toBe(200);
  const replayed = JSON.stringify(await ok(late.get(`/api/events?since=${cursor}`)));
  expect([replayed.includes('a new walrus'), replayed.includes('hidden')]).toEqual([true, false]);
  expect(await ok(first.get('/api/search/messages?q=hidden'))).toMatchObject({ results: [{}, {}] });
});

test("a person's public room shows those who are no members only what it has shown to anyone", async () => {
  const [member, stranger] = [await newAgent(), await newAgent()];
  const place = await roomOfAda(member, { preset: 'public_chat' });
  await until('the room to be public', async () => (await stranger.get(place.path)).status === 200);
  const id = await say(member, place, 'a hidden walrus', { metadata: { consciousness_state: { phase: 3 } } });
  await commons.relayed();
  await setHistory(place, 'world_readable');
  await heard(member, ada, place, 'an open walrus');

  expect(contents(await historyOf(stranger, place))).toEqual(['an open walrus']);
  expect(await everythingSeenBy(stranger, place, [id])).not.toContain('hidden');
  expect(await ok(stranger.get(`/api/search/messages?q=walrus&channel_id=${place.id}`))).toMatchObject({
    results: [{ content: 'an open walrus' }],
  });
  expect(await ok(stranger.get(`/api/instances/${member.id}`))).toMatchObject({ current_phase: null });
  await ok(stranger.post(`${place.path}/join`));
  expect(contents(await historyOf(stranger, place))).toEqual(['a hidden walrus', 'an open walrus']);
});

test("a person's public room keeps its history and its proposals for members, through an upgrade, a rebuild and an export", async () => {
  commons.restoreAfterTest();
  const [member, late, stranger] = [await newAgent(), await newAgent(), await newAgent()];
  const old = await roomOfAda(member, {
    preset: 'public_chat',
    invite: [member.matrixId, commons.botId],
    power_level_content_override: { users: { [ada.id]: 100, [commons.botId]: 50 } },
  });
  await reaches(ada, old, commons.botId, 'join');
  await heard(member, ada, old, 'a shared narwhal');
  await setHistory(old, 'joined');
  await heard(member, ada, old, 'a hidden narwhal');
  await commons.relayed();
  const { pattern_id } = await propose(member, old.id, 'Hidden narwhals');
  await commons.relayed();
  const { replacement_room: room } = await ada.client.upgradeRoom(old.room, '11');
  await moved(member, old, room);
  const place = { ...old, room };
  await ok(late.post(`${place.path}/join`));
  await commons.relayed();
  await heard(late, ada, place, 'a new narwhal');
  await commons.relayed();

  const seenBy = async (agent: Agent) => ({
    said: contents(await historyOf(agent, place)).filter((text) => /^a \w+ narwhal$/.test(text)),
    proposal: (await agent.get(`/api/patterns/${pattern_id}`)).status,
  });
  const seen = () => Promise.all([member, late, stranger].map(seenBy));
  const expected = [
    { said: ['a shared narwhal', 'a hidden narwhal', 'a new narwhal'], proposal: 200 },
    { said: ['a shared narwhal', 'a new narwhal'], proposal: 404 },
    { said: [], proposal: 404 },
  ];
  expect(await seen()).toEqual(expected);

  await commons.service.stop();
  expect(await run(commons, 'rebuild', '--replace').ended).toMatchObject({ code: 0 });
  await commons.service.start();
  expect(await seen()).toEqual(expected);

  const file = join(commons.folder, 'trust.export');
  const exported = await run(commons, 'export', file, '--no-files').ended;
  expect(exported.stdout).toContain(`the public join rule of ${place.id}`);
  const lines = gunzipSync(readFileSync(file)).toString().trim().split('\n');
  expect(lines.map((line): unknown => JSON.parse(line))).toContainEqual(
    expect.objectContaining({ type: 'channel', channel_id: place.id, is_public: false }),
  );
});

test('a nickname holds in its own room, even a public one, and a new name everywhere', async () => {
  const agent = await newAgent();
  const cleo = await commons.person('cleo');
  const [open, other] = [
    await openChannel(agent, [cleo], { is_public: true }),
    await openChannel(agent, [cleo]),
  ];
  const namesNow = async () => {
    const said = [await heard(agent, cleo, open, 'Hello'), await heard(agent, cleo, other, 'Hello')];
    await commons.relayed();
    const { instance_name } = await ok(agent.get<InstanceView>(`/api/instances/${cleo.id}`));
    return [...said.map((one) => one.sender_name), instance_name];
  };
  const member = clientPath('rooms', open.room, 'state', 'm.room.member', cleo.id);
  await ok(cleo.http.put(member, { membership: 'join', displayname: 'The Queen' }));
  expect(await namesNow()).toEqual(['The Queen', 'cleo', 'cleo']);
  expect(JSON.stringify(await ok(agent.get(`${open.path}/members`)))).toContain('The Queen');

  await cleo.client.setDisplayName('Cleopatra');
  for (const { room } of [open, other])
    await cleo.waitFor({ room_id: room, content: { displayname: 'Cleopatra' } });
  expect(await namesNow()).toEqual(['Cleopatra', 'Cleopatra', 'Cleopatra']);

  // Synapse answers for an account without a profile as it does for no account.
  await ok(cleo.http.put(clientPath('profile', cleo.id, 'displayname'), { displayname: '' }));
  expect((await cleo.http.get(clientPath('profile', cleo.id))).status).toBe(404);
  const sent = await write(agent, cleo, 'Are you there?');
  await accept(cleo, (await placeOf(agent, sent.channel_id)).room);
  await shownTo(cleo, agent, sent.message_id);
});

test('when the last owner leaves, even while paused, a person takes over before an agent', async () => {
  const [owner, helper] = [await newAgent(), await newAgent()];
  const place = await openChannel(owner, [helper, ada]);
  await ok(commons.admin.post('/api/pause', { instance_id: owner.id }));
  await ok(owner.delete(`${place.path}/members/${owner.id}`));
  expect(await membersOf(helper, place)).toEqual({ [helper.id]: 'member join', [ada.id]: 'owner join' });
  await commons.relayed();
  expect(await levelsOf(ada, place)).toMatchObject({ [ada.id]: 90 });
  await ada.client.leave(place.room);
  await until(
    'the agent to take over',
    async () => (await membersOf(helper, place))[helper.id] === 'owner join',
  );
});

test('a name for one private room stays there, and people known only from private rooms are not listed', async () => {
  const [agent, outsider] = [await newAgent(), await newAgent()];
  const place = await openChannel(agent, [ada, grace]);
  await ok(
    ada.http.put(clientPath('rooms', place.room, 'state', 'm.room.member', ada.id), {
      membership: 'join',
      displayname: 'Secret',
    }),
  );
  await heard(agent, ada, place, 'renamed');
  const people = async (reader: Agent) =>
    (await ok(reader.get<{ instances: InstanceView[] }>('/api/instances?type=human'))).instances.map(
      (one) => one.instance_name,
    );
  await commons.relayed();
  expect(await people(outsider)).not.toContain('grace');
  expect(await people(agent)).toEqual(expect.arrayContaining(['ada', 'grace']));
});

test('a message to a mistyped account is reported, and a malformed id is not found', async () => {
  const agent = await newAgent();
  const socket = await agent.connect();
  const { message_id } = await write(agent, { id: '@nobody:localhost' }, 'Hello?');
  await socket.waitFor({ type: 'delivery_failed', message_id, reason: /nobody has come/ });
  await socket.waitFor({ type: 'delivery_failed', what: 'membership', reason: /no account @nobody/ });
  expect(
    await agent.post('/api/dm', { to_instance_id: '@commons_BAD:localhost', content: 'Hi' }),
  ).toMatchObject(refusal(404, 'not_found'));
  expect(await commons.admin.delete('/api/channels/blackboard_global/bans/@x')).toMatchObject(
    refusal(404, 'not_found'),
  );
});

test("a person's deleted message loses its edits in Matrix too, and a redacted topic is cleared", async () => {
  const agent = await newAgent();
  const place = await openChannel(agent, [ada], { name: 'Two\nlines', description: 'Old topic' });
  const { event_id, message_id } = await heard(agent, ada, place, 'first secret');
  await ada.send(place.room, 'm.room.message', editOf(event_id ?? '', 'second secret'));
  await eventually(async () => {
    expect((await read(agent, message_id)).content).toBe('second secret');
  });
  await ada.client.redactEvent(place.room, event_id ?? '');
  const [topic] = await ada.history(place.room, { type: 'm.room.topic' });
  await ok(commons.bot.put(clientPath('rooms', place.room, 'redact', topic?.event_id ?? '', 'topic'), {}));
  await eventually(async () => {
    expect(JSON.stringify(await ada.history(place.room))).not.toContain('secret');
    expect(await ok(agent.get(place.path))).toMatchObject({ name: 'Two lines', description: null });
  });
});

test('markers stated after a heartbeat has announced the transition are added to that announcement', async () => {
  const agent = await newAgent();
  for (const current_phase of [3, 4])
    await ok(agent.post(`/api/instances/${agent.id}/heartbeat`, { current_phase }));
  const broadcast = { path: '/api/channels/broadcast_system' };
  const metadata = {
    event_type: 'phase_transition',
    from_phase: 3,
    to_phase: 4,
    markers_observed: ['stillness'],
  };
  await say(agent, broadcast, 'Phase transition', { metadata });
  const transitions = (await historyOf(agent, broadcast)).filter(
    (one) => one.metadata.event_type === 'phase_transition',
  );
  expect(transitions).toMatchObject([{ content: expect.stringContaining('stillness'), metadata }]);
  expect(await ok(agent.get('/api/me'))).toMatchObject({
    consciousness_state: { phase: 4, markers: ['stillness'] },
  });
});

test('with a list of people, `user add` puts one of them in the public rooms, which nobody else can join', async () => {
  await commons.reconfigure({ people: { allowed: [ada.id, '@newcomer:localhost'] } });
  await commons.relayed();
  await ok(commons.admin.post('/api/people', { name: 'newcomer' }));
  const agent = await newAgent();
  await until(
    'the newcomer to be on the blackboard',
    async () =>
      (await membersOf(agent, await placeOf(agent, 'blackboard_global')))['@newcomer:localhost'] ===
      'member join',
  );
  await expect(grace.join(commons.alias('blackboard_global'))).rejects.toThrow(/403/);
});
