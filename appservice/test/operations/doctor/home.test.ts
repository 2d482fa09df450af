import { appendFileSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import { localStack, READY } from '../../stack/local-stack.ts';
import { commonsCommand } from '../../support/index.ts';
import { editYaml } from './stock-synapse.ts';

test('the doctor examines a data folder before its first start, running, misconfigured and stopped', async () => {
  const { home, up } = await localStack();
  const doctor = () => commonsCommand(['doctor', '--home', home.root]).ended;
  const shows = (code: number, pattern: RegExp) => ({ code, stdout: expect.stringMatching(pattern) });
  expect(await doctor()).toMatchObject(
    shows(1, /^wrong +config +no Commons has been started in .*\n +Fix: /),
  );

  const first = up();
  await first.prints(READY);
  expect(await doctor()).toMatchObject(shows(0, /^(ok .*\n){22}\nNothing is wrong\.\n$/));
  await first.ctrlC();

  editYaml(home.config, (config) => {
    config.setIn(['synapse', 'extra_settings'], { presence: { enabled: false } });
  });
  const second = up();
  await second.prints(READY);
  expect(await doctor()).toMatchObject(shows(0, /^unavailable +presence .*\n +Fix: .*extra_settings/m));
  appendFileSync(home.config, 'paterns: {}\n');
  expect(await doctor()).toMatchObject(shows(1, /^wrong +config .*did you mean patterns[^]*Wrong: config\./));

  await second.ctrlC();
  expect(await doctor()).toMatchObject(
    shows(1, /Fix: .*commons up --home '[^]*Wrong: config, database, homeserver, service\.\n$/),
  );
}, 400_000);
