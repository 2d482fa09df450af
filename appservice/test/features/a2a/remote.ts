import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from '@jest/globals';
import { stringify } from 'yaml';
import { Client, type Sent } from '../../../client/index.ts';
import { BOARD } from '../../support/agent-steps.ts';
import { onCleanup, scratchFolder } from '../../support/cleanup.ts';
import { type Command, commonsCommand } from '../../support/command.ts';
import { ok, until } from '../../support/index.ts';
import { reservePorts } from '../../support/ports.ts';
import { type RunnerProcess, startRunner } from '../../support/runner.ts';
import { answered, commons, inState, runPython, send } from './setting.ts';

const ENV = { REMOTE_KEY: 'opensesame', WRONG_KEY: 'closesesame' };

let remote: Command;
let runner: RunnerProcess;
let asker: Client;
let hosted_agents: Record<string, object>;

/** What the remote agent has been sent. */
const heard = () =>
  (remote.output.match(/^\{.*\}$/gm) ?? []).map(
    (line) => JSON.parse(line) as { text?: string; context?: string; task?: string; canceled?: string },
  );
const hears = (words: string) =>
  until(`the remote agent to hear ${words}`, () => heard().find(({ text }) => text?.includes(words)));

const messagesAfter = async ({ channel_id, created_at: after }: Sent) =>
  (await asker.request('GET /api/channels/{channel_id}/messages', { channel_id, after })).messages;

const replyTo = (question: Sent, stream = 'complete') =>
  until(
    'the reply',
    async () =>
      (await messagesAfter(question)).find(
        (one) =>
          (one.metadata.inbox_item_id ?? one.metadata.event_type) && (one.stream ?? 'complete') === stream,
      ),
    { seen: () => [runner.log.split('\n').slice(-5), remote.output.slice(-1_000)] },
  );

const tell = async (id: string, text: string) => (await replyTo(await asker.sendDirect(id, text))).content;

