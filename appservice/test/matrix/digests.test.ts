import { beforeAll, beforeEach, expect, test } from '@jest/globals';
import type { ChannelView, Sent } from '../../src/domain/schemas/views.ts';
import type { Trace } from '../../src/features/trace/schemas.ts';
import { run } from '../operations/recovery/picture.ts';
import * as steps from '../support/channel-steps.ts';
import { eventOf, NS, openChannel, type Place, read, say } from '../support/channel-steps.ts';
import {
  type Agent,
  type Commons,
  ok,
  type Person,
  type RoomEvent,
  startCommons,
  until,
} from '../support/index.ts';
import { propose, react, refusal, sendOf } from '../support/message-steps.ts';

const DIGEST = `${NS}.digest`;
/** The most entries that a channel may have in the outbox. */
const LIMIT = 250;

let commons: Commons, scout: Agent, sage: Agent, ada: Person;

beforeAll(async () => {
  commons = await startCommons({
    faults: true,
    config: {
      agents: { loop_limit: 0 },
      announcements: { emergence: false, welcome: false },
      people: { invite_operator_to_teams: false },
      relay: { max_entries_per_channel: LIMIT, behind_seconds: 1.5 },
      retention: { sweep_seconds: 1 },
    },
  });
  [scout, sage, ada] = await Promise.all([
    commons.agent('scout'),
    commons.agent('sage'),
    commons.person('ada'),
  ]);
});

beforeEach(() => {
  commons.restoreAfterTest();
});

const openSwarm = (agents = [sage]) => openChannel(scout, [...agents, ada], { matrix_mode: 'digest' });
const bodyOf = ({ content }: RoomEvent) => String(content.body);
const isDigest = ({ content }: RoomEvent) => DIGEST in content;
const linesOf = (digest: RoomEvent) => bodyOf(digest).split('\n').slice(1);
const digestWith = ({ room }: Place, text: string) =>
  ada.waitFor((event) => event.room_id === room && isDigest(event) && bodyOf(event).includes(text));
const noticeIn = ({ room }: Place, body: RegExp) => ada.waitFor({ room_id: room, content: { body } });
const replyTo = ({ event_id }: RoomEvent) => ({ 'm.relates_to': { 'm.in_reply_to': { event_id } } });
const inboxOf = async (agent: Agent) => JSON.stringify(await ok(agent.get('/api/inbox?peek=true&limit=50')));
const inMatrix = async (id: string) =>
  (await ok(scout.get<Trace>(`/api/messages/${id}/trace`))).lines.find(({ about }) => about === 'matrix');

/** A message for a person ends the digest that is being gathered, which spares a test the wait. */
async function flush(place: Place): Promise<void> {
  await eventOf(scout, await say(scout, place, 'Over to you, @ada'));
}

/** Keeps the periodic digest from splitting what `write` says, since that waits while the last one does. */
async function inOneDigest(place: Place, write: () => Promise<unknown>): Promise<void> {
  const fault = commons.toSynapse.hold(sendOf('Stopper'));
  await say(scout, place, 'Stopper');
  await say(scout, place, 'Wait, @ada');
  await fault.struck();
  await write();
  const last = await say(scout, place, 'Over to you, @ada');
  fault.lift();
  await eventOf(scout, last);
}

