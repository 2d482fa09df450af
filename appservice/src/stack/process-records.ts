import { existsSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import { identify } from '../../../bin/launcher/process-identity.js';
import { StartError } from '../config/start-error.ts';
import { type Home, readJson } from './home.ts';
import { writePrivateFile } from './private-file.ts';

/** The supervised programs, in the order in which they are stopped. */
export const PARTS = ['runner', 'model', 'service', 'synapse', 'postgres'] as const;
export type Part = (typeof PARTS)[number];

const GRACE_MS = 4000;

const recordSchema = z.object({
  pid: z.int().min(2),
  identity: z.string(),
  stopSignal: z.enum(['SIGINT', 'SIGTERM']),
  /** The process's own pid file, which only a clean exit removes. */
  pidFile: z.string().optional(),
});
export type ProcessRecord = z.output<typeof recordSchema>;

export const recordFile = (home: Home, part: Part) => join(home.run, `${part}.json`);

export function recordProcess(home: Home, part: Part, record: ProcessRecord): void {
  writePrivateFile(recordFile(home, part), JSON.stringify(record));
}

export const readProcessRecord = (home: Home, part: Part) => readJson(recordFile(home, part), recordSchema);

/**
 * Stops the processes that a killed supervisor left, and returns whether it had recorded any. The caller
 * holds the lock.
 */
export async function stopOrphans(home: Home): Promise<boolean> {
  let found = false;
  for (const part of PARTS) {
    const record = readProcessRecord(home, part);
    if (!record) continue;
    found = true;
    if (!(await end(record, record.stopSignal)) && !(await end(record, 'SIGKILL'))) {
      throw new StartError(`process ${record.pid}, left by an earlier start in ${home.root}, will not end`);
    }
    removePidFile(record);
    rmSync(recordFile(home, part));
  }
  return found;
}

/** Signals the process unless its id has been reused. Returns whether it has ended. */
async function end({ pid, identity }: ProcessRecord, signal: NodeJS.Signals): Promise<boolean> {
  const isRunning = () => identify(pid) === identity;
  try {
    if (isRunning()) process.kill(pid, signal);
  } catch {
    // The process has just ended, or we may not signal it. The wait below finds out which.
  }
  const deadline = performance.now() + GRACE_MS;
  while (isRunning() && performance.now() < deadline) await sleep(50);
  return !isRunning();
}

/** PostgreSQL will not start while the id in its file belongs to a zombie, or to some newer process. */
function removePidFile({ pid, pidFile }: ProcessRecord): void {
  if (pidFile === undefined || !existsSync(pidFile)) return;
  if (Number.parseInt(readFileSync(pidFile, 'utf8')) === pid) rmSync(pidFile);
}
