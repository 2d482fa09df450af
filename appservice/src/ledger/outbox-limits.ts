import type { Config } from '../config/schema.ts';
import { CommonsError } from '../domain/errors.ts';
import { type InstanceId, SYSTEM } from '../domain/ids.ts';
import type { Db } from '../store/database.ts';
import { type Depth, depths, span } from '../store/outbox.ts';

const RETRY_AFTER_SECONDS = 5;

const total = (some: Depth[]): number => some.reduce((sum, depth) => sum + depth.count, 0);

/** The most entries that any one lane, or payer, has. */
const deepest = (all: Depth[], by: 'lane' | 'payer_id'): number =>
  Map.groupBy(all, (depth) => depth[by])
    .values()
    .reduce((most, group) => Math.max(most, total(group)), 0);

/** Keeps the outbox within its bounds. It counts only when one may be near, and then once for a whole batch of jobs. */
export class OutboxLimits {
  readonly #limits: Config['relay'];
  /** By the last count, no bound can be reached before an entry has this id, whichever replica adds them. */
  #clearUntil = 0;
  #depths: Depth[] | undefined;
  #added = 0;

  constructor(limits: Config['relay']) {
    this.#limits = limits;
  }

  beginBatch(): void {
    this.#depths = undefined;
    this.#added = 0;
  }

  async assertRoom(db: Db, lane: string, sender: InstanceId): Promise<void> {
    const { max_entries, max_entries_per_channel, max_entries_per_sender } = this.#limits;
    if (!this.#depths) {
      const { first, last } = await span(db);
      const tightest = Math.min(max_entries, max_entries_per_channel, max_entries_per_sender);
      if (last + this.#added < Math.max(first - 1 + tightest, this.#clearUntil)) return;
      this.#depths = await depths(db);
      this.#clearUntil =
        last +
        Math.min(
          max_entries - total(this.#depths),
          max_entries_per_channel - deepest(this.#depths, 'lane'),
          max_entries_per_sender - deepest(this.#depths, 'payer_id'),
        );
    }
    const all = this.#depths;
    // The bot speaks for everyone, so it has no bound of its own.
    const bounds: [string, number, Depth[]][] = [
      [
        'of yours',
        max_entries_per_sender,
        all.filter((depth) => depth.payer_id === sender && sender !== SYSTEM),
      ],
      ['in this channel', max_entries_per_channel, all.filter((depth) => depth.lane === lane)],
      ['in all', max_entries, all],
    ];
    for (const [whose, limit, counted] of bounds) {
      if (total(counted) >= limit) {
        throw new CommonsError(
          'rate_limited',
          `${limit} events ${whose} are waiting for the homeserver, which is the limit. Try again shortly.`,
          RETRY_AFTER_SECONDS,
        );
      }
    }
  }

  added(lane: string, sender: InstanceId): void {
    this.#added++;
    this.#depths?.push({ lane, payer_id: sender, count: 1 });
  }
}
