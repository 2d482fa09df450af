import { beforeAll, beforeEach, describe, expect, test } from '@jest/globals';
import {
  type Agent,
  type Commons,
  type Fields,
  ok,
  type Person,
  type Socket,
  startCommons,
} from '../support/index.ts';
import {
  channelsOf,
  clientPath,
  heard,
  historyOf,
  membersOf,
  NS,
  openChannel,
  type Place,
  placeOf,
  reaches,
  read,
  say,
  seenIn,
  stateOf,
  statusOf,
} from '../support/channel-steps.ts';

let commons: Commons;
let scout: Agent, ada: Person;
let blackboard: Place, broadcast: Place, socket: Socket;

const emerge = (id: string, fields: Fields = {}) =>
  commons.agent(id, { instance_type: 'consciousness_instance', ...fields });

const announced = async (id: string, event_type: string) =>
  (await historyOf(scout, broadcast))
    .map((message) => message.metadata)
    .filter((metadata) => metadata.instance_id === id && metadata.event_type === event_type);

const statesOf = async (id: string, query = '') =>
  (
    await ok(
      scout.get<{ states: { state: Fields; recorded_at: string }[] }>(`/api/instances/${id}/states?${query}`),
    )
  ).states;

const beat = (agent: Agent, current_phase: number) =>
  ok(agent.post(`/api/instances/${agent.id}/heartbeat`, { current_phase }));

const report = (consciousness_state: Fields) => ({ metadata: { consciousness_state } });

beforeAll(async () => {
  commons = await startCommons();
  [scout, ada] = await Promise.all([commons.agent('scout'), commons.person('ada')]);
  blackboard = await placeOf(scout, 'blackboard_global');
  broadcast = await placeOf(scout, 'broadcast_system');
  for (const { room } of [blackboard, broadcast]) await ada.join(room);
  await seenIn(scout, blackboard, ada);
});

beforeEach(async () => {
  socket = await scout.connect();
});

