import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const packageRoot = fileURLToPath(new URL('../..', import.meta.url));

/** npm leaves the lockfile out of an installed package. */
export const isCheckout = existsSync(join(packageRoot, 'package-lock.json'));

/** Tells one checkout's locks and logs from another's in the tool cache. */
export const checkoutId = createHash('sha256').update(packageRoot).digest('hex').slice(0, 12);

export const sourceWeb = join(packageRoot, 'appservice/web');
export const builtWeb = join(packageRoot, 'appservice/dist/web');

export const sourceCli = join(packageRoot, 'appservice/src/cli/main.ts');
/** Two folders below `appservice`, as is the module that finds the dashboard's bundle from its own place. */
export const builtCli = join(packageRoot, 'appservice/dist/server/main.js');
export const cliEntry = isCheckout ? sourceCli : builtCli;

/** Holds the tools that were fetched. All of a user's data folders share it. */
export function toolCache() {
  const chosen = process.env.XDG_CACHE_HOME;
  const usual = join(homedir(), process.platform === 'darwin' ? 'Library/Caches' : '.cache');
  return join(chosen?.startsWith('/') ? chosen : usual, 'consciousness-commons');
}

/**
 * Every file of this name on the PATH, in its order.
 * @param {string} program
 */
export function onPath(program) {
  return (process.env.PATH ?? '')
    .split(delimiter)
    .filter((folder) => folder.startsWith('/'))
    .map((folder) => join(folder, program))
    .filter((file) => existsSync(file));
}
