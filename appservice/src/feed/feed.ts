import { CommonsError } from '../domain/errors.ts';
import type { FeedEntry, FeedHead } from '../domain/feed.ts';
import type { InstanceId } from '../domain/ids.ts';
import { LIMITS } from '../domain/limits.ts';
import type { SignalFrame } from '../domain/schemas/frames.ts';
import type { Db } from '../store/database.ts';
import { entriesAfter, entriesFor, feedHead, headWithMemberships } from '../store/feed.ts';
import { assertStillHeld, cursorAt, seqOfCursor } from './cursor.ts';
import type { Reader } from './reader.ts';
import { parcel, render } from './render.ts';

const PAGE = 200;

/** Hands committed entries to readers. It reads each entry once for all who are up to date. */
export class Feed {
  readonly #db: Db;
  readonly #epoch: string;
  readonly #live = new Set<Reader>();
  /** Those that are live or being replayed. */
  readonly #following = new Map<InstanceId, Set<Reader>>();
  /** Live readers have been offered everything up to here. */
  #seq: number;

  /** What this replica's ledger has committed since the last delivery, so that it need not be read back. */
  #fresh: FeedEntry[] = [];

  #isBehind = false;

  private constructor(db: Db, head: FeedHead) {
    this.#db = db;
    this.#epoch = head.epoch;
    this.#seq = head.seq;
  }

  static async open(db: Db): Promise<Feed> {
    return new Feed(db, await feedHead(db));
  }

  cursorOf(reader: Reader): string {
    return cursorAt(this.#epoch, reader.seq);
  }

  /** Without entries, the table has some that only reading it will bring. */
  foretell(entries?: FeedEntry[]): void {
    if (entries && this.#fresh.length < PAGE) this.#fresh = this.#fresh.concat(entries);
    else this.#isBehind = true;
  }

  /** Delivers what has been committed since the last call. Calls must not overlap. */
  async deliver(): Promise<void> {
    const isBehind = this.#isBehind;
    this.#isBehind = false;
    for (let more = true; more;) {
      const fresh = this.#fresh.splice(0).filter(({ seq }) => seq > this.#seq);
      const isWhole =
        fresh.length > 0 && fresh.length < PAGE && fresh.at(-1)?.seq === this.#seq + fresh.length;
      const entries = isWhole && !isBehind ? fresh : await entriesAfter(this.#db, this.#seq, PAGE);
      for (const rendered of this.#live.size > 0 ? await render(this.#db, this.#epoch, entries) : []) {
        for (const reader of this.#live) reader.offerLive(rendered);
      }
      this.#seq = entries.at(-1)?.seq ?? this.#seq;
      more = entries.length === PAGE;
    }
  }

  signal(frame: SignalFrame): void {
    const wrapped = parcel(frame);
    for (const reader of this.#live) reader.offerSignal(wrapped);
  }

  /** Replays from a cursor, or from now, and then keeps the reader up to date. `placed` runs before any frame. */
  async follow(reader: Reader, since: string | null, placed?: () => void): Promise<void> {
    if (reader.closed) return;
    const own = this.#following.get(reader.instanceId) ?? new Set();
    if (own.size >= LIMITS.listeners) {
      throw new CommonsError(
        'rate_limited',
        `You have ${LIMITS.listeners} sockets, streams and waiting requests open, which is the limit. Close some.`,
        1,
      );
    }
    this.#following.set(reader.instanceId, own.add(reader));
    try {
      await this.#catchUp(reader, since, placed);
    } catch (error) {
      this.unfollow(reader);
      throw error;
    }
  }

  async #catchUp(reader: Reader, since: string | null, placed?: () => void): Promise<void> {
    let head = await this.#readHead(reader);
    reader.seq = since === null ? head.seq : seqOfCursor(since, head);
    placed?.();
    for (;;) {
      while (reader.seq < head.seq && !reader.closed) await this.#replayPage(reader, head.seq);
      if (reader.closed) return;
      // No await lies between this test and joining, so no entry can pass unseen.
      if (reader.seq >= this.#seq) break;
      head = await this.#readHead(reader);
    }
    this.#live.add(reader);
  }

  unfollow(reader: Reader): void {
    reader.closed = true;
    this.#live.delete(reader);
    const own = this.#following.get(reader.instanceId);
    if (own?.delete(reader) && own.size === 0) this.#following.delete(reader.instanceId);
  }

  async #readHead(reader: Reader): Promise<FeedHead> {
    const [head, memberships] = await headWithMemberships(this.#db, reader.instanceId);
    reader.memberships = memberships;
    return head;
  }

  async #replayPage(reader: Reader, through: number): Promise<void> {
    const who = { instanceId: reader.instanceId, channels: [...reader.memberships.keys()] };
    const entries = await entriesFor(this.#db, who, { after: reader.seq, through, limit: PAGE });
    // Asked after the read, since retention may have been at work in between.
    assertStillHeld(reader.seq, await feedHead(this.#db));
    for (const rendered of await render(this.#db, this.#epoch, entries)) {
      if (reader.closed) return;
      reader.offer(rendered);
      await reader.outlet.drained();
    }
    if (entries.length < PAGE) reader.seq = through;
  }
}
