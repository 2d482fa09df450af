import { setTimeout as sleep } from 'node:timers/promises';
import { DEFAULT_CHANNELS } from '../../domain/ids.ts';
import { isRemoteLane, type OutboxEntry, type Receipt } from '../../domain/outbox.ts';
import { confirm, fail } from '../../ledger/delivery.ts';
import type { Term } from '../../ledger/replicas.ts';
import { busyLanes, countAttempt, headOfLane } from '../../store/outbox.ts';
import { isOutage } from '../../store/pool.ts';
import { Impossible, isFinal, isWorkerAway, Refusal, Unreachable } from '../faults.ts';
import type { HomeserverWatch } from '../watch.ts';
import type { RelayParts } from './job.ts';
import { sendEntry } from './operations.ts';
import { rankOf, Turns } from './turns.ts';

/** How often an entry may go wrong while the homeserver is healthy. */
const ATTEMPTS = 5;
const PAUSE_MS = 500;
const LONGEST_PAUSE_MS = 30_000;
const DEFAULT_ROOM_PAUSE_MS = 2_000;
/** How long an entry waits for another server, or for a worker of ours, that is away. */
const PATIENCE_MS = 24 * 3_600_000;

/** What went wrong, in words for the entry's sender. */
function reasonFor(error: unknown): string {
  if (error instanceof Refusal || error instanceof Impossible) return error.message;
  if (!(error instanceof Unreachable)) return 'the Commons could not send it';
  return `the connection was lost each time it was sent (${error.detail}), although the homeserver answers other requests; check any proxy or firewall before it`;
}

/** Sends the outbox to Matrix: in order within a lane, and lanes side by side. */
export class Relay {
  readonly #parts: RelayParts;
  readonly #watch: HomeserverWatch;
  readonly #term: Term;
  readonly #turns = new Turns((lane) => this.#waiting.get(lane)?.());
  /** The lanes that are looking for a turn, each with the function that has it look again. */
  readonly #waiting = new Map<string, () => void>();
  /** The lanes that are running, each with whether it has grown since it was last read. */
  readonly #lanes = new Map<string, boolean>();
  /** For a lane, the message that Matrix has taken and the ledger is yet to record. The next need not wait for that. */
  readonly #confirming = new Map<string, { id: number; pause: Promise<number> }>();
  #stopped = false;

  constructor(parts: RelayParts, watch: HomeserverWatch, term: Term) {
    this.#term = term;
    this.#parts = parts;
    this.#watch = watch;
  }

  wake(lane: string): void {
    const running = this.#lanes.has(lane);
    this.#lanes.set(lane, true);
    // A person may now be waiting for it, which changes its rank.
    this.#waiting.get(lane)?.();
    if (!running) void this.#run(lane);
  }

