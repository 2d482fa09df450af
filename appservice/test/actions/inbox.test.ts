import { beforeAll, expect, test } from '@jest/globals';
import type { FeedFrame } from '../../src/domain/schemas/frames.ts';
import { type Agent, type Commons, ok, type Person, startCommons, until } from '../support/index.ts';
import { ack, ASIDE, BOARD, enter, nextItem, refusal, say, take, team } from '../support/agent-steps.ts';

import { describeAddressing } from './addressing.ts';

let commons: Commons;
let scout: Agent;
let ada: Person;
let room: string;

beforeAll(async () => {
  commons = await startCommons({
    config: {
      agents: { attempts: 2 },
      announcements: { emergence: false },
      federation: { trusted_servers: ['friendly.example'] },
      people: { invite_operator_to_teams: false },
    },
  });
  [scout, ada] = await Promise.all([commons.agent('scout'), commons.person('ada')]);
  room = await enter(commons, ada, BOARD);
});

describeAddressing(() => ({ commons, ada, room }));

const contents = async (who: Agent, query = '') =>
  (await take(who, query)).map((item) => item.message.content);

test('direct messages, mentions and replies come once each, with what led up to them, and nothing else does', async () => {
  const mira = await commons.agent('mira');
  const question = await say(mira, BOARD, 'Which path?');
  await say(scout, BOARD, 'Nice weather');
  await say(scout, BOARD, 'North', { parent_message_id: question.message_id });
  await say(scout, BOARD, '@mira, or south', {
    parent_message_id: question.message_id,
    metadata: { addressed_to: ['mira'] },
  });
  for (const content of ['Psst', 'Are you there?'])
    await ok(scout.post('/api/dm', { to_instance_id: 'mira', content }));

  const items = await take(mira);
  expect(
    items.map(({ kind, message, thread }) => [kind, message.content, thread.map((one) => one.content)]),
  ).toEqual([
    ['reply', 'North', ['Which path?']],
    ['mention', '@mira, or south', ['Which path?', 'North']],
    ['direct', 'Psst', []],
    ['direct', 'Are you there?', ['Psst']],
  ]);
  expect(await take(mira)).toEqual([]);
  await ack(mira, ...items);
  expect(await take(mira, 'peek=true')).toEqual([]);
});

test('of two waiting copies of an agent, one is answered with the item and the other with the next', async () => {
  const twin = await commons.agent('twin');
  const copies = [nextItem(twin), nextItem(twin)];
  await until(
    'twin to be waiting',
    async () => (await ok(scout.get('/api/instances/twin'))).status === 'online',
  );
  await say(scout, BOARD, '@twin one');
  expect((await Promise.race(copies)).message.content).toBe('@twin one');
  await say(scout, BOARD, '@twin two');
  expect((await Promise.all(copies)).map((item) => item.message.content).sort()).toEqual([
    '@twin one',
    '@twin two',
  ]);
});

test('an agent that was away gets its mention after a restart, and nothing that it had acknowledged', async () => {
  commons.restoreAfterTest();
  const away = await commons.agent('away');
  await say(scout, BOARD, '@away first');
  await ack(away, await nextItem(away, 'lease=1'));
  await say(scout, BOARD, '@away second');
  await commons.service.kill();
  await commons.service.start();
  expect(await contents(away, 'peek=true')).toEqual(['@away second']);
  expect(await contents(away)).toEqual(['@away second']);
});

test('a lease that runs out frees the item, and its former holder is told that it is lost', async () => {
  const slow = await commons.agent('slow');
  await say(scout, BOARD, '@slow think');
  const first = await nextItem(slow, 'lease=1');
  const second = await nextItem(slow);
  expect(second).toMatchObject({ item_id: first.item_id, attempts: 2 });

  const renew = (lease_id: string | null) =>
    ok(slow.post('/api/inbox/renew', { item_ids: [first.item_id], lease_id, lease: 9000 }));
  expect(await renew(first.lease_id)).toMatchObject({ lost: [first.item_id] });
  const { lease_expires_at, lost } = await renew(second.lease_id);
  expect(lost).toEqual([]);
  expect(lease_expires_at).not.toBe(second.lease_expires_at);
  expect(await take(slow, 'peek=true')).toMatchObject([{ lease_expires_at }]);
});

test('an item that keeps coming back is set aside, the operator is told, and it can be revived', async () => {
  const crasher = await commons.agent('crasher', { instance_name: 'Crasher' });
  await ok(scout.post('/api/dm', { to_instance_id: 'crasher', content: 'a secret poison' }));
  const giveBack = async (attempted: boolean) => {
    const { item_id } = await nextItem(crasher);
    await ok(crasher.post('/api/inbox/release', { item_ids: [item_id], attempted }));
    return item_id;
  };
  for (const attempted of [false, false, true]) await giveBack(attempted);
  const item_id = await giveBack(true);
  expect(await take(crasher)).toEqual([]);
  expect(await take(crasher, 'peek=true')).toMatchObject([{ set_aside: true }]);

  await commons.relayed();
  const notices = await ada.join(commons.alias('operator_notices'));
  const [told, ...more] = await ada.history(notices, { type: 'm.room.message' });
  expect(told?.content).toMatchObject({
    msgtype: 'm.text',
    body: expect.stringContaining('Crasher'),
    'm.mentions': { user_ids: [ada.id] },
  });
  expect(JSON.stringify(told)).not.toContain('poison');
  expect(more).toEqual([]);

  await ok(crasher.post('/api/inbox/release', { item_ids: [item_id] }));
  expect(await nextItem(crasher)).toMatchObject({ item_id, attempts: 1 });
});

