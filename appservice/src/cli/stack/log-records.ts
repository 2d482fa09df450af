// Whatever a part prints becomes a record in the service's own form, so that one tool reads every log.
import { z } from 'zod';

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
