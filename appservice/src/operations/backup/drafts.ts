// A backup is written under a temporary name. One that is killed leaves that folder behind, with secrets in it.
import { hash } from 'node:crypto';
import { readdir, rm, stat } from 'node:fs/promises';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { identify } from '../../../../bin/launcher/process-identity.js';

/** A process id means nothing on another machine, or in another container. */
const HOST = hash('sha256', hostname()).slice(0, 8);
/** Release 0.1.0 wrote eight random digits, and no process id. */
const DRAFT = /\.([0-9a-f]{8})(?:-(\d+))?\.partial$/;
const ABANDONED_MS = 24 * 3_600_000;

export const draftOf = (folder: string): string => `${folder}.${HOST}-${process.pid}.partial`;

async function isAbandoned(path: string): Promise<boolean> {
  const [, host, pid] = DRAFT.exec(path) ?? [];
  if (host === undefined) return false;
  if (host === HOST && (Number(pid) === process.pid || identify(Number(pid)) === undefined)) return true;
  return (await stat(path)).mtimeMs < Date.now() - ABANDONED_MS;
}

/** Removes what killed backups have left in a folder. Another user's may be out of reach, which stops nothing. */
export async function clearDrafts(parent: string): Promise<void> {
  const entries = await readdir(parent, { withFileTypes: true }).catch(() => []);
  const folders = entries.filter((entry) => entry.isDirectory()).map(({ name }) => join(parent, name));
  await Promise.allSettled(
    folders.map(async (path) => {
      if (await isAbandoned(path)) await rm(path, { recursive: true });
    }),
  );
}
