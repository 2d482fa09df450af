import { spawn } from 'node:child_process';
import { constants } from 'node:os';
import { environmentFor } from './node.js';
import { noteParent } from './parents.js';

/**
 * Becomes another Node or, before Node 22.15 made that possible, stands in for it.
 * @param {string} node
 * @param {string[]} args
 */
export function handOver(node, args) {
  process.execve?.(node, [node, ...args], environmentFor(node));

  noteParent(process.pid);
  const child = spawn(node, args, { stdio: 'inherit', env: environmentFor(node) });
  for (const signal of /** @type {const} */ (['SIGINT', 'SIGTERM', 'SIGHUP', 'SIGUSR2'])) {
    process.on(signal, () => child.kill(signal));
  }
  child.on('exit', (code, signal) => {
    process.exit(signal ? 128 + constants.signals[signal] : code);
  });
}