  /** Finds what an earlier process left, or a commit whose answer was lost. */
  async wakeAll(): Promise<void> {
    for (const lane of await busyLanes(this.#parts.ledger.db)) if (!this.#waiting.has(lane)) this.wake(lane);
  }

  /** What is in flight stays in the outbox, and is safe to send again. */
  stop(): void {
    this.#stopped = true;
  }

  get #isOver(): boolean {
    return this.#stopped || this.#term.ended;
  }

  async #run(lane: string): Promise<void> {
    while (this.#lanes.get(lane) && !this.#isOver) {
      await this.#watch.whenUp();
      try {
        const pause = await this.#step(lane).finally(() => {
          this.#turns.leave(lane);
        });
        if (pause > 0) await sleep(pause);
      } catch (error) {
        this.#parts.log.warn({ err: error, lane }, 'a lane is held up');
        this.#lanes.set(lane, true);
        await sleep(PAUSE_MS * 2);
      }
    }
    this.#lanes.delete(lane);
  }

  /** The lane's next entry, once it has a turn. `after` is the message that is still being recorded. */
  async #next(lane: string, after?: number): Promise<OutboxEntry | null> {
    try {
      for (;;) {
        const woken = new Promise<void>((resolve) => this.#waiting.set(lane, resolve));
        this.#lanes.set(lane, after !== undefined);
        const entry = this.#isOver ? null : await headOfLane(this.#parts.ledger.db, lane, after);
        if (!entry || (after !== undefined && !entry.stands_alone)) return null;
        if (this.#turns.ask(lane, rankOf(entry))) return entry;
        await woken;
      }
    } finally {
      this.#waiting.delete(lane);
    }
  }

  /** Returns how long the lane is to rest, in milliseconds. */
  async #step(lane: string): Promise<number> {
    const ahead = this.#confirming.get(lane);
    this.#confirming.delete(lane);
    const entry = await this.#next(lane, ahead?.id);
    if (!entry) return ahead?.pause ?? 0;
    this.#lanes.set(lane, true);

    let receipt: Receipt | null;
    try {
      receipt = await sendEntry(this.#parts, entry);
    } catch (error) {
      return Math.max((await ahead?.pause) ?? 0, await this.#afterFault(entry, error));
    }
    // An entry that cannot be recorded uses up its attempts too, or it would hold its lane for ever.
    const pause = this.#confirm(entry, receipt).catch((error: unknown) => this.#afterFault(entry, error));
    pause.catch(() => undefined);
    const heldUp = (await ahead?.pause) ?? 0;
    if (heldUp > 0 || entry.operation.op !== 'message') return Math.max(heldUp, await pause);
    this.#confirming.set(lane, { id: entry.id, pause });
    return 0;
  }

  async #confirm(entry: OutboxEntry, receipt: Receipt | null): Promise<number> {
    const { ledger, catchUp } = this.#parts;
    const wasPending = await ledger.write((tx) => confirm(tx, entry, receipt));
    // Nothing is pushed of a room before we are in it. And an entry cancelled in flight may have landed.
    const { op } = entry.operation;
    if (
      op === 'open_room' ||
      op === 'enter_room' ||
      (!wasPending && entry.state_key !== null && op !== 'state')
    ) {
      catchUp.request(entry.channel_id);
    }
    return 0;
  }

  async #afterFault(entry: OutboxEntry, error: unknown): Promise<number> {
    const { ledger, catchUp, log } = this.#parts;
    if (!(error instanceof Refusal || error instanceof Unreachable) && isOutage(error)) throw error;
    if (!this.#term.isCurrent) return PAUSE_MS;
    // An error counts against the entry only while the homeserver is healthy. Otherwise the entry waits.
    if (!(await this.#watch.check()) || (error instanceof Refusal && error.status === 429)) {
      return Math.min((error instanceof Refusal && error.retryAfterMs) || PAUSE_MS, 60_000);
    }
    const { op } = entry.operation;
    // Nothing works without these rooms, and nothing would ask for them again once the cause is mended.
    if (op === 'open_room' && DEFAULT_CHANNELS.includes(entry.channel_id)) {
      log.error({ err: error, channel_id: entry.channel_id }, 'a default room cannot be made');
      return DEFAULT_ROOM_PAUSE_MS;
    }
    const needsOtherServer = isRemoteLane(entry.lane) || op === 'enter_room';
    const isPatient =
      (needsOtherServer || isWorkerAway(error)) && Date.now() - entry.created_at.getTime() < PATIENCE_MS;
    const reason = reasonFor(error);
    const about = { err: error, op, channel_id: entry.channel_id, sender_id: entry.sender_id };
    if (!isFinal(error) && (isPatient || entry.attempts + 1 < ATTEMPTS)) {
      if (entry.attempts === 0) log.warn(about, 'an entry will be tried again');
      await countAttempt(ledger.db, entry.id, reason);
      return Math.min(PAUSE_MS * 2 ** entry.attempts, LONGEST_PAUSE_MS);
    }
    log.warn(about, 'an entry failed');
    await ledger.write((tx) => fail(tx, entry, reason));
    // A refusal often means that the mirror is out of date, so the room is read again.
    catchUp.request(entry.channel_id);
    return 0;
  }
}
