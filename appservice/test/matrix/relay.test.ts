import { beforeAll, beforeEach, describe, expect, test } from '@jest/globals';
import { nextItem, take } from '../support/agent-steps.ts';
import {
  type Agent,
  type Commons,
  ok,
  type Person,
  type Socket,
  startCommons,
  until,
} from '../support/index.ts';
import {
  bringIn,
  eventOf,
  heard,
  membersOf,
  newChannel,
  NS,
  patternOf,
  propose,
  react,
  read,
  refusal,
  roomOf,
  say,
  sendOf,
  texts,
} from '../support/message-steps.ts';
import { NOTICE_AFTER, peopleFirstTests } from './people-first.ts';

const FORBIDDEN = { status: 403, body: { errcode: 'M_FORBIDDEN', error: 'Not today' } };

let commons: Commons;
let scout: Agent;
let sage: Agent;
let socket: Socket;
let ada: Person;
let team: string;
let room: string;

beforeAll(async () => {
  commons = await startCommons({
    faults: true,
    synapse: { push: { enabled: true } },
    config: { relay: { notice_after_entries: NOTICE_AFTER }, retention: { sweep_seconds: 1 } },
  });
  [scout, sage, ada] = await Promise.all([
    commons.agent('scout'),
    commons.agent('sage'),
    commons.person('ada'),
  ]);

  team = await newChannel(scout, [sage]);
  room = await bringIn(scout, team, ada, 'moderator');
  await commons.relayed();
});

beforeEach(async () => {
  commons.restoreAfterTest();
  socket = await scout.connect();
});

const inRoom = async (body: RegExp) =>
  (await ada.history(room, { content: { body } })).map(({ content }) => content.body);

peopleFirstTests(() => ({ commons, scout, ada }));

describe('a lost answer', () => {
  test('to a send, with no echo either, leaves one event and one message', async () => {
    commons.toService.hold(/transactions/);
    const lost = commons.toSynapse.dropAnswer(sendOf('said once'), { times: 2 });
    const sent = await say(scout, team, 'said once');
    await lost.struck(2);
    await eventOf(scout, sent);
    commons.toService.liftAll();
    await ada.say(room, 'after its echo');
    await heard(socket, 'after its echo');
    expect(await inRoom(/said once/)).toHaveLength(1);
    expect((await texts(sage, team)).filter((text) => text === 'said once')).toHaveLength(1);
  });

  test('is made up for by the echo, which confirms a message and a vote', async () => {
    const proposal = await propose(scout, team, 'Echo');
    await commons.relayed();
    const held = commons.toSynapse.holdAnswer(sendOf('resonance'));
    await react(sage, proposal);
    await socket.waitFor({ type: 'pattern', pattern: { name: 'Echo', voters: ['sage'] } });
    held.lift();

    commons.toSynapse.holdAnswer(sendOf('by its echo'));
    await eventOf(scout, await say(scout, team, 'confirmed by its echo'));
  });

  test('to the making of a room leaves one room, and what waited for it follows', async () => {
    const rooms = async () =>
      (await ok(commons.bot.get<{ joined_rooms: string[] }>('/_matrix/client/v3/joined_rooms'))).joined_rooms;
    const before = await rooms();
    const lost = commons.toSynapse.dropAnswer(/createRoom/, { times: 1 });
    const channel = await newChannel(scout, [sage]);
    await eventOf(sage, await say(sage, channel, 'before there is a room'));
    expect(lost.hits).toMatchObject([{ status: 200 }]);
    expect((await rooms()).filter((id) => !before.includes(id))).toEqual([await roomOf(scout, channel)]);
  });

  test('to an invitation, a join and a kick fails none of them', async () => {
    const guest = await commons.agent('guest');
    await commons.relayed();
    const faults = [/^PUT .*m\.room\.member/, /^POST .*\/join\//].map((request) =>
      commons.toSynapse.dropAnswer(request),
    );
    await ok(scout.post(`/api/channels/${team}/members`, { instance_id: 'guest' }));
    await eventOf(guest, await say(guest, team, 'just visiting'));
    await ok(scout.delete(`/api/channels/${team}/members/guest`));
    await commons.relayed();
    expect(faults.map(({ hits }) => hits.length)).toEqual([2, 1]);
    const changes = await ada.history(room, { type: 'm.room.member', state_key: guest.matrixId });
    expect(changes.map(({ content }) => content.membership)).toEqual(['invite', 'join', 'leave']);
    expect(socket.all({ type: 'delivery_failed', instance_id: 'guest' })).toEqual([]);
  });
});

test('a lane that is held up keeps its order, and holds up neither agents nor another lane', async () => {
  const other = await newChannel(scout);
  const held = commons.toSynapse.hold(sendOf('queued 1'));
  await say(scout, team, 'queued 1');
  const behind = await say(sage, team, 'queued 2');
  await held.struck();
  await heard(socket, 'queued 2');
  await eventOf(scout, await say(scout, other, 'elsewhere'));
  expect(await read(scout, behind)).toMatchObject({ delivery: 'pending', event_id: null });
  held.lift();
  await commons.relayed();
  expect(await inRoom(/^queued/)).toEqual(['queued 1', 'queued 2']);
});

