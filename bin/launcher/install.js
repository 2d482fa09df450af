import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, existsSync, mkdirSync, openSync, rmSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { takeLock } from './lock.js';
import { onPath, toolCache } from './paths.js';
import { ToolError } from './tool-error.js';

const LONGEST_INSTALL_MS = 30 * 60_000;

/**
 * @typedef {(command: string, args: string[], options?: { cwd?: string, env?: NodeJS.ProcessEnv }) => Promise<void>} Run
 *
 * @typedef {object} Install
 * @property {string} title Completes "Installing ...".
 * @property {string} name Names its lock and its log in the tool cache.
 * @property {() => boolean} isDone
 * @property {(run: Run) => Promise<void>} steps
 * @property {AbortSignal} [signal]
 */

/**
 * Runs an installation unless it is done, one process at a time. Progress goes to standard error,
 * which keeps a command's own output parseable, and the installer's output goes to a log.
 * @param {Install} install
 */
export async function installOnce({ title, name, isDone, steps, signal }) {
  if (isDone()) return;
  const cache = toolCache();
  makeToolFolder(cache);
  console.error(`Installing ${title} ...`);
  const lock = await takeLock(join(cache, `${name}.lock`), LONGEST_INSTALL_MS, signal);
  if ('heldBy' in lock) {
    throw new ToolError(`process ${lock.heldBy} is still installing ${title}; end it and try again`);
  }
  const log = join(cache, `${name}.log`);
  const output = openSync(log, 'a');
  try {
    if (isDone()) return;
    await steps(async (command, args, options) => {
      const child = spawn(command, args, { ...options, signal, stdio: ['ignore', output, output] });
      await once(child, 'exit').catch((/** @type {unknown} */ error) => {
        signal?.throwIfAborted();
        throw new ToolError(`could not install ${title}: ${String(error)}`);
      });
      if (child.exitCode !== 0) throw new ToolError(`could not install ${title}; the reason is in ${log}`);
    });
  } finally {
    closeSync(output);
    lock.release();
  }
}

/**
 * Whether `installTool` finished in this folder.
 * @param {string} folder
 */
export function isInstalled(folder) {
  return existsSync(join(folder, '.installed'));
}

/**
 * Fills a folder with a tool. Environments hold their own path and cannot be moved into place,
 * so a marker tells a finished one from an interrupted one.
 * @param {string} folder
 * @param {Pick<Install, 'title' | 'steps' | 'signal'>} install
 */
export async function installTool(folder, { title, steps, signal }) {
  await installOnce({
    title: `${title} in ${folder}`,
    name: basename(folder),
    signal,
    isDone: () => isInstalled(folder),
    steps: async (run) => {
      makeToolFolder(dirname(folder));
      rmSync(folder, { recursive: true, force: true });
      await steps(run);
      writeFileSync(join(folder, '.installed'), '');
    },
  });
}

/**
 * Fills a folder with a conda-forge package, whose programs are then in its `bin`.
 * @param {string} folder
 * @param {{ title: string, spec: string, byHand: string, signal?: AbortSignal }} tool
 *   `byHand` is the line to run where no conda client is at hand.
 */
export async function installFromCondaForge(folder, { title, spec, byHand, signal }) {
  if (isInstalled(folder)) return;
  // A shell that has been set up for one of them has a function of that name, and these variables.
  const client = [
    ...['micromamba', 'mamba', 'conda'].flatMap(onPath),
    process.env.MAMBA_EXE,
    process.env.CONDA_EXE,
  ].find((file) => file !== undefined && existsSync(file));
  if (client === undefined) {
    throw new ToolError(
      `${title} is missing; install micromamba so that it can be fetched, or run: ${byHand}`,
    );
  }
  await installTool(folder, {
    title: `${title} from conda-forge`,
    signal,
    steps: (run) =>
      run(client, ['create', '--yes', '--prefix', folder, '--override-channels', '-c', 'conda-forge', spec]),
  });
}

/** @param {string} folder */
function makeToolFolder(folder) {
  try {
    mkdirSync(folder, { recursive: true });
  } catch {
    throw new ToolError(`cannot make the tool cache ${folder}; XDG_CACHE_HOME chooses another place`);
  }
}