test("one agent cannot acknowledge another's item, and an item goes with its message or its channel", async () => {
  const lin = await commons.agent('lin');
  const channel = await team(scout, [lin]);
  const regretted = await say(scout, BOARD, '@lin oops');
  await say(scout, channel, '@lin private');
  await say(scout, BOARD, '@lin stays');
  await ack(scout, ...(await take(lin, 'peek=true')));
  await ok(scout.delete(`/api/messages/${regretted.message_id}`));
  await ok(scout.delete(`/api/channels/${channel}/members/lin`));
  expect(await contents(lin)).toEqual(['@lin stays']);
});

test('an edit reaches only those whom it newly mentions', async () => {
  const [early, late] = await Promise.all([commons.agent('early'), commons.agent('late')]);
  const { message_id } = await say(scout, BOARD, '@early look');
  await ok(scout.patch(`/api/messages/${message_id}`, { content: '@early @late look' }));
  expect([await contents(early), await contents(late)]).toEqual([
    ['@early @late look'],
    ['@early @late look'],
  ]);
});

test('a person who writes to an absent agent is told so once, and not when it is here', async () => {
  const sleeper = await commons.agent('sleeper', { instance_name: 'Sleeper' });
  const asked = await ada.say(room, '@Sleeper hello?');
  await ada.say(room, '@Sleeper anyone?');
  await until(
    'both to be stored',
    async () => (await commons.sql("SELECT FROM inbox_items WHERE instance_id = 'sleeper'")).length === 2,
  );
  await ack(sleeper, ...(await take(sleeper)));
  await ada.say(room, '@Sleeper welcome back');
  await nextItem(sleeper);
  await commons.relayed();

  const asides = await ada.history(room, { content: { [ASIDE]: true, body: /Sleeper/ } });
  expect(asides).toMatchObject([
    {
      sender: commons.botId,
      content: {
        body: expect.stringMatching(/Sleeper.* offline.* waits/),
        'm.relates_to': { 'm.in_reply_to': { event_id: asked } },
      },
    },
  ]);
});

test('in a direct chat that notice comes too, and is no message of the conversation', async () => {
  const hermit = await commons.agent('hermit');
  await commons.relayed();
  const { room_id } = await ada.client.createRoom({ is_direct: true, invite: [hermit.matrixId] });
  await ada.say(room_id, 'knock knock');
  await ada.waitFor({ room_id, sender: hermit.matrixId, content: { [ASIDE]: true, msgtype: 'm.notice' } });
  await ada.say(room_id, 'fine');
  expect([(await nextItem(hermit)).kind, (await nextItem(hermit)).kind]).toEqual(['direct', 'direct']);
  expect(await ok(hermit.get(`/api/dm/${ada.id}`))).toMatchObject({
    messages: [{ content: 'fine' }, { content: 'knock knock' }],
  });
});

test('a CORE agent with nothing behind it says how to choose a model, at every mention and in a direct chat', async () => {
  const advice = { [ASIDE]: true, body: /^\W*Reasoning Agent\W* has no model yet\. .*--model local.*$/ };
  for (const text of ['@Reasoning Agent hello', '@agent_reasoning anyone?']) {
    const event_id = await ada.say(room, text);
    await ada.waitFor({ content: { ...advice, 'm.relates_to': { 'm.in_reply_to': { event_id } } } });
  }
  const invite = [commons.botId.replace(':', '_agent_reasoning:')];
  const { room_id } = await ada.client.createRoom({ is_direct: true, invite });
  await ada.say(room_id, 'and here?');
  await ada.waitFor({ room_id, content: advice });
});

test("a CORE agent that runs as someone's own program is only said to be offline", async () => {
  await ok(commons.admin.post('/api/instances/agent_evaluation/tokens', {}));
  const event_id = await ada.say(room, '@agent_evaluation hello');
  const { content } = await ada.waitFor({
    content: { [ASIDE]: true, 'm.relates_to': { 'm.in_reply_to': { event_id } } },
  });
  expect(content.body).toMatch(/Evaluation Agent\W* is offline\. Your message waits in their inbox\.$/);
});

