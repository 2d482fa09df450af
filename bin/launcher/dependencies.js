import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { installOnce } from './install.js';
import { environmentFor } from './node.js';
import { checkoutId, isCheckout, packageRoot } from './paths.js';

/**
 * @typedef {'production' | 'development'} Purpose
 * @typedef {{ version?: string, dev?: boolean, optional?: boolean, devOptional?: boolean }} LockedPackage
 */

/**
 * Installs a checkout's dependencies unless they are what the lockfile asks for.
 * @param {string} node
 * @param {Purpose} purpose
 */
export async function ensureDependencies(node, purpose) {
  if (!isCheckout) return;
  // With this, `prepare` builds nothing, since a checkout runs its source.
  const env = { ...environmentFor(node), SKIP_BUILD: '1' };
  await installOnce({
    title: 'the npm dependencies',
    name: `npm-${checkoutId}`,
    isDone: () => matchesLockfile(packageRoot, purpose),
    steps: (run) => run('npm', ['ci', '--include=dev'], { cwd: packageRoot, env }),
  });
}

/**
 * Compares the lockfile with the record that npm writes when an install has finished. File times
 * would not do: git and `npm install` both touch the lockfile without changing what it asks for.
 * @param {string} root
 * @param {Purpose} purpose
 */
export function matchesLockfile(root, purpose) {
  const wanted = packagesIn(join(root, 'package-lock.json'));
  const installed = packagesIn(join(root, 'node_modules/.package-lock.json'));
  if (!wanted || !installed) return false;
  return Object.entries(wanted).every(([path, { version, dev, optional, devOptional }]) => {
    if (path in installed) return installed[path]?.version === version;
    return path === '' || optional === true || (purpose === 'production' && (dev ?? devOptional) === true);
  });
}

/** @param {string} lockfile */
function packagesIn(lockfile) {
  try {
    /** @type {unknown} */
    const content = JSON.parse(readFileSync(lockfile, 'utf8'));
    return /** @type {{ packages?: Record<string, LockedPackage> }} */ (content).packages;
  } catch {
    return undefined;
  }
}
