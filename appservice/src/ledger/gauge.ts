import type { Config } from '../config/schema.ts';
import { CommonsError } from '../domain/errors.ts';
import { type InstanceId, SYSTEM } from '../domain/ids.ts';
import type { Db } from '../store/database.ts';
import { type Depth, depths, span } from '../store/outbox.ts';

const RETRY_AFTER_SECONDS = 5;

/** Keeps the outbox within its bounds. It counts at most once for a whole batch of jobs. */
export class OutboxGauge {
  readonly #db: Db;
  readonly #limits: Config['relay'];
  #depths: Depth[] | undefined;
  #added = 0;

  constructor(db: Db, limits: Config['relay']) {
    this.#db = db;
    this.#limits = limits;
  }

  async assertRoom(lane: string, sender: InstanceId): Promise<void> {
    const { max_entries, max_entries_per_channel, max_entries_per_sender } = this.#limits;
    const tightest = Math.min(max_entries, max_entries_per_channel, max_entries_per_sender);
    if (!this.#depths && (await span(this.#db)) + this.#added < tightest) return;
    const all = (this.#depths ??= await depths(this.#db));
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
      if (counted.reduce((sum, depth) => sum + depth.count, 0) >= limit) {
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
