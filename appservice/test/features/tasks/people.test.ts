// Tasks as people meet them: started in chat, stuck, mended, finished, kept and erased.
import { once } from 'node:events';
import { beforeAll, expect, test } from '@jest/globals';
import { FinalError, promptFor, type Task } from '../../../client/index.ts';
import { Model } from '../../api/mcp/model.ts';
import { member, serving } from '../../client/setting.ts';
import { BOARD, enter, nextItem, refusal, say, take } from '../../support/agent-steps.ts';
import { placeOf } from '../../support/channel-steps.ts';
import {
  type Agent,
  type Commons,
  commonsCommand,
  eventually,
  type Fields,
  ok,
  onTestEnd,
  type Person,
  startCommons,
  until,
} from '../../support/index.ts';
import { signIn } from '../../support/sign-in.ts';
import { command, directChat, heard, inThread, taskAbout } from './chat.ts';

let commons: Commons;
let ada: Person;
let grace: Person;
let asGrace: Agent;
let lead: Agent;
let board: string;

beforeAll(async () => {
  commons = await startCommons({
    config: {
      announcements: { emergence: false, welcome: false },
      people: { invite_operator_to_teams: false },
      retention: { archived_channel_hours: 0.1 / 3600, sweep_seconds: 0.5 },
    },
  });
  [ada, grace, lead] = await Promise.all([
    commons.person('ada'),
    commons.person('grace'),
    commons.agent('lead'),
  ]);
  board = await enter(commons, ada, BOARD);
  await enter(commons, grace, BOARD);
  asGrace = await signIn(commons, grace);
});

async function present(id: string, instance_name = id): Promise<Agent> {
  const agent = await commons.agent(id, { instance_name });
  await agent.connect();
  return agent;
}

async function start(request: Fields) {
  const made = await ok(
    lead.post<{ task_id: string; channel_id: string }>('/api/tasks', { description: 'Work', ...request }),
  );
  const path = `/api/tasks/${made.task_id}`;
  return { ...made, path, read: (wait = 0) => ok(lead.get<Task>(`${path}?wait=${wait}`)) };
}

const stepOf = ({ task_id }: { task_id: string }, step: number) => `/api/tasks/${task_id}/steps/${step}`;

test('a task says who does what and why it waits, and its result comes to where it was asked for', async () => {
  const [writer, critic] = [
    await commons.agent('writer', { instance_name: 'Night Writer' }),
    await present('critic', 'Critic'),
  ];
  await ok(commons.admin.post('/api/pause', { instance_id: critic.id }));
  const { event_id, answer } = await command(
    grace,
    board,
    '!commons task writer, critic: Write about herons',
  );
  expect(answer).toMatch(/^Nothing happens yet, because Night Writer is offline/);
  const state = (await command(grace, board, '!commons task', inThread(event_id))).answer;
  expect(state).toMatch(
    /1\. \*\*Night Writer\*\*: Work on the brief — waits, because Night Writer is offline/,
  );
  expect(state).toMatch(/2\. \*\*Critic\*\*: Go on from the result of Night Writer \(after 1\) — not begun/);

  const task = await taskAbout(asGrace, 'herons');
  await ok(writer.post(`${stepOf(task, 1)}/complete`, { result: 'A first draft' }));
  await heard(grace, board, /because Critic is paused/);
  expect((await command(grace, board, 'Make it rhyme', inThread(event_id))).answer).toContain(
    'reaches the next step',
  );
  await ok(commons.admin.post('/api/resume', { instance_id: critic.id }));
  expect(promptFor(await nextItem(critic))).toContain('> Make it rhyme');
  await ok(critic.post(`${stepOf(task, 2)}/complete`, { result: 'Herons stand, in sand. @lead' }));

  const result = await ada.waitFor({ room_id: board, content: { body: /Herons stand, in sand/ } });
  expect(result.content).toMatchObject({
    'm.relates_to': { 'm.in_reply_to': { event_id } },
    'm.mentions': { user_ids: [grace.id] },
  });
  expect(await ada.history(board, { content: { body: /A first draft/ } })).toEqual([]);

  // What repeats a message goes when that message goes.
  await ok(commons.admin.post(`/api/instances/${critic.id}/erasure`, {}));
  await eventually(async () => {
    expect(await ada.history(board, { content: { body: /Herons stand/ } })).toEqual([]);
  });
});

