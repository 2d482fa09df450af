import { expect, test } from '@jest/globals';
import { until } from '../../support/index.ts';
import { adminOf, emptied, itemsOf, type Member, member, postsOf, repliesOf } from '../setting.ts';
import { sayInTask, type Kind, type ProxiedSetting, pythonAgent } from './setting.ts';

const LONG = 'x'.repeat(70_000);
const QUIET_END = { code: 0, stderr: '' };

export function inboxLoop(setting: ProxiedSetting, kind: Kind): void {
  const join = (name: string) => member(setting.commons, `${kind}_${name}`);
  const ask = ({ id }: Member, content: string) => setting.asker.sendDirect(id, content);
  const firstPost = (agent: Member, { channel_id }: { channel_id: string }) =>
    until('a post', async () => (await postsOf(agent, channel_id, agent))[0]);
  const leaseOf = async (agent: Member) => Date.parse((await itemsOf(agent))[0]?.lease_expires_at ?? '');
  const startTask = async ({ id }: Member, description: string) =>
    (await setting.asker.request('POST /api/tasks', { description, agents: [id] })).task_id;

  test('answers a mention in its thread and a direct message plainly, and sends long text as a file', async () => {
    const agent = await join('echo');
    const mention = await setting.asker.send('blackboard_global', `@${agent.id} hello`);
    const direct = await ask(agent, 'plain');
    for (const word of ['quiet', 'long']) await ask(agent, word);
    const running = await pythonAgent(kind, agent);
    expect(await repliesOf(agent, mention)).toMatchObject([
      { content: 'HELLO', parent_message_id: mention.message_id },
    ]);
    const [plain, file, ...more] = await repliesOf(agent, direct);
    expect([plain, more]).toMatchObject([{ content: 'PLAIN', parent_message_id: null }, []]);
    expect(String(await agent.readFile(file?.message_id ?? ''))).toBe(LONG);
    expect(running.events('begun')).toMatchObject(Array(4).fill({ on_main_thread: true }) as object[]);
    expect(await running.command.ctrlC()).toMatchObject(QUIET_END);
  });

  test('renews its lease while one handler works, and answers another meanwhile', async () => {
    const agent = await join('slow');
    const sent = await ask(agent, 'wait');
    const running = await pythonAgent(kind, agent, { lease: 6, concurrency: 2 });
    await running.has('begun');
    const first = await leaseOf(agent);
    await ask(agent, 'quick');
    await firstPost(agent, sent);
    await until('two renewals', async () => (await leaseOf(agent)) > first + 2500);
    running.open();
    expect(await repliesOf(agent, sent)).toMatchObject([{ content: 'QUICK' }, { content: 'WAIT' }]);
    expect(running.events('begun')).toHaveLength(2);
  });

  test('replaces a stream that broke off', async () => {
    const agent = await join('flaky');
    const sent = await ask(agent, 'flaky');
    const running = await pythonAgent(kind, agent);
    expect(await firstPost(agent, sent)).toMatchObject({ content: 'try 1 ', stream: 'open' });
    running.open();
    expect(await repliesOf(agent, sent)).toMatchObject([
      { content: 'try 2 🌀\uFFFD', metadata: { tools_used: ['gate'] } },
    ]);
    await running.has('error');
    expect(running.events('error')).toMatchObject([{ message: 'The model went away.' }]);
  });

  test('stops a handler whose question is deleted, and drops what it returns', async () => {
    const agent = await join('stopped');
    const { message_id, channel_id } = await ask(agent, 'wait');
    const running = await pythonAgent(kind, agent);
    await running.has('begun');
    await setting.asker.request('DELETE /api/messages/{message_id}', { message_id });
    await running.has('stopped');
    await ask(agent, 'next');
    expect(await repliesOf(agent, { channel_id })).toMatchObject([{ content: 'NEXT' }]);
    expect(running.events('error')).toEqual([]);
  });

  test('gives back its item on Ctrl-C, and its step when it is told to stop, and neither counts', async () => {
    const agent = await join('leaver');
    const sent = await ask(agent, 'wait');
    const first = await pythonAgent(kind, agent);
    await first.has('begun');
    expect(await first.command.ctrlC()).toMatchObject(QUIET_END);
    expect(await itemsOf(agent)).toMatchObject([{ attempts: 0, lease_id: null }]);

    const task_id = await startTask(agent, 'wait');
    const second = await pythonAgent(kind, agent, { concurrency: 2 });
    await second.has('begun', 2);
    expect(await second.command.signal('SIGTERM')).toMatchObject(QUIET_END);
    expect(second.events('stopped')).toHaveLength(2);
    expect(await agent.request('POST /api/tasks/{task_id}/claim', { task_id })).toMatchObject({
      attempts: 1,
    });
    expect(await postsOf(agent, sent.channel_id, agent)).toEqual([]);
  });

  test('does steps: asks a question, files a long result, and fails for good', async () => {
    const { asker } = setting;
    const agent = await join('worker');
    await pythonAgent(kind, agent);
    const asking = await startTask(agent, 'ask');
    await until('the question', async () => {
      const { notes } = await asker.request('GET /api/tasks/{task_id}', { task_id: asking });
      return notes.some(({ content }) => content === 'Which north?');
    });
    await sayInTask(asker, asking, 'True north.');
    expect(await asker.waitForTask(asking)).toMatchObject({ status: 'completed', result: 'ASK' });

    const { steps } = await asker.waitForTask(await startTask(agent, 'long'));
    expect(String(await asker.readFile(steps[0]?.file?.message_id ?? ''))).toBe(LONG);
    expect(await asker.waitForTask(await startTask(agent, 'final'))).toMatchObject({ status: 'failed' });
  });

  // The blocking client runs the async one's loop, so what lies wholly in that loop is tested once, through both.
  if (kind === 'async') return;

  test('adds each piece of a stream once, though its answer is lost', async () => {
    const agent = await join('streamer');
    const sent = await ask(agent, 'stream');
    const running = await pythonAgent(kind, { env: { ...agent.env, COMMONS_URL: setting.proxyUrl } });
    await firstPost(agent, sent);
    const lost = setting.proxy.dropAnswer(({ body }) => body.includes('🌀'), { times: 2 });
    running.open();
    expect(await repliesOf(agent, sent)).toMatchObject([{ content: 'try 1 🌀\uFFFD', stream: 'complete' }]);
    expect(lost.hits).toHaveLength(2);
  });

  test('posts nothing twice when it is killed between its reply and the acknowledgement', async () => {
    const agent = await join('mortal');
    const sent = await ask(agent, 'once');
    const lost = setting.proxy.cut(/\/inbox\/ack/);
    const first = await pythonAgent(kind, { env: { ...agent.env, COMMONS_URL: setting.proxyUrl } });
    await lost.struck();
    await first.command.signal('SIGKILL');
    await agent.request('POST /api/inbox/release', {
      item_ids: (await itemsOf(agent)).map((one) => one.item_id),
    });
    const second = await pythonAgent(kind, agent);
    expect(await repliesOf(agent, sent)).toMatchObject([{ content: 'ONCE' }]);
    expect(await second.command.signal('SIGTERM')).toEqual({ ...QUIET_END, stdout: '' });
  });

  test('does not count a turn that a pause cut short', async () => {
    const agent = await join('paused');
    const sent = await ask(agent, 'wait');
    const running = await pythonAgent(kind, agent);
    await running.has('begun');
    await adminOf(setting.commons).request('POST /api/pause', { instance_id: agent.id });
    running.open();
    await until('the item to come back', async () => (await itemsOf(agent))[0]?.lease_id === null);
    await adminOf(setting.commons).request('POST /api/resume', { instance_id: agent.id });
    expect(await repliesOf(agent, sent)).toMatchObject([{ content: 'WAIT' }]);
    expect(running.events('begun')).toMatchObject([{ attempts: 1 }, { attempts: 1 }]);
  });

  test('ends an item on a FinalError or in an archived channel, and names a reply of the wrong type', async () => {
    const { asker } = setting;
    const agent = await join('failing');
    const brief = { channel_type: 'team' as const, name: `Brief ${kind}`, initial_members: [agent.id] };
    const { channel_id } = await asker.request('POST /api/channels', brief);
    await asker.send(channel_id, `@${agent.id} bye`);
    await asker.request('DELETE /api/channels/{channel_id}', { channel_id });
    await ask(agent, 'final');
    const running = await pythonAgent(kind, agent);
    await running.has('error', 2);
    await emptied(agent);
    await ask(agent, 'wrong');
    await running.has('error', 3);
    expect(running.events('error').slice(0, 3)).toMatchObject([
      { code: 'conflict' },
      { message: 'I have no key.' },
      { message: 'A handler must return or yield text, and this gave dict.' },
    ]);
  });

  test('sends a stream that outgrows a message as a file too, and ends when its token is revoked', async () => {
    const agent = await join('verbose');
    const sent = await ask(agent, 'flood');
    const running = await pythonAgent(kind, agent);
    await firstPost(agent, sent);
    running.open();
    const [start, file] = await repliesOf(agent, sent);
    expect(start).toMatchObject({ content: 'try 1 ', stream: 'complete' });
    expect(String(await agent.readFile(file?.message_id ?? ''))).toBe(`try 1 \uFFFD${LONG}`);

    await adminOf(setting.commons).request('DELETE /api/instances/{instance_id}/tokens', {
      instance_id: agent.id,
    });
    expect(await running.command.ended).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/\n\S*CommonsError: .*token.*\n$/),
    });
  });
}
