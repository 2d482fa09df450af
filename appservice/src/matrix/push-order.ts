// When a push fails, Synapse can let the next one overtake it. As its retries end, it can leave one unsent.
// Either shows as a skipped number.

/** Synapse waits 2 s before its first retry, so a push that is this old may be one. */
const LATE_MS = 1_500;
/** How long Synapse may go on retrying after the last sign of a failed push. */
const RETRYING_MS = 30_000;

/**
 * Synapse numbers the pushes to all its appservices together, and each replica gets only some of ours.
 * So a skipped number counts only if the push before it came around a failure.
 *
 * A skip has rooms read, which makes the next push late. That must not count as another failure, or it would never end.
 */
export class PushOrder {
  /** How many skips there have been since the present trouble began. */
  recentSkips = 0;
  #last = { number: NaN, at: 0 };
  #troubleAt = -Infinity;
  /** When the present unbroken run of late pushes began. */
  #lateSince: number | null = null;
  #skippedAt: number | null = null;
  /** The recent times in which we kept a push waiting because of a skip. */
  #holds: { from: number; to: number }[] = [];

  /** Whether a push may be missing before this one, whose oldest event has that age. */
  skips(id: string, ageMs: number, now = performance.now()): boolean {
    const isLate = ageMs > LATE_MS;
    // Lateness that goes on is a slow Synapse, or another replica's reading. If it was a long backlog of retries,
    // a push can be left behind where it ends, so that one place is still checked.
    const isChronic = now - (this.#lateSince ?? now) >= RETRYING_MS;
    this.#lateSince = isLate ? (this.#lateSince ?? now) : null;
    if (!isChronic && ageMs - this.#heldSince(now - ageMs) > LATE_MS) this.failed(now);

    const isInTrouble = this.#last.at - this.#troubleAt < RETRYING_MS;
    const skips = Number(id) > this.#last.number + 1 && (isInTrouble || (isChronic && !isLate));
    this.recentSkips = (isInTrouble ? this.recentSkips : 0) + Number(skips);
    this.#skippedAt = skips ? now : null;
    return skips;
  }

  taken(id: string, now = performance.now()): void {
    this.#last = { number: Number(id), at: now };
    this.#holds = this.#holds.filter(({ to }) => now - to < RETRYING_MS);
    if (this.#skippedAt !== null) this.#holds.push({ from: this.#skippedAt, to: now });
    this.#skippedAt = null;
  }

  failed(now = performance.now()): void {
    this.#troubleAt = now;
  }

  #heldSince(time: number): number {
    return this.#holds.reduce((sum, { from, to }) => sum + Math.max(0, to - Math.max(from, time)), 0);
  }
}
