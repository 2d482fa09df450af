import { CommonsError } from '../domain/errors.ts';
import type { Committed, FeedEntry, FeedHead } from '../domain/feed.ts';
import type { InstanceId } from '../domain/ids.ts';
import { LIMITS } from '../domain/limits.ts';
import type { MessageInFull } from '../domain/present.ts';
import type { SignalFrame } from '../domain/schemas/frames.ts';
import type { Db } from '../store/database.ts';
import { entriesAfter, entriesFor, feedHead, headWithMemberships } from '../store/feed.ts';
import type { Reader } from './reader.ts';
import { assertStillHeld, cursorAt, encodeFrame, type FeedSource, render, seqOfCursor } from './render.ts';

const PAGE = 200;

/** Hands committed entries to readers. It reads each entry once for all who are up to date. */
export class Feed {
  readonly #source: FeedSource;
  readonly #db: Db;
  readonly #epoch: string;
  readonly #live = new Set<Reader>();
  /** Those that are live or being replayed. */
  readonly #following = new Map<InstanceId, Set<Reader>>();
  /** Live readers have been offered everything up to here. */
  #seq: number;

  /** This replica's one commit since the last delivery, which need not be read back. Null if there is more than that. */
  #fresh: Committed | null | undefined;

  private constructor(source: FeedSource, head: FeedHead) {
    this.#source = source;
    this.#db = source.db;
    this.#epoch = head.epoch;
    this.#seq = head.seq;
  }

  static async open(source: FeedSource): Promise<Feed> {
    return new Feed(source, await feedHead(source.db));
  }

  cursorOf(reader: Reader): string {
    return cursorAt(this.#epoch, reader.seq);
  }

  noteCommit(committed?: Committed): void {
    this.#fresh = this.#fresh === undefined && committed ? committed : null;
  }

  /** Delivers what has been committed since the last call. Calls must not overlap. */
  async deliver(): Promise<void> {
    const fresh = this.#fresh;
    this.#fresh = undefined;
    if (fresh?.entries[0]?.seq === this.#seq + 1) return this.#offer(fresh.entries, fresh.messages);
    for (let more = true; more;) {
      const entries = await entriesAfter(this.#db, this.#seq, PAGE);
      await this.#offer(entries);
      more = entries.length === PAGE;
    }
  }

  async #offer(entries: FeedEntry[], known?: MessageInFull[]): Promise<void> {
    for (const rendered of this.#live.size > 0
      ? await render(this.#source, this.#epoch, entries, known)
      : []) {
      for (const reader of this.#live) reader.offerLive(rendered);
    }
    this.#seq = entries.at(-1)?.seq ?? this.#seq;
  }

  signal(frame: SignalFrame): void {
    const wrapped = encodeFrame(frame);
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
    // Checked after the read, since the feed may have been pruned meanwhile.
    assertStillHeld(reader.seq, await feedHead(this.#db));
    for (const rendered of await render(this.#source, this.#epoch, entries)) {
      if (reader.closed) return;
      reader.offer(rendered);
      await reader.sink.drained();
    }
    if (entries.length < PAGE) reader.seq = through;
  }
}