test('a task says so when its agent goes away after the step was offered', async () => {
  const worker = await present('wanderer', 'Wanderer');
  expect((await command(grace, board, '!commons task wanderer: Walk the dunes')).answer).toContain(
    'has started',
  );
  await ok(commons.admin.post('/api/pause', { instance_id: worker.id }));
  await heard(grace, board, /because Wanderer is paused/);
  await ok(asGrace.post(`/api/tasks/${(await taskAbout(asGrace, 'dunes')).task_id}/cancel`, {}));
});

test('a person who gives agents a task is told if they have no model', async () => {
  const { event_id, answer } = await command(grace, board, '!commons task Chart the shoals');
  expect(answer).toMatch(/Comprehension Agent.* no model yet.*--model/);
  await grace.say(board, '!commons task cancel', inThread(event_id));
  await taskAbout(asGrace, 'shoals', ({ status }) => status === 'cancelled');
});

test('an invitation that nobody has accepted is withdrawn when its task ends', async () => {
  const worker = await present('sprinter');
  await command(grace, board, '!commons task sprinter: Run the mile');
  const task = await taskAbout(asGrace, 'mile');
  const { room: room_id } = await placeOf(worker, task.channel_id);
  await until('the invitation', () => grace.client.getRoom(room_id)?.getMyMembership() === 'invite');
  await ok(worker.post(`${stepOf(task, 1)}/complete`, { result: 'Four minutes' }));
  await until('the withdrawal', () => grace.client.getRoom(room_id)?.getMyMembership() === 'leave');
  await heard(grace, board, /Four minutes/);
});

test('a result is kept when archived channels are purged, until its own time is up', async () => {
  const worker = await present('keeper');
  const done = await start({ agents: [worker.id] });
  await ok(worker.post(`${stepOf(done, 1)}/complete`, { result: 'Kept' }));
  await commons.relayed();
  const dropped = await start({ agents: [worker.id] });
  await ok(lead.post(`${dropped.path}/cancel`, {}));
  await until('the purge', async () => (await lead.get(dropped.path)).status === 404);
  expect(await done.read()).toMatchObject({ result: 'Kept' });

  await commons.reconfigure({ retention: { ...commons.config.retention, task_hours: 24 } });
  await commons.sql("UPDATE tasks SET ended_at = now() - interval '25 hours' WHERE task_id = $1", [
    done.task_id,
  ]);
  await until('the later purge', async () => (await lead.get(done.path)).status === 404);
});

test('an agent in a direct chat does not read the result of a task that it has no part in', async () => {
  const [host, worker] = [await present('host'), await present('confidant')];
  const room = await directChat(commons, grace, host.id);
  await command(grace, room, '!commons task confidant: Weigh the offer');
  const task = await taskAbout(asGrace, 'the offer');
  await ok(worker.post(`${stepOf(task, 1)}/complete`, { result: 'Decline it' }));
  await heard(grace, room, /Decline it/);
  expect(JSON.stringify(await ok(host.get(`/api/dm/${grace.id}`)))).not.toContain('Decline it');
});

test('a result that is kept private stays out of the room where it was asked for', async () => {
  const worker = await present('whisperer');
  const { event_id } = await command(grace, board, '!commons task whisperer: Guess the salary');
  await command(grace, board, '!commons task private', inThread(event_id));
  await ok(
    worker.post(`${stepOf(await taskAbout(asGrace, 'salary'), 1)}/complete`, { result: 'Nine shells' }),
  );
  await commons.relayed();
  expect(await grace.history(board, { content: { body: /Nine shells/ } })).toEqual([]);
});

