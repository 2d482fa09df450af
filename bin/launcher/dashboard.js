// Keeps a checkout's bundle of the dashboard current. A package and the image bring theirs with them.
import { createHash } from 'node:crypto';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ensureDependencies } from './dependencies.js';
import { installOnce } from './install.js';
import { builtWeb, checkoutId, isCheckout, packageRoot, sourceWeb } from './paths.js';

const record = join(builtWeb, '.inputs.json');

/** @param {string} file Relative to the checkout. */
const hashOf = (file) =>
  createHash('sha256')
    .update(readFileSync(join(packageRoot, file)))
    .digest('hex');

/**
 * Notes which files the bundle was made from, and what they held.
 * @param {string[]} files
 */
export function recordInputs(files) {
  writeFileSync(record, JSON.stringify(files.map((file) => [file, hashOf(file)])));
}

/** It compares contents, since git changes file times without changing the files. */
function isCurrent() {
  try {
    /** @type {unknown} */
    const inputs = JSON.parse(readFileSync(record, 'utf8'));
    return /** @type {[string, string][]} */ (inputs).every(([file, hash]) => hashOf(file) === hash);
  } catch {
    // There is no bundle yet, or one of its inputs is gone.
    return false;
  }
}

/**
 * Bundles the dashboard unless that has been done for the source as it is now.
 * @param {string} node
 */
export async function ensureDashboard(node) {
  if (!isCheckout || !existsSync(sourceWeb) || isCurrent()) return;
  await ensureDependencies(node, 'development');
  await installOnce({
    title: 'the dashboard',
    name: `dashboard-${checkoutId}`,
    isDone: isCurrent,
    steps: (run) => run(node, [join(packageRoot, 'appservice/scripts/build-web.js')]),
  });
}
