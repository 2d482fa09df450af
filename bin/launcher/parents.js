// SIGKILL cannot be passed on. So that killing `npm start` or the launcher does not leave the real
// command running unseen, each go-between is noted in the environment, and the command watches them.
import { identify } from './process-identity.js';

const VARIABLE = 'COMMONS_PARENT_PIDS';

/** @param {number} pid */
export function noteParent(pid) {
  process.env[VARIABLE] = `${process.env[VARIABLE] ?? ''} ${pid}`.trim();
}

/** Only npm counts: a shell may end and leave `nohup commons up` running on purpose. */
export function noteNpmParent() {
  // A list that was inherited belongs to some other command, further up.
  process.env[VARIABLE] = '';
  if (process.env.npm_lifecycle_script?.startsWith('exec node bin/commons.js')) noteParent(process.ppid);
}

/** Ends this process as abruptly as a go-between ended. */
export function exitWithParents() {
  const parents = (process.env[VARIABLE] ?? '').split(' ').filter(Boolean).map(Number);
  if (parents.length === 0) return;
  setInterval(() => {
    if (parents.some((pid) => identify(pid) === undefined)) process.kill(process.pid, 'SIGKILL');
  }, 250).unref();
}
