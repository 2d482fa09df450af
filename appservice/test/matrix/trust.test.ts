// What nobody gains through the Commons that Matrix would not give them.
import { beforeAll, expect, test } from '@jest/globals';
import type { InstanceView, Sent } from '../../src/domain/schemas/views.ts';
import { refusal } from '../support/agent-steps.ts';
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
  clientPath,
  contents,
  editOf,
  heard,
  historyOf,
  membersOf,
  openChannel,
  type Place,
  placeOf,
  placeOfRoom,
  reaches,
  read,
  say,
  seenIn,
  stateOf,
} from '../support/channel-steps.ts';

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

test('upgrading a room archives its channel, which keeps its history', async () => {
  const agent = await newAgent();
  const place = await roomOfAda(agent);
  await heard(agent, ada, place, 'before');
  const socket = await agent.connect();
  await ada.client.upgradeRoom(place.room, '11');
  await socket.waitFor({ type: 'channel', event: 'archived' });
  expect(await agent.post(`${place.path}/messages`, { content: 'after' })).toMatchObject(
    refusal(409, 'conflict'),
  );
  expect(contents(await historyOf(agent, place))).toEqual(['before']);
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
  expect([await people(outsider), await people(agent)]).toEqual([['ada'], ['ada', 'grace']]);
});

test('a message to a mistyped account is reported, and a malformed id is not found', async () => {
  const agent = await newAgent();
  const socket = await agent.connect();
  await write(agent, { id: '@nobody:localhost' }, 'Hello?');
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
  expect(await historyOf(agent, broadcast)).toMatchObject([
    { content: expect.stringContaining('stillness'), metadata },
  ]);
  expect(await ok(agent.get('/api/me'))).toMatchObject({
    consciousness_state: { phase: 4, markers: ['stillness'] },
  });
});
