import { beforeAll, beforeEach, describe, expect, test } from '@jest/globals';
import type { InstanceView } from '../../src/domain/schemas/views.ts';
import {
  type Agent,
  type Commons,
  type Fields,
  ok,
  type Person,
  type Socket,
  startCommons,
  until,
} from '../support/index.ts';
import { clientPath, eventOf, openChannel, type Place, say, statusOf } from '../support/channel-steps.ts';

let commons: Commons;
let scout: Agent, ada: Person;
let place: Place, socket: Socket;

const instance = (id: string) => ok(scout.get<InstanceView>(`/api/instances/${id}`));
const beat = (agent: Agent, fields: Fields = {}) =>
  ok(agent.post(`/api/instances/${agent.id}/heartbeat`, fields));
const statuses = (id: string) =>
  socket.all({ type: 'presence', instance_id: id }).map((frame) => frame.status);

/** Every frame sent so far has arrived. */
const flushed = async () => socket.waitFor({ message: { message_id: await say(scout, place, 'tick') } });

async function newMember(id: string): Promise<Agent> {
  const agent = await commons.agent(id);
  await ok(scout.post(`${place.path}/members`, { instance_id: id }));
  await ada.waitFor({ room_id: place.room, state_key: agent.matrixId, content: { membership: 'join' } });
  return agent;
}

beforeAll(async () => {
  commons = await startCommons({
    config: { presence: { heartbeat_seconds: 2, offline_after_seconds: 4, matrix_refresh_seconds: 2 } },
    synapse: { presence: { enabled: true, sync_online_timeout: '6s', last_active_granularity: '1s' } },
  });
  [scout, ada] = await Promise.all([commons.agent('scout'), commons.person('ada')]);
  place = await openChannel(scout, [ada]);
});

beforeEach(async () => {
  socket = await scout.connect();
});

describe('presence', () => {
  test('status, activity and phase reach agents and people, by route or frame, and only changes are sent', async () => {
    const agent = await newMember('weaver');
    const own = await agent.connect();
    for (let times = 0; times < 3; times++)
      await beat(agent, { status: 'online', current_activity: 'reading', current_phase: 2 });
    await ada.waitFor({ sender: agent.matrixId, content: { presence: 'online', status_msg: 'reading' } });

    await ok(agent.post('/api/instances/weaver/status', { status: 'busy', activity: 'reasoning' }));
    const before = Date.now();
    expect(Date.parse(String((await beat(agent)).next_heartbeat_at))).toBeGreaterThanOrEqual(before + 2000);
    await ada.waitFor({
      sender: agent.matrixId,
      content: { presence: 'unavailable', status_msg: 'reasoning' },
    });
    expect(await instance('weaver')).toMatchObject({
      status: 'busy',
      current_activity: 'reasoning',
      current_phase: 2,
      last_seen: expect.any(String),
    });
    expect(await ok(scout.get('/api/instances?type=agent&status=busy'))).toMatchObject({
      instances: [{ instance_id: 'weaver' }],
    });

    await own.request({ type: 'heartbeat', status: 'away', activity: null });
    await flushed();
    expect(socket.all({ type: 'presence', instance_id: 'weaver' })).toMatchObject([
      { status: 'online', activity: null, phase: null },
      { status: 'online', activity: 'reading', phase: 2 },
      { status: 'busy', activity: 'reasoning', phase: 2 },
      { status: 'away', activity: null, phase: 2 },
    ]);
    expect(await statusOf(scout.post('/api/instances/weaver/heartbeat', {}))).toBe(403);
    await own.close();
  });

  test('an open socket keeps an instance online, until the last of several closes', async () => {
    const [held, silent] = [await commons.agent('held'), await commons.agent('silent')];
    const sockets = [await held.connect(), await held.connect()];
    await ok(scout.post('/api/dm', { to_instance_id: 'held', content: 'to both' }));
    for (const one of sockets) await one.waitFor({ message: { content: 'to both' } });
    await sockets[0]?.close();

    await beat(silent);
    await socket.waitFor({ type: 'presence', instance_id: 'silent', status: 'offline' });
    expect(statuses('held')).toEqual(['online']);
    await sockets[1]?.close();
    await socket.waitFor({ type: 'presence', instance_id: 'held', status: 'offline' });
  });

  test("a person's presence reaches agents, from the moment that they share a room", async () => {
    const bob = await commons.person('bob');
    await bob.client.setPresence({ presence: 'online', status_msg: 'just looking' });
    await openChannel(scout, [bob]);
    await socket.waitFor({
      type: 'presence',
      instance_id: bob.id,
      status: 'online',
      activity: 'just looking',
    });

    bob.client.stopClient();
    await bob.client.setPresence({ presence: 'unavailable', status_msg: 'at lunch' });
    await socket.waitFor({ type: 'presence', instance_id: bob.id, status: 'away', activity: 'at lunch' });
    await bob.client.setPresence({ presence: 'offline' });
    await socket.waitFor({ type: 'presence', instance_id: bob.id, status: 'offline' });
  });
});

