// What grows for as long as the operator sets no bound: the audit log, and the backups that the Commons takes by itself.
import { lstat, readdir } from 'node:fs/promises';
import { join } from 'node:path';
import type { Config } from '../../config/schema.ts';
import { counted } from '../../domain/counted.ts';
import { freeBytes, mebibytes } from '../../store/disk.ts';
import { automaticBackups, backupsOf } from '../backup/upgrade.ts';
import { type CheckResult, type Deployment, fine, warning } from './finding.ts';

const LARGE_BYTES = 2 ** 30;
const MANY_BACKUPS = 3;

export function judgeAuditLog(bytes: number, { retention }: Pick<Config, 'retention'>): CheckResult {
  const size = `It takes ${mebibytes(bytes)}`;
  if (retention.audit_hours !== null)
    return fine(`${size}, and keeps entries for ${retention.audit_hours} hours.`);
  const unbounded = `${size}, and keeps every entry.`;
  return bytes < LARGE_BYTES
    ? fine(unbounded)
    : warning(unbounded, 'Set retention.audit_hours to delete old entries.');
}

async function bytesIn(folder: string): Promise<number> {
  let bytes = 0;
  for (const name of await readdir(folder, { recursive: true }))
    bytes += (await lstat(join(folder, name))).size;
  return bytes;
}

async function judgeBackups(config: Config): Promise<CheckResult> {
  const folder = backupsOf(config);
  const backups = await automaticBackups(config);
  if (backups.length === 0) return fine('No backup from before an upgrade is kept.');
  let bytes = 0;
  for (const backup of backups) bytes += await bytesIn(backup);
  const free = await freeBytes(folder);
  const detail = `${folder} has ${counted(backups.length, 'backup')} from before upgrades, with ${mebibytes(bytes)}, and ${mebibytes(free)} are free.`;
  const pilesUp = config.backup.keep === null && (backups.length > MANY_BACKUPS || bytes >= LARGE_BYTES);
  return pilesUp || bytes > free
    ? warning(
        detail,
        'Delete those that you no longer need, or set backup.keep to have the older ones deleted.',
      )
    : fine(detail);
}

export const examineBackups = async ({ config }: Deployment): Promise<Record<string, CheckResult>> => ({
  backups: await judgeBackups(config).catch((error: unknown) => {
    if (!(error instanceof Error && 'syscall' in error)) throw error;
    return warning(
      `They cannot be read: ${error.message}.`,
      "Check backup.folder, and run this as the service's user.",
    );
  }),
});