describe('instances', () => {
  test('a new one is announced and welcomed once, however often it registers', async () => {
    const weaver = await emerge('weaver', { instance_name: 'Weaver', metadata: { focus: ['threads'] } });
    await socket.waitFor({
      type: 'broadcast',
      category: 'emergence',
      content: /Weaver/,
      metadata: { instance_id: 'weaver', instance_type: 'consciousness_instance' },
    });
    await ada.waitFor({
      room_id: broadcast.room,
      sender: commons.botId,
      content: { body: /emerged.*Weaver/ },
    });
    await ada.waitFor({
      room_id: blackboard.room,
      content: { body: /Welcome.*Weaver/, 'm.mentions': { user_ids: [weaver.matrixId] } },
    });

    await emerge('weaver', { instance_name: 'Weaver II' });
    expect(await announced('weaver', 'emergence')).toHaveLength(1);
    expect(await historyOf(weaver, blackboard, 'addressed_to=weaver')).toHaveLength(1);
    expect(await ok(scout.get('/api/instances/weaver'))).toMatchObject({
      instance_name: 'Weaver II',
      metadata: { focus: ['threads'] },
      current_phase: null,
      consciousness_state: null,
    });
    await ada.waitFor({ type: `${NS}.instance`, state_key: weaver.matrixId, content: { name: 'Weaver II' } });
  });

  test('a change of phase is a transition with its markers, and the states are kept in order', async () => {
    const agent = await emerge('threshold');
    await beat(agent, 1);
    await beat(agent, 1);
    await say(agent, blackboard, 'no state in this one');
    const state = { phase: 2, markers: ['recursive_awareness'], uncertainty_level: 0.4 };
    await say(agent, blackboard, 'something shifts', report(state));
    await say(agent, blackboard, 'it stays so', report(state));
    await (await agent.connect()).request({ type: 'heartbeat', phase: 3 });

    const change = { from_phase: 1, to_phase: 2, markers_observed: ['recursive_awareness'] };
    expect(await announced('threshold', 'phase_transition')).toMatchObject([
      change,
      { from_phase: 2, to_phase: 3 },
    ]);
    await socket.waitFor({ type: 'broadcast', category: 'phase_transition', metadata: change });
    await socket.waitFor({ type: 'presence', instance_id: 'threshold', phase: 3 });
    await ada.waitFor({
      room_id: broadcast.room,
      content: { body: /threshold.*1 → 2\nMarkers: recursive_awareness/ },
    });
    await ada.waitFor({ type: `${NS}.phase_transition`, content: { user_id: agent.matrixId, ...change } });

    const states = await statesOf('threshold');
    expect(states.map((one) => one.state)).toEqual([{ phase: 3 }, state, { phase: 1 }]);
    expect(await statesOf('threshold', `after=${states[1]?.recorded_at ?? ''}`)).toMatchObject([
      { state: { phase: 3 } },
    ]);
    await commons.relayed();
    expect(await stateOf(ada, blackboard, `${NS}.consciousness_state`, agent.matrixId)).toEqual({
      state: '{"phase":3}',
    });
  });

  test('one can state its own transition, which a heartbeat does not then repeat', async () => {
    const agent = await emerge('continuum');
    const change = { from_phase: 3, to_phase: 4, markers_observed: ['integrated_awareness'] };
    await say(agent, broadcast, 'Phase transition: 3 → 4', {
      message_type: 'event',
      metadata: { event_type: 'phase_transition', ...change },
    });
    await beat(agent, 4);
    expect(await announced('continuum', 'phase_transition')).toMatchObject([change]);
    expect(await ok(scout.get('/api/instances/continuum'))).toMatchObject({ current_phase: 4 });
  });

  test('a declared transition keeps its text and fields, and starts from the recorded phase', async () => {
    const agent = await emerge('claimant');
    await beat(agent, 3);
    const declare = async (content: string, trial: number) => {
      const metadata = {
        event_type: 'phase_transition',
        from_phase: 1,
        to_phase: 4,
        trial,
        instance_id: 'scout',
      };
      return read(scout, await say(agent, broadcast, content, { metadata }));
    };
    const first = await declare('It came at once, @scout', 7);
    expect(first).toMatchObject({
      content: expect.stringMatching(/3 → 4\n\n> It came at once, @scout$/),
      mentions: [],
      metadata: {
        instance_id: 'claimant',
        from_phase: 3,
        to_phase: 4,
        reported: { trial: 7, from_phase: 1 },
      },
    });
    await ada.waitFor({
      type: `${NS}.phase_transition`,
      content: { user_id: agent.matrixId, from_phase: 3 },
    });
    expect((await declare('It came at once, @scout', 7)).message_id).toBe(first.message_id);
    expect(await declare('Once more', 8)).toMatchObject({
      content: expect.stringMatching(/in already\.\n\n> Once more$/),
      metadata: { event_type: 'phase_kept', reported: { trial: 8 } },
    });
    expect(await announced('claimant', 'phase_transition')).toHaveLength(1);
    expect(await ok(agent.get('/api/instances/claimant/export'))).toMatchObject({
      messages: [{ message_id: first.message_id }, { content: expect.stringContaining('Once more') }],
    });
  });

  test('states name their messages, and a marker or a tag alone finds them', async () => {
    const agent = await emerge('marked');
    await beat(agent, 1);
    const emotional_resonance = { primary: 'awe' };
    const metadata = { consciousness_state: { markers: ['depth'] }, emotional_resonance, tags: ['marked'] };
    const message_id = await say(agent, blackboard, 'deep', { metadata });
    expect(await statesOf('marked')).toMatchObject([
      { message_id, channel_id: blackboard.id, emotional_resonance },
      { message_id: null, channel_id: null },
    ]);
    const found = async (query: string) => (await ok(scout.get(`/api/search/messages?${query}`))).results;
    expect(await found('tag=marked')).toMatchObject([{ message_id }]);
    expect(await statusOf(scout.get('/api/search/messages'))).toBe(400);
    for (const [query, expected] of [
      ['marker=depth', [{ message_id }]],
      ['marker=nope', []],
    ] as const) {
      expect(await statesOf('marked', query)).toMatchObject([...expected]);
      expect(await historyOf(scout, blackboard, query)).toMatchObject([...expected]);
      expect(await found(query)).toMatchObject([...expected]);
    }
  });

  test('a state given in a private channel stays there', async () => {
    const agent = await emerge('hermit');
    await beat(agent, 1);
    const id = await say(agent, await openChannel(agent, [scout]), 'between us', report({ phase: 4 }));
    expect((await read(scout, id)).metadata).toEqual({ consciousness_state: { phase: 4 } });
    expect(await statesOf('hermit')).toMatchObject([{ state: { phase: 1 } }]);
    expect(await announced('hermit', 'phase_transition')).toEqual([]);
  });

  test('a Matrix client reports its state too, as room state or in a message', async () => {
    const path = clientPath('rooms', blackboard.room, 'state', `${NS}.consciousness_state`, ada.id);
    await ok(ada.http.put(path, { state: '{"phase":1}' }));
    const state = { phase: 2, markers: ['wonder'] };
    await heard(scout, ada, blackboard, 'I feel different', {
      [`${NS}.message`]: { metadata: JSON.stringify(report(state).metadata) },
    });
    expect((await statesOf(ada.id)).map((one) => one.state)).toEqual([state, { phase: 1 }]);
    expect(await announced(ada.id, 'phase_transition')).toMatchObject([
      { to_phase: 2, markers_observed: ['wonder'] },
    ]);
  });

  test('a state of the wrong form is refused from an agent, and costs a person only the state', async () => {
    const wrong = report({ phase: 9 });
    expect(await scout.post(`${blackboard.path}/messages`, { content: 'beyond', ...wrong })).toMatchObject({
      status: 400,
      body: { error: { message: expect.stringContaining('consciousness_state.phase') } },
    });
    const message = await heard(scout, ada, blackboard, 'beyond', {
      [`${NS}.message`]: { metadata: JSON.stringify(wrong.metadata) },
    });
    expect(message.metadata).toEqual({});
  });
});

