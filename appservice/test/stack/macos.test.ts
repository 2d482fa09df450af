// What differs on macOS, in a Node that takes itself for one.
import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { packageRoot } from '../../../bin/launcher/paths.js';
import { Command } from '../support/command.ts';
import { scratchFolder } from '../support/index.ts';

/** Runs a script with only these shell scripts on the PATH, and an empty tool cache. */
function onMacOs(script: string, programs: Record<string, string>) {
  const folder = scratchFolder();
  mkdirSync(join(folder, 'bin'));
  for (const [name, text] of Object.entries(programs))
    writeFileSync(join(folder, 'bin', name), `#!/bin/sh\n${text}\n`, { mode: 0o755 });
  const env = {
    PATH: join(folder, 'bin'),
    HOME: folder,
    XDG_CACHE_HOME: folder,
    MAMBA_EXE: undefined,
    CONDA_EXE: undefined,
  };
  const source = `Object.defineProperty(process, 'platform', { value: 'darwin' }); ${script}`;
  return new Command([process.execPath, '--input-type=module', '-e', source], { env, cwd: packageRoot })
    .ended;
}

test('a process is not taken for dead because Ctrl-C ended the `ps` that looked for it', async () => {
  const interrupted = join(scratchFolder(), 'interrupted');
  const ps = `[ -e "${interrupted}" ] || { : > "${interrupted}"; kill -INT $$; }
    [ "$6" = 1 ] && echo 'S Mon Jan 5 10:00:00 2026'`;
  const script = `const { identify } = await import('./bin/launcher/process-identity.js');
    console.log(JSON.stringify([identify(1), identify(2)]));`;
  expect((await onMacOs(script, { ps })).stdout).toBe('["Mon-Jan-5-10-00-00-2026",null]\n');
  expect(existsSync(interrupted)).toBe(true);
});

const INSTALL = `const { findSynapse } = await import('./appservice/src/stack/find-synapse.ts');
  await findSynapse().catch((error) => console.log(error.message));`;

test.each([
  ["Apple's command line tools", { 'xcode-select': 'exit 2', cargo: '' }, /xcode-select --install\n$/],
  ['Rust', { 'xcode-select': '' }, /^Rust.* is missing; .*brew install rust\n$/],
])('the first start names the need for %s before it installs anything', async (_, programs, need) => {
  expect(await onMacOs(INSTALL, { ...programs, python3: '' })).toMatchObject({
    stdout: expect.stringMatching(need),
    stderr: '',
  });
});
