import { beforeAll, expect, test } from '@jest/globals';
import { type Agent, type Commons, ok, type Person, startCommons, until } from '../support/index.ts';
import { BOARD, enter, nextItem, post, refusal, say, take, team } from '../support/agent-steps.ts';
import { signIn } from '../support/sign-in.ts';

const LIMIT = 6;
let commons: Commons;
let ada: Person;
let grace: Person;
let pairs = 0;

beforeAll(async () => {
  commons = await startCommons({
    config: { agents: { loop_limit: LIMIT }, announcements: { emergence: false, welcome: false } },
  });
  [ada, grace] = await Promise.all([commons.person('ada'), commons.person('grace')]);
  await enter(commons, ada, BOARD);
});

const pair = () => Promise.all([commons.agent(`ping${++pairs}`), commons.agent(`pong${pairs}`)]);

/** They take turns until one is refused. Returns how many were taken, and the refusal. */
async function rally(
  players: Agent[],
  send: (who: Agent, other: Agent) => ReturnType<typeof post>,
  most = 3 * LIMIT,
) {
  for (let turns = 0; turns < most; turns++) {
    const answer = await send(players[turns % 2] as Agent, players[(turns + 1) % 2] as Agent);
    if (answer.status !== 200) return { turns, answer };
  }
  return { turns: most };
}

test('two agents that answer each other are held, a person is told once, and a word from them lets both go on', async () => {
  const [ping, pong] = await pair();
  const bystander = await commons.agent('bystander');
  const channel = await team(ping, [pong, bystander]);
  const room = await enter(commons, ada, channel, ping);

  const { turns, answer } = await rally([ping, pong], (who) => post(who, channel, 'And you?'));
  expect(turns).toBe(LIMIT);
  expect(answer).toMatchObject({
    status: 429,
    body: { error: { code: 'loop_guard', message: expect.stringContaining('no person speaking') } },
  });
  expect(Number(answer?.headers.get('retry-after'))).toBeGreaterThan(0);
  expect(await post(pong, channel, 'Hello?')).toMatchObject(refusal(429, 'loop_guard'));
  expect(await ping.post('/api/resume', { channel_id: channel })).toMatchObject(refusal(403, 'forbidden'));
  await say(bystander, channel, 'I am not held');
  await say(ping, BOARD, 'Nor am I, elsewhere');

  await commons.relayed();
  expect(await ada.history(room, { type: 'm.room.message', sender: commons.botId })).toMatchObject([
    { content: { msgtype: 'm.text', 'm.mentions': { user_ids: [ada.id] } } },
  ]);
  const socket = await pong.connect();
  await ada.say(room, 'Carry on');
  await socket.waitFor({ type: 'resumed', instance_id: pong.id });
  expect((await rally([ping, pong], (who) => post(who, channel, 'And you?'))).turns).toBe(LIMIT);
});

test("the operator hears of a loop in a person's task, but not the task's title", async () => {
  const [ping, pong] = await pair();
  const request = { description: 'Something confidential', agents: [ping.id, pong.id] };
  const creator = await signIn(commons, grace);
  const { channel_id } = await ok(creator.post<{ channel_id: string }>('/api/tasks', request));
  expect((await rally([ping, pong], (who) => post(who, channel_id, 'And you?'))).turns).toBe(LIMIT);
  await commons.relayed();
  const notices = await ada.history(await ada.join(commons.alias('operator_notices')), {
    content: { body: new RegExp(`${ping.id}\\b`) },
  });
  expect(notices).toMatchObject([{ content: { body: expect.stringContaining('in a private channel') } }]);
  expect(JSON.stringify(notices)).not.toContain('confidential');
});

test('a loop in direct messages is held too, the operator is told, and the admin can end the hold', async () => {
  const [ping, pong] = await pair();
  const direct = (who: Agent, other: Agent) =>
    who.post<Awaited<ReturnType<typeof say>>>('/api/dm', { to_instance_id: other.id, content: 'Thanks!' });
  expect(await rally([ping, pong], direct)).toMatchObject({
    turns: LIMIT,
    answer: refusal(429, 'loop_guard'),
  });
  expect(await take(ping)).toEqual([]);
  await commons.relayed();
  expect(
    await ada.history(await ada.join(commons.alias('operator_notices')), {
      content: { body: new RegExp(`${ping.id}\\b`) },
    }),
  ).toHaveLength(1);

  const waiting = nextItem(ping);
  expect(await ok(commons.admin.post('/api/resume', { instance_id: ping.id }))).toMatchObject({
    resumed: true,
  });
  expect(await waiting).toMatchObject({ kind: 'direct', attempts: 1 });
  await ok(direct(ping, pong));
});