test('a passing error is retried, and after a lasting one a person retries, stops and reassigns', async () => {
  const [flaky, spare] = [await member(commons, 'flaky'), await present('spare', 'Spare Hand')];
  let tries = 0;
  const stopped = Promise.withResolvers<undefined>();
  serving(flaky, async (_item, { signal }) => {
    if (++tries <= 3) throw new Error('The model is overloaded.');
    if (tries === 4) throw new FinalError('The key is wrong.');
    await once(signal, 'abort');
    stopped.resolve(undefined);
    return 'Too late';
  });
  const { event_id } = await command(grace, board, '!commons task flaky: Count the otters');
  const thread = inThread(event_id);
  await heard(grace, board, /will try again: The model is overloaded/);
  expect(await heard(grace, board, /has failed[^]*The model is overloaded/)).toContain('!commons task retry');
  expect(
    await grace.history(board, { content: { body: /will try again: The model is overloaded/ } }),
  ).toHaveLength(1);
  expect(tries).toBe(3);

  expect((await command(ada, board, '!commons task retry', thread)).answer).toContain(
    'you have asked for none here',
  );
  await command(grace, board, '!commons task Retry step 1', thread);
  await heard(grace, board, /The key is wrong/);
  expect(tries).toBe(4);

  await command(grace, board, '!commons task retry', thread);
  await until('the fifth try', () => tries === 5);
  await grace.say(board, '!commons stop', thread);
  await stopped.promise;
  await heard(grace, board, /has stopped/);

  await command(grace, board, '!commons task reassign to spare hand', thread);
  const item = await nextItem(spare);
  expect(item.task?.notes.map(({ kind }) => kind)).toEqual(['failure', 'failure', 'failure']);
  await ok(
    spare.post(`${stepOf(await taskAbout(asGrace, 'otters'), 1)}/complete`, { result: 'Eleven otters' }),
  );
  await heard(grace, board, /Eleven otters/);
  expect(tries).toBe(5);
});

test("a stop reaches a person's task while an answer to someone else is under way, and leaves that alone", async () => {
  const [digger, talker] = [await present('digger'), await present('talker')];
  await command(grace, board, '!commons task digger: Dig the trench');
  await nextItem(digger);
  await ada.say(board, '@talker what is new?');
  const { item_id } = await nextItem(talker);
  await grace.say(board, '!commons stop digger');
  await taskAbout(asGrace, 'trench', ({ status }) => status === 'failed');
  const task = await taskAbout(asGrace, 'trench');
  await ok(asGrace.post(`${stepOf(task, 1)}/retry`, {}));

  await grace.say(board, '!commons stop');
  await taskAbout(asGrace, 'trench', ({ status }) => status === 'failed');
  expect(await ok(talker.get(`/api/inbox/items/${item_id}`))).toEqual({ withdrawn: false });
  await ok(talker.post('/api/inbox/ack', { item_ids: [item_id] }));
  await ok(asGrace.post(`/api/tasks/${task.task_id}/cancel`, {}));
});

test('work that was begun before a step started afresh is refused', async () => {
  const worker = await present('slow');
  const task = await start({ agents: [worker.id] });
  const { claim_id } = await ok(worker.post(`${task.path}/claim`, {}));
  await ok(lead.post(`${stepOf(task, 1)}/retry`, {}));
  expect(await worker.post(`${task.path}/claim`, { resumes: claim_id })).toMatchObject(
    refusal(409, 'conflict'),
  );
  expect(await worker.post(`${stepOf(task, 1)}/complete`, { result: 'Old', claim_id })).toMatchObject(
    refusal(409, 'conflict'),
  );
});

test.each([
  ['leed: a secret', /No agent here is called "leed"/],
  ['lead, nobody at all: a secret', /No agent here is called "nobody"/],
  ['lead tell nobody', /Put a colon/],
  ['lead', /needs a brief/],
  ['cancel the second one', /no command for a task/],
])('"!commons task %s" starts nothing', async (rest, answer) => {
  expect((await command(ada, board, `!commons task ${rest}`)).answer).toMatch(answer);
  expect(await commons.sql('SELECT 1 FROM tasks WHERE created_by = $1', [ada.id])).toEqual([]);
});

test.each([100_000, 700_000])(
  'a result of %d characters has a preview, and the next step reads it',
  async (length) => {
    const [logger, reader] = [
      await member(commons, `logger${length}`),
      await member(commons, `reader${length}`),
    ];
    const log = `BEGIN ${'x'.repeat(length / 2)} MIDDLE ${'x'.repeat(length / 2)} END`;
    serving(logger, () => log);
    serving(reader, (item) => (promptFor(item).includes(log) ? 'I read it all.' : 'I did not.'));
    const task = await start({ agents: [logger.id, reader.id], sequential: true });
    const { steps, result } = await task.read(60);
    expect(result).toBe('I read it all.');
    expect(steps[0]).toMatchObject({
      result: expect.stringMatching(/BEGIN x[^]{1000,3000}x END/),
      file: { size: log.length },
    });
    const model = await Model.overHttp(reader);
    const part = await model.call('read_tasks', { task_id: task.task_id, step: 1, offset: length / 2 });
    expect(part).toContain('MIDDLE');
  },
);