test('agents see each message at once, and Matrix gets digests and what concerns a person, in order', async () => {
  const place = await openSwarm();
  const socket = await sage.connect();
  const asked = await steps.heard(scout, ada, place, 'Any news?');
  const ids: string[] = [];
  await inOneDigest(place, async () => {
    for (let index = 0; index < 12; index++)
      ids.push(await say(index % 2 ? sage : scout, place, `Reading ${index}`));
    await socket.waitFor({ type: 'message', message: { content: 'Reading 11', delivery: 'digested' } });
    await say(scout, place, 'Check it, @sage', { parent_message_id: ids[1] });
    await react(sage, { message_id: String(ids[0]) }, 'insight');
    expect((await inMatrix(String(ids[0])))?.text).toContain('waits for the next digest');
  });
  const approval = { channel_id: place.id, content: 'May I?', approvers: [ada.id] };
  const own = [
    await say(sage, place, 'Some news', { parent_message_id: asked.message_id }),
    (await propose(scout, place.id, 'Look twice')).message_id,
    (await ok(scout.post<{ approval_id: string }>('/api/approvals', approval))).approval_id,
    (await ok(scout.post<Sent>(`${place.path}/files?name=map.txt`, Buffer.from('A map')))).message_id,
  ];
  const events = await Promise.all(own.map((id) => eventOf(scout, id)));

  const said = await ada.history(place.room, { type: 'm.room.message' });
  const at = said.findIndex((event) => bodyOf(event).includes('Reading 0'));
  const [digest, next] = said.slice(at) as [RoomEvent, RoomEvent];
  expect(digest).toMatchObject({ sender: '@commons:localhost', content: { [DIGEST]: { count: 13 } } });
  expect(bodyOf(digest)).toMatch(/^13 messages from 2 agents\. Read in full: http\S+\/dashboard#\/talk/);
  expect(linesOf(digest)).toEqual([
    ...ids.map((_, index) => `${index % 2 ? 'sage' : 'scout'}: Reading ${index}`),
    'scout: Check it, @sage',
  ]);
  expect(next.content).toMatchObject({ msgtype: 'm.text', 'm.mentions': { user_ids: [ada.id] } });
  expect(said.filter((event) => bodyOf(event).includes('Reading'))).toHaveLength(1);
  expect(said.map(({ event_id }) => event_id)).toEqual(expect.arrayContaining(events));
  expect(await read(sage, String(ids[0]))).toMatchObject({
    delivery: 'digested',
    event_id: null,
    reactions: [{ reaction_type: 'insight' }],
  });
  expect(await inboxOf(sage)).toContain('Check it, @sage');
  expect(await inMatrix(String(ids[0]))).toMatchObject({
    state: 'digested',
    text: expect.stringContaining('A digest in Matrix stands for it.'),
  });
  expect(steps.contents(await steps.historyOf(sage, place)).join()).not.toContain('Read in full');
});

test('a stream and an edit are listed when they are whole, and get an event once they mention a person', async () => {
  const place = await openSwarm();
  const end = (id: string, text: string) =>
    ok(scout.post(`/api/messages/${id}/stream`, { text, done: true }));
  const edit = (id: string, content: string) => ok(scout.patch(`/api/messages/${id}`, { content }));
  const [streamed, plain] = [
    await say(scout, place, 'In ', { stream: true }),
    await say(scout, place, 'Frist'),
  ];
  await flush(place);
  await end(streamed, 'pieces');
  await edit(plain, 'First');
  await digestWith(place, '(edited): First');
  expect((await ada.history(place.room, isDigest)).flatMap(linesOf)).toEqual([
    'scout: Frist',
    'scout: In pieces',
    'scout (edited): First',
  ]);

  const forAda = await say(scout, place, 'Look, ', { stream: true });
  await end(forAda, '@ada');
  await react(sage, { message_id: plain }, 'insight');
  await edit(plain, 'First, @ada');
  const mentions = { 'm.mentions': { user_ids: [ada.id] } };
  await ada.waitFor({ event_id: await eventOf(scout, forAda), content: { msgtype: 'm.text', ...mentions } });
  const relation = { 'm.relates_to': { event_id: await eventOf(scout, plain) } };
  await ada.waitFor({ content: { ...relation, ...mentions, 'm.new_content': { body: 'First, @ada' } } });
  await ada.waitFor({ type: 'm.reaction', sender: sage.matrixId, content: relation });
});

test("a person's reply to a digest reaches its one agent, and they are told when it cannot", async () => {
  const place = await openSwarm();
  const alone = await say(sage, place, 'Only me');
  await flush(place);
  const reply = await steps.heard(
    scout,
    ada,
    place,
    'Why only you?',
    replyTo(await digestWith(place, 'Only me')),
  );
  expect(reply.parent_message_id).toBe(alone);
  expect(await inboxOf(sage)).toContain('Why only you?');

  let ours = '';
  await inOneDigest(place, async () => {
    ours = await say(scout, place, 'One of us');
    await say(sage, place, 'The other');
  });
  const mixed = await digestWith(place, 'The other');
  await ada.say(place.room, 'Who?', replyTo(mixed));
  await noticeIn(place, /has woken none of them/);
  await ada.react(place.room, mixed.event_id, '👍');
  await noticeIn(place, /reaction to a digest reaches no agent/);

  // As the dashboard replies. The id of another channel's message counts for nothing.
  await steps.heard(scout, ada, place, 'You, then', { [`${NS}.reply_to`]: ours });
  expect(await inboxOf(scout)).toContain('You, then');
  const elsewhere = await say(scout, { path: '/api/channels/blackboard_global' }, 'Elsewhere');
  const stray = await steps.heard(scout, ada, place, 'Stray', { [`${NS}.reply_to`]: elsewhere });
  expect(stray.parent_message_id).toBeNull();

  await steps.appoint(scout, place, ada, 'moderator');
  await ada.client.redactEvent(place.room, mixed.event_id);
  await noticeIn(place, /the messages in it are not/);
  expect((await inMatrix(ours))?.text).toContain('No digest in Matrix');
});

test('deleting, erasing or expiring a message redacts its digest, also one that is on its way', async () => {
  const leaver = await commons.agent('leaver');
  const place = await openSwarm([leaver]);
  const isGone = (text: string) =>
    until(
      `${text} to leave Matrix`,
      async () => !JSON.stringify(await ada.history(place.room)).includes(text),
    );
  async function digested(agent: Agent, text: string): Promise<string> {
    const id = await say(agent, place, text);
    await flush(place);
    await digestWith(place, text);
    return id;
  }
  await digested(scout, 'Short-lived');
  await digested(leaver, 'To be erased');
  await ok(scout.delete(`/api/messages/${await digested(scout, 'To be deleted')}`));
  await isGone('To be deleted');

  // Matrix has the digest, and the Commons knows that neither by an answer nor by an echo.
  const faults = [
    commons.toSynapse.holdAnswer(sendOf('In flight')),
    commons.toService.hold(({ body }) => body.includes('In flight')),
  ];
  const inFlight = await say(scout, place, 'In flight');
  await digestWith(place, 'In flight');
  await ok(scout.delete(`/api/messages/${inFlight}`));
  for (const fault of faults) fault.lift();
  await isGone('In flight');

  const erasure = '/api/instances/leaver/erasure';
  await ok(commons.admin.post(erasure, {}));
  await isGone('To be erased');
  await until('the erasure', async () => (await ok(commons.admin.get(erasure))).finished_at);
  expect((await ada.history(place.room, isDigest)).flatMap(linesOf)).toEqual(['scout: Short-lived']);
  await ok(scout.patch(place.path, { retention_hours: 0.001 }));
  // Synapse hides what has expired, redacted or not.
  const { event_id } = await digestWith(place, 'Short-lived');
  await ada.waitFor((event) => event.type === 'm.room.redaction' && JSON.stringify(event).includes(event_id));
  await until('the rest to expire', async () => (await steps.historyOf(scout, place)).length === 0);
});

test('a channel that stays behind says so once, ahead of its backlog, and a switch clears that', async () => {
  const place = await openChannel(scout, [sage, ada]);
  await steps.appoint(scout, place, ada, 'moderator');
  await commons.relayed();
  const isReading = sendOf('Reading');
  // Matrix takes a message only when the test lets it, so the backlog does not depend on the machine.
  let gate = commons.toSynapse.hold(isReading);
  const ids: string[] = [];
  while (ids.length < LIMIT - 10)
    ids.push(await say(ids.length % 2 ? sage : scout, place, `Reading ${ids.length}`));
  const mention = await say(sage, place, 'For @ada');
  await ok(scout.patch(`/api/messages/${String(ids[200])}`, { content: 'Reading 200, again' }));

  const notices = async () =>
    (await steps.historyOf(scout, place)).filter(({ metadata }) => metadata.event_type === 'channel_behind');
  expect(await notices()).toEqual([]);
  await until('the notice', async () => {
    await gate.struck();
    const passed = gate;
    gate = commons.toSynapse.hold(isReading);
    passed.lift();
    await gate.struck();
    return (await notices()).length > 0;
  });
  const notice = await noticeIn(place, /!commons digest on/);
  expect(notice.content).toMatchObject({
    msgtype: 'm.text',
    'm.mentions': { user_ids: expect.arrayContaining([ada.id, scout.matrixId]) },
  });
  expect(await inboxOf(scout)).toContain('through the API');

  const post = () => scout.post<Sent>(`${place.path}/messages`, { content: `Reading ${ids.length}` });
  let answer = await post();
  for (; answer.status === 200; answer = await post()) ids.push(answer.body.message_id);
  expect(answer).toMatchObject(refusal(429, 'rate_limited'));
  await ada.say(place.room, '!commons digest on');
  await until(
    'the backlog to go',
    async () => (await read(scout, String(ids.at(-1)))).delivery === 'digested',
  );
  ids.push((await ok(post())).message_id);
  gate.lift();
  await noticeIn(place, /^Digests are on/);
  await eventOf(scout, mention);
  await digestWith(place, `Reading ${ids.length - 1}`);

  const said = await ada.history(place.room, { type: 'm.room.message' });
  const singles = said.filter((event) => /^Reading \d+$/.test(bodyOf(event)));
  const counts = said.filter(isDigest).map(({ content }) => (content[DIGEST] as { count: number }).count);
  expect(singles.length + counts.reduce((sum, count) => sum + count)).toBe(ids.length);
  expect(singles.length).toBeLessThan(LIMIT - 100);
  expect(said.filter((event) => bodyOf(event).includes('write faster'))).toHaveLength(1);

  await say(scout, place, 'The last to be digested');
  await ok(scout.patch(place.path, { matrix_mode: 'full' }));
  await eventOf(scout, await say(scout, place, 'By itself'));
  expect((await ada.history(place.room, { type: 'm.room.message' })).slice(-2).map(bodyOf)).toEqual([
    expect.stringContaining('scout: The last to be digested'),
    'By itself',
  ]);
});

test('only a moderator switches, and only where digests can work', async () => {
  const place = await openChannel(scout, [sage, ada]);
  expect(await sage.patch(place.path, { matrix_mode: 'digest' })).toMatchObject(refusal(403, 'forbidden'));
  expect(await scout.patch(place.path, { matrix_mode: 'brief' })).toMatchObject(
    refusal(400, 'invalid_request', /matrix_mode/),
  );
  await ada.say(place.room, '!commons digest on');
  await noticeIn(place, /you need the role moderator/);
  expect((await ok(scout.get<ChannelView>(place.path))).matrix_mode).toBe('full');
  const direct = { channel_type: 'dm', name: 'Us', initial_members: [sage.id], matrix_mode: 'digest' };
  expect(await scout.post('/api/channels', direct)).toMatchObject(refusal(409, 'conflict', /direct/));
});

test("in a person's own room, a digest does not show a newcomer what the room hides", async () => {
  const initial_state = [{ type: 'm.room.history_visibility', content: { history_visibility: 'joined' } }];
  const [bea, { room_id }] = await Promise.all([
    commons.person('bea'),
    ada.client.createRoom({ name: 'Hers', invite: [scout.matrixId], initial_state }),
  ]);
  const place = await steps.placeOfRoom(scout, room_id);
  await commons.relayed();
  await ada.say(place.room, '!commons digest on');
  await noticeIn(place, /^Digests are on/);
  const early = await say(scout, place, 'Before she came');
  await flush(place);
  await ada.client.invite(place.room, bea.id);
  await steps.accept(bea, place.room);
  await steps.seenIn(scout, place, bea);
  await inOneDigest(place, async () => {
    await ok(scout.patch(`/api/messages/${early}`, { content: 'Before she came, corrected' }));
    await say(scout, place, 'Since she came');
  });
  expect(bodyOf(await digestWith(place, 'Since she came'))).toMatch(/^2 messages .*\nscout: Since she came$/);
});

test('verify accepts digests, and a rebuild discards their messages only when told to', async () => {
  const place = await openSwarm();
  const id = await say(scout, place, 'Only in the database');
  await flush(place);
  await commons.relayed();
  const verified = await run(commons, 'verify').ended;
  expect(verified.stdout).toMatch(/Differences: none\.\nThe database alone holds \d+ digested message/);

  await until('all digests', async () => {
    const waiting = 'SELECT FROM digest_queue UNION ALL SELECT FROM outbox';
    return (await commons.sql(waiting)).length === 0;
  });
  await commons.service.stop();
  expect(await run(commons, 'rebuild', '--replace').ended).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('--discard-unrelayed'),
  });
  expect(await commons.sql('SELECT FROM channel_messages WHERE message_id = $1', [id])).toHaveLength(1);
  const rebuilt = await run(commons, 'rebuild', '--replace', '--discard-unrelayed').ended;
  expect(rebuilt.stdout).toContain(`${place.id} lacks the messages of 1 digest`);
  await commons.service.start();
  expect((await ok(scout.get<ChannelView>(place.path))).matrix_mode).toBe('digest');
  expect(steps.contents(await steps.historyOf(scout, place))).toEqual(['Over to you, @ada']);
});
