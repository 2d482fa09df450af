import { spawnSync } from 'node:child_process';
import { delimiter, dirname, join } from 'node:path';
import { installFromCondaForge, isInstalled } from './install.js';
import { onPath, toolCache } from './paths.js';

/** matrix-appservice-bridge needs it, and it runs TypeScript without a build. */
const MAJOR = 24;

/** The first with `shouldUpgradeCallback`, by which the server ignores an offer to upgrade to HTTP/2. */
const MINOR = 9;

/** @param {string} version */
function isRecent(version) {
  const [major = 0, minor = 0] = version.slice(1).split('.').map(Number);
  return major > MAJOR || (major === MAJOR && minor >= MINOR);
}

/** The path of a Node that can run the Commons, which is fetched if there is none. */
export async function findNode() {
  if (isRecent(process.version)) return process.execPath;
  const folder = join(toolCache(), `node-${MAJOR}`);
  if (!isInstalled(folder)) {
    const found = onPath('node').find((node) =>
      isRecent(spawnSync(node, ['--version'], { encoding: 'utf8' }).stdout),
    );
    if (found !== undefined) return found;
    await installFromCondaForge(folder, {
      title: `Node ${MAJOR}`,
      spec: `nodejs>=${MAJOR}.${MINOR},<${MAJOR + 1}`,
      byHand: `nvm install ${MAJOR}`,
    });
  }
  return join(folder, 'bin/node');
}

/**
 * An environment in which `node` means this one, as npm and the scripts that it runs expect.
 * @param {string} node
 * @returns {NodeJS.ProcessEnv}
 */
export function environmentFor(node) {
  return { ...process.env, PATH: `${dirname(node)}${delimiter}${process.env.PATH ?? ''}` };
}
