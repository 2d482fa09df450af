// Whatever runs as a process of its own. The parts share one Commons, which is slow to start.
import { beforeAll, describe } from '@jest/globals';
import { startCommons } from '../support/index.ts';
import { agentRun } from './agent-run.ts';
import { examples } from './examples.ts';
import { member, type Setting } from './setting.ts';
import { shellCommands } from './shell.ts';

const setting = {} as Setting;

beforeAll(async () => {
  setting.commons = await startCommons({ config: { announcements: { emergence: false, welcome: false } } });
  setting.asker = await member(setting.commons, 'asker');
});

for (const [name, part] of Object.entries({
  'agent run': agentRun,
  'the shell commands': shellCommands,
  'the examples': examples,
})) {
  describe(name, () => {
    part(setting);
  });
}
