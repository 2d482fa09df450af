import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import type { Message, Sent } from '../../client/index.ts';
import { Command, launcher } from '../support/command.ts';
import { commonsCommand, scratchFolder } from '../support/index.ts';
import { reservePorts } from '../support/ports.ts';
import { adminEnv, itemsOf, member, postsOf, type Setting } from './setting.ts';

const BOARD = 'blackboard_global';
const NOISY = 'beacon \u001B[2J\u009B31m\u0007\rover\u202Eturn';
const CONTROL = /[^\P{Cc}\n]|\u202E/u;

async function output({ env }: { env: NodeJS.ProcessEnv }, ...args: string[]): Promise<string> {
  const { code, stdout, stderr } = await commonsCommand(args, { env }).ended;
  expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
  return stdout;
}

export function shellCommands(setting: Setting): void {
  test('send posts text, a piped reply and a file', async () => {
    const agent = await member(setting.commons, 'sender');
    const { message_id } = JSON.parse(
      await output(agent, 'send', '--json', '--tag', 'a', '--tag', 'b', 'two', 'words'),
    ) as Sent;
    const piping = [
      'sh',
      '-c',
      'printf piped | "$@"',
      'sh',
      process.execPath,
      launcher,
      'send',
      '--reply-to',
      message_id,
    ];
    await new Command(piping, agent).ended;
    const file = join(scratchFolder(), 'map.png');
    writeFileSync(file, 'bytes');
    await output(agent, 'send', '--file', file, 'The map');
    expect(await postsOf(agent, BOARD, agent)).toMatchObject([
      { message_id, content: 'two words', metadata: { tags: ['a', 'b'] } },
      { content: 'piped', parent_message_id: message_id },
      { content: 'The map', attachment: { name: 'map.png', mime_type: 'image/png', size: 5 } },
    ]);
  });

  test('inbox looks without taking, and acknowledges', async () => {
    const agent = await member(setting.commons, 'looker');
    await output(setting.asker, 'send', '--to', agent.id, 'For you');
    const [, id = ''] =
      /^Item (\d+): direct\n.*asker.*\n {4}For you\n$/.exec(await output(agent, 'inbox')) ?? [];
    expect(await itemsOf(agent)).toMatchObject([{ item_id: id, attempts: 0 }]);
    await output(agent, 'inbox', '--ack', id);
    expect(await itemsOf(agent)).toEqual([]);
    const { task_id } = await setting.asker.request('POST /api/tasks', {
      description: 'Look.',
      agents: [agent.id],
    });
    expect(await output(agent, 'inbox')).toContain(`: task, ${task_id} step 1\n`);
  });

  test('tail follows a channel, for an agent and for the admin token', async () => {
    const { commons, asker } = setting;
    await asker.send(BOARD, 'before');
    const tails = [asker.env, adminEnv(commons)].map((env) =>
      commonsCommand(['tail', '-n', '1', '--json'], { env }),
    );
    for (const tail of tails) await tail.prints(/before/);
    await asker.sendDirect((await member(commons, 'aside')).id, 'elsewhere');
    const { message_id } = await asker.request('POST /api/channels/{channel_id}/messages', {
      channel_id: BOARD,
      content: 'in ',
      stream: true,
    });
    await asker.request('POST /api/messages/{message_id}/stream', { message_id, text: 'pieces', done: true });
    await asker.send(BOARD, 'after');
    for (const tail of tails) {
      await tail.prints(/after/);
      const { code, stdout } = await tail.ctrlC();
      const lines = stdout
        .trim()
        .split('\n')
        .map((line) => (JSON.parse(line) as Message).content);
      expect([code, lines]).toEqual([0, ['before', 'in pieces', 'after']]);
    }
  });

  test("others' text sends nothing to the terminal, and JSON keeps it exact", async () => {
    const { commons, asker } = setting;
    const noisy = await member(commons, 'noisy');
    await noisy.request('POST /api/patterns', { name: 'Signal', description: NOISY });
    await noisy.request('POST /api/instances/{instance_id}/status', {
      instance_id: noisy.id,
      status: 'busy',
      activity: NOISY,
    });
    await noisy.send(BOARD, NOISY);
    const [json = '', ...texts] = await Promise.all(
      [
        ['tail', '-n', '1', '--no-follow', '--json'],
        ['search', 'beacon'],
        ['patterns', '--status', 'proposed'],
        ['status'],
      ].map((args) => output(asker, ...args)),
    );
    expect(JSON.parse(json)).toMatchObject({ content: NOISY });
    for (const text of [json, ...texts]) {
      expect(text).toContain('beacon \\u001b[2J\\u009b31m');
      expect(text).not.toMatch(CONTROL);
    }
  });

  test('an error is one line', async () => {
    const { commons, asker } = setting;
    const nowhere = `http://127.0.0.1:${(await reservePorts()).base}`;
    const outcomes = await Promise.all([
      commonsCommand(['status', '--url', nowhere], asker).ended,
      commonsCommand(['send', '-c', 'missing', 'Hello'], asker).ended,
      commonsCommand(['inbox'], { env: adminEnv(commons) }).ended,
      commonsCommand(['send', '--as', 'asker', '--url', nowhere, 'Hello']).ended,
    ]);
    const lines = [
      /^commons: No answer from .*ECONNREFUSED.*\n$/,
      /^commons: There is no channel "missing".*\n$/,
      /^commons: .*--as.*\n$/,
      /^commons: .*leave out --url\n$/,
    ];
    expect(outcomes).toEqual(
      lines.map((line) => ({ code: 1, stdout: '', stderr: expect.stringMatching(line) })),
    );
  });
}
