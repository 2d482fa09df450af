// A log is opened by its name for each write. So rotating is renaming, which loses no line, and a
// disk that was full is written to again as soon as it has room.
import { appendFileSync, existsSync, readdirSync, renameSync, statSync } from 'node:fs';
import { join } from 'node:path';
import type { Config } from '../../config/schema.ts';
import type { Home } from './home.ts';
import { LEVEL, type LogRecord } from './log-records.ts';

const ROTATION_MS = 1000;

export function appendRecord(file: string, record: LogRecord): void {
  try {
    appendFileSync(file, `${JSON.stringify(record)}\n`, { mode: 0o600 });
  } catch {
    // There is nowhere to report it, and the stack is worth more than its log.
  }
}

/** Writes to the supervisor's own log. */
export function record(home: Home, level: keyof typeof LEVEL, msg: string, fields: object = {}): void {
  const time = new Date().toISOString();
  appendRecord(join(home.logs, 'supervisor.log'), { level: LEVEL[level], time, ...fields, msg });
}

/** Also tells whoever is watching. */
export const announce: typeof record = (home, level, msg, fields) => {
  console.log(msg);
  record(home, level, msg.trim(), fields);
};

/** A log that has reached its size becomes `.1`, which becomes `.2`, and the last is overwritten. */
export function rotateLogs(folder: string, { max_bytes, old_files }: Config['log']): void {
  for (const name of readdirSync(folder).filter((one) => one.endsWith('.log'))) {
    const aged = (age: number) => join(folder, age === 0 ? name : `${name}.${age}`);
    if (statSync(aged(0)).size < max_bytes) continue;
    for (let age = old_files - 1; age >= 0; age--)
      if (existsSync(aged(age))) renameSync(aged(age), aged(age + 1));
  }
}

export function keepRotating(home: Home, settings: Config['log']): void {
  setInterval(() => {
    try {
      rotateLogs(home.logs, settings);
    } catch (error) {
      record(home, 'warn', `The logs cannot be rotated: ${String(error)}`);
    }
  }, ROTATION_MS).unref();
}
