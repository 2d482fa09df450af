import { open, readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { StartError } from '../../config/start-error.ts';

/** A time as part of a file's name. */
export const timeStamp = (): string => new Date().toISOString().replace(/[-:]|\.\d+/g, '');

/** Writes a folder's contents to disk, so that a backup that was reported as done survives a power cut. */
export async function flush(folder: string): Promise<void> {
  const entries = await readdir(folder, { recursive: true, withFileTypes: true });
  for (const path of [...entries.map((entry) => join(entry.parentPath, entry.name)), folder]) {
    const handle = await open(path);
    await handle.sync().finally(() => handle.close());
  }
}

/** Turns a system error, such as a full disk or a missing permission, into a one-line refusal. */
export const explainSystemError =
  (what: string) =>
  (error: unknown): never => {
    throw error instanceof Error && 'syscall' in error
      ? new StartError(`cannot ${what}: ${error.message}`)
      : error;
  };
