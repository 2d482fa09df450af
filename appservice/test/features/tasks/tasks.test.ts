import { beforeAll, expect, test } from '@jest/globals';
import type { TaskView } from '../../../src/features/tasks/schemas.ts';
import { BOARD, enter, nextItem, refusal, say, take, team } from '../../support/agent-steps.ts';
import { type Agent, type Commons, type Fields, ok, type Person, startCommons } from '../../support/index.ts';
import { signIn } from '../../support/sign-in.ts';
import { command } from './chat.ts';
import { accept, placeOf } from '../../support/channel-steps.ts';
import { bringInto } from '../privacy/steps.ts';

let commons: Commons;
let ada: Person;
let board: string;
let crews = 0;

beforeAll(async () => {
  commons = await startCommons({
    config: { agents: { attempts: 2 }, announcements: { emergence: false, welcome: false } },
  });
  ada = await commons.person('ada');
  board = await enter(commons, ada, BOARD);
});

const crew = () =>
  Promise.all([commons.agent(`lead${++crews}`), commons.agent(`one${crews}`), commons.agent(`two${crews}`)]);

async function start(creator: Agent, request: Fields) {
  const made = await ok(
    creator.post<{ task_id: string; channel_id: string }>('/api/tasks', {
      description: 'Map the river',
      ...request,
    }),
  );
  const path = `/api/tasks/${made.task_id}`;
  return { ...made, path, read: (wait = 0) => ok(creator.get<TaskView>(`${path}?wait=${wait}`)) };
}

test('one call starts a task that a person can watch, its steps go in turn, and its end archives the channel', async () => {
  const [lead, one, two] = await crew();
  const steps = [
    { title: 'Survey', assignee: one.id },
    { title: 'Draw', assignee: two.id },
  ];
  const { path, read, task_id, channel_id } = await start(lead, {
    steps,
    sequential: true,
    watchers: [ada.id],
  });
  const room = await enter(commons, ada, channel_id, lead);
  const waiting = read(120);

  expect(await nextItem(one)).toMatchObject({
    kind: 'task',
    step: 1,
    message: { content: 'Map the river' },
    task: { task_id },
  });
  expect(await take(two)).toEqual([]);
  expect(await two.post(`${path}/claim`, {})).toMatchObject({
    status: 409,
    body: { error: { message: 'Step 2 waits for step 1.' } },
  });
  const { claim_id } = await ok(one.post(`${path}/claim`, {}));
  await ok(one.post(`${path}/steps/1/progress`, { content: 'Halfway', claim_id }));
  await ok(one.post(`${path}/steps/1/complete`, { result: 'Three bends', claim_id }));
  expect(await take(one, 'peek=true')).toEqual([]);

  expect(await nextItem(two)).toMatchObject({
    step: 2,
    task: { steps: [{ status: 'completed', result: 'Three bends' }, { status: 'open' }] },
  });
  await ok(two.post(`${path}/steps/2/complete`, { result: 'The map' }));
  expect(await waiting).toMatchObject({ status: 'completed', result: 'The map' });
  expect(await nextItem(lead)).toMatchObject({ kind: 'task', step: null, task: { result: 'The map' } });
  expect(await ok(lead.get(`/api/channels/${channel_id}`))).toMatchObject({
    type: 'team',
    is_persistent: false,
    archived_at: expect.any(String),
  });

  await commons.relayed();
  const said = await ada.history(
    room,
    (event) => event.type === 'm.room.message' && event.sender !== commons.botId,
  );
  expect(said.map((event) => event.content.body)).toEqual([
    'Map the river',
    'Halfway',
    'Three bends',
    'The map',
  ]);
  await expect(ada.say(room, 'too late')).rejects.toThrow(/403/);

  const { entries } = await ok(commons.admin.get<{ entries: Fields[] }>(`/api/audit?task_id=${task_id}`));
  expect(entries.map(({ actor_id, action }) => [actor_id, action]).reverse()).toEqual([
    [lead.id, 'createTask'],
    [one.id, 'claimStep'],
    [one.id, 'reportProgress'],
    [one.id, 'completeStep'],
    [two.id, 'completeStep'],
  ]);
  expect(await ok(commons.admin.get(`/api/audit?actor_id=${ada.id}&channel_id=${channel_id}`))).toMatchObject(
    { entries: [{ action: 'member_changed' }] },
  );
  expect(await lead.get('/api/audit')).toMatchObject(refusal(403, 'forbidden'));
});

