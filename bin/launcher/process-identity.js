import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';

/**
 * A string that tells a running process from every other that had or will have its id, or
 * undefined if it has ended. A zombie has ended. The string is safe in a file name.
 * @param {number} pid
 */
export function identify(pid) {
  return process.platform === 'linux' ? identifyByProc(pid) : identifyByPs(pid);
}

/**
 * Small Linux images have no `ps`, and its start times shift when the clock is set.
 * @param {number} pid
 */
function identifyByProc(pid) {
  let stat;
  try {
    stat = readFileSync(`/proc/${pid}/stat`, 'utf8');
  } catch {
    return undefined;
  }
  // proc(5): the command's name may hold spaces, so fields 3 (state) and 22 (start) count from its end.
  const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
  if (fields[0] === 'Z' || fields[0] === 'X') return undefined;
  const boot = readFileSync('/proc/sys/kernel/random/boot_id', 'utf8').trim();
  return `${boot}-${String(fields[19])}`;
}

/**
 * @param {number} pid
 * @returns {string | undefined}
 */
function identifyByPs(pid) {
  const { stdout, signal, error } = spawnSync('ps', ['-o', 'state=', '-o', 'lstart=', '-p', String(pid)], {
    encoding: 'utf8',
    env: { PATH: process.env.PATH, LC_ALL: 'C', TZ: 'UTC' },
  });
  if (error) throw error;
  // Ctrl-C goes to the whole process group, and the silence of a `ps` that it ended says nothing about the process.
  if (signal !== null && ['SIGINT', 'SIGTERM', 'SIGHUP'].includes(signal)) return identifyByPs(pid);
  const [state, ...started] = stdout.trim().split(/[\s:]+/);
  return !state || state.startsWith('Z') ? undefined : started.join('-');
}
