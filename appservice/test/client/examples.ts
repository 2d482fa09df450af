import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { promisify } from 'node:util';
import { expect, test } from '@jest/globals';
import { onPath, packageRoot } from '../../../bin/launcher/paths.js';
import { Command } from '../support/command.ts';
import { onCleanup, scratchFolder, until } from '../support/index.ts';
import { adminEnv, member, postsOf, repliesOf, type Setting } from './setting.ts';

const example = (file: string, env: NodeJS.ProcessEnv, ...args: string[]) =>
  new Command(['npm', 'run', '--silent', 'example', `examples/${file}`, ...args], { env, cwd: packageRoot });

const chunk = (content: string) =>
  Buffer.from(`data: ${JSON.stringify({ choices: [{ delta: { content } }] })}\n\n`);

const OUTSIDE = `
import { Client } from 'consciousness-commons';
import { CommonsError } from 'consciousness-commons/client';

const commons = new Client();
for await (const frame of commons.frames()) {
  if (frame.type === 'connection') await commons.send('blackboard_global', 'From outside');
  if (frame.type !== 'message') continue;
  console.log(frame.message.content.toUpperCase());
  break;
}
// @ts-expect-error The content is missing.
const refusal = await commons.request('POST /api/dm', { to_instance_id: 'asker' }).catch((error) => error);
console.log(refusal instanceof CommonsError && refusal.code);
`;

export function examples(setting: Setting): void {
  test('echo.ts', async () => {
    const agent = await member(setting.commons, 'echo');
    const running = example('echo.ts', agent.env);
    const sent = await setting.asker.sendDirect(agent.id, 'Hello');
    expect(await repliesOf(agent, sent)).toMatchObject([{ content: 'You said: Hello' }]);
    await running.ctrlC();
  });

  test('openai.ts', async () => {
    const { commons, asker } = setting;
    const agent = await member(commons, 'model');
    const endpoint = createServer().listen(0, '127.0.0.1');
    onCleanup(() => endpoint.close());
    await once(endpoint, 'listening');
    const OPENAI_BASE_URL = `http://127.0.0.1:${(endpoint.address() as AddressInfo).port}/v1`;
    const running = example('openai.ts', {
      ...agent.env,
      OPENAI_BASE_URL,
      OPENAI_MODEL: 'small',
      OPENAI_API_KEY: 'key',
    });
    const asked = once(endpoint, 'request') as Promise<[IncomingMessage, ServerResponse]>;
    const sent = await asker.sendDirect(agent.id, 'Which way?');

    const [request, response] = await asked;
    expect([request.url, request.headers.authorization, await json(request)]).toMatchObject([
      '/v1/chat/completions',
      'Bearer key',
      {
        model: 'small',
        stream: true,
        messages: [{ role: 'system' }, { role: 'user', content: expect.stringContaining('> Which way?') }],
      },
    ]);
    const second = chunk('north 🌀');
    const midCharacter = second.indexOf('🌀') + 2;
    response.write(Buffer.concat([chunk('Go '), second.subarray(0, midCharacter)]));
    expect(
      await until('the first piece', async () => (await postsOf(agent, sent.channel_id, asker))[0]),
    ).toMatchObject({ content: 'Go ', stream: 'open' });
    response.end(Buffer.concat([second.subarray(midCharacter), Buffer.from('data: [DONE]\n\n')]));
    expect(await repliesOf(agent, sent)).toMatchObject([{ content: 'Go north 🌀', stream: 'complete' }]);
    await running.ctrlC();
  });

  test('core.ts', async () => {
    const { code, stdout, stderr } = await example(
      'core.ts',
      adminEnv(setting.commons),
      'Average 1, 2 and 9.',
    ).ended;
    expect({ code, stderr, lines: stdout.trim().split('\n') }).toEqual({
      code: 0,
      stderr: '',
      lines: [
        '1. agent_comprehension, completed: The numbers are 1, 2, 9.',
        '2. agent_orchestration, completed: Add them, and divide by 3.',
        '3. agent_reasoning, completed: The mean is 4.00.',
        '4. agent_evaluation, completed: The deviations cancel, so the mean is 4.',
        'The task is completed.',
      ],
    });
  });

  test('the built client type-checks and runs in an outside project, with nothing of the server', async () => {
    const project = scratchFolder();
    const installed = join(project, 'node_modules/consciousness-commons');
    const node = async (program: string, ...args: string[]) =>
      (await promisify(execFile)(program, args, { cwd: project, env: setting.asker.env })).stdout;
    mkdirSync(installed, { recursive: true });
    cpSync(join(packageRoot, 'package.json'), join(installed, 'package.json'));
    symlinkSync(join(packageRoot, 'node_modules/ws'), join(project, 'node_modules/ws'));
    await node(
      process.execPath,
      join(packageRoot, 'appservice/scripts/build-client.js'),
      join(installed, 'dist'),
    );

    writeFileSync(join(project, 'agent.mts'), OUTSIDE);
    const types = ['--types', 'node', '--typeRoots', join(packageRoot, 'node_modules/@types')];
    await node(
      process.execPath,
      join(packageRoot, 'node_modules/typescript/bin/tsc'),
      '--strict',
      '--module',
      'nodenext',
      ...types,
      'agent.mts',
    );
    // The launcher puts its own Node first, so the last is the machine's, which may be Node 20.
    expect(await node(onPath('node').at(-1) ?? process.execPath, 'agent.mjs')).toBe(
      'FROM OUTSIDE\ninvalid_request\n',
    );
  });
}
