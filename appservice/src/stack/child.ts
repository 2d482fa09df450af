import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { identify } from '../../../bin/launcher/process-identity.js';
import { StartError } from '../config/start-error.ts';
import type { Home } from './home.ts';
import { whenHung } from './hang-watch.ts';
import { LogFile, recordOf } from './logs.ts';
import { type Part, type ProcessRecord, recordFile, recordProcess } from './process-records.ts';

const STOP_GRACE_MS = 10_000;
/** This is generous, because a start may have to migrate or recover a database. */
const READY_DEADLINE_MS = 300_000;
/** How long to wait for output after an exit. A process that the child started may hold the pipe open. */
const LAST_OUTPUT_MS = 1000;
const LINES_REMEMBERED = 200;

export interface Program extends Pick<ProcessRecord, 'stopSignal' | 'pidFile'> {
  part: Part;
  title: string;
  command: string;
  args: string[];
  env: NodeJS.ProcessEnv;
  user?: { uid: number; gid: number };
  /** Becomes the child's descriptor 3. */
  descriptor?: number;
}

export type Probe = () => Promise<boolean>;

export const answersOk =
  (url: string): Probe =>
  async () => {
    const response = await fetch(url, { signal: AbortSignal.timeout(5000) });
    await response.arrayBuffer();
    return response.ok;
  };

/** A supervised process. Its output goes to the data folder's logs as JSON lines, and it does not outlive its supervisor. */
export class Child {
  readonly part: Part;
  readonly title: string;
  readonly log: string;
  /** Resolves when the process has ended, for whatever reason. */
  readonly ended: Promise<void>;
  readonly #logFile: LogFile;
  readonly #program: Program;
  readonly #process: ChildProcess;
  readonly #lastLines: string[] = [];
  #outcome: string | undefined;
  #hungFor: number | undefined;

  constructor(home: Home, program: Program) {
    const { part, command, args, env, user, descriptor, stopSignal, pidFile } = program;
    this.#program = program;
    this.part = part;
    this.title = program.title;
    this.log = join(home.logs, `${part}.log`);
    this.#logFile = new LogFile(this.log);
    writeFileSync(this.log, '', { flag: 'a', mode: 0o600 });
    // Detached, so that Ctrl-C reaches only the supervisor, which stops its children in order.
    this.#process = spawn(command, args, {
      ...user,
      env,
      cwd: '/',
      detached: true,
      stdio: ['ignore', 'pipe', 'pipe', descriptor ?? 'ignore'],
    });
    for (const input of [this.#process.stdout, this.#process.stderr])
      if (input) createInterface({ input }).on('line', this.#onLine.bind(this));
    const silent = once(this.#process, 'close').catch(() => null);

    const { pid } = this.#process;
    const watchdog = pid === undefined ? undefined : startWatchdog(pid, stopSignal);
    const identity = pid === undefined ? undefined : identify(pid);

    this.ended = once(this.#process, 'exit')
      .then(() => this.#process.signalCode ?? `exit code ${String(this.#process.exitCode)}`, String)
      .then(async (outcome) => {
        watchdog?.kill('SIGKILL');
        rmSync(recordFile(home, part), { force: true });
        await Promise.race([silent, sleep(LAST_OUTPUT_MS, null, { ref: false })]);
        await this.#logFile.close();
        this.#outcome = outcome;
      });

    try {
      if (pid !== undefined && identity) recordProcess(home, part, { pid, identity, stopSignal, pidFile });
    } catch (error) {
      // As on a full disk. The caller gets no child to stop, and this one would keep its port.
      this.#process.kill('SIGKILL');
      throw error;
    }
  }

  #onLine(line: string): void {
    if (line.trim() === '') return;
    const record = recordOf(line);
    this.#logFile.write(record);
    if (this.#lastLines.push(line.startsWith('{') ? (record.msg ?? '') : line) > LINES_REMEMBERED)
      this.#lastLines.shift();
  }

  get isRunning(): boolean {
    return this.#outcome === undefined;
  }

  get succeeded(): boolean {
    return !this.isRunning && this.#process.exitCode === 0;
  }

  /**
   * Waits until the probe passes, and retries one that throws. If the child ends or takes too long, stops
   * it and throws.
   */
  async ready(probe: Probe, signal?: AbortSignal): Promise<this> {
    const deadline = performance.now() + READY_DEADLINE_MS;
    try {
      while (!(await probe().catch(() => false))) {
        if (!this.isRunning) throw this.failure();
        if (performance.now() > deadline) {
          throw new StartError(`${this.title} did not become ready; see ${this.log}`);
        }
        await sleep(100, undefined, { signal });
      }
      return this;
    } catch (error) {
      await this.stop();
      throw error;
    }
  }

  /** From now on, it is killed if it hangs. Call it once the child is ready, because a migration answers nobody. */
  killIfHung(url: string, seconds: number | null): this {
    const { pid } = this.#process;
    if (pid === undefined || seconds === null) return this;
    const over = new AbortController();
    void this.ended.then(over.abort.bind(over));
    whenHung(pid, url, seconds, over.signal).then(
      () => {
        this.#hungFor = seconds;
        return this.kill();
      },
      () => undefined,
    );
    return this;
  }

  signal(name: NodeJS.Signals): void {
    this.#process.kill(name);
  }

  async stop(): Promise<void> {
    this.#process.kill(this.#program.stopSignal);
    const killTimer = setTimeout(() => this.#process.kill('SIGKILL'), STOP_GRACE_MS);
    await this.ended;
    clearTimeout(killTimer);
  }

  async kill(): Promise<void> {
    this.#process.kill('SIGKILL');
    await this.ended;
  }

  /** Explains an unexpected exit, with the most telling line of the output. */
  failure(): StartError {
    if (this.#hungFor !== undefined)
      return new StartError(`${this.title} hung for ${this.#hungFor} s, and was ended; see ${this.log}`);
    const written = this.#lastLines.join('\n').trim();
    // Synapse gives the detail of an error on an indented line below its heading.
    const lines = written.replace(/^(Error\b.*:)\n\s+/gm, '$1 ').split('\n');
    const cause = lines.findLast((line) => /^commons: |^[\w.]*[Ee]rror\b|FATAL: /.test(line)) ?? lines.at(-1);
    // The output of a process that was killed does not explain its end.
    const words = this.#process.signalCode
      ? ''
      : (cause ?? '')
          .replace(/^commons: /, '')
          .trim()
          .slice(0, 300);
    const reason = words ? `: ${words}` : '';
    return new StartError(`${this.title} ended (${String(this.#outcome)})${reason}; see ${this.log}`);
  }
}

/**
 * Stops the child if this process dies, even by SIGKILL. The watchdog waits on a pipe that the system then
 * closes.
 */
function startWatchdog(pid: number, signal: NodeJS.Signals): ChildProcess {
  return spawn('/bin/sh', ['-c', `read _; kill -s ${signal.replace('SIG', '')} ${pid}`], {
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
  });
}