test('an entry whose confirmation cannot be stored does not hold its lane for ever', async () => {
  await commons.sql(
    "ALTER TABLE channel_messages ADD CHECK (content <> 'poison' OR delivery <> 'delivered')",
  );
  const failures = async () => Number(/"failed"\} (\d+)/.exec(await ok(scout.get<string>('/metrics')))?.[1]);
  const before = await failures();
  const { message_id } = await say(scout, team, 'poison');
  await eventOf(scout, await say(scout, team, 'behind the poison'));
  await socket.waitFor({ type: 'delivery_failed', message_id });
  expect(await failures()).toBeGreaterThan(before);
});

test('a send whose connection is always reset is tried five times, fails by name, and frees its lane', async () => {
  const fault = commons.toSynapse.cut(sendOf('firewalled'));
  const { message_id } = await say(scout, team, 'firewalled');
  await eventOf(scout, await say(scout, team, 'behind the reset'));
  const reason = /connection was lost each time.*proxy/;
  await socket.waitFor({ type: 'delivery_failed', message_id, reason });
  expect(fault.hits).toHaveLength(5);
  expect((await ok(commons.as().get('/readyz'))).problems).toContain('messages_failed');
});

describe('a refusal', () => {
  test('by repeated 5xx fails a message and what depends on it, frees the lane, and can be retried', async () => {
    const fault = commons.toSynapse.refuse(sendOf('cursed'));
    const held = commons.toSynapse.hold(sendOf('until all are queued'));
    await say(scout, team, 'until all are queued');
    const cursed = await say(sage, team, 'cursed');
    const reply = await say(scout, team, 'a reply', { parent_message_id: cursed.message_id });
    await react(scout, cursed, 'insight');
    held.lift();
    await eventOf(scout, await say(scout, team, 'unrelated'));

    await socket.waitFor({ type: 'delivery_failed', what: 'reaction' });
    expect(socket.all({ type: 'delivery_failed' }).slice(-3)).toMatchObject([
      { what: 'message', message_id: cursed.message_id, reason: expect.stringContaining('500') },
      { what: 'message', message_id: reply.message_id, reason: expect.stringContaining('not delivered') },
      { what: 'reaction', message_id: cursed.message_id },
    ]);
    expect(fault.hits.length).toBeGreaterThan(1);
    expect(await read(sage, cursed)).toMatchObject({ delivery: 'failed', reactions: [] });
    expect(await texts(scout, team)).not.toContain('cursed');
    const retry = `/api/messages/${cursed.message_id}/retry`;
    expect(await scout.post(retry)).toMatchObject(refusal(404, 'not_found'));

    fault.lift();
    await ok(sage.post(retry));
    await ok(sage.post(retry));
    await commons.relayed();
    expect(await read(scout, cursed)).toMatchObject({ delivery: 'delivered', failure: null });
    expect(await inRoom(/cursed|a reply/)).toEqual(['cursed']);
  });

  test.each(['message', 'stream'])(
    'of a %s with a mention, once retried, wakes whoever waits',
    async (kind) => {
      const waiter = await commons.agent(`waits_for_${kind}`);
      const channel = await newChannel(scout, [waiter]);
      const content = `@${waiter.id} at the second try`;
      const fault = commons.toSynapse.refuse(sendOf('at the second try'), FORBIDDEN);
      const { message_id } = await say(scout, channel, content, { stream: kind === 'stream' });
      await socket.waitFor({ type: 'delivery_failed', message_id });
      // A failed stream takes no more pieces, so it ends when its writer has been silent for long enough.
      await commons.sql("UPDATE open_streams SET heard_at = '2001-01-01' WHERE message_id = $1", [
        message_id,
      ]);
      await until('its end', async () => (await read(scout, { message_id })).stream !== 'open');
      expect(await take(waiter)).toEqual([]);

      fault.lift();
      const woken = await waiter.connect();
      const item = nextItem(waiter);
      await ok(scout.post(`/api/messages/${message_id}/retry`));
      await woken.waitFor({ type: 'inbox', kind: 'mention' });
      expect(await item).toMatchObject({ kind: 'mention', message: { message_id, content } });
    },
  );

  test('of a request for approval withdraws it, and a retry lets it be decided', async () => {
    const fault = commons.toSynapse.refuse(sendOf('May I'), FORBIDDEN);
    const request = { content: 'May I?', approvers: [ada.id], channel_id: team };
    const { approval_id } = await ok(scout.post<{ approval_id: string }>('/api/approvals', request));
    await socket.waitFor({ type: 'delivery_failed', what: 'message', message_id: approval_id });
    await commons.relayed();

    fault.lift();
    await ok(scout.post(`/api/messages/${approval_id}/retry`));
    await ada.react(room, await eventOf(scout, { message_id: approval_id }), '✅ approve');
    await socket.waitFor({ type: 'approval', approval_id, status: 'approved' });
  });

  test("of a proposal's card takes the proposal back, and a retry opens it again", async () => {
    const fault = commons.toSynapse.refuse(sendOf('Second Wind'), FORBIDDEN);
    const proposal = await propose(scout, team, 'Second Wind');
    await socket.waitFor({ type: 'delivery_failed', message_id: proposal.message_id, reason: /Not today/ });
    await commons.relayed();
    expect((await sage.get(`/api/patterns/${proposal.pattern_id}`)).status).toBe(404);

    fault.lift();
    await ok(scout.post(`/api/messages/${proposal.message_id}/retry`));
    await react(sage, proposal);
    await commons.relayed();
    expect(await patternOf(sage, proposal)).toMatchObject({ status: 'proposed', voters: ['sage'] });
    await ada.waitFor({ type: `${NS}.pattern.proposal`, content: { name: 'Second Wind' } });
  });

  test('of a card that Matrix took after all is undone by its echo, proposal included', async () => {
    const fault = commons.toSynapse.refuse(sendOf('Late Bloom'), FORBIDDEN);
    const proposal = await propose(scout, team, 'Late Bloom');
    await socket.waitFor({ type: 'delivery_failed', message_id: proposal.message_id });
    await commons.relayed();
    fault.lift();
    const { path, body } = await fault.struck();
    await ok(commons.bot.put(path, body));

    await socket.waitFor({ type: 'delivered', message_id: proposal.message_id });
    expect(await patternOf(sage, proposal)).toMatchObject({ status: 'proposed' });
  });

  test('an agent is kicked while its join and three messages wait: it stays out, and they fail', async () => {
    const rogue = await commons.agent('rogue');
    const channel = await newChannel(scout, [rogue], { is_public: true });
    const itsRoom = await bringIn(scout, channel, ada, 'moderator');
    const held = commons.toSynapse.hold(sendOf('in the way'));
    await say(scout, channel, 'in the way');
    await held.struck();
    for (const step of ['leave', 'join']) await ok(rogue.post(`/api/channels/${channel}/${step}`));
    const waiting = [];
    for (const content of ['one', 'two', 'three']) waiting.push(await say(rogue, channel, content));

    await ada.client.kick(itsRoom, rogue.matrixId);
    await socket.waitFor({ type: 'member', instance_id: 'rogue', membership: 'leave', by: ada.id });
    held.lift();
    await commons.relayed();
    for (const sent of waiting) {
      expect(await read(rogue, sent)).toMatchObject({
        delivery: 'failed',
        failure: expect.stringContaining('M_FORBIDDEN'),
      });
    }
    expect(await texts(scout, channel)).toEqual(['in the way']);
    expect(await membersOf(scout, channel)).not.toHaveProperty('rogue');
    const changes = await ada.history(itsRoom, { type: 'm.room.member', state_key: rogue.matrixId });
    expect(changes.at(-1)).toMatchObject({ sender: ada.id, content: { membership: 'leave' } });
  });
});

