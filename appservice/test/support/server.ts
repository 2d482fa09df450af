import { readFileSync } from 'node:fs';
import type { Child } from '../../src/stack/child.ts';

type Running = Pick<Child, 'stop' | 'kill' | 'isRunning' | 'log'>;

/** A process that a test may stop, kill and start again, on the same port and the same data. */
export class Server {
  readonly #launch: () => Promise<Running>;
  #child: Running | undefined;

  constructor(launch: () => Promise<Running>) {
    this.#launch = launch;
  }

  /** Resolves once it answers. Does nothing if it is running. */
  async start(): Promise<void> {
    if (!this.#child?.isRunning) this.#child = await this.#launch();
  }

  /** SIGTERM, and waits for it to end. */
  async stop(): Promise<void> {
    await this.#child?.stop();
  }

  /** SIGKILL, and waits for it to end. */
  async kill(): Promise<void> {
    await this.#child?.kill();
  }

  async restart(): Promise<void> {
    await this.stop();
    await this.start();
  }

  get isRunning(): boolean {
    return this.#child?.isRunning ?? false;
  }

  /** All that it has written, over every start. */
  log(): string {
    return this.#child ? readFileSync(this.#child.log, 'utf8') : '';
  }
}
