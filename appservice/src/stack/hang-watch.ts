// Tells a part that has hung from one that is only slow. Restarting a slow one would make things worse.
import { execFile } from 'node:child_process';
import { readFile } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';

const TICK_MS = 1000;
const PROBE_TIMEOUT_MS = 30_000;
/** The unit of processor time in /proc, which is the same on every Linux. */
const TICKS_PER_SECOND = 100;

export interface Activity {
  /** It is running, or it waits for a processor or for the disk. */
  isBusy: boolean;
  cpuSeconds: number;
}

export async function activityOf(pid: number, platform = process.platform): Promise<Activity> {
  if (platform === 'linux') {
    const stat = await readFile(`/proc/${pid}/stat`, 'utf8');
    // proc(5): the command's name may hold spaces, so fields 3 (state), 14 and 15 (times) count from its end.
    const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
    const cpuSeconds = (Number(fields[11]) + Number(fields[12])) / TICKS_PER_SECOND;
    return { isBusy: /^[RD]/.test(fields[0] ?? ''), cpuSeconds };
  }
  const { stdout } = await promisify(execFile)('ps', ['-o', 'state=', '-o', 'time=', '-p', String(pid)], {
    env: { PATH: process.env.PATH, LC_ALL: 'C' },
  });
  const [state = '', time = ''] = stdout.trim().split(/\s+/);
  const cpuSeconds = time.split(':').reduce((sum, part) => sum * 60 + Number.parseFloat(part), 0);
  return { isBusy: /^[RDU]/.test(state), cpuSeconds };
}

/**
 * How many seconds of one tick count against a part that has not answered. An idle or stopped process could have
 * answered. A busy one is charged only the processor time that it got, so an endless loop adds up, and waiting on
 * a loaded machine does not. A tick is worth no more however late it comes, as after a laptop's sleep.
 */
export function silentSeconds(before: Activity, now: Activity): number {
  const tick = TICK_MS / 1000;
  return before.isBusy || now.isBusy ? Math.min(tick, Math.max(0, now.cpuSeconds - before.cpuSeconds)) : tick;
}

/** Resolves once the process has left `url` unanswered for that many seconds. Any answer will do. It rejects if aborted. */
export async function whenHung(
  pid: number,
  url: string,
  seconds: number,
  signal: AbortSignal,
): Promise<void> {
  const probe = { isOpen: false, wasAnswered: true };
  let silent = 0;
  let before: Activity | null = null;
  while (silent < seconds) {
    if (!probe.isOpen) {
      Object.assign(probe, { isOpen: true, wasAnswered: false });
      fetch(url, { signal: AbortSignal.timeout(PROBE_TIMEOUT_MS) })
        .then((response) => response.arrayBuffer())
        .then(
          () => Object.assign(probe, { isOpen: false, wasAnswered: true }),
          () => (probe.isOpen = false),
        );
    }
    await sleep(TICK_MS, null, { signal });
    const now = probe.wasAnswered ? null : await activityOf(pid).catch(() => null);
    silent = before && now ? silent + silentSeconds(before, now) : 0;
    before = now;
  }
}