test('any agent can plan, ask, add steps and send one back, by MCP', async () => {
  const [planner, maker, judge] = [await present('planner'), await present('maker'), await present('judge')];
  const steps = [
    { title: 'Plan', kind: 'plan', assignee: planner.id },
    { title: 'Placeholder', assignee: planner.id, after: [1] },
  ];
  const task = await start({ steps });
  const { task_id } = task;
  const [plans, makes, judges] = await Promise.all(
    [planner, maker, judge].map(({ token }) => Model.overHttp({ url: commons.url, token })),
  );
  if (!plans || !makes || !judges) throw new Error('An agent has no model.');

  await plans.call('update_task', { task_id, step: 1, action: 'ask', content: 'How big?' });
  expect(await take(planner)).toEqual([]);
  await say(lead, task.channel_id, 'Small.');
  expect(await plans.call('wait_for_inbox', { wait: 20 })).toContain('"Small."');
  expect(await plans.call('read_tasks', { task_id, candidates: true })).toContain('maker');
  const next = [
    { title: 'Make', assignee: maker.id },
    { title: 'Judge', kind: 'review', assignee: judge.id, after: [2] },
  ];
  await plans.call('update_task', {
    task_id,
    step: 1,
    action: 'complete',
    content: 'Make, then judge.',
    steps: next,
  });

  await makes.call('update_task', { task_id, action: 'claim' });
  const outsider = { task_id, action: 'add_steps', steps: [{ title: 'Peek', assignee: 'agent_reasoning' }] };
  expect(await makes.refused('update_task', outsider)).toContain('bring in another agent');
  await makes.call('update_task', {
    task_id,
    action: 'add_steps',
    steps: [{ title: 'Sign off', kind: 'review', assignee: maker.id, after: [3] }],
  });
  const back = { task_id, step: 2, action: 'send_back', content: 'Smaller.' };
  for (const round of [1, 2, 3]) {
    await makes.call('update_task', { task_id, step: 2, action: 'complete', content: `Try ${round}` });
    await judges.call('update_task', { task_id, action: 'claim' });
    if (round < 3) await judges.call('update_task', back);
  }
  expect(await judges.refused('update_task', back)).toContain('2 times');
  await judges.call('update_task', { task_id, step: 3, action: 'complete', content: 'It will do.' });
  await makes.call('update_task', { task_id, step: 4, action: 'complete', content: 'Signed.' });
  const ended = await task.read();
  expect(ended).toMatchObject({ status: 'completed', result: 'Try 3' });
  expect(ended.notes.map(({ content }) => content)).toEqual([
    'How big?',
    'Small.',
    'Try 1',
    'Smaller.',
    'Try 2',
    'Smaller.',
  ]);
});

test('a task whose brief is deleted or expires fails, and says why', async () => {
  const worker = await present('briefed');
  const deleted = await start({ agents: [worker.id] });
  await ok(lead.delete(`/api/messages/${(await nextItem(worker)).message.message_id}`));
  const expired = await start({ agents: [worker.id] });
  await ok(worker.post(`${expired.path}/claim`, {}));
  await commons.sql(
    "UPDATE channel_messages SET created_at = now() - interval '2 hours' WHERE channel_id = $1",
    [expired.channel_id],
  );
  await ok(lead.patch(`/api/channels/${expired.channel_id}`, { retention_hours: 1 }));

  for (const task of [deleted, expired]) {
    expect(await task.read(40)).toMatchObject({
      status: 'failed',
      steps: [{ status: 'failed', result: expect.stringContaining('its brief was deleted') }],
    });
    expect(await take(lead, 'peek=true&limit=50')).toContainEqual(
      expect.objectContaining({ channel_id: task.channel_id, step: null }),
    );
    expect(await lead.post(`${stepOf(task, 1)}/retry`, {})).toMatchObject(refusal(409, 'conflict'));
  }
});

