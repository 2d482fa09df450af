import { setTimeout as sleep } from 'node:timers/promises';
import type { Child } from './child.ts';
import type { Home } from './home.ts';
import { announce } from './logs.ts';
import { whenAborted } from './stop-signal.ts';

const FIRST_PAUSE_S = 1;
const LONGEST_PAUSE_S = 60;
/** A part that has run for this long counts as sound again. */
const STEADY_MS = 60_000;

/** Gives a child that is ready, or throws and leaves nothing running. */
export type Launch = (signal: AbortSignal) => Promise<Child>;

/** Starts a part again whenever it ends unasked. It never gives up, since nobody may be there to notice. */
export class Supervised {
  readonly #stopping = new AbortController();
  readonly #watching: Promise<void>;
  #child: Child;

  constructor(home: Home, child: Child, relaunch: Launch) {
    this.#child = child;
    this.#watching = this.#watch(home, relaunch);
  }

  /** The one that runs now, or that ran last. */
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
    const rest = async (why: string) => {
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
        await rest(this.#child.failure().message);
        continue;
      }
      try {
        this.#child = await relaunch(signal);
        announce(home, 'info', `Started ${title} again.`, { part });
      } catch (error) {
        await rest(error instanceof Error ? error.message : String(error));
      }
    }
  }
}
