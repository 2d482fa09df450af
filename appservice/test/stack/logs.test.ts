import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { Child } from '../../src/stack/child.ts';
import { makeHome } from '../../src/stack/home.ts';
import { LogFile, type LogRecord, recordOf, rotateLogsAt } from '../../src/stack/logs.ts';
import { scratchFolder } from '../support/index.ts';

const messagesIn = (file: string) =>
  readFileSync(file, 'utf8')
    .trim()
    .split('\n')
    .map((line) => (JSON.parse(line) as LogRecord).msg);

test('rotation keeps the latest lines in order, and drops only the oldest file', async () => {
  const folder = scratchFolder();
  const lines = Array.from({ length: 23 }, (_, index) => `line ${index + 10}`);
  const max_bytes = 5 * `${JSON.stringify(recordOf('line 10'))}\n`.length;
  rotateLogsAt({ level: 'info', max_bytes, old_files: 2 });
  const log = new LogFile(join(folder, 'part.log'));
  // In jest's sandbox, the library does not recognise Node's error for a missing file.
  writeFileSync(log.path, '');
  for (const line of lines) log.write(recordOf(line));
  await log.close();
  rotateLogsAt({ level: 'info', max_bytes: 10_000_000, old_files: 2 });
  const files = readdirSync(folder).sort().reverse();
  expect(files).toEqual(['part.log.2', 'part.log.1', 'part.log']);
  expect(files.flatMap((name) => messagesIn(join(folder, name)))).toEqual(lines.slice(10));
});

test('whatever a dying child prints is kept as text, to its last unfinished line', async () => {
  const lines = ['{"level": "no record"}', '{ "half', '\u001b[31m "red" \\ é', 'SomeError: last words'];
  const child = new Child(makeHome(scratchFolder()), {
    part: 'service',
    title: 'It',
    command: '/bin/sh',
    args: ['-c', 'printf %s "$0" >&2; exit 3', lines.join('\r\n\n')],
    env: {},
    stopSignal: 'SIGTERM',
  });
  await child.ended;
  expect(messagesIn(child.log)).toEqual(lines);
  expect(child.failure().message).toBe(`It ended (exit code 3): SomeError: last words; see ${child.log}`);
});
