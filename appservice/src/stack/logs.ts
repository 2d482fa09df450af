// Whatever a part prints becomes a record in the service's own form, so that one tool reads every log.
import { appendFileSync, existsSync, readdirSync, renameSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { z } from 'zod';
import type { Config } from '../config/schema.ts';
import type { Home } from './home.ts';

/** pino's numbers. */
export const LEVEL = { debug: 20, info: 30, warn: 40, error: 50, fatal: 60 } as const;

export interface LogRecord {
  level: number;
  time: string;
  msg?: string;
  [field: string]: unknown;
}

/** Python's and PostgreSQL's names. The rest, such as LOG and DETAIL, are `info`. */
const SEVERITIES: Partial<Record<string, number>> = {
  DEBUG: LEVEL.debug,
  WARNING: LEVEL.warn,
  ERROR: LEVEL.error,
  CRITICAL: LEVEL.fatal,
  FATAL: LEVEL.fatal,
  PANIC: LEVEL.fatal,
};

const ours = z.looseObject({ level: z.number(), time: z.string(), msg: z.string().optional() });
const synapses = z
  .object({ severity: z.string(), time: z.string(), logger: z.string(), message: z.string() })
  .transform(({ severity, time, logger, message }) => ({
    level: SEVERITIES[severity] ?? LEVEL.info,
    time,
    logger,
    msg: message,
  }));
const structured = z.union([ours, synapses]);

/** PostgreSQL's default prefix, in the time zone that its cluster is made with. */
const POSTGRES_LINE = /^(\S+) (\S+) UTC \[(\d+)\] ([A-Z]+): +(.*)$/;

function parseJson(line: string): unknown {
  try {
    return JSON.parse(line);
  } catch {
    return undefined;
  }
}

export function recordOf(line: string): LogRecord {
  const record = line.startsWith('{') ? structured.safeParse(parseJson(line)).data : undefined;
  if (record) return record;
  const [, day, clock, pid, severity, msg] = POSTGRES_LINE.exec(line) ?? [];
  if (severity === undefined) return { level: LEVEL.info, time: new Date().toISOString(), msg: line };
  const time = `${String(day)}T${String(clock)}Z`;
  return { level: SEVERITIES[severity] ?? LEVEL.info, time, pid: Number(pid), severity, msg };
}

// A log is opened by its name for each write. So rotating is renaming, which loses no line, and a
// disk that was full is written to again as soon as it has room.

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
