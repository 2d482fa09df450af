// When a push fails, Synapse can let the next one overtake it. As its retries end, it can leave one unsent.
// Either shows as a skipped number.
import type { RoomEvent } from './codec/wire.ts';

/** Synapse waits 2 s before its first retry, so a push that is this old may be one. */
const LATE_MS = 1_500;
/** How long after the last sign of them its retries may still be going on. */
const RETRYING_MS = 30_000;

/**
 * Synapse numbers the pushes to all its appservices together, and each replica gets only some of ours.
 * So a skipped number counts only around a failure.
 */
export class PushOrder {
  #last = NaN;
  /** Whether the last one followed the one before it. */
  #inStep = false;
  #troubleAt = -Infinity;

  /** Whether a push may be missing before this one: `likely` if the numbers had been running on. */
  arrived(id: string, events: readonly RoomEvent[]): 'no' | 'maybe' | 'likely' {
    if (events.some(({ unsigned }) => Number(unsigned.age) > LATE_MS)) this.failed();
    const skips = Number(id) > this.#last + 1;
    if (!skips || performance.now() - this.#troubleAt > RETRYING_MS) return 'no';
    return this.#inStep ? 'likely' : 'maybe';
  }

  taken(id: string): void {
    this.#inStep = Number(id) === this.#last + 1;
    this.#last = Number(id);
  }

  failed(): void {
    this.#troubleAt = performance.now();
  }
}