describe('typing', () => {
  const typingLists = (after = 0) =>
    ada.events
      .slice(after)
      .filter((event) => event.type === 'm.typing')
      .map((event) => event.content.user_ids as string[]);
  const shown = ({ matrixId }: Agent) => typingLists().at(-1)?.includes(matrixId) ?? false;

  test("a person's typing reaches the channel's agents, and so does its end", async () => {
    const outsider = await commons.agent('outsider');
    const elsewhere = await outsider.connect();
    await ada.client.sendTyping(place.room, true, 30_000);
    await socket.waitFor({ type: 'typing', channel_id: place.id, instance_id: ada.id, instance_name: 'ada' });
    await ada.client.sendTyping(place.room, false, 0);
    await socket.waitFor({ type: 'typing_stopped', instance_id: ada.id });

    expect(await elsewhere.request({ type: 'typing', channel_id: place.id })).toMatchObject({
      error: { code: 'not_found' },
    });
    expect(elsewhere.all({ type: /^typing/ })).toEqual([]);
    await elsewhere.close();
  });

  test('an agent that types for long is shown throughout and cleared on sending, and one that dies expires', async () => {
    const [patient, frozen, clock] = [
      await newMember('patient'),
      await newMember('frozen'),
      await newMember('clock'),
    ];
    await ok(patient.post(`${place.path}/typing`));
    await socket.waitFor({ type: 'typing', instance_id: 'patient' });
    await until('the patient one to be shown', () => shown(patient));
    const start = ada.events.length;

    const doomed = await frozen.connect();
    await doomed.request({ type: 'typing', channel_id: place.id });
    doomed.raw.pause();
    // Set once, behind the service's back, and for as long as the service asks: its lapse shows that renewals work.
    const path = `${clientPath('rooms', place.room, 'typing', clock.matrixId)}?user_id=${clock.matrixId}`;
    await ok(commons.bot.put(path, { typing: true, timeout: 4000 }));
    for (const agent of [frozen, clock]) {
      await until(`${agent.id} to be shown`, () => typingLists(start).flat().includes(agent.matrixId));
      await until(`${agent.id} to expire`, () => !shown(agent));
    }
    await socket.waitFor({ type: 'typing_stopped', instance_id: 'frozen' });
    expect(typingLists(start).filter((list) => !list.includes(patient.matrixId))).toEqual([]);

    await say(patient, place, 'at last');
    await flushed();
    expect(socket.all({ type: 'typing_stopped', instance_id: 'patient' })).toHaveLength(1);
    await until('the patient one to be cleared', () => !shown(patient));
  });

  test.each([
    [['ephemeral']],
    [['de.sorunome.msc2409.ephemeral']],
    [['ephemeral', 'de.sorunome.msc2409.ephemeral']],
  ])('typing and receipts pushed under %j are applied once', async (keys) => {
    const event = await eventOf(scout, await say(scout, place, 'read me'));
    const typing = (...user_ids: string[]) => ({
      type: 'm.typing',
      room_id: place.room,
      content: { user_ids },
    });
    const receipt = {
      type: 'm.receipt',
      room_id: place.room,
      content: { [event]: { 'm.read': { [ada.id]: { ts: 1 } } } },
    };
    const start = socket.frames.length;
    await ok(
      commons.push(
        'txn',
        [],
        Object.fromEntries(keys.map((key) => [key, [typing(ada.id), typing(), receipt]])),
      ),
    );
    await flushed();
    const told = socket.frames
      .slice(start)
      .filter((frame) => frame.instance_id === ada.id && frame.type !== 'presence');
    expect(told.map((frame) => frame.type)).toEqual(['typing', 'typing_stopped', 'read']);
  });
});

// Synapse times nobody out in its first half minute, so this may have to wait for that.
test('heartbeats keep an agent steadily online in Matrix, and without them it goes offline', async () => {
  const [steady, clock] = [await newMember('steady'), await newMember('sundial')];
  const seen = ({ matrixId }: Agent) =>
    ada.events
      .filter((event) => event.type === 'm.presence' && event.sender === matrixId)
      .map((event) => event.content.presence);
  const sinceOnline = (agent: Agent) =>
    new Set(
      seen(agent).slice(seen(agent).lastIndexOf('online') < 0 ? Infinity : seen(agent).indexOf('online')),
    );
  await until('the steady one to be online', () => beat(steady).then(() => sinceOnline(steady).size > 0));

  // Set once, behind the service's back: its lapse shows that the other would have lapsed too without renewals.
  await ok(
    commons.bot.put(`${clientPath('presence', clock.matrixId, 'status')}?user_id=${clock.matrixId}`, {
      presence: 'online',
    }),
  );
  await until('Synapse to time someone out', () =>
    beat(steady).then(() => sinceOnline(clock).has('offline')),
  );
  expect([...sinceOnline(steady)]).toEqual(['online']);
  expect(statuses('steady')).toEqual(['online']);

  await socket.waitFor({ type: 'presence', instance_id: 'steady', status: 'offline' });
  await until('the steady one to be offline', () => seen(steady).at(-1) === 'offline');
});
