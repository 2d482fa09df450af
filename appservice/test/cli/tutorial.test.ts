// Follows docs/tutorial.md as a reader would. An `sh` block is typed into a terminal, a `chat` block is
// sent on the blackboard, and a `text` block is what the block before it must show.
import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { copyFileSync, symlinkSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { expect, test } from '@jest/globals';
import { installFromCondaForge } from '../../../bin/launcher/install.js';
import { onPath, packageRoot, toolCache } from '../../../bin/launcher/paths.js';
import { readConnection } from '../../src/stack/connection.ts';
import { plainEnvironment } from '../../src/stack/service.ts';
import { logIn, READY } from '../stack/local-stack.ts';
import { Command } from '../support/command.ts';
import { committed } from '../support/committed.ts';
import {
  type Api,
  eventually,
  ok,
  onCleanup,
  type RoomEvent,
  scratchFolder,
  until,
} from '../support/index.ts';
import { reservePorts } from '../support/ports.ts';
import { startScriptedModel } from '../support/scripted-model.ts';

interface Step {
  language: string;
  input: string;
  shown: string;
}

function stepsOf(page: string): Step[] {
  const blocks = [...page.matchAll(/^```(\w*)\n([^]*?)\n```/gm)];
  return blocks.flatMap(([, language = '', input = ''], index) => {
    const [, nextLanguage, next = ''] = blocks[index + 1] ?? [];
    return language === 'text' ? [] : [{ language, input, shown: nextLanguage === 'text' ? next : '' }];
  });
}

/** Matches these whole lines, one after the other. An ellipsis stands for any one word. */
function linesLike(shown: string): RegExp {
  const pieces = shown.split('…').map((piece) => piece.replaceAll(/[\\^$.*+?()[\]{}|]/g, '\\$&'));
  return new RegExp(`^${pieces.join('\\S+')}$`, 'm');
}

/** The folder of a program that the tutorial asks its reader to have. */
async function folderOf(program: string): Promise<string> {
  const [found] = onPath(program);
  if (found) return dirname(found);
  const folder = join(toolCache(), program);
  await installFromCondaForge(folder, {
    title: program,
    spec: program,
    byHand: `sudo apt install ${program}`,
  });
  return join(folder, 'bin');
}

/** One shell for all the steps, since they share an alias, a function and two background jobs. */
function openTerminal(cwd: string, PATH: string) {
  const shell = spawn('bash', ['-e', '-o', 'pipefail', '-O', 'expand_aliases'], {
    cwd,
    env: { ...plainEnvironment(), PATH },
  });
  const closed = once(shell, 'close');
  const output = { stdout: '', stderr: '' };
  for (const stream of ['stdout', 'stderr'] as const)
    shell[stream].setEncoding('utf8').on('data', (text: string) => (output[stream] += text));
  shell.stdin.write("trap 'kill $(jobs -p) 2> /dev/null || true' EXIT\n");
  onCleanup(() => {
    shell.kill();
    return closed;
  });

  return async function type(input: string): Promise<string> {
    const [start, done] = [output.stdout.length, randomUUID()];
    shell.stdin.write(`${input}\necho ${done}\n`);
    const hasEnded = () => output.stdout.includes(done) || shell.exitCode !== null;
    await until(`${input} to end`, hasEnded, { seen: () => output, timeoutMs: 120_000 });
    if (shell.exitCode !== null) throw new Error(`${input}\nfailed: ${output.stderr}`);
    return output.stdout.slice(start, output.stdout.indexOf(done));
  };
}

/** Sends a message on the blackboard, and gives a function that reads the answers as a client shows them. */
async function say(person: Api, body: string): Promise<() => Promise<string>> {
  const client = '/_matrix/client/v3';
  const alias = encodeURIComponent('#commons_blackboard_global:localhost');
  const { room_id } = await ok(person.get<{ room_id: string }>(`${client}/directory/room/${alias}`));
  const room = `${client}/rooms/${encodeURIComponent(room_id)}`;
  const { event_id } = await ok(
    person.put<{ event_id: string }>(`${room}/send/m.room.message/${randomUUID()}`, {
      msgtype: 'm.text',
      body,
    }),
  );
  return async () => {
    const { events_after } = await ok(
      person.get<{ events_after: RoomEvent[] }>(`${room}/context/${encodeURIComponent(event_id)}?limit=40`),
    );
    return (
      events_after
        // A streamed answer ends with an edit.
        .map(({ content }) => (content['m.new_content'] ?? content) as RoomEvent['content'])
        .flatMap((content) =>
          [content.formatted_body ?? content.body].filter((text) => typeof text === 'string'),
        )
        .join('\n')
        .replaceAll(/<[^>]*>/g, '')
        .replaceAll(/\n+/g, '\n')
    );
  };
}

test('the commands of the tutorial print what the page shows', async () => {
  // A stand-in for the checkout, so that `.commons` is a new folder.
  const checkout = scratchFolder('checkout');
  symlinkSync(join(packageRoot, 'bin'), join(checkout, 'bin'));
  copyFileSync(join(packageRoot, 'package.json'), join(checkout, 'package.json'));
  const PATH = [
    dirname(process.execPath),
    process.env.PATH,
    await folderOf('curl'),
    await folderOf('jq'),
  ].join(delimiter);

  // The test departs from the page in three ways: it uses free ports, it downloads no Element, and its model is
  // scripted, so that the answer is known. stack/local-model.test.ts runs a real one.
  const model = await startScriptedModel(({ text }) =>
    text.includes('capital of France') ? 'The capital of France is Paris.' : 'OK',
  );
  const ports = await reservePorts();
  onCleanup(() => {
    ports.release();
  });
  const page = committed('docs/tutorial.md').replaceAll('127.0.0.1:8001', `127.0.0.1:${ports.base + 1}`);
  const [start, ...steps] = stepsOf(page);
  if (!start?.input.endsWith('--model local')) throw new Error('The tutorial must start a local model.');
  const stack = new Command(
    [
      ...start.input
        .replace(/--model local$/, `--model openai-compatible:scripted --model-url ${model.url}`)
        .split(' '),
      '--base-port',
      String(ports.base),
      '--no-element',
    ],
    { cwd: checkout, env: { PATH } },
  );
  expect(await stack.prints(READY)).toMatch(linesLike(start.shown));

  const { homeserver_url, human } = readConnection(join(checkout, '.commons'));
  const operator = await logIn(homeserver_url, human);
  const type = openTerminal(checkout, PATH);
  expect(new Set(steps.map(({ language }) => language))).toEqual(new Set(['sh', 'chat']));

  for (const { language, input, shown } of steps) {
    const check = async (output: Promise<string>) => {
      const printed = await output;
      if (shown) expect(printed).toMatch(linesLike(shown));
    };
    if (language === 'chat') {
      const answers = await say(operator, input);
      await eventually(() => check(answers()));
    } else if (input === 'commons patterns') {
      // The page says that votes take a moment, so a reader would ask again.
      await eventually(() => check(type(input)));
    } else {
      await check(type(input));
    }
  }

  // This returns only if the last step has stopped both agents.
  await type('wait');
  expect((await stack.ctrlC()).stdout).toMatch(/stopped/i);
});
