import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { readConfigFile } from '../../src/config/read-file.ts';
import { scratchFolder } from '../support/cleanup.ts';

test.each([
  ['```yaml\nlog:\n  level: warn\n```\n', 'line 1: remove the ``` lines'],
  ['api:\n  host: ::1\n  port:\u00a09001\nlog: {}\n', 'line 3: this line has a no-break space'],
])('the refusal of %j names what was pasted with it', (text, message) => {
  const file = join(scratchFolder(), 'config.yaml');
  writeFileSync(file, text);
  expect(() => readConfigFile(file)).toThrow(message);
});