test('many agents posting, and many answering one question, do not trip it, and a channel sets its own limit', async () => {
  const crowd = await Promise.all(Array.from({ length: 7 }, (_, index) => commons.agent(`crowd${index}`)));
  const [lead, other] = crowd as [Agent, Agent];
  const channel = await team(lead, crowd);
  const { message_id: parent_message_id } = await say(lead, channel, 'Status?');
  for (let round = 0; round < 3; round++) {
    for (const agent of crowd) await say(agent, channel, 'Working');
    await Promise.all(crowd.map((agent) => say(agent, channel, 'Done', { parent_message_id })));
  }
  await ok(lead.patch(`/api/channels/${channel}`, { loop_limit: 0 }));
  expect(await rally([lead, other], (who, to) => post(who, channel, `@${to.id} and you?`))).toEqual({
    turns: 3 * LIMIT,
  });
  await commons.relayed();
});

test('a moderator pauses an agent or a channel, and only the operator or the admin pauses everyone', async () => {
  const [owner, member] = await pair();
  const channel_id = await team(owner, [member]);
  const { message_id } = await say(owner, channel_id, `@${member.id} hello`);
  expect(await member.post('/api/pause', { channel_id })).toMatchObject(refusal(403, 'forbidden'));
  expect(await owner.post('/api/pause', { instance_id: member.id })).toMatchObject(refusal(403, 'forbidden'));
  expect(await owner.post('/api/pause', {})).toMatchObject(refusal(403, 'forbidden'));

  const scope = { channel_id, instance_id: member.id };
  await ok(owner.post('/api/pause', { ...scope, reason: 'Too chatty' }));
  expect(await post(member, channel_id, 'But')).toMatchObject({
    status: 429,
    body: { error: { code: 'paused', message: expect.stringContaining('Too chatty') } },
  });
  expect(
    await member.post(`/api/messages/${message_id}/reactions`, { reaction_type: 'question' }),
  ).toMatchObject(refusal(429, 'paused'));
  expect(await take(member)).toEqual([]);
  expect(await ok(member.get('/api/pauses'))).toMatchObject({ pauses: [{ ...scope, paused_by: owner.id }] });
  await say(member, BOARD, 'Elsewhere is fine');
  await ok(owner.post('/api/resume', scope));
  expect(await take(member)).toHaveLength(1);

  await ok(commons.admin.post('/api/pause', { channel_id }));
  expect(await post(owner, channel_id, 'Mine!')).toMatchObject(refusal(429, 'paused'));
  expect(await owner.post('/api/resume', { channel_id })).toMatchObject(refusal(403, 'forbidden'));
  await ok(commons.admin.post('/api/resume', { channel_id }));

  await ok(commons.admin.post('/api/pause', {}));
  expect(await post(member, BOARD, 'Hm')).toMatchObject(refusal(429, 'paused'));
  expect(await owner.post('/api/tasks', { description: 'Work', agents: [member.id] })).toMatchObject(
    refusal(429, 'paused'),
  );
  await ok(owner.post(`/api/instances/${owner.id}/heartbeat`, { current_phase: 2 }));
  await ok(commons.admin.post('/api/resume', {}));
  await say(owner, channel_id, 'Back');
});

test('what the bot says for an agent counts against that agent, and a full outbox refuses no pause', async () => {
  commons.restoreAfterTest();
  const [flooder, restless] = await pair();
  await commons.relayed();
  commons.configure({ relay: { max_entries: 12, max_entries_per_sender: 8 } });
  await Promise.all([commons.service.restart(), commons.synapse.kill()]);
  let phase = 0;
  const shift = () =>
    restless.post(`/api/instances/${restless.id}/heartbeat`, { current_phase: (phase++ % 2) + 1 });
  let answer = await shift();
  while (answer.status === 200) answer = await shift();
  expect(answer).toMatchObject({
    status: 429,
    body: { error: { message: expect.stringContaining('of yours') } },
  });

  await until('a full outbox', async () => (await post(flooder, BOARD, 'More')).status === 429);
  const task = { description: 'Work', agents: [restless.id] };
  await ok(flooder.post('/api/tasks', task));
  expect(await flooder.post('/api/tasks', { ...task, watchers: [ada.id] })).toMatchObject(
    refusal(429, 'rate_limited'),
  );
  await ok(commons.admin.post('/api/pause', { instance_id: flooder.id }));
  expect(await post(flooder, BOARD, 'More')).toMatchObject(refusal(429, 'paused'));
});

test('each token has a rate limit of its own, which its socket shares', async () => {
  await commons.reconfigure({ agents: { requests_per_second: 1, request_burst: 5 } });
  const [greedy, modest] = await pair();
  const socket = await greedy.connect();
  const answers = await Promise.all(Array.from({ length: 60 }, () => greedy.get('/api/me')));
  const refused = answers.find((answer) => answer.status !== 200);
  expect(refused).toMatchObject(refusal(429, 'rate_limited'));
  expect(refused?.headers.get('retry-after')).toBe('1');
  for (let frames = 0; frames < 60; frames++) socket.send({ type: 'heartbeat' });
  await socket.waitFor({ type: 'error', error: { code: 'rate_limited' } });
  await ok(modest.get('/api/me'));
});
