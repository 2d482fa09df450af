import { spawnSync } from 'node:child_process';
import { existsSync, rmSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { installFromCondaForge, installTool, isInstalled } from '../../../bin/launcher/install.js';
import { onPath, toolCache } from '../../../bin/launcher/paths.js';
import { ToolError } from '../../../bin/launcher/tool-error.js';

/** docker-compose.yml names the same version, and a test keeps the two equal. */
export const SYNAPSE_VERSION = '1.163.2';

/** Returns the Python of the virtual environment that holds Synapse, and installs that first if it is missing. */
export async function findSynapse(signal?: AbortSignal): Promise<string> {
  const folder = join(toolCache(), `synapse-${SYNAPSE_VERSION}`);
  const python = join(folder, 'bin/python');
  if (isInstalled(folder)) {
    if (existsSync(python)) return python;
    // The environment links to a Python that has since been removed.
    rmSync(folder, { recursive: true, force: true });
  }

  const env = process.platform === 'darwin' ? await withCompilers(signal) : undefined;
  const base = await findPython(signal);
  await installTool(folder, {
    title: `Synapse ${SYNAPSE_VERSION} from PyPI${env ? ', which takes some minutes to compile,' : ''}`,
    signal,
    steps: async (run) => {
      await run(base, ['-m', 'venv', folder]);
      // The binary build of psycopg2 spares a compiler and PostgreSQL's headers.
      await run(
        python,
        ['-m', 'pip', 'install', `matrix-synapse==${SYNAPSE_VERSION}`, 'psycopg2-binary~=2.9'],
        { env },
      );
    },
  });
  return python;
}

/** Synapse has no wheels for macOS, so pip compiles its Rust there. Returns an environment in which it can. */
async function withCompilers(signal?: AbortSignal): Promise<NodeJS.ProcessEnv> {
  if (spawnSync('xcode-select', ['--print-path']).status !== 0)
    throw new ToolError("compiling Synapse needs Apple's command line tools; run: xcode-select --install");
  if (onPath('cargo').length > 0) return process.env;
  const folder = join(toolCache(), 'rust');
  await installFromCondaForge(folder, {
    title: 'Rust, which compiles Synapse on macOS,',
    spec: 'rust',
    byHand: 'brew install rust',
    signal,
  });
  return { ...process.env, PATH: [join(folder, 'bin'), process.env.PATH].join(delimiter) };
}

async function findPython(signal?: AbortSignal): Promise<string> {
  // Debian ships `venv` without `ensurepip`, which makes it useless.
  const check = 'import sys, venv, ensurepip; sys.exit(sys.version_info < (3, 10))';
  const all = ['python3', 'python3.13', 'python3.12', 'python3.11', 'python3.10'].flatMap(onPath);
  // A distribution's build is optimised, and one that pyenv compiles is not, which slows Synapse.
  const packaged = all.filter((python) => process.platform === 'linux' && python.startsWith('/usr/bin/'));
  const found = [...packaged, ...all].find((python) => spawnSync(python, ['-c', check]).status === 0);
  if (found) return found;

  const folder = join(toolCache(), 'python-3.12');
  await installFromCondaForge(folder, {
    title: 'Python 3.12',
    spec: 'python=3.12',
    byHand: process.platform === 'darwin' ? 'brew install python@3.12' : 'sudo apt install python3-venv',
    signal,
  });
  return join(folder, 'bin/python3');
}