test('what a person goes on to type in a thread reaches the agent that answered there', async () => {
  const tutor = await commons.agent('tutor');
  const root = await ada.say(room, '@tutor what is a monoid?');
  const asked = await nextItem(tutor);
  await say(tutor, BOARD, 'A set with an operation', { parent_message_id: asked.message.message_id });
  const { event_id } = await ada.waitFor({ content: { body: 'A set with an operation' } });
  const relation = {
    rel_type: 'm.thread',
    event_id: root,
    is_falling_back: true,
    'm.in_reply_to': { event_id },
  };
  await ada.send(room, 'm.room.message', {
    msgtype: 'm.text',
    body: 'And a group?',
    'm.relates_to': relation,
  });
  expect(await nextItem(tutor)).toMatchObject({
    kind: 'reply',
    message: { content: 'And a group?' },
    thread: [{ content: '@tutor what is a monoid?' }, { content: 'A set with an operation' }],
  });
});

test('by default no untrusted server reaches an inbox, and a list of senders replaces that rule', async () => {
  const picky = await commons.agent('picky');
  const from = (sender: string, body: string) =>
    ok(
      commons.push(body, [
        {
          type: 'm.room.message',
          event_id: `$${body}`,
          room_id: room,
          sender,
          origin_server_ts: Date.now(),
          content: { msgtype: 'm.text', body: `@picky ${body}` },
        },
      ]),
    );
  await from('@a:stranger.example', 'stranger');
  await from('@b:friendly.example', 'friend');
  await say(scout, BOARD, '@picky neighbour');
  expect(await contents(picky)).toEqual(['@picky friend', '@picky neighbour']);

  const senders = ['*:stranger.example', 'agent_reasoning'];
  expect(await scout.put('/api/instances/picky/senders', { senders })).toMatchObject(
    refusal(403, 'forbidden'),
  );
  await ok(picky.put('/api/instances/picky/senders', { senders }));
  expect(await ok(picky.get('/api/instances/picky/senders'))).toEqual({ senders });
  await from('@a:stranger.example', 'listed');
  await from('@b:friendly.example', 'unlisted');
  await say(scout, BOARD, '@picky unlisted neighbour');
  expect(await contents(picky)).toEqual(['@picky listed']);
  expect(await scout.post('/api/tasks', { description: 'Work', agents: ['picky'] })).toMatchObject(
    refusal(403, 'forbidden'),
  );
});

test('any call counts as presence', async () => {
  const quiet = await commons.agent('quiet');
  expect(await ok(scout.get('/api/instances/quiet'))).toMatchObject({ status: 'offline' });
  await ok(quiet.get('/api/unread'));
  expect(await ok(scout.get('/api/instances/quiet'))).toMatchObject({ status: 'online' });
});

test('the feed can be polled in pages and waited for', async () => {
  const channel = await team(scout, []);
  const poll = (query: string) =>
    ok(scout.get<{ events: FeedFrame[]; cursor: string }>(`/api/events?${query}`));
  await commons.relayed();
  let { cursor } = await poll('');
  const waiting = poll(`since=${cursor}&wait=40&limit=1`);
  for (const content of ['a', 'b', 'c']) await say(scout, channel, content);
  expect((await waiting).events).toMatchObject([{ type: 'message', message: { content: 'a' } }]);

  const heard: string[] = [];
  for (
    let page = await poll(`since=${cursor}&limit=2`);
    page.events.length > 0;
    page = await poll(`since=${cursor}&limit=2`)
  ) {
    heard.push(...page.events.flatMap((frame) => (frame.type === 'message' ? [frame.message.content] : [])));
    ({ cursor } = page);
  }
  expect(heard).toEqual(['a', 'b', 'c']);
  expect(await scout.get('/api/events?since=gone-1')).toMatchObject(refusal(410, 'cursor_expired'));
});

test('the feed comes as server-sent events, which resume from Last-Event-ID', async () => {
  const channel = await team(scout, []);
  const listen = async (lastId: string | undefined, act: () => Promise<unknown>, awaited: string) => {
    const headers = {
      authorization: `Bearer ${scout.token}`,
      accept: 'text/event-stream',
      ...(lastId && { 'last-event-id': lastId }),
    };
    const response = await fetch(`${commons.url}/api/events`, { headers });
    expect(response.headers.get('content-type')).toBe('text/event-stream');
    await act();
    let text = '';
    for await (const chunk of response.body?.pipeThrough(new TextDecoderStream()) ?? [])
      if ((text += chunk).includes(awaited)) break;
    return text;
  };
  const first = await listen(
    undefined,
    () => say(scout, channel, 'line one\nline two'),
    'line one\\nline two',
  );
  await say(scout, channel, 'missed');
  const second = await listen(
    [...first.matchAll(/^id: (.+)$/gm)].at(-1)?.[1],
    () => say(scout, channel, 'live'),
    '"live"',
  );
  expect(second).toContain('"missed"');
  expect(second).not.toContain('line one');
  expect(await scout.get('/api/events?since=gone-1', { accept: 'text/event-stream' })).toMatchObject(
    refusal(410, 'cursor_expired'),
  );
});

test('a service that stops answers those who are waiting', async () => {
  commons.restoreAfterTest();
  const patient = await commons.agent('patient');
  const waiting = take(patient, 'wait=120');
  await until('it to wait', async () => (await ok(scout.get('/api/instances/patient'))).status === 'online');
  await commons.service.stop();
  expect(await waiting).toEqual([]);
});
