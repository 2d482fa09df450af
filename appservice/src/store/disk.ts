// Telling that the disk is full, or soon will be.
import { statfs } from 'node:fs/promises';
import type { Config } from '../config/schema.ts';
import { isDiskFull } from '../config/start-error.ts';
import { type Db, rows, transaction } from './database.ts';

/** PostgreSQL writes its log in files of this size, and stops if it cannot make the next. */
const FULL_BYTES = 16 * 2 ** 20;

export const mebibytes = (bytes: number): string => `${Math.ceil(bytes / 2 ** 20).toLocaleString('en')} MiB`;

export async function freeBytes(folder: string): Promise<number> {
  const { bavail, bsize } = await statfs(folder);
  return bavail * bsize;
}

/** Null if there is room on the disk, or none is watched. */
export async function diskProblem({
  disk,
  min_free_bytes,
}: Pick<Config['health'], 'disk' | 'min_free_bytes'>): Promise<{
  name: 'disk_full' | 'disk_low';
  detail: string;
} | null> {
  if (disk === null) return null;
  const free = await freeBytes(disk);
  if (free >= Math.max(min_free_bytes, FULL_BYTES)) return null;
  return {
    name: free < FULL_BYTES ? 'disk_full' : 'disk_low',
    detail: `${disk} has ${mebibytes(free)} free.`,
  };
}

/** Whether PostgreSQL refuses a megabyte for lack of space. It may be on another machine, so it has to be tried. */
export const databaseIsFull = (db: Db): Promise<boolean> =>
  transaction(db, (trx) =>
    rows(
      trx,
      "CREATE TEMP TABLE room ON COMMIT DROP AS SELECT repeat('x', 1000) FROM generate_series(1, 1000)",
    ),
  ).then(() => false, isDiskFull);