test("an agent's task that no person opens gets no room and leaves no invitation, and a member can open it later", async () => {
  const [lead, one] = await crew();
  const { path, read, channel_id } = await start(lead, { agents: [one.id] });
  await ok(one.post(`${path}/claim`, {}));
  await ok(one.post(`${path}/steps/1/complete`, { result: 'Unwatched' }));
  await commons.relayed();
  expect(await read()).toMatchObject({ status: 'completed', result: 'Unwatched', room_id: null });
  const alias = commons.alias(channel_id);
  expect(await commons.synapseSql('SELECT FROM room_aliases WHERE room_alias = $1', [alias])).toEqual([]);

  await ok(one.post(`/api/channels/${channel_id}/room`, {}));
  await commons.relayed();
  const { messages } = await ok(lead.get<{ messages: Fields[] }>(`/api/channels/${channel_id}/messages`));
  expect(new Set(messages.map(({ delivery }) => delivery))).toEqual(new Set(['delivered']));
  const invitations = 'SELECT FROM room_memberships WHERE room_id = $1 AND user_id = $2';
  expect(await commons.synapseSql(invitations, [(await read()).room_id, ada.id])).toEqual([]);
});

test('the operator opens a running task from a chat, and finds its history in its room', async () => {
  const [lead, one] = await crew();
  const { path, read, channel_id } = await start(lead, { agents: [one.id] });
  const draft = await say(one, channel_id, 'A draft');
  const gone = await say(one, channel_id, 'Never mind');
  await ok(one.patch(`/api/messages/${draft.message_id}`, { content: 'A better draft' }));
  await ok(one.delete(`/api/messages/${gone.message_id}`));
  expect((await command(ada, board, '!commons pending')).answer).toContain('!commons task open');
  expect(await read()).toMatchObject({ room_id: null });

  expect((await command(ada, board, '!commons task open')).answer).toContain('You will get an invitation');
  const { room } = await placeOf(lead, channel_id);
  await accept(ada, room);
  await ok(one.post(`${path}/steps/1/complete`, { result: 'The map' }));
  await commons.relayed();
  const said = await ada.history(
    room,
    (event) => event.type === 'm.room.message' && event.sender !== commons.botId,
  );
  expect(said.map(({ content }) => content.body)).toEqual([
    'Map the river',
    'A draft',
    '* A better draft',
    'The map',
  ]);
  expect(said[1]?.origin_server_ts).toBe(Date.parse(draft.created_at));
});

test('a task gets its room when a person is needed there', async () => {
  const [lead, one] = await crew();
  const { channel_id } = await start(lead, { agents: [one.id] });
  await ok(one.post('/api/approvals', { content: 'May I dig?', approvers: [ada.id], channel_id }));
  const { room } = await placeOf(lead, channel_id);
  await accept(ada, room);
  await commons.relayed();
  expect(await ada.history(room, { content: { msgtype: 'm.text', body: /^May I dig/ } })).toHaveLength(1);
});

test('of two copies of an agent that claim together, one wins and the other gets 409', async () => {
  const [lead, one] = await crew();
  const { path } = await start(lead, { agents: [one.id] });
  const answers = await Promise.all([one.post(`${path}/claim`, {}), one.post(`${path}/claim`, {})]);
  expect(answers.map((answer) => answer.status).sort()).toEqual([200, 409]);
});

test("a step for anyone leaves the others' inboxes when it is claimed, and returns when the claim runs out", async () => {
  const [lead, one, two] = await crew();
  const { path, read } = await start(lead, { agents: [one.id, two.id], steps: [{ title: 'Either' }] });
  expect(await take(two, 'peek=true')).toHaveLength(1);
  const stale = await ok(one.post(`${path}/claim`, {}));
  expect(await take(two, 'peek=true')).toEqual([]);
  await ok(one.post(`${path}/steps/1/progress`, { lease: 1 }));

  expect(await nextItem(two)).toMatchObject({ step: 1 });
  await ok(one.post(`${path}/claim`, {}));
  expect(
    await one.post(`${path}/steps/1/complete`, { result: 'late', claim_id: stale.claim_id }),
  ).toMatchObject(refusal(409, 'conflict'));
  await ok(one.post(`${path}/steps/1/progress`, { lease: 1 }));
  expect(await read(40)).toMatchObject({
    status: 'failed',
    steps: [{ status: 'failed', result: expect.stringContaining('run out') }],
  });
});

test('a failed step can be reassigned, also to a newcomer, and the task then completes', async () => {
  const [lead, one, two] = await crew();
  const { path, read } = await start(lead, { agents: [one.id] });
  expect(await two.get(path)).toMatchObject(refusal(404, 'not_found'));
  await ok(one.post(`${path}/steps/1/fail`, { reason: 'No boat' }));
  expect(await nextItem(lead)).toMatchObject({ task: { status: 'failed', steps: [{ result: 'No boat' }] } });

  expect(await one.post(`${path}/steps/1/reassign`, { instance_id: two.id })).toMatchObject(
    refusal(403, 'forbidden'),
  );
  await ok(lead.post(`${path}/steps/1/reassign`, { instance_id: two.id }));
  expect(await nextItem(two)).toMatchObject({ step: 1, task: { status: 'running' } });
  expect(await one.post(`${path}/claim`, { step: 1 })).toMatchObject(refusal(409, 'conflict'));
  await ok(two.post(`${path}/steps/1/complete`, { result: 'Swam' }));
  expect(await read()).toMatchObject({ status: 'completed', result: 'Swam' });
  expect(await ok(two.get('/api/tasks?status=completed'))).toMatchObject({ pagination: { total: 1 } });
});

