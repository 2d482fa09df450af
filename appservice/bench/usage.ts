// Where the processor's time goes, as Linux counts it.
import { readdirSync, readFileSync } from 'node:fs';
import type { Cluster, Commons } from '../test/support/index.ts';
import { processOf } from '../test/support/replica.ts';

const PARTS = ['service', 'Synapse', 'PostgreSQL', 'load'] as const;
type Part = (typeof PARTS)[number];

/** With the children that have ended. The kernel counts in hundredths of a second. */
export function statOf(pid: number | string): { parent: number; ms: number } {
  try {
    const fields = (readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1] ?? '').split(' ').map(Number);
    return { parent: fields[1] ?? NaN, ms: fields.slice(11, 15).reduce((sum, ticks) => sum + ticks * 10, 0) };
  } catch {
    // It has ended meanwhile, and its parent has its time.
    return { parent: NaN, ms: 0 };
  }
}

function timesOf(commons: Commons, cluster: Cluster): Record<Part, number> {
  const postmaster = processOf(cluster, 'postgres');
  const backends = readdirSync('/proc')
    .filter((name) => /^\d+$/.test(name))
    .map(statOf)
    .filter(({ parent }) => parent === postmaster);
  const { user, system } = process.cpuUsage();
  return {
    service: statOf(processOf(commons, 'service')).ms,
    Synapse: statOf(processOf(commons, 'synapse')).ms,
    PostgreSQL: backends.reduce((sum, { ms }) => sum + ms, statOf(postmaster).ms),
    load: (user + system) / 1000,
  };
}

/** Adds up each process's time over some stretches of work. */
export class Usage {
  readonly ms: Record<Part, number> = { service: 0, Synapse: 0, PostgreSQL: 0, load: 0 };
  readonly #read: () => Record<Part, number>;

  constructor(commons: Commons, cluster: Cluster) {
    this.#read = () => timesOf(commons, cluster);
  }

  async during<Result>(work: () => Promise<Result>): Promise<Result> {
    const before = this.#read();
    const result = await work();
    const after = this.#read();
    for (const part of PARTS) this.ms[part] += after[part] - before[part];
    return result;
  }

  per(count: number, unit = ' ms'): string {
    return PARTS.map((part) => `${part} ${(this.ms[part] / count).toFixed(1)}${unit}`).join(', ');
  }
}

/** Shows what some work takes when Synapse does not compete for the cores. The outbox fills meanwhile. */
export async function withSynapseFrozen(commons: Commons, work: () => Promise<void>): Promise<void> {
  const synapse = processOf(commons, 'synapse');
  process.kill(synapse, 'SIGSTOP');
  await work().finally(() => process.kill(synapse, 'SIGCONT'));
}

const megabytes = (pid: number, line: RegExp): number =>
  (Number(line.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1]) * 1024) / 1e6;

export const peakMegabytes = (pid: number): number => megabytes(pid, /VmHWM:\s*(\d+)/);
export const residentMegabytes = (pid: number): number => megabytes(pid, /VmRSS:\s*(\d+)/);
