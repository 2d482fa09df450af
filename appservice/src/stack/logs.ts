// A data folder's logs. Whatever a part prints becomes a JSON line in pino's form, so one tool reads them all.
import { basename, dirname, join } from 'node:path';
import type { Writable } from 'node:stream';
import { finished } from 'node:stream/promises';
import { createStream } from 'rotating-file-stream';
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

let rotation: { size: string; rotate: number } | undefined;

/** Applies to the logs that are opened from now on. A full log becomes `.1`, which becomes `.2`, and so on. */
export function rotateLogsAt({ max_bytes, old_files }: Config['log']): void {
  rotation = { size: `${max_bytes}B`, rotate: old_files };
}

/** A write that fails is dropped, because there is nowhere to report it and the stack must keep running. */
export class LogFile {
  readonly path: string;
  #stream: Writable | undefined;

  constructor(path: string) {
    this.path = path;
  }

  write(entry: LogRecord): void {
    // An error ends a stream. Opening another lets the log go on once a full disk has room again.
    if (!this.#stream?.writable) {
      const [name, options] = [basename(this.path), { path: dirname(this.path), mode: 0o600 }];
      this.#stream = rotation ? createStream(name, { ...options, ...rotation }) : createStream(name, options);
      this.#stream.on('error', () => undefined);
    }
    this.#stream.write(`${JSON.stringify(entry)}\n`);
  }

  /** Resolves once everything has been written. */
  async close(): Promise<void> {
    if (this.#stream) await finished(this.#stream.end()).catch(() => undefined);
  }
}

let supervisorWrites = Promise.resolve();

/** Writes to the supervisor's own log. It has few lines, so it is opened for each, one after another. */
export function record(home: Home, level: keyof typeof LEVEL, msg: string, fields: object = {}): void {
  const entry = { level: LEVEL[level], time: new Date().toISOString(), ...fields, msg };
  supervisorWrites = supervisorWrites.then(() => {
    const log = new LogFile(join(home.logs, 'supervisor.log'));
    log.write(entry);
    return log.close();
  });
}

/** Await it before the process exits. */
export const flushSupervisorLog = (): Promise<void> => supervisorWrites;

/** Prints a line, and writes it to the supervisor's log too. */
export const announce: typeof record = (home, level, msg, fields) => {
  console.log(msg);
  record(home, level, msg.trim(), fields);
};