test('a step whose agent is removed goes to another, or fails and says so', async () => {
  const [first, second] = [await present('first'), await present('second')];
  const task = await start({ agents: [first.id, second.id], steps: [{ title: 'Either' }] });
  await ok(first.post(`${task.path}/claim`, {}));
  await ok(lead.delete(`/api/channels/${task.channel_id}/members/${first.id}`));
  expect(await nextItem(second)).toMatchObject({ step: 1, task: { status: 'running' } });
  await ok(second.post(`/api/channels/${task.channel_id}/leave`, {}));
  expect(await task.read()).toMatchObject({
    status: 'failed',
    steps: [{ result: expect.stringContaining('No agent is left') }],
  });
});

test('a step that cannot be updated stops no other claim or lease from running out', async () => {
  const worker = await present('lapser');
  const [bad, good] = [await start({ agents: [worker.id] }), await start({ agents: [worker.id] })];
  await ok(worker.post(`${bad.path}/claim`, { lease: 3600 }));
  await commons.sql(
    `ALTER TABLE task_steps ADD CONSTRAINT bad_row CHECK (task_id <> '${bad.task_id}' OR status = 'claimed')`,
  );
  const mend = () => commons.sql('ALTER TABLE task_steps DROP CONSTRAINT IF EXISTS bad_row');
  onTestEnd(mend);
  await ok(worker.post(`${good.path}/claim`, { lease: 3600 }));
  await commons.sql('UPDATE task_steps SET leased_until = now() WHERE task_id = ANY ($1)', [
    [bad.task_id, good.task_id],
  ]);
  const isOpen = async (task: typeof bad) => (await task.read()).steps[0]?.status === 'open';
  await until('the good claim to run out', () => isOpen(good));

  await take(worker, 'lease=1');
  await until('a lease to run out', async () => (await take(worker)).length > 0);
  expect(await isOpen(bad)).toBe(false);
  await mend();
  await until('the mended claim to run out', () => isOpen(bad));
});

test("erasure takes out a person's briefs and titles, and the answers to their request", async () => {
  const [worker, eve] = [await present('scribe'), await commons.person('eve')];
  await enter(commons, eve, BOARD);
  await command(eve, board, '!commons task scribe: Find the zanzibar key');
  const task = await taskAbout(worker, 'zanzibar');
  await ok(worker.post(`/api/tasks/${task.task_id}/claim`, {}));
  await ok(worker.post(`${stepOf(task, 1)}/fail`, { reason: 'No luck' }));
  await heard(eve, board, /No luck/);
  await commons.relayed();
  const { room_id } = await ok(worker.get<{ room_id: string }>(`/api/channels/${task.channel_id}`));

  await ok(commons.admin.post(`/api/instances/${eve.id}/erasure`, {}));
  await eventually(async () => {
    for (const table of ['tasks', 'task_steps', 'channels', 'channel_messages'])
      expect(await commons.sql(`SELECT t::text FROM ${table} t WHERE t::text ILIKE '%zanzibar%'`)).toEqual(
        [],
      );
    expect(JSON.stringify(await grace.history(board))).not.toContain('zanzibar');
    expect(
      JSON.stringify(
        await ok(commons.bot.get(`/_matrix/client/v3/rooms/${room_id}/messages?dir=b&limit=100`)),
      ),
    ).not.toContain('zanzibar');
  });
});

test('a task is started and read from the shell', async () => {
  const [boss, worker] = [await member(commons, 'boss'), await member(commons, 'shouter')];
  serving(worker, ({ task }) => {
    if (task?.description === 'fail') throw new FinalError('It cannot be done.');
    return task?.description.toUpperCase();
  });
  const shell = (...args: string[]) => commonsCommand(['task', ...args], boss).ended;
  expect(await shell('start', '--agent', 'Shouter', '--wait', 'dig', 'here')).toMatchObject({
    code: 0,
    stdout: 'DIG HERE\n',
  });
  const id = (await shell('start', '-a', 'shouter', 'fail')).stdout.trim();
  expect(await shell('result', id)).toMatchObject({
    code: 1,
    stdout: '',
    stderr: expect.stringContaining('It cannot be done.'),
  });
  expect((await shell('show', id)).stdout).toContain('1. shouter: fail (failed)');
});
