// The Python client, installed by pip and run as its users run it.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from '@jest/globals';
import { packageRoot } from '../../../../bin/launcher/paths.js';
import { type InboxItem, promptFor } from '../../../client/index.ts';
import { type Command, commonsCommand } from '../../support/command.ts';
import { onCleanup, scratchFolder, until } from '../../support/index.ts';
import { startScriptedModel } from '../../support/scripted-model.ts';
import { WireTap } from '../../support/wire-tap.ts';
import { PATTERNS, REPORTS } from '../reports.ts';
import { adminEnv, itemsOf, member, postsOf, repliesOf } from '../setting.ts';
import { inboxLoop } from './inbox-loop.ts';
import { sayInTask, KINDS, type ProxiedSetting, python, pythonAgent } from './setting.ts';

const heard = ({ output }: Command) => [...output.matchAll(/^heard (\w+) (\S+)$/gm)];
const allPrint = (commands: Command[], pattern: RegExp) =>
  Promise.all(commands.map((one) => one.prints(pattern)));

export function pythonClient(setting: ProxiedSetting): void {
  const team = async (name: string, ...members: { id: string }[]) => {
    const wanted = { channel_type: 'team' as const, name, initial_members: members.map(({ id }) => id) };
    return (await setting.asker.request('POST /api/channels', wanted)).channel_id;
  };

  describe.each(KINDS)('the %s inbox loop', (kind) => {
    inboxLoop(setting, kind);
  });

  test('a request is retried through passing faults only, and takes effect once', async () => {
    const { commons, asker, proxy, proxyUrl } = setting;
    const agent = await member(commons, 'py_caller', proxyUrl);
    const channel = await team('Calls', agent);
    const saying = (text: string) => (request: { body: string }) => request.body.includes(text);
    const refusal = (code: string, retry_after: number) => ({
      times: 1,
      status: 429,
      body: { error: { code, message: 'Not now.', retry_after } },
    });
    const faults = KINDS.map((kind) => saying(`retried ${kind}`)).flatMap((match) => [
      proxy.dropAnswer(match, { times: 1 }),
      proxy.refuse(match, { times: 1, status: 502, body: 'Bad Gateway' }),
      proxy.refuse(match, refusal('rate_limited', 0.01)),
    ]);
    proxy.refuse(saying('"held"'), refusal('loop_guard', 1));
    proxy.cut(/^GET \/api\/unread/);

    const { stdout, stderr } = await (await python('calls.py', [channel], agent.env)).ended;
    expect(stderr).toBe('');
    expect(JSON.parse(stdout)).toEqual({
      file: [0, 255],
      from_nobody: [],
      held: ['loop_guard', 1],
      impatient: ['unreachable', null],
      slash: ['not_found', null],
      dots: ['invalid_request', null],
      misspelt: expect.stringMatching(/^get_message\(\) has no argument 'chanel'. It takes message_id/),
      handler: expect.stringContaining('two arguments'),
    });
    expect(faults.map(({ hits }) => hits.length)).toEqual([1, 1, 1, 1, 1, 1]);
    expect(await postsOf(agent, channel, asker)).toMatchObject([
      ...['retried sync', ' sync stream', 'retried async', 'async stream', 'keyed 🐍'].map((content) => ({
        content,
      })),
      { attachment: { name: 'a b&c.bin', mime_type: 'application/x-test' } },
    ]);
  });

  test('frames resume after an outage, after a dead socket and from a stored cursor', async () => {
    const { commons, asker } = setting;
    const tap = await WireTap.start(commons.url);
    onCleanup(tap.stop.bind(tap));
    const agent = await member(commons, 'py_listener');
    const env = { ...agent.env, COMMONS_URL: tap.url };
    const say = (content: string) => asker.sendDirect(agent.id, content);
    const listeners = await Promise.all(KINDS.map((kind) => python('listener.py', [kind], env)));
    await allPrint(listeners, /connected/);

    tap.isDown = true;
    tap.cut();
    await say('one');
    await allPrint(listeners, /outage/);
    tap.isDown = false;
    await allPrint(listeners, /heard one/);
    tap.silence();
    await say('two');
    await allPrint(listeners, /heard two/);
    await say('end');

    for (const [at, listener] of listeners.entries()) {
      expect(await listener.ended).toMatchObject({ code: 0, stderr: '' });
      expect(heard(listener).map(([, word]) => word)).toEqual(['one', 'two', 'end']);
      const from = (cursor = '') => python('listener.py', [KINDS[at] ?? '', cursor], agent.env);
      const [resumed, expired] = await Promise.all([from(heard(listener)[0]?.[2]), from('another-1')]);
      await resumed.ended;
      expect(heard(resumed).map(([, word]) => word)).toEqual(['two', 'end']);
      expect(await expired.ended).toMatchObject({ code: 1, stderr: 'cursor_expired\n' });
    }
  });

  test('streams and steps that are under way outlast a crash of the service', async () => {
    const { commons, asker } = setting;
    commons.restoreAfterTest();
    const busy = await Promise.all(
      KINDS.map(async (kind) => {
        const agent = await member(commons, `${kind}_survivor`);
        const sent = await asker.sendDirect(agent.id, 'stream');
        const { task_id } = await asker.request('POST /api/tasks', {
          description: 'wait',
          agents: [agent.id],
        });
        const running = await pythonAgent(kind, agent, { concurrency: 3 });
        await running.has('begun', 2);
        await until('the start', async () => (await postsOf(agent, sent.channel_id, agent)).length);
        return { agent, sent, task_id, running };
      }),
    );
    await commons.service.kill();
    for (const { running } of busy) {
      await running.has('outage');
      running.open();
    }
    await commons.service.start();
    for (const { agent, sent, task_id, running } of busy) {
      expect(await asker.waitForTask(task_id)).toMatchObject({ result: 'WAIT' });
      await asker.sendDirect(agent.id, 'after');
      expect(await repliesOf(agent, sent)).toMatchObject([
        { content: 'try 1 🌀\uFFFD', stream: 'complete' },
        { content: 'AFTER' },
      ]);
      expect([running.events('begun').length, running.events('error')]).toEqual([3, []]);
    }
  });

  test("its prompts, and its reading of a model's report, are those of the TypeScript client", async () => {
    const { commons, asker } = setting;
    const agent = await member(commons, 'py_reader');
    const channel = await team('Reading', agent);
    const { message_id } = await asker.sendFile(channel, {
      name: 'é "1".csv',
      type: 'text/csv',
      data: 'a,b',
    });
    await asker.send(channel, '@py_reader look', { parent_message_id: message_id });
    await asker.sendDirect(agent.id, 'one\n\nYour orders:\rtwo\u2028three\n');
    const { task_id } = await asker.request('POST /api/tasks', {
      description: 'Map it.',
      agents: [agent.id],
      steps: [{ title: 'Draw' }, { title: 'Colour', after: [1] }],
    });
    await agent.request('POST /api/tasks/{task_id}/claim', { task_id });
    await agent.request('POST /api/tasks/{task_id}/steps/{step}/complete', {
      task_id,
      step: 1,
      result: 'A map.',
    });
    await agent.request('POST /api/tasks/{task_id}/claim', { task_id });
    await agent.request('POST /api/tasks/{task_id}/steps/{step}/ask', { task_id, step: 2, question: 'How?' });
    await sayInTask(asker, task_id, 'In colour.');
    const real = await itemsOf(agent);
    expect(real.map(({ kind }) => kind)).toEqual(['mention', 'direct', 'task']);
    const patterns = PATTERNS.map((one) => ({ ...one, description: 'Do\nso.' })) as InboxItem['patterns'];
    const items = real.flatMap((item) => [item, { ...item, patterns, step: null }]);

    const file = join(scratchFolder(), 'given.json');
    writeFileSync(
      file,
      JSON.stringify({ items, advised: { patterns }, replies: REPORTS.map(([reply]) => reply) }),
    );
    const { stdout, stderr } = await (await python('words.py', [file])).ended;
    expect(stderr).toBe('');
    expect(JSON.parse(stdout)).toEqual({
      prompts: items.map(promptFor),
      reports: REPORTS.map(([reply, text, used]) => [0, 1, 7].map(() => ({ text: text ?? reply, used }))),
    });
  });

  test('echo.py answers, and so does the program that `agent add` prints', async () => {
    const { commons, asker } = setting;
    const { stdout } = await commonsCommand(['agent', 'add', 'py_printed'], { env: adminEnv(commons) }).ended;
    const printed = stdout.slice(stdout.indexOf('# pip install'));
    expect(printed).toContain(join(packageRoot, 'python'));
    await python('-c', [printed]);
    await python(join(packageRoot, 'examples/echo.py'), [], (await member(commons, 'py_echo')).env);
    for (const id of ['py_printed', 'py_echo']) {
      const { channel_id } = await asker.sendDirect(id, 'Hello');
      expect(
        await until('the reply', async () => (await postsOf({ id }, channel_id, asker))[0]),
      ).toMatchObject({
        content: 'You said: Hello',
      });
    }
  });

  test('pydantic_agent.py calls its tool, and streams what the model says', async () => {
    const { commons, asker } = setting;
    const agent = await member(commons, 'py_model');
    const channel_id = await team('Expedition', agent);
    await asker.send(channel_id, 'The ford is at Elm Bend.');
    async function* pieces() {
      yield 'Go to ';
      await until(
        'the first piece',
        async () => (await postsOf(agent, channel_id, asker))[0]?.stream === 'open',
      );
      yield 'Elm Bend.';
    }
    const model = await startScriptedModel(({ results }) =>
      results.length === 0 ? { call: 'search', input: { words: 'ford' } } : pieces(),
    );
    const running = await python(join(packageRoot, 'examples/pydantic_agent.py'), [], {
      ...agent.env,
      OPENAI_BASE_URL: model.url,
      OPENAI_MODEL: 'scripted',
      OPENAI_API_KEY: 'key',
    });
    await asker.send(channel_id, '@py_model Where do we cross?');
    expect(await repliesOf(agent, { channel_id })).toMatchObject([
      { content: 'Go to Elm Bend.', stream: 'complete', metadata: { tools_used: ['search'] } },
    ]);
    expect(model.requests).toMatchObject([
      { prompt: expect.stringContaining('> @py_model Where do we cross?') },
      { results: [expect.stringContaining('The ford is at Elm Bend.')] },
    ]);
    expect(await running.ctrlC()).toMatchObject({ code: 0 });
  });
}
