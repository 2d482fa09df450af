// When a push fails, Synapse can let the next one overtake it. As its retries end, it can leave one unsent.
// Either shows as a skipped number.

/** Synapse waits 2 s before its first retry, so a push that is this old may be one. */
const LATE_MS = 1_500;
/** How long Synapse may go on retrying after the last sign of a failed push. */
const RETRYING_MS = 30_000;

/**
 * Synapse numbers the pushes to all its appservices together, and each replica gets only some of ours.
 * So a skipped number counts only if the push before it came around a failure.
 */
export class PushOrder {
  #last = { number: NaN, at: 0 };
  #troubleAt = -Infinity;

  /** Whether a push may be missing before this one, whose oldest event has that age. */
  skips(id: string, ageMs: number, now = performance.now()): boolean {
    if (ageMs > LATE_MS) this.failed(now);
    return Number(id) > this.#last.number + 1 && this.#last.at - this.#troubleAt < RETRYING_MS;
  }

  taken(id: string, now = performance.now()): void {
    this.#last = { number: Number(id), at: now };
  }

  failed(now = performance.now()): void {
    this.#troubleAt = now;
  }
}
