// Checks all the Python of the repository. `npm run lint`, `npm run typecheck` and `npm run format` end here.
import { execFileSync, spawnSync } from 'node:child_process';
import { basename, dirname, join, relative } from 'node:path';
import { packageRoot } from '../../../bin/launcher/paths.js';
import { exitOnToolError } from '../../../bin/launcher/tool-error.js';
import {
  findPythonWithA2a,
  findPythonWithGguf,
  findPythonWithMcp,
  findPythonWithNio,
  findSchemathesis,
} from '../../test/support/find-tools.ts';
import { findMypy, findPythonForClient, findRuff } from './tools.ts';

/** A script is checked against the packages that it runs with. Those that are not listed run with the client's. */
const ENVIRONMENTS: Record<string, () => Promise<string>> = {
  'appservice/test/access/real_ids.py': findSchemathesis,
  'appservice/test/api/mcp/client.py': findPythonWithMcp,
  'appservice/test/features/a2a/caller.py': findPythonWithA2a,
  'appservice/test/features/a2a/remote_agent.py': findPythonWithA2a,
  'appservice/test/matrix/crypto/nio_client.py': findPythonWithNio,
  'appservice/test/support/to-gguf.py': findPythonWithGguf,
  'examples/a2a_agent.py': findPythonWithA2a,
  'examples/a2a_call.py': findPythonWithA2a,
};

function run(program: string, ...args: string[]): void {
  if (spawnSync(program, args, { cwd: packageRoot, stdio: 'inherit' }).status !== 0) process.exitCode = 1;
}

async function checkTypes(): Promise<void> {
  const files = execFileSync(await findRuff(), ['check', '--show-files'], {
    cwd: packageRoot,
    encoding: 'utf8',
  })
    .trim()
    .split('\n')
    .map((file) => relative(packageRoot, file));
  for (const [find, group] of Map.groupBy(files, (file) => ENVIRONMENTS[file] ?? findPythonForClient)) {
    const bin = dirname(await find());
    const cache = join('node_modules/.cache/mypy', basename(dirname(bin)));
    run(await findMypy(), '--python-executable', join(bin, 'python'), '--cache-dir', cache, ...group);
  }
}

async function main(what: string | undefined): Promise<void> {
  if (what === 'types') await checkTypes();
  else if (what === 'format') run(await findRuff(), 'format', '--quiet');
  else if (what === 'lint') {
    run(await findRuff(), 'check', '--quiet');
    run(await findRuff(), 'format', '--check', '--quiet');
  } else throw new Error('Give one of lint, types and format.');
}

await main(process.argv[2]).catch(exitOnToolError);