export function remoteTests(): void {
  beforeAll(async () => {
    const ports = await reservePorts();
    onCleanup(() => {
      ports.release();
    });
    const at = (offset: number) => `http://127.0.0.1:${ports.base + offset}`;
    remote = runPython('appservice/test/features/a2a/remote_agent.py', [String(ports.base), ENV.REMOTE_KEY]);
    runPython('examples/a2a_agent.py', [String(ports.base + 1)]);
    const streams = { url: `${at(0)}/streams`, token_env: 'REMOTE_KEY' };
    hosted_agents = {
      travel: { a2a: streams },
      elder: { a2a: { ...streams, url: `${at(0)}/old/.well-known/agent-card.json` } },
      counter: { a2a: at(1) },
      locked: { a2a: { ...streams, token_env: 'WRONG_KEY' } },
      absent: { a2a: at(2) },
      astray: { a2a: `${at(0)}/hiddensesame` },
    };
    runner = await startRunner(commons, { hosted_agents }, ENV);
    asker = new Client({ url: commons.url, token: (await commons.agent('asker')).token });
    for (const address of [at(0), at(1)])
      await until('a remote agent to listen', () => fetch(address).catch(() => null), { timeoutMs: 120_000 });
  });

  test('answers in a thread, with a context for each thread that outlasts the runner', async () => {
    const first = await replyTo(await asker.send(BOARD, '@travel to Oslo'));
    expect(first.content).toBe('Heard: to Oslo');
    await replyTo(await asker.send(BOARD, '@travel to Lima'));
    await runner.stop();
    await runner.start();
    await replyTo(await asker.send(BOARD, '@travel and back', { parent_message_id: first.message_id }));

    const [oslo, lima, back] = await Promise.all(['to Oslo', 'to Lima', 'and back'].map(hears));
    expect(back).toMatchObject({ text: 'and back', context: oslo?.context });
    expect(lima?.context).not.toBe(oslo?.context);
    expect(await ok(commons.admin.get('/api/instances/travel/senders'))).toEqual({
      senders: ['*:localhost'],
    });
  });

  test('is shown as it writes, and a stop cancels its task', async () => {
    const question = await asker.send(BOARD, '@travel HANG on');
    expect((await replyTo(question, 'open')).content).toBe('Heard:');
    await asker.request('POST /api/stop', { channel_id: BOARD, message_id: question.message_id });
    const { task } = await hears('HANG on');
    await until('the task to be cancelled', () => heard().some(({ canceled }) => canceled === task));
  });

  test('of A2A 0.3, which does not stream, asks for input and takes and gives files', async () => {
    expect(await tell('elder', 'BOOK a train')).toBe('There are seats.\n\nWhich day?');
    const question = await asker.sendDirect('elder', 'Tuesday');
    expect((await replyTo(question)).content).toBe('Heard: Tuesday');
    expect((await hears('Tuesday')).task).toBe((await hears('BOOK a train')).task);

    const sent = await asker.sendFile(question.channel_id, {
      name: 'quiet.txt',
      type: 'text/plain',
      data: 'psst',
    });
    await replyTo(sent);
    const file = (await messagesAfter(sent)).find((one) => one.attachment?.name === 'loud.txt');
    expect(String(await asker.readFile(String(file?.message_id)))).toBe('PSST');
  });

  test("does a task's step, and its question is the step's question", async () => {
    const { task_id, channel_id } = await asker.request('POST /api/tasks', {
      description: 'BOOK a ship',
      agents: ['travel'],
    });
    await until('the question', async () => {
      const { steps } = await asker.request('GET /api/tasks/{task_id}', { task_id });
      return steps[0]?.question === 'Which day?';
    });
    await asker.send(channel_id, 'Sunday');
    expect(await asker.waitForTask(task_id)).toMatchObject({
      status: 'completed',
      steps: [{ result: 'Heard: Sunday' }],
    });
    expect((await hears('Sunday')).task).toBe((await hears('BOOK a ship')).task);
  });

  test('can itself be exposed, with its questions and its contexts', async () => {
    await ok(commons.admin.put('/api/instances/travel/a2a', { exposed: true }));
    const [caller, travel] = [await commons.agent('outside'), { id: 'travel' }];
    const task = await send(caller, travel, 'BOOK a bus', {}, false);
    expect(task).toMatchObject(inState('INPUT_REQUIRED', 'Which day?'));
    expect(await send(caller, travel, 'unrelated', {}, false)).toMatchObject(answered('Heard: unrelated'));
    expect(await send(caller, travel, 'Monday', { taskId: task.id }, false)).toMatchObject(
      answered('Heard: Monday'),
    );
    expect((await hears('Monday')).task).toBe((await hears('BOOK a bus')).task);
  });

  test('the example answers, and the asker and the doctor are told why others do not', async () => {
    expect(await tell('counter', 'one two three')).toBe('That is 3 words.');
    expect(await tell('travel', 'FAIL now')).toMatch(
      /given up: The remote agent failed.*No seats for .*hidden/,
    );
    expect(await tell('locked', 'hello')).toMatch(/refuses access with its key/);
    await asker.sendDirect('absent', 'hello');
    const failing = await until('the failure', async () =>
      (await asker.request('GET /api/failing-agents')).agents.find((one) => one.instance_id === 'absent'),
    );
    expect(failing.reason).toMatch(/cannot be reached/);
    expect(runner.log).not.toMatch(/sesame/);

    const file = join(scratchFolder(), 'config.yaml');
    writeFileSync(file, stringify({ ...commons.config, hosted_agents }));
    const { stdout } = await commonsCommand(['doctor', '--config', file], { env: ENV }).ended;
    expect(stdout).toMatch(/ok +a2a travel.*answers/);
    expect(stdout).toMatch(/ok +a2a elder.*answers/);
    expect(stdout).toMatch(/wrong +a2a locked.*refuses access/i);
    expect(stdout).toMatch(/wrong +a2a absent.*cannot be reached/i);
    expect(stdout).toMatch(/wrong +a2a astray.*no A2A card.*404/i);
    expect(stdout).not.toMatch(/sesame/);
  });
}
