// Which lanes may have a request in flight.
import { isHousekeeping, isRemoteLane, type OutboxEntry } from '../../domain/outbox.ts';

/** Another server can keep a request waiting for a minute, so its lanes have slots of their own. */
export type Rank = 'people' | 'messages' | 'housekeeping' | 'remote';

const SLOTS: Record<Rank, number> = { people: 8, messages: 8, housekeeping: 4, remote: 8 };
const GIVES_WAY_TO: Record<Rank, Rank[]> = {
  people: [],
  messages: ['people'],
  housekeeping: ['people', 'messages'],
  remote: [],
};
/** Synapse shares its time among all requests in flight, so a rank gives way by making fewer. It keeps these, and never starves. */
const SLOTS_WHILE_GIVING_WAY = 2;
/** Counted from the start of a turn, so that it bridges the gap to the lane's next one, and a request that hangs slows nobody. */
const GIVE_WAY_MS = 1_000;

export function rankOf({ lane, awaited, operation }: OutboxEntry): Rank {
  if (isRemoteLane(lane)) return 'remote';
  if (awaited) return 'people';
  return isHousekeeping(operation) ? 'housekeeping' : 'messages';
}

interface Queue {
  /** In the order in which they asked. */
  waiting: Set<string>;
  running: Set<string>;
  lastBegan: number;
}

/** Lanes of one rank take turns, an entry at a time, so a busy one cannot starve a quiet one. */
export class Turns {
  readonly #queues = new Map<Rank, Queue>(
    (Object.keys(SLOTS) as Rank[]).map((rank) => [
      rank,
      { waiting: new Set(), running: new Set(), lastBegan: -Infinity },
    ]),
  );
  readonly #onTurn: (lane: string) => void;
  #timer: NodeJS.Timeout | undefined;

  constructor(onTurn: (lane: string) => void) {
    this.#onTurn = onTurn;
  }

  /** Returns whether it is the lane's turn. Otherwise the lane waits for `onTurn`, and may ask again with another rank. */
  ask(lane: string, rank: Rank): boolean {
    if (this.#isRunning(lane)) return true;
    for (const [other, { waiting }] of this.#queues) {
      if (other === rank) waiting.add(lane);
      else waiting.delete(lane);
    }
    this.#grant();
    return this.#isRunning(lane);
  }

  /** Ends the lane's turn, or its wait for one. */
  leave(lane: string): void {
    for (const { waiting, running } of this.#queues.values()) {
      waiting.delete(lane);
      running.delete(lane);
    }
    this.#grant();
  }

  #isRunning(lane: string): boolean {
    return this.#queues.values().some(({ running }) => running.has(lane));
  }

  #grant(): void {
    const now = performance.now();
    const isBusy = (rank: Rank) => now - (this.#queues.get(rank)?.lastBegan ?? -Infinity) < GIVE_WAY_MS;
    for (const [rank, queue] of this.#queues) {
      const givesWay = GIVES_WAY_TO[rank].some(isBusy);
      for (const lane of queue.waiting) {
        if (queue.running.size >= (givesWay ? SLOTS_WHILE_GIVING_WAY : SLOTS[rank])) break;
        queue.waiting.delete(lane);
        queue.running.add(lane);
        queue.lastBegan = now;
        this.#onTurn(lane);
      }
      // If the requests in flight hang, nothing else would give the rank its slots back.
      if (givesWay && queue.waiting.size > 0 && !this.#timer) {
        this.#timer = setTimeout(() => {
          this.#timer = undefined;
          this.#grant();
        }, GIVE_WAY_MS).unref();
      }
    }
  }
}
