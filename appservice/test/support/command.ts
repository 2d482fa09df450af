import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { packageRoot } from '../../../bin/launcher/paths.js';
import { plainEnvironment } from '../../src/stack/service.ts';
import { onCleanup } from './cleanup.ts';
import { until } from './until.ts';

export const launcher = join(packageRoot, 'bin/commons.js');

export interface Outcome {
  code: number | null;
  stdout: string;
  stderr: string;
}

interface CommandOptions {
  env?: NodeJS.ProcessEnv;
  cwd?: string;
}

/** With these settings, a service's list of problems does not depend on how full or how busy the machine is. */
export const ANY_MACHINE = { min_free_bytes: 0, slow_seconds: 600 };

/** A program as a user runs it, in a process group of its own as under a shell. */
export class Command {
  readonly ended: Promise<Outcome>;
  readonly #process: ChildProcess;
  readonly #output = { stdout: '', stderr: '' };
  #hasEnded = false;

  constructor([program = '', ...args]: string[], { env, cwd }: CommandOptions = {}) {
    // No service loads the embedding model, unless its test asks for that.
    const variables = {
      ...plainEnvironment(),
      COMMONS_SEARCH_MODEL: 'none',
      COMMONS_HEALTH_MIN_FREE_BYTES: String(ANY_MACHINE.min_free_bytes),
      COMMONS_HEALTH_SLOW_SECONDS: String(ANY_MACHINE.slow_seconds),
      ...env,
    };
    const child = spawn(program, args, { cwd, detached: true, env: variables });
    this.#process = child;
    for (const stream of ['stdout', 'stderr'] as const) {
      child[stream].setEncoding('utf8').on('data', (text: string) => (this.#output[stream] += text));
    }
    this.ended = once(child, 'close').then(() => {
      this.#hasEnded = true;
      return { code: child.exitCode, ...this.#output };
    });
    onCleanup(() => this.signal('SIGTERM'));
  }

  get pid(): number {
    if (this.#process.pid === undefined) throw new Error('It did not start.');
    return this.#process.pid;
  }

  /** What it has printed so far: standard error, and then standard output. */
  get output(): string {
    return this.#output.stderr + this.#output.stdout;
  }

  /** Waits until its standard output matches, and gives all of it. Fails at once if it ends first. */
  async prints(pattern: RegExp): Promise<string> {
    const matches = () => pattern.test(this.#output.stdout);
    const options = { seen: () => this.#output, timeoutMs: 120_000 };
    await until(`output like ${String(pattern)}`, () => matches() || this.#hasEnded, options);
    if (!matches()) throw new Error(`It ended before ${String(pattern)}: ${JSON.stringify(this.#output)}`);
    return this.#output.stdout;
  }

  /** Signals that one process, and waits for it and for whatever shares its output. */
  signal(signal: NodeJS.Signals): Promise<Outcome> {
    this.#process.kill(signal);
    return this.ended;
  }

  /** What a terminal does: SIGINT to the whole group. */
  ctrlC(): Promise<Outcome> {
    process.kill(-this.pid, 'SIGINT');
    return this.ended;
  }
}

/** Starts `commons` with these arguments. `.ended` gives its exit code and output. */
export const commonsCommand = (args: string[], options?: CommandOptions) =>
  new Command([process.execPath, launcher, ...args], options);
