import { parseSseStream } from '@a2a-js/sdk';
import { expect, test } from '@jest/globals';
import { Client } from '../../../client/index.ts';
import { onAbort } from '../../../client/timing.ts';
import { ack, BOARD, nextItem, refusal, say, take } from '../../support/agent-steps.ts';
import { commonsCommand } from '../../support/command.ts';
import { eventually, ok, onTestEnd, until } from '../../support/index.ts';
import { startReplica, through } from '../../support/replica.ts';
import {
  answered,
  commons,
  exposed,
  inState,
  LOOP_LIMIT,
  rpc,
  runPython,
  send,
  sending,
  type Task,
  taskNow,
} from './setting.ts';

const cardPath = (id: string) => `/a2a/${id}/.well-known/agent-card.json`;
const failure = (code: number, words = '') => ({
  body: { error: { code, message: expect.stringContaining(words) } },
});

export function exposedTests(): void {
  test('has a card from when it is exposed until it is hidden', async () => {
    await commons.agent('guide', { instance_name: 'Guide', metadata: { capabilities: ['map_reading'] } });
    const card = () => commons.as().get(cardPath('guide'));
    const run = (...args: string[]) =>
      commonsCommand(['a2a', ...args, '--url', commons.url, '--token', String(commons.admin.token)]).ended;
    expect(await card()).toMatchObject(refusal(404, 'not_found'));

    expect((await run('expose', 'Guide', '--description', 'Knows the way.')).stdout).toContain(
      cardPath('guide'),
    );
    expect((await card()).body).toMatchObject({
      name: 'Guide',
      description: 'Knows the way.',
      skills: [{ id: 'map_reading' }],
    });
    expect((await run('list')).stdout).toContain(cardPath('guide'));
    await run('hide', 'guide');
    expect(await card()).toMatchObject(refusal(404, 'not_found'));
    expect(await rpc(await commons.agent('lost'), { id: 'guide' }, 'ListTasks', {})).toMatchObject({
      status: 404,
    });
  });

  test('the Python SDK sends files, streams, follows, lists and cancels, and the example gets its answer', async () => {
    const [echo, { token }] = await Promise.all([exposed('echo'), commons.agent('pythonic')]);
    const client = new Client({ url: commons.url, token: echo.token });
    const stop = new AbortController();
    const stopped: string[] = [];
    const serving = client.serve(
      async function* ({ message, thread, channel_id }, { signal }) {
        const files = [...thread, message].filter((one) => one.attachment);
        const data = (await Promise.all(files.map((one) => client.readFile(one.message_id)))).join('+');
        if (data) await client.sendFile(channel_id, { name: 'both.txt', type: 'text/plain', data });
        yield 'You said: ';
        if (message.content === 'HANG') {
          await new Promise<void>((resolve) => onAbort(signal, resolve));
          stopped.push(message.content);
        }
        yield message.content;
      },
      { signal: stop.signal },
    );
    onTestEnd(async () => {
      stop.abort();
      await serving;
    });

    const [address, env] = [`${commons.url}/a2a/echo`, { COMMONS_TOKEN: token }];
    const story = await runPython('appservice/test/features/a2a/caller.py', [address], env).ended;
    if (story.code !== 0) throw new Error(story.stderr);
    const whole = ['TASK_STATE_COMPLETED', 'You said: read these', 'one+two'];
    expect(JSON.parse(story.stdout)).toEqual({
      sent: whole,
      got: whole,
      followed: ['TASK_STATE_WORKING', 'You said: '],
      canceled: ['TASK_STATE_CANCELED', 'You said: '],
      streamed: ['TASK_STATE_CANCELED', 'You said: '],
      listed: ['TASK_STATE_CANCELED', 'TASK_STATE_COMPLETED'],
      refusals: ['TaskNotCancelableError', 'TaskNotFoundError'],
    });
    await until('the agent to stop', () => stopped.length === 1);
    expect(
      await runPython('examples/a2a_call.py', [commons.url + cardPath('echo'), 'hello'], env).ended,
    ).toMatchObject({
      code: 0,
      stdout: 'You said: hello\n',
    });
  });

  test('a message that is sent to two replicas runs once, and its task outlives the one that is killed', async () => {
    const [agent, caller, replica] = await Promise.all([
      exposed('steady'),
      commons.agent('keen'),
      startReplica(commons),
    ]);
    const once = { messageId: 'once' };
    const [task, twin] = await Promise.all(
      [caller, through(replica, caller)].map((who) => send(who, agent, 'go', once)),
    );
    if (!task) throw new Error('There is no task.');
    expect(twin?.id).toBe(task.id);
    await replica.service.kill();
    await replica.service.start();

    const response = await fetch(`${replica.url}/a2a/steady`, {
      method: 'POST',
      headers: { authorization: `Bearer ${caller.token}` },
      body: JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'SubscribeToTask', params: { id: task.id } }),
    });
    const [item, ...others] = await take(agent, 'limit=10');
    expect(others).toEqual([]);
    const { message_id } = await say(agent, String(item?.channel_id), 'Going', { stream: true });
    const events: { artifactUpdate?: object }[] = [];
    for await (const { data } of parseSseStream(response)) {
      events.push((JSON.parse(data) as { result: object }).result);
      if (data.includes('Going'))
        await ok(agent.post(`/api/messages/${message_id}/stream`, { text: ', gone', done: true }));
    }
    expect(events.at(0)).toMatchObject({ task: { id: task.id } });
    expect(events.slice(-2)).toMatchObject([
      { artifactUpdate: { append: true, lastChunk: true, artifact: { parts: [{ text: ', gone' }] } } },
      { statusUpdate: inState('COMPLETED') },
    ]);
    expect(await send(caller, agent, 'go', once)).toMatchObject({ id: task.id, ...answered('Going, gone') });
    expect(await take(caller)).toEqual([]);
    await replica.service.stop();
  });

  test("nobody reaches another caller's task, and no context reaches another's conversation", async () => {
    const [agent, owner, other] = await Promise.all([
      exposed('discreet'),
      commons.agent('first'),
      commons.agent('second'),
    ]);
    const ids = { messageId: 'same', contextId: 'same' };
    const task = await send(owner, agent, 'secret', ids);
    const { token } = await ok(owner.post<{ token: string }>('/api/audience-tokens', { channel_id: BOARD }));
    const requests = {
      GetTask: { id: task.id },
      CancelTask: { id: task.id },
      SubscribeToTask: { id: task.id },
      SendMessage: sending('more', { taskId: task.id }),
    };
    const outsiders = [commons.as(), commons.as('cc_made-up'), commons.admin, commons.as(token)];
    for (const [method, params] of Object.entries(requests)) {
      expect(await rpc(other, agent, method, params)).toMatchObject(failure(-32001));
      const answers = await Promise.all(outsiders.map((who) => rpc(who, agent, method, params)));
      expect(answers.map(({ status }) => status)).toEqual([401, 401, 403, 403]);
    }
    const theirs = await send(other, agent, 'mine', ids);
    expect((await ok(rpc(other, agent, 'ListTasks', { contextId: 'same' }))).result).toMatchObject({
      tasks: [{ id: theirs.id }],
      totalSize: 1,
    });

    await send(owner, agent, 'elsewhere');
    await send(owner, agent, 'again', { contextId: 'same' });
    const items = await take(agent, 'limit=10');
    expect(items.map(({ message, thread }) => [...thread, message].map((one) => one.content))).toEqual([
      ['secret'],
      ['mine'],
      ['elsewhere'],
      ['secret', 'again'],
    ]);
    const list = async (params: object) =>
      (await ok(rpc<{ tasks: Task[]; nextPageToken: string }>(owner, agent, 'ListTasks', params))).result;
    const { nextPageToken: pageToken } = await list({ pageSize: 2, status: 'TASK_STATE_WORKING' });
    expect(await list({ pageToken })).toMatchObject({ tasks: [{ id: task.id }], nextPageToken: '' });
    expect((await list({ status: 'TASK_STATE_COMPLETED' })).tasks).toEqual([]);
  });

  test('a task reports progress, asks for input, and fails with the reason', async () => {
    const [agent, caller] = await Promise.all([exposed('clerk'), commons.agent('patron')]);
    const task = await send(caller, agent, 'Book a room');
    const item = await nextItem(agent);
    const reminder = {
      channel_id: item.channel_id,
      content: 'Tick',
      at: new Date(Date.now() + 60_000).toISOString(),
    };
    await ok(agent.post('/api/schedules', reminder));
    await commons.sql('UPDATE schedules SET next_run_at = now() WHERE next_run_at IS NOT NULL');
    await ack(caller, await nextItem(caller));
    await say(agent, item.channel_id, 'Looking', { metadata: { silent: true } });
    expect(await taskNow(caller, agent, task)).toMatchObject(inState('WORKING', 'Looking'));
    await say(agent, item.channel_id, 'Which day?', { metadata: { input_required: true } });
    expect(await taskNow(caller, agent, task)).toMatchObject(inState('INPUT_REQUIRED', 'Which day?'));

    const waiting = send(caller, agent, 'Friday', { taskId: task.id }, false);
    const next = await nextItem(agent);
    await ack(agent, item);
    expect(next.thread.map((one) => one.content)).toEqual(['Book a room', 'Which day?']);
    await ok(agent.post('/api/inbox/release', { item_ids: [next.item_id], error: 'No rooms', final: true }));
    expect(await waiting).toMatchObject({
      id: task.id,
      ...inState('FAILED', expect.stringContaining('No rooms')),
    });
    expect(await rpc(caller, agent, 'SendMessage', sending('Monday', { taskId: task.id }))).toMatchObject(
      failure(-32004),
    );
    expect(await take(caller)).toEqual([]);
  });

  test('senders, pauses and the loop guard hold, though a caller may start any number of contexts', async () => {
    const [agent, caller] = await Promise.all([exposed('guarded'), commons.agent('eager')]);
    const attempt = (more = {}) => rpc(caller, agent, 'SendMessage', sending('ping', more));
    const setSenders = (senders: unknown) => ok(agent.put('/api/instances/guarded/senders', { senders }));
    await setSenders(['someone']);
    expect(await attempt()).toMatchObject({ status: 403, ...failure(-32000, 'takes no messages from you') });
    await setSenders(null);

    await ok(commons.admin.post('/api/pause', { instance_id: 'eager' }));
    expect(await attempt()).toMatchObject({ status: 429, ...failure(-32000, 'You are paused') });
    await ok(commons.admin.post('/api/resume', { instance_id: 'eager' }));
    await ok(commons.admin.post('/api/pause', { instance_id: 'guarded' }));
    const held = await send(caller, agent, 'wait');
    expect(held).toMatchObject(inState('SUBMITTED', expect.stringContaining('paused')));
    expect((await ok(rpc(caller, agent, 'CancelTask', { id: held.id }))).result).toMatchObject(
      inState('CANCELED'),
    );
    await ok(commons.admin.post('/api/resume', { instance_id: 'guarded' }));
    expect(await take(agent)).toEqual([]);

    const round = async (more = {}) => {
      const task = await send(caller, agent, 'ping', more);
      const item = await nextItem(agent);
      await say(agent, item.channel_id, 'pong', { parent_message_id: item.message.message_id });
      await ack(agent, item);
      expect(await taskNow(caller, agent, task)).toMatchObject(answered('pong'));
    };
    for (let count = 0; count < LOOP_LIMIT; count++) await round();
    for (let count = 0; count < LOOP_LIMIT / 2; count++) await round({ contextId: 'circle' });
    expect(await attempt()).toMatchObject({ status: 429, ...failure(-32000, 'loop guard') });
  });

  test('a task outlives a restart of the service, and a caller keeps to its rate limit', async () => {
    const [agent, caller] = await Promise.all([exposed('popular'), commons.agent('hasty')]);
    const task = await send(caller, agent, 'first', { messageId: 'reused' });
    expect((await send(caller, agent, 'second', { messageId: 'reused' })).id).not.toBe(task.id);
    await commons.reconfigure({ agents: { requests_per_second: 1, request_burst: 2 } });
    expect(await taskNow(caller, agent, task)).toMatchObject(inState('SUBMITTED'));
    const burst = await Promise.all(
      Array.from({ length: 30 }, () => rpc(caller, agent, 'GetTask', { id: task.id })),
    );
    expect(burst.find(({ status }) => status !== 200)).toMatchObject(refusal(429, 'rate_limited'));
  });

  test('a client of A2A 0.3 is served, and bad input is refused with its cause', async () => {
    const [agent, caller] = await Promise.all([exposed('strict'), commons.agent('sloppy')]);
    const post = (body: unknown, headers = {}) => caller.post('/a2a/strict', body, headers);
    const message = {
      kind: 'message',
      messageId: 'old',
      role: 'user',
      parts: [{ kind: 'data', data: { a: 1 } }],
    };
    const params = { message, configuration: { blocking: false } };
    expect((await post({ jsonrpc: '2.0', id: 1, method: 'message/send', params })).body).toMatchObject({
      result: { kind: 'task', status: { state: 'submitted' } },
    });

    expect(await post('{')).toMatchObject(failure(-32700));
    expect(await post([])).toMatchObject(failure(-32600));
    expect(await post({ jsonrpc: '2.0', id: 1, method: 'GetTask' }, { 'a2a-version': '9.0' })).toMatchObject(
      failure(-32009),
    );
    const refused: [object, string][] = [
      [{}, 'message: is required'],
      [sending(' '), 'must hold some text'],
      [sending('a\0'), 'NUL'],
      [sending('x'.repeat(70_000)), 'the limit is'],
      [sending('hi', { role: 'ROLE_AGENT' }), 'ROLE_USER'],
      [sending('hi', { messageId: '' }), 'messageId'],
      [sending('hi', { parts: [null] }), 'wrong form'],
      [sending('hi', { parts: [{ raw: 'aGk=', mediaType: 'nonsense' }] }), 'mediaType'],
    ];
    for (const [request, cause] of refused)
      expect(await rpc(caller, agent, 'SendMessage', request)).toMatchObject(failure(-32602, cause));
    expect(await rpc(caller, agent, 'ListTasks', { pageToken: 'x' })).toMatchObject(failure(-32602));
    expect((await take(agent, 'limit=10')).map((item) => item.message.content)).toEqual([
      '```json\n{\n  "a": 1\n}\n```',
    ]);
  });

  test("a caller's tasks and an agent's description are exported and erased", async () => {
    const agent = await exposed('fleeting');
    const other = await exposed('lasting');
    await ok(agent.put('/api/instances/fleeting/a2a', { exposed: true, description: 'Here today' }));
    const task = await send(agent, other, 'Forget this');
    const exported = () => ok(commons.admin.get('/api/instances/fleeting/export'));
    expect(await exported()).toMatchObject({
      a2a_descriptions: [{ description: 'Here today' }],
      a2a_tasks: [{ task_id: task.id, agent_id: 'lasting' }],
    });
    await ok(commons.admin.post('/api/instances/fleeting/erasure', {}));
    await eventually(async () => {
      expect(await exported()).toMatchObject({ a2a_descriptions: [], a2a_tasks: [] });
    });
  });
}
