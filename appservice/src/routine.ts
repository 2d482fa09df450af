import type { Logger } from 'pino';

/** Work that is done every so often, and sooner when woken. Runs never overlap, and a failed one is only logged. */
export class Routine {
  readonly #name: string;
  readonly #work: () => unknown;
  readonly #log: Logger;
  readonly #timer: NodeJS.Timeout | undefined;
  #running = false;
  #due = false;
  #stopped = false;

  constructor(name: string, seconds: number | null, work: () => unknown, log: Logger) {
    this.#name = name;
    this.#work = work;
    this.#log = log;
    this.#timer = seconds === null ? undefined : setInterval(this.wake, seconds * 1000);
  }

  readonly wake = (): void => {
    this.#due = true;
    if (!this.#running) void this.#run();
  };

  stop(): void {
    this.#stopped = true;
    clearInterval(this.#timer);
  }

  async #run(): Promise<void> {
    this.#running = true;
    while (this.#due && !this.#stopped) {
      this.#due = false;
      try {
        await this.#work();
      } catch (error) {
        this.#log.warn({ err: error }, `could not ${this.#name}`);
      }
    }
    this.#running = false;
  }
}
