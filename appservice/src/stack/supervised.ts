import { setTimeout as sleep } from 'node:timers/promises';
import type { Child } from './child.ts';
import type { Home } from './home.ts';
import { announce } from './logs.ts';
import { whenAborted } from './stop-signal.ts';

const FIRST_PAUSE_S = 1;
const LONGEST_PAUSE_S = 60;
/** Once a part has run for this long, the pause before its next restart is short again. */
const STEADY_MS = 60_000;

/** Returns a child that is ready. If it throws, it leaves nothing running. */
export type Launch = (signal: AbortSignal) => Promise<Child>;

/** Restarts a part whenever it ends unexpectedly. It never gives up, because nobody may be watching. */
export class Supervised {
  readonly #stopping = new AbortController();
  readonly #watching: Promise<void>;
  readonly #attempt = Promise.withResolvers<undefined>();
  /** Resolves once the part has been ready, has failed to start, or has been stopped. */
  readonly attempted = this.#attempt.promise;
  #child: Child | undefined;

  /** Without a child, it starts the part itself, and a failure to do so is handled like a crash. */
  constructor(home: Home, launch: Launch, child?: Child) {
    this.#child = child;
    this.#watching = this.#watch(home, launch);
  }

  /** A part that is being started again does not get it. */
  signal(name: NodeJS.Signals): void {
    this.#child?.signal(name);
  }

  async stop(): Promise<void> {
    this.#stopping.abort();
    await this.#watching;
    await this.#child?.stop();
  }

  async #watch(home: Home, launch: Launch): Promise<void> {
    const { signal } = this.#stopping;
    const stopped = whenAborted(signal);
    let pause = FIRST_PAUSE_S;
    const backOff = async (why: string) => {
      if (signal.aborted) return;
      const part = this.#child?.part;
      announce(home, 'error', `${why}. Starting it again in ${pause} s.`, { part, pause_seconds: pause });
      await sleep(pause * 1000, null, { signal }).catch(() => null);
      pause = Math.min(pause * 2, LONGEST_PAUSE_S);
    };

    while (!signal.aborted) {
      if (this.#child?.isRunning) {
        this.#attempt.resolve(undefined);
        const since = performance.now();
        await Promise.race([this.#child.ended, stopped]);
        if (performance.now() - since > STEADY_MS) pause = FIRST_PAUSE_S;
        await backOff(this.#child.failure().message);
        continue;
      }
      try {
        const again = this.#child ? ' again' : '';
        this.#child = await launch(signal);
        announce(home, 'info', `Started ${this.#child.title}${again}.`, { part: this.#child.part });
      } catch (error) {
        this.#attempt.resolve(undefined);
        await backOff(error instanceof Error ? error.message : String(error));
      }
    }
    this.#attempt.resolve(undefined);
  }
}
