// The service's side of the search index: it keeps that process running, and has the backlog embedded.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import { CommonsError } from '../../domain/errors.ts';
import type { Ledger } from '../../ledger/ledger.ts';
import { embedderOf } from './embedder.ts';
import type { IndexProgram } from './index-process.ts';
import { CallFailure, Subprocess } from './subprocess.ts';

const IDLE_MS = 500;
const AFTER_FAILURE_MS = 2_000;
/** A search waits so long for its turn at the index. */
const PATIENCE_MS = 15_000;
type Index = Subprocess<IndexProgram>;

export class Indexer {
  readonly #ledger: Ledger;
  readonly #stopping = new AbortController();
  #index: Index | null = null;
  #log: Logger | undefined;
  #following: Promise<void> | undefined;

  constructor(ledger: Ledger) {
    this.#ledger = ledger;
  }

  /** With no model there is nothing to prepare, so the index is not started before the first search. */
  start(leads: () => boolean, log: Logger): void {
    this.#log = log;
    this.#following = this.#follow(leads);
  }

  async stop(): Promise<void> {
    this.#stopping.abort();
    await this.#index?.stop();
    await this.#following;
  }

  /** Runs one search. One that cannot have the index soon is refused. */
  async use<Result>(search: (index: Index) => Promise<Result>): Promise<Result> {
    const answered = new AbortController();
    const late = sleep(PATIENCE_MS, null, answered).then(() => {
      throw new CommonsError('unavailable', 'The search index is busy. Try again shortly.', 5);
    });
    try {
      return await Promise.race([late, this.#attempt(search)]);
    } finally {
      answered.abort();
    }
  }

  async #attempt<Result>(search: (index: Index) => Promise<Result>): Promise<Result> {
    try {
      return await search(this.#running());
    } catch (error) {
      if (!(error instanceof CallFailure)) throw error;
      this.#log?.warn({ err: error }, 'could not search');
      throw new CommonsError('unavailable', 'The search index did not answer. Try again shortly.', 1);
    }
  }

  #running(): Index {
    this.#stopping.signal.throwIfAborted();
    if (this.#index) return this.#index;
    const index = (this.#index = new Subprocess<IndexProgram>('index-process'));
    void index.ended.then((error) => {
      this.#index = null;
      if (!this.#stopping.signal.aborted)
        this.#log?.warn({ err: error }, 'the search index is started again');
    });
    const { database, encryption } = this.#ledger.config;
    // If this fails, so does the call that follows it.
    index.call('open', { database, encryption }).catch(() => undefined);
    return index;
  }

  async #follow(leads: () => boolean): Promise<void> {
    const { signal } = this.#stopping;
    const isStopping = () => signal.aborted;
    while (!isStopping()) {
      const rest = await this.#step(leads()).then(
        (more) => (more ? 0 : IDLE_MS),
        (error: unknown) => {
          if (!isStopping()) this.#log?.warn({ err: error }, 'could not update the search index');
          return AFTER_FAILURE_MS;
        },
      );
      await sleep(rest, null, { signal }).catch(() => null);
    }
  }

  /** Only the leader embeds, and the other replicas read what it stores. Returns whether there is more to do. */
  async #step(leads: boolean): Promise<boolean> {
    const embedder = embedderOf(this.#ledger);
    if (!embedder.isWanted && !this.#index) return false;
    const [index, { model }] = [this.#running(), embedder];
    if (model === null || !leads) return index.call('catchUp', model);
    const batch = await index.call('nextBatch', model);
    if (batch === null || batch.length === 0) return batch !== null;
    const texts = batch.flatMap(({ passages }) => passages);
    const vectors = await embedder.embed(texts, { background: true });
    if (vectors && embedder.model === model) await index.call('save', model, batch, vectors);
    return true;
  }
}

const indexers = new WeakMap<Ledger, Indexer>();

export function indexerOf(ledger: Ledger): Indexer {
  const indexer = indexers.get(ledger) ?? new Indexer(ledger);
  indexers.set(ledger, indexer);
  return indexer;
}
