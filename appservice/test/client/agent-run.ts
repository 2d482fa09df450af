import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { identify } from '../../../bin/launcher/process-identity.js';
import { commonsCommand, scratchFolder, until } from '../support/index.ts';
import { adminEnv, itemsOf, type Member, member, postsOf, repliesOf, type Setting } from './setting.ts';

const run = ({ id, env }: Pick<Member, 'id' | 'env'>, flags: string[], command: string[]) =>
  commonsCommand(['agent', 'run', id, ...flags, '--', ...command], { env });

/** Does what the message says. */
const OBEDIENT = `
  const { message } = JSON.parse(require('fs').readFileSync(0));
  if (message.content === 'fail') process.exit(3);
  const output = { nothing: '', long: 'x'.repeat(70000), argument: process.argv[1] }[message.content];
  console.log(output ?? message.content.toUpperCase());`;

/** A command that ignores SIGTERM, and notes the id of a process that it starts. */
function hanging() {
  const file = join(scratchFolder(), 'pid');
  return {
    command: ['sh', '-c', 'trap "" TERM; sleep 100 & echo $! > "$0"; wait', file],
    started: () => until('the command to start', () => Number(readFileSync(file, 'utf8'))),
  };
}

const ended = (pid: number) => until(`process ${pid} to end`, () => identify(pid) === undefined);

export function agentRun(setting: Setting): void {
  test('posts output, does steps, releases what fails, and outlives a restart', async () => {
    const { commons, asker } = setting;
    const agent = await member(commons, 'obedient');
    const running = run(agent, [], [process.execPath, '-e', OBEDIENT, '$(echo no); *']);
    const chat = await asker.sendDirect(agent.id, 'argument');
    for (const content of ['nothing', 'long']) await asker.sendDirect(agent.id, content);
    const [argument, file, ...more] = await repliesOf(agent, chat);
    expect([argument?.content, more]).toEqual(['$(echo no); *', []]);
    expect(String(await asker.readFile(file?.message_id ?? ''))).toBe('x'.repeat(70_000));

    await commons.service.restart();
    const outcomeOf = async (description: string) =>
      asker.waitForTask(
        (await asker.request('POST /api/tasks', { description, agents: [agent.id] })).task_id,
      );
    expect(await outcomeOf('dig')).toMatchObject({ status: 'completed', result: 'DIG' });
    // It is tried three times before the task fails.
    expect(await outcomeOf('fail')).toMatchObject({
      status: 'failed',
      steps: [{ result: 'The command exited with code 3.' }],
    });

    await asker.sendDirect(agent.id, 'fail');
    await until('the release', async () =>
      (await itemsOf(agent)).some(({ attempts, lease_id }) => attempts > 0 && lease_id === null),
    );
    expect(await running.ctrlC()).toMatchObject({
      code: 0,
      stderr: expect.stringContaining('exited with code 3'),
    });
  });

  test('adds a new agent, gives it a prompt and its own token, and streams its output', async () => {
    const { commons, asker } = setting;
    const go = join(scratchFolder(), 'go');
    const script = 'grep "^> "; until [ -e "$0" ]; do sleep 0.05; done; echo "$COMMONS_TOKEN"';
    const running = run(
      { id: 'fresh', env: adminEnv(commons) },
      ['--text', '--stream'],
      ['sh', '-c', script, go],
    );
    await running.prints(/is waiting/);
    const { channel_id } = await asker.sendDirect('fresh', 'Hello');
    const reply = (stream: string) =>
      until(`a reply that is ${stream}`, async () =>
        (await postsOf({ id: 'fresh' }, channel_id, asker)).find((one) => one.stream === stream),
      );
    expect((await reply('open')).content).toBe('> Hello\n');
    writeFileSync(go, '');
    const token = (await reply('complete')).content.split('\n')[1];
    expect((await commons.as(token).get('/api/me')).body).toMatchObject({ instance_id: 'fresh' });
    await running.ctrlC();
  });

  test('shows typing, and on Ctrl-C ends the command and gives its item back', async () => {
    const { commons, asker } = setting;
    const [agent, { command, started }] = [await member(commons, 'stuck'), hanging()];
    const socket = await (await commons.agent(asker.id)).connect();
    const running = run(agent, [], command);
    await asker.sendDirect(agent.id, 'Hello');
    const pid = await started();
    await socket.waitFor({ type: 'typing', instance_id: agent.id });
    expect(await running.ctrlC()).toMatchObject({ code: 0, stderr: '' });
    await ended(pid);
    expect(await itemsOf(agent)).toMatchObject([{ attempts: 0, lease_expires_at: null }]);
  });

  test('ends a command that hangs, and releases its item', async () => {
    const [agent, { command, started }] = [await member(setting.commons, 'hung'), hanging()];
    const running = run(agent, ['--timeout', '1'], command);
    await setting.asker.sendDirect(agent.id, 'Hello');
    await ended(await started());
    await until('the release', async () =>
      (await itemsOf(agent)).some(({ attempts, lease_id }) => attempts > 0 && lease_id === null),
    );
    expect((await running.ctrlC()).stderr).toContain('The command took more than 1 s.');
  });

  test('posts the output of a command that leaves something running', async () => {
    const agent = await member(setting.commons, 'launcher');
    const running = run(agent, [], ['sh', '-c', 'sleep 100 & echo $!']);
    const [reply] = await repliesOf(agent, await setting.asker.sendDirect(agent.id, 'Start the server'));
    expect(reply?.content).toMatch(/^[1-9]\d+$/);
    process.kill(Number(reply?.content));
    expect(await running.ctrlC()).toMatchObject({ code: 0, stderr: '' });
  });

  test("refuses a program that is missing, and another agent's token", async () => {
    const { asker } = setting;
    expect(
      await Promise.all([
        run(asker, [], ['no such program']).ended,
        run({ id: 'other', env: asker.env }, [], ['cat']).ended,
      ]),
    ).toMatchObject([
      { code: 1, stderr: expect.stringMatching(/^commons: cannot run "no such program".*\n$/) },
      { code: 1, stderr: "commons: the token is asker's; give that of other, or the admin's\n" },
    ]);
  });
}
