// Keeps a `MessageIndex` equal to the database. Triggers log every change to a message, whoever makes it, and this
// reads that log before each search. So a search sees all that was committed before it began, on any replica.
import PQueue from 'p-queue';
import { searchedText } from '../../domain/words.ts';
import type { Db } from '../../store/database.ts';
import { MessageIndex } from './message-index.ts';
import { passagesOf } from './passages.ts';
import * as store from './store.ts';
import { VectorIndex } from './vector-index.ts';

const READ_AT_ONCE = { messages: 1_000, vectors: 2_000 };
/** A batch ends with the message that takes it to so many passages. */
const PASSAGES_PER_BATCH = 32;

/** The words of so many messages take a few seconds to read, which is as long as a search should wait. */
const WORTH_WAITING_FOR = 50_000;

export type Batch = (store.Embeddable & { passages: string[] })[];

function* slices(ids: store.Row[] | null, size: number): Generator<store.Row[]> {
  for (let at = 0; ids && at < ids.length; at += size) yield ids.slice(at, at + size);
}

export class LiveIndex {
  readonly #db: Db;
  /** Reads take turns, so that an older one cannot overwrite a newer. */
  readonly #turns = new PQueue({ concurrency: 1 });
  #index = new MessageIndex();
  #read: { snapshot: string; at: number } | null = null;
  /** The row up to which stored vectors have been read, until all have. */
  #vectorsRead: store.Row | null = null;
  /** Tried in this round of the backlog, so that a message that cannot be embedded now holds up no other. */
  readonly #tried = new Set<store.Row>();

  constructor(db: Db) {
    this.#db = db;
  }

  /** Whether a search would have to wait long, because the words of a long history are still to be read. */
  async isFarFromReady(): Promise<boolean> {
    return this.#read === null && (await store.newestRow(this.#db)) > WORTH_WAITING_FOR;
  }

  get isReadingVectors(): boolean {
    return this.#vectorsRead !== null;
  }

  /**
   * Brings the words up to date, reads some more of the model's stored vectors, and then lets `use` see the index.
   * With no model it keeps the vectors that it has.
   */
  current<Result>(model: string | null, use: (index: MessageIndex) => Result): Promise<Result> {
    return this.#turns.add(async () => {
      await this.#follow();
      if (model !== null && this.#index.vectors?.model !== model) {
        this.#index.vectors = new VectorIndex(model);
        this.#vectorsRead = 0;
      }
      await this.#readVectors();
      return use(this.#index);
    });
  }

  /** The next messages to embed, newest first. Null ends a round. */
  async nextBatch(model: string): Promise<Batch | null> {
    const waiting = await this.current(model, (index) =>
      this.isReadingVectors ? null : index.waiting(PASSAGES_PER_BATCH, this.#tried),
    );
    if (waiting === null) return [];
    if (waiting.length === 0) {
      this.#tried.clear();
      return null;
    }
    for (const row of waiting) this.#tried.add(row);
    const batch: Batch = [];
    let count = 0;
    for (const { id, version, direct, ...text } of await store.textsToEmbed(this.#db, waiting)) {
      if (count >= PASSAGES_PER_BATCH) {
        this.#tried.delete(id);
        continue;
      }
      const passages = passagesOf(searchedText(text));
      count += passages.length;
      batch.push({ id, version, direct, passages });
    }
    return batch;
  }

  async #follow(): Promise<void> {
    const at = Date.now();
    const read = this.#read;
    const isRecent = read && at - read.at < (store.CHANGES_KEPT_MINUTES / 2) * 60_000;
    const changes =
      isRecent && !this.#index.isWasteful && (await store.changesSince(this.#db, read.snapshot));
    if (!changes || changes.went_back) return this.#readAll();

    const index = this.#index;
    for (const rows of slices(changes.messages, READ_AT_ONCE.messages)) {
      const found = await store.messagesAmong(this.#db, rows);
      for (const row of rows) index.remove(row);
      for (const message of found) index.put(message);
    }
    for (const rows of slices(changes.vectors, READ_AT_ONCE.vectors)) {
      const found = index.vectors ? await store.vectorsAmong(this.#db, index.vectors.model, rows) : [];
      for (const { message, vectors } of found) {
        index.putVectors(message, vectors);
        this.#tried.delete(message);
      }
    }
    this.#read = { snapshot: changes.snapshot, at };
  }

  async #readAll(): Promise<void> {
    [this.#index, this.#read, this.#vectorsRead] = [new MessageIndex(), null, null];
    const read = { at: Date.now(), snapshot: await store.currentSnapshot(this.#db) };
    for (let more = true; more;) {
      const found = await store.messagesAfter(this.#db, this.#index.newest, READ_AT_ONCE.messages);
      for (const message of found) this.#index.put(message);
      more = found.length === READ_AT_ONCE.messages;
    }
    this.#read = read;
  }

  async #readVectors(): Promise<void> {
    const { vectors } = this.#index;
    if (!vectors || this.#vectorsRead === null) return;
    const found = await store.vectorsAfter(this.#db, vectors.model, this.#vectorsRead, READ_AT_ONCE.vectors);
    for (const one of found) this.#index.putVectors(one.message, one.vectors);
    this.#vectorsRead = found.length < READ_AT_ONCE.vectors ? null : (found.at(-1)?.message ?? null);
  }
}
