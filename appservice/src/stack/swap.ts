// Swapping a restore's draft for a data folder's contents takes many renames. A file records how far that has got,
// so that whoever next locks the folder can finish it.
import { existsSync, mkdirSync, readdirSync, renameSync, rmSync } from 'node:fs';
import { basename, join } from 'node:path';
import { z } from 'zod';
import { type Home, homeAt, readJson } from './home.ts';
import { writePrivateFile } from './private-file.ts';

const swapSchema = z.object({
  /** The name in `backups/` for the old contents. It is null if there are none left to move. */
  aside: z.string().nullable(),
});

/** Lists the entries that a restore replaces. Logs, backups, the models' keys and the lock stay where they are. */
export function dataIn(home: Home): string[] {
  const unused = existsSync(home.synapse) && readdirSync(home.synapse).length === 0 ? [home.synapse] : [];
  const others = [
    home.run,
    home.logs,
    home.backups,
    home.keys,
    home.owner,
    home.restoring,
    home.swap,
    ...unused,
  ];
  return readdirSync(home.root).filter((name) => !others.some((path) => basename(path) === name));
}

function moveData(from: Home, to: string): void {
  mkdirSync(to, { recursive: true, mode: 0o700 });
  for (const name of dataIn(from)) renameSync(join(from.root, name), join(to, name));
}

function record(home: Home, swap: z.output<typeof swapSchema>): void {
  writePrivateFile(home.swap, JSON.stringify(swap));
}

/** Replaces the folder's contents with the complete draft. The caller holds the folder's lock. */
export function swapIn(home: Home, aside: string | null): void {
  record(home, { aside });
  finishSwap(home);
}

/** Returns false if no swap was under way. */
export function finishSwap(home: Home): boolean {
  const swap = readJson(home.swap, swapSchema);
  if (!swap) return false;
  if (swap.aside !== null) {
    moveData(home, join(home.backups, swap.aside));
    record(home, { aside: null });
  }
  if (existsSync(home.restoring)) moveData(homeAt(home.restoring), home.root);
  rmSync(home.restoring, { recursive: true, force: true });
  rmSync(home.swap);
  return true;
}

/** Clears up after a restore that was killed, and returns what to tell the operator. */
export function recoverFromRestore(home: Home): string | undefined {
  if (finishSwap(home)) return `A restore into ${home.root} was interrupted, and has now been finished.`;
  // In a folder with no Commons, the draft is the only sign that one was meant to be there.
  if (!existsSync(home.restoring) || !existsSync(home.installation)) return undefined;
  rmSync(home.restoring, { recursive: true });
  return `A restore into ${home.root} was interrupted before it changed anything. The folder is as it was.`;
}
