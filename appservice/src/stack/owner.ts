// A running data folder holds the ids and ports of its processes, and a copy of it holds the same ones.
// So the process that locks a folder records which folder that is, and commands check before they use them.
import { existsSync, readdirSync, readlinkSync, rmSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { z } from 'zod';
import { livingRival, takeLock } from '../../../bin/launcher/lock.js';
import { identify } from '../../../bin/launcher/process-identity.js';
import { StartError } from '../config/start-error.ts';
import { type Home, readJson } from './home.ts';
import { record } from './logs.ts';
import { writePrivateFile } from './private-file.ts';
import { PARTS, readProcessRecord, recordFile } from './process-records.ts';
import { recoverFromRestore } from './swap.ts';

const ownerSchema = z.object({
  path: z.string(),
  folder_id: z.string(),
  pid: z.int(),
  identity: z.string().optional(),
  pid_namespace: z.string(),
});

/** The device and the inode. A rename, a link or a bind mount keeps them, and a copy does not. */
function folderId(path: string): string {
  const { dev, ino } = statSync(path, { bigint: true });
  return `${dev}:${ino}`;
}

const pidNamespace = () => (process.platform === 'linux' ? readlinkSync('/proc/self/ns/pid') : '');

/** The path of the folder that this one was copied from while it was in use, if it is such a copy. */
function originalOf(home: Home): string | undefined {
  const owner = readJson(home.owner, ownerSchema);
  if (owner) return owner.folder_id === folderId(home.root) ? undefined : owner.path;
  // Release 0.1.0 records no owner, but its record of PostgreSQL has the path of postgres/data/postmaster.pid.
  const pidFile = readProcessRecord(home, 'postgres')?.pidFile;
  const path = pidFile && dirname(dirname(dirname(pidFile)));
  return path && existsSync(path) && folderId(path) !== folderId(home.root) ? path : undefined;
}

/** Call it before using the addresses in a folder. Those in a copy lead to the original. */
export function refuseCopy(home: Home): void {
  const original = originalOf(home);
  if (original === undefined) return;
  throw new StartError(
    `${home.root} is a copy that was made while ${original} was running, and nothing runs in the copy; ` +
      'name the original with --home, or start the copy with `commons up` and another --base-port',
  );
}

/** Whether the folder's owner died without clearing up. A sandbox with its own process ids cannot tell. */
export function ownerWasKilled(home: Home): boolean {
  const owner = readJson(home.owner, ownerSchema);
  return owner?.pid_namespace === pidNamespace() && identify(owner.pid) !== owner.identity;
}

/** The id of the process that holds this very folder's lock. Containers have none. */
export const lockHolder = (home: Home): number | undefined =>
  existsSync(home.lock) && originalOf(home) === undefined ? livingRival(home.lock) : undefined;

/** Removes a copy's references to the original's processes, so that nothing waits for them or stops them. */
function detachCopy(home: Home): void {
  // Listed first, so that the claim of a command that detaches the copy at the same time is not among them.
  const claims = existsSync(home.lock) ? readdirSync(home.lock).map((name) => join(home.lock, name)) : [];
  const original = originalOf(home);
  if (original === undefined) return;
  const records = PARTS.map((part) => recordFile(home, part));
  const pidFile = join(home.postgres, 'data/postmaster.pid');
  for (const file of [...claims, home.connection, pidFile, ...records, home.owner])
    rmSync(file, { force: true });
  const warning =
    `${home.root} was copied while ${original} was running, so its databases may be inconsistent. ` +
    '`commons backup` and `commons restore` make a consistent copy.';
  console.error(warning);
  record(home, 'warn', warning);
}

/** Takes the folder's lock, which whoever starts or stops its processes must hold. */
export async function lockHome(home: Home, patienceMs = 0): ReturnType<typeof takeLock> {
  detachCopy(home);
  const lock = await takeLock(home.lock, patienceMs);
  if ('heldBy' in lock) return lock;
  // A run that was killed leaves this file, and its ports may be another Commons' by now.
  if (existsSync(home.installation)) rmSync(home.connection, { force: true });
  const owner: z.output<typeof ownerSchema> = {
    path: home.root,
    folder_id: folderId(home.root),
    pid: process.pid,
    identity: identify(process.pid),
    pid_namespace: pidNamespace(),
  };
  writePrivateFile(home.owner, JSON.stringify(owner));
  const recovered = recoverFromRestore(home);
  if (recovered !== undefined) {
    console.error(recovered);
    record(home, 'warn', recovered);
  }
  return {
    release() {
      rmSync(home.owner, { force: true });
      lock.release();
    },
  };
}
