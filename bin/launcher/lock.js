import { randomUUID } from 'node:crypto';
import { mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { identify } from './process-identity.js';

/**
 * Takes a lock that a killed holder cannot keep. Each contender puts a claim in the folder and
 * then looks for a living rival's, so two can never both win. A dead claim has a name of its own,
 * so removing it cannot remove a newer one, as it can with a single lock file.
 * @param {string} folder
 * @param {number} patienceMs How long to wait for the holder.
 * @param {AbortSignal} [signal]
 * @returns {Promise<{ release: () => void } | { heldBy: number }>}
 */
export async function takeLock(folder, patienceMs, signal) {
  mkdirSync(folder, { recursive: true });
  const claim = [process.pid, identify(process.pid), randomUUID()].join('_');
  const release = () => {
    rmSync(join(folder, claim), { force: true });
  };
  const deadline = performance.now() + patienceMs;
  for (;;) {
    writeFileSync(join(folder, claim), '');
    const heldBy = livingRival(folder, claim);
    if (heldBy === undefined) return { release };
    release();
    if (performance.now() >= deadline) return { heldBy };
    // At random, so that two who stepped back together do not meet again.
    await sleep(50 + Math.random() * 100, undefined, { signal });
  }
}

/**
 * The process that holds the lock or is claiming it, if there is one.
 * @param {string} folder
 * @param {string} [ownClaim]
 */
export function livingRival(folder, ownClaim) {
  for (const claim of readdirSync(folder)) {
    if (claim === ownClaim) continue;
    const [pid, identity] = claim.split('_');
    if (identity !== undefined && identify(Number(pid)) === identity) return Number(pid);
    rmSync(join(folder, claim), { force: true });
  }
  return undefined;
}