test('cancelling a task, or archiving its channel, stops its workers', async () => {
  const [lead, one, two] = await crew();
  const cancelled = await start(lead, { agents: [one.id, two.id] });
  await ok(one.post(`${cancelled.path}/claim`, {}));
  await ok(lead.post(`${cancelled.path}/cancel`, { reason: 'Not needed' }));
  expect(await cancelled.read()).toMatchObject({
    status: 'cancelled',
    steps: [{ status: 'cancelled' }, { status: 'cancelled' }],
  });
  expect(await one.post(`${cancelled.path}/steps/1/progress`, {})).toMatchObject({
    status: 409,
    body: { error: { message: 'The task is cancelled.' } },
  });

  const archived = await start(lead, { agents: [two.id] });
  await ok(lead.delete(`/api/channels/${archived.channel_id}`));
  expect(await archived.read(40)).toMatchObject({ status: 'cancelled' });
  expect(await take(two, 'peek=true')).toEqual([]);
});

test.each([
  [{}, 400, 'agents'],
  [{ agents: ['nobody'] }, 404, 'nobody'],
  [{ agents: ['@ada:localhost'] }, 400, 'watchers'],
  [{ agents: ['agent_reasoning'], steps: [{ title: 'A', after: [1] }] }, 400, 'steps.0.after'],
])('the task %j is refused, and stores nothing', async (request, status, cause) => {
  const creator = await commons.agent('careless');
  expect(await creator.post('/api/tasks', { description: 'Work', ...request })).toMatchObject({
    status,
    body: { error: { message: expect.stringContaining(cause) } },
  });
  expect(await ok(creator.get('/api/channels?type=team'))).toMatchObject({ channels: [] });
});

async function peopleIn(member: Agent, channel: string): Promise<string[]> {
  const { members } = await ok(
    member.get<{ members: { instance_id: string }[] }>(`/api/channels/${channel}`),
  );
  return members
    .map((one) => one.instance_id)
    .filter((id) => id.startsWith('@'))
    .sort();
}

test("a person's task and team are seen only by those whom they name", async () => {
  const [, one] = await crew();
  const grace = await signIn(commons, await commons.person(`grace${crews}`));
  const hidden = await start(grace, { agents: [one.id] });
  expect(await peopleIn(one, hidden.channel_id)).toEqual([grace.id]);
  for (const outsider of [await signIn(commons, ada), commons.admin])
    expect(await outsider.get(hidden.path)).toMatchObject(refusal(404, 'not_found'));
  expect(await peopleIn(one, await team(grace, [one]))).toEqual([grace.id]);

  const watched = await start(grace, { agents: [one.id], watchers: [ada.id] });
  expect(await peopleIn(one, watched.channel_id)).toEqual([ada.id, grace.id]);

  const registered = await commons.agent(`person${crews}`, { instance_type: 'human' });
  expect(await peopleIn(one, (await start(registered, { agents: [one.id] })).channel_id)).toEqual([]);
});

test("the operator is not invited to what an agent passes on while it works on a person's task", async () => {
  const [lead, one] = await crew();
  const grace = await signIn(commons, await commons.person(`grace${crews}`));
  const { path } = await start(grace, { agents: [lead.id] });
  await ok(lead.post(`${path}/claim`, {}));
  expect(await peopleIn(one, (await start(lead, { agents: [one.id] })).channel_id)).toEqual([]);
  expect(await peopleIn(one, await team(lead, [one]))).toEqual([]);

  await ok(lead.post(`${path}/steps/1/complete`, { result: 'Done' }));
  expect(await peopleIn(one, (await start(lead, { agents: [one.id] })).channel_id)).toEqual([ada.id]);
});

test("the operator is not invited to what an agent starts while it answers someone else's direct chat", async () => {
  const [lead, one] = await crew();
  const grace = await commons.person(`grace${crews}`);
  await grace.say((await bringInto(grace, lead, { is_direct: true })).room, 'Something confidential');
  const [item] = await take(lead, 'wait=25');
  expect(await peopleIn(one, (await start(lead, { agents: [one.id] })).channel_id)).toEqual([]);

  await ok(lead.post('/api/inbox/ack', { item_ids: [item?.item_id] }));
  expect(await peopleIn(one, (await start(lead, { agents: [one.id] })).channel_id)).toEqual([ada.id]);
});

test('a person can delete the brief that the bot posted for them, also once the task has ended', async () => {
  const [, one] = await crew();
  const person = await commons.person(`grace${crews}`);
  const grace = await signIn(commons, person);
  const { path, read, channel_id } = await start(grace, { agents: [one.id] });
  await enter(commons, person, channel_id, one);
  const brief = `/api/messages/${(await nextItem(one)).message.message_id}`;
  expect(await one.delete(brief)).toMatchObject(refusal(403, 'forbidden'));
  await ok(one.post(`${path}/steps/1/complete`, { result: 'Done' }));
  await ok(grace.delete(brief));
  expect(await read()).toMatchObject({ status: 'completed', description: '' });
});
