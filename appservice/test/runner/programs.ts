import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { BOARD } from '../support/agent-steps.ts';
import { findQwenCode } from '../support/find-tools.ts';
import { scratchFolder } from '../support/index.ts';
import type { Script } from '../support/scripted-model.ts';
import {
  adaAsks,
  adaDecides,
  adaSays,
  admin,
  answerTo,
  clientOf,
  endpoint,
  ENV,
  friend,
  noticeOf,
  requestsTo,
  runner,
  scripted,
  tell,
} from './setting.ts';

const shell = (line: string) => ['sh', '-c', line];

test('a command gets the conversation, only its variables, and a token for that channel alone', async () => {
  const cwd = scratchFolder();
  const command = shell('cat > prompt; env > env; echo "$PASSED_ON"');
  await runner.configure({
    hosted_agents: { script: { command, cwd, pass_env: ['PASSED_ON'], instructions: 'Be a script.' } },
  });
  const left = (name: string) => readFileSync(join(cwd, name), 'utf8');

  const { channel_id, content } = await tell('script', 'First, in private.');
  expect(content).toBe('wanted');
  await tell('script', 'Second.');
  expect(left('prompt')).toMatch(/Be a script[^]*> First, in private.[^]*> wanted[^]*> Second.\n[^>]*$/);
  expect(left('env')).not.toMatch(/KEPT_BACK|SCRIPTED_KEY/);

  await adaAsks('script', 'and here?');
  expect(left('prompt')).not.toContain('in private');
  const itsClient = clientOf({ token: /COMMONS_TOKEN=(.*)/.exec(left('env'))?.[1] });
  const read = (id: string) =>
    itsClient.request('GET /api/channels/{channel_id}/messages', { channel_id: id });
  expect((await read(BOARD)).messages).not.toEqual([]);
  await expect(read(channel_id)).rejects.toMatchObject({ code: 'not_found' });
});

test.each([
  [
    'fails',
    { command: shell('echo "401 bad $SCRIPTED_KEY" >&2; exit 3'), pass_env: ['SCRIPTED_KEY'] },
    'code 3. It said: 401 bad',
  ],
  ['is silent', { command: ['true'] }, 'printed nothing'],
  ['hangs', { command: ['sleep', 60], timeout_seconds: 1 }, 'had not finished after 1 second'],
  ['is missing', { command: ['no-such-command'] }, 'The command could not be run'],
  ['is a missing assistant', { acp: ['no-such-assistant'] }, 'The assistant could not be run'],
  [
    'is no assistant',
    { acp: shell('echo unknown flag >&2') },
    'ended before it had answered. It said: unknown flag',
  ],
])('the asker is told of a program that %s', async (_what, settings, told) => {
  await runner.configure({ hosted_agents: { faulty: settings } });
  const question = await adaSays('@faulty hello');
  expect((await noticeOf('faulty', told)) + runner.log).not.toContain(ENV.SCRIPTED_KEY);
  // Its retries must not reach the next test's program.
  await admin.request('DELETE /api/messages/{message_id}', { message_id: question.message_id });
});

test('a real assistant asks before it writes, obeys, and keeps its conversations apart', async () => {
  const [home, cwd] = [scratchFolder(), scratchFolder()];
  const file = join(cwd, 'note.txt');
  const script: Script = ({ messages, tools }) => {
    const last = messages.findLast(({ role, text }) => role === 'tool' || text.includes('Now comes'));
    if (last?.role === 'tool') return 'Finished.';
    const wantsFile =
      tools.includes('write_file') && last?.text.match(/^> .*/gm)?.at(-1)?.endsWith('write it');
    return wantsFile ? { call: 'write_file', input: { file_path: file, content: 'Hello.' } } : 'Understood.';
  };
  scripted('coder', script);
  // It talks to the scripted endpoint alone: no statistics, no updates, and no work in the background.
  mkdirSync(join(home, '.qwen'));
  const settings = {
    privacy: { usageStatisticsEnabled: false },
    general: { enableAutoUpdate: false },
    memory: { enableManagedAutoMemory: false, enableManagedAutoDream: false },
  };
  writeFileSync(join(home, '.qwen/settings.json'), JSON.stringify(settings));
  const env = {
    HOME: home,
    OPENAI_BASE_URL: endpoint.url,
    OPENAI_MODEL: 'coder',
    OPENAI_API_KEY: 'scripted',
    QWEN_USAGE_STATISTICS_ENABLED: false,
    QWEN_CODE_DISABLE_PRECONNECT: 1,
    QWEN_CODE_NO_RELAUNCH: true,
  };
  const acp = [
    process.execPath,
    await findQwenCode(),
    '--acp',
    '--auth-type=openai',
    '--approval-mode=default',
  ];
  await runner.configure({ hosted_agents: { coder: { acp, cwd, env } } });
  const sentSince = (count: number) =>
    requestsTo('coder')
      .slice(count)
      .map(({ body }) => body)
      .join();

  const secret = await friend.sendDirect('coder', 'The vault code is quince.');
  expect((await answerTo(secret, 'coder')).content).toBe('Understood.');
  expect(sentSince(0)).toContain('quince');
  const afterSecret = requestsTo('coder').length;

  const first = await adaSays('@coder write it');
  expect((await adaDecides('coder', false)).content).toContain('note.txt');
  await answerTo(first, 'coder');
  expect(existsSync(file)).toBe(false);

  const second = await adaSays('Please write it', {
    'm.relates_to': { rel_type: 'm.thread', event_id: first.event_id },
  });
  await adaDecides('coder', true);
  expect(await answerTo(second, 'coder')).toMatchObject({
    content: 'Finished.',
    metadata: { tools_used: ['Writing to note.txt'] },
  });
  expect(readFileSync(file, 'utf8')).toBe('Hello.');
  // The thread kept its session, which holds the refused call as well.
  expect(requestsTo('coder').findLast(({ results }) => results.length > 0)?.results).toHaveLength(2);

  await friend.request('DELETE /api/messages/{message_id}', { message_id: secret.message_id });
  await tell('coder', 'Forget that.');
  expect(sentSince(afterSecret)).not.toContain('quince');
});