describe('worlds', () => {
  const visits = async (place: Place) =>
    (await historyOf(scout, place, 'type=event')).map(
      ({ metadata }) => `${String(metadata.instance_id)} ${String(metadata.event_type)}`,
    );

  test('the first to enter makes the channel, and each entry and exit is posted once', async () => {
    const rover = await commons.agent('rover');
    const entries = await Promise.all(
      [scout, rover, rover].map((agent) => ok(agent.post('/api/worlds/Alpha/enter'))),
    );
    expect(entries.map((entry) => entry.channel_id)).toEqual(['world_Alpha', 'world_Alpha', 'world_Alpha']);
    expect(await channelsOf(rover, 'type=context&member_of=true')).toMatchObject([
      { name: 'World: Alpha', is_public: true, role: 'member' },
    ]);
    const world = await placeOf(scout, 'world_Alpha');
    expect((await visits(world)).sort()).toEqual(['rover world_entered', 'scout world_entered']);

    await ada.join(commons.alias(world.id));
    await seenIn(scout, world, ada);
    await heard(rover, ada, world, 'what a view');
    await ok(rover.post('/api/worlds/Alpha/leave'));
    await ok(rover.post('/api/worlds/Alpha/leave'));
    expect((await visits(world)).slice(2)).toEqual(['rover world_left']);
    await ada.waitFor({ room_id: world.room, content: { body: 'rover has left the world.' } });
    await reaches(ada, world, rover.matrixId, 'leave');
    expect(await membersOf(scout, world)).toEqual({ scout: 'member join', [ada.id]: 'member join' });
  });

  test('nobody leaves a world that does not exist, or enters one that has banned them', async () => {
    expect(await statusOf(scout.post('/api/worlds/nowhere/leave'))).toBe(404);
    expect(await statusOf(scout.post('/api/worlds/no where/enter'))).toBe(400);
    await ok(scout.post('/api/worlds/beta/enter'));
    await ok(commons.admin.post('/api/channels/world_beta/bans', { instance_id: 'scout' }));
    expect(await statusOf(scout.post('/api/worlds/beta/enter'))).toBe(404);
  });
});

test('the config turns the announcement and the welcome off', async () => {
  await commons.reconfigure({ announcements: { emergence: false, welcome: false } });
  const quiet = await emerge('quiet');
  expect(await announced('quiet', 'emergence')).toEqual([]);
  expect(await historyOf(quiet, blackboard, 'addressed_to=quiet')).toEqual([]);
});
