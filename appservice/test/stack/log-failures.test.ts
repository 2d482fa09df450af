import { mkdirSync, readFileSync, rmdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { LogFile, recordOf } from '../../src/stack/logs.ts';
import { scratchFolder } from '../support/index.ts';

test('a log that cannot be written drops its lines, and goes on once it can be', async () => {
  const log = new LogFile(join(scratchFolder(), 'part.log'));
  mkdirSync(log.path);
  log.write(recordOf('dropped'));
  await log.close();
  rmdirSync(log.path);
  // In jest's sandbox, the library does not recognise Node's error for a missing file.
  writeFileSync(log.path, '');
  log.write(recordOf('kept'));
  await log.close();
  expect(JSON.parse(readFileSync(log.path, 'utf8'))).toMatchObject({ msg: 'kept' });
});