describe('a fault that is not about the entry', () => {
  test.each<[string, RegExp, () => { struck(times: number): Promise<unknown> }]>([
    ['a wrong as_token', /as_token/, () => commons.toSynapse.rewriteToken(/./, 'wrong')],
    ["a proxy's 502", /502/, () => commons.toSynapse.refuse(/./, { status: 502, body: 'Bad Gateway' })],
  ])('%s pauses the relay, and nothing fails or is lost', async (name, why, begin) => {
    const fault = begin();
    const burst = [1, 2, 3].map((n) => `paused by ${name} ${n}`);
    for (const content of burst) await say(scout, team, content);
    const paused = await until('the pause', async () => (await ok(scout.get('/api/relay'))).paused);
    expect(paused).toMatch(why);
    // More refusals than one entry is ever allowed.
    await fault.struck(6);
    expect(await ok(scout.get('/api/relay'))).toMatchObject({ pending: 3 });

    commons.toSynapse.liftAll();
    await commons.relayed();
    expect(await inRoom(new RegExp(`^paused by ${name}`))).toEqual(burst);
  });

  test("Synapse's 429 is waited out, however often it comes", async () => {
    const body = { errcode: 'M_LIMIT_EXCEEDED', error: 'Slow down', retry_after_ms: 10 };
    const fault = commons.toSynapse.refuse(sendOf('eager'), { status: 429, body, times: 8 });
    await eventOf(scout, await say(scout, team, 'eager'));
    expect(fault.hits).toHaveLength(8);
  });
});

test('a 429 during the purge of a room is waited out, and the room is purged', async () => {
  const channel = await newChannel(scout, [], { is_persistent: false });
  const itsRoom = await roomOf(scout, channel);
  const body = { errcode: 'M_LIMIT_EXCEEDED', error: 'Slow down', retry_after_ms: 10 };
  const fault = commons.toSynapse.refuse(/^DELETE \/_synapse\/admin/, { status: 429, body, times: 6 });
  await ok(scout.delete(`/api/channels/${channel}`));
  await commons.relayed();
  await commons.sql("UPDATE channels SET archive_confirmed_at = '2001-01-01' WHERE channel_id = $1", [
    channel,
  ]);
  await fault.struck(6);
  await until(
    'the purge',
    async () => (await commons.synapseSql('SELECT FROM rooms WHERE room_id = $1', [itsRoom])).length === 0,
  );
});
