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
  #child: Child;

  constructor(home: Home, child: Child, relaunch: Launch) {
    this.#child = child;
    this.#watching = this.#watch(home, relaunch);
  }

  /** The current process, or the last one if none is running. */
  get child(): Child {
    return this.#child;
  }

  async stop(): Promise<void> {
    this.#stopping.abort();
    await this.#watching;
    await this.#child.stop();
  }

  async #watch(home: Home, relaunch: Launch): Promise<void> {
    const { signal } = this.#stopping;
    const { part, title } = this.#child;
    const stopped = whenAborted(signal);
    let pause = FIRST_PAUSE_S;
    const backOff = async (why: string) => {
      if (signal.aborted) return;
      announce(home, 'error', `${why}. Starting it again in ${pause} s.`, { part, pause_seconds: pause });
      await sleep(pause * 1000, null, { signal }).catch(() => null);
      pause = Math.min(pause * 2, LONGEST_PAUSE_S);
    };

    while (!signal.aborted) {
      if (this.#child.isRunning) {
        const since = performance.now();
        await Promise.race([this.#child.ended, stopped]);
        if (performance.now() - since > STEADY_MS) pause = FIRST_PAUSE_S;
        await backOff(this.#child.failure().message);
        continue;
      }
      try {
        this.#child = await relaunch(signal);
        announce(home, 'info', `Started ${title} again.`, { part });
      } catch (error) {
        await backOff(error instanceof Error ? error.message : String(error));
      }
    }
  }
}
