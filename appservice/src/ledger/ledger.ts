import { EventEmitter } from 'node:events';
import type { Config } from '../config/schema.ts';
import { type Committed, type FeedEntry, messagesOf } from '../domain/feed.ts';
import type { InstanceId } from '../domain/ids.ts';
import type { Names } from '../domain/names.ts';
import type { Relayed } from '../domain/outbox.ts';
import type { SignalFrame } from '../domain/schemas/frames.ts';
import { type Trust, trustIn } from '../domain/trust.ts';
import type { Features } from '../feature.ts';
import { appendAudit } from '../store/audit.ts';
import type { Db } from '../store/database.ts';
import { appendFeed, lockFeed } from '../store/feed.ts';
import { messagesInFull } from '../store/history.ts';
import { isOutage } from '../store/pool.ts';
import { inBatch, LateFailure, rollBackToSavepoint, savepoint } from '../store/statements.ts';
import { Health } from './health.ts';
import { OutboxLimits } from './outbox-limits.ts';
import { Tx } from './tx.ts';

/** Below PostgreSQL's 64 subtransactions, past which every other session slows down. */
const MAX_BATCH = 32;
/** The feed reads more entries than this for itself, a page at a time. */
const MAX_HANDED_TO_FEED = 200;

/** Starts the reads that a job is going to make, so that those of a whole batch share one round trip. */
export type Prefetch = (db: Db) => Promise<unknown>[];

interface Job {
  askedAt: number;
  prefetch: Prefetch | undefined;
  /** Does the work, and returns a function that answers the caller after the commit. */
  run: (tx: Tx) => Promise<() => void>;
  reject: (error: unknown) => void;
}

interface Outcome {
  done: Tx[];
  answers: (() => void)[];
  committed: Promise<Committed | undefined> | undefined;
}

export interface LedgerEvents {
  /** The feed has grown. Other replicas get this event without the entries. */
  news: [Committed?];
  /** A lane of the outbox has grown. */
  outbox: [lane: string];
  /** An entry has left the outbox. Other replicas are not told. */
  relayed: [Relayed];
  /** A person's command waits for the bot. */
  command: [];
  /** A token is no longer valid. */
  revoked: [];
  /** Presence, typing or a read marker: for whoever is listening, and never replayed. */
  signal: [SignalFrame];
}

/**
 * The one writer. Jobs run one at a time under the feed's lock, so none can race another or deadlock,
 * in this process or any other. Jobs that arrive together share a commit, each behind a savepoint.
 */
export class Ledger extends EventEmitter<LedgerEvents> {
  readonly db: Db;
  readonly config: Config;
  readonly names: Names;
  readonly features: Features;
  readonly health = new Health();
  readonly #waiting: Job[] = [];
  readonly #outboxLimits: OutboxLimits;
  #draining = false;
  /** When the oldest job of the batch under way was asked for. */
  #oldestAt = 0;
  /** How many of the next jobs must each run in a transaction of their own. */
  #alone = 0;

  /** How far an instance's server is trusted. */
  readonly trustOf = (id: InstanceId): Trust =>
    trustIn(this.names.serverOf(id), this.names.server, this.config.federation);

  constructor(db: Db, config: Config, names: Names, features: Features) {
    super();
    this.features = features;
    this.db = db.withFeatures({
      messageFields: features.flatMap((feature) => Object.entries(feature.messageFields ?? {})),
      sealings: Object.fromEntries(features.flatMap((feature) => Object.entries(feature.sealings ?? {}))),
    });
    this.config = config;
    this.names = names;
    this.#outboxLimits = new OutboxLimits(config.relay);
  }

  /** Resolves once the job's work is committed. A job waits for nothing but `tx.db`, and may be run again if it was not committed. */
  write<Result>(work: (tx: Tx) => Promise<Result>, prefetch?: Prefetch): Promise<Result> {
    return new Promise((resolve, reject) => {
      const run = async (tx: Tx) => resolve.bind(null, await work(tx));
      this.#waiting.push({ askedAt: performance.now(), prefetch, run, reject });
      if (!this.#draining) void this.#drain();
    });
  }

  /** How long the oldest unfinished job has waited. */
  get waitingMs(): number {
    return this.#draining ? performance.now() - this.#oldestAt : 0;
  }

  async #drain(): Promise<void> {
    this.#draining = true;
    for (let oldest; (oldest = this.#waiting[0]);) {
      this.#oldestAt = oldest.askedAt;
      await this.#commit(this.#waiting.splice(0, this.#alone-- > 0 ? 1 : MAX_BATCH));
      const seconds = this.waitingMs / 1000;
      if (seconds > this.config.health.slow_seconds)
        this.health.note('writes_slow', `One took ${seconds.toFixed(1)} s.`, 60);
    }
    this.#draining = false;
  }

  async #commit(jobs: Job[]): Promise<void> {
    try {
      const { done, answers, committed } = await inBatch(this.db, (db) => this.#runAll(db, jobs));
      const news = await committed;
      for (const answer of answers) answer();
      this.#announce(done, news);
    } catch (thrown) {
      const error = thrown instanceof LateFailure ? thrown.cause : thrown;
      if (isOutage(error)) {
        // The waiting jobs are rejected too, since they would fail in the same way.
        for (const job of [...jobs, ...this.#waiting.splice(0)]) job.reject(error);
      } else if (thrown instanceof LateFailure && jobs.length > 1) {
        // Only one job is to blame, and running each alone finds it.
        this.#waiting.unshift(...jobs);
        this.#alone = jobs.length;
      } else {
        for (const job of jobs) job.reject(error);
      }
    }
  }

  async #runAll(db: Db, jobs: Job[]): Promise<Outcome> {
    const [head] = await Promise.all([
      lockFeed(db),
      Promise.allSettled(jobs.flatMap((job) => job.prefetch?.(db) ?? [])),
    ]);
    const { config, names, features, health } = this;
    const outboxLimits = this.#outboxLimits;
    outboxLimits.beginBatch();
    const entries: FeedEntry[] = [];
    const done: Tx[] = [];
    const answers: (() => void)[] = [];
    for (const job of jobs) {
      const tx = new Tx(
        { db, config, names, features, health, trustOf: this.trustOf, outboxLimits },
        head + entries.length,
      );
      if (jobs.length > 1) await savepoint(db);
      try {
        answers.push(await job.run(tx));
      } catch (error) {
        if (jobs.length === 1 || isOutage(error)) throw error;
        await rollBackToSavepoint(db);
        // Even a refusal waits for the commit, since it may rest on what an earlier job wrote.
        answers.push(job.reject.bind(null, error));
        continue;
      }
      for (const entry of tx.entries) entries.push(entry);
      done.push(tx);
    }
    await appendFeed(db, entries);
    await appendAudit(
      db,
      done.flatMap((tx) => tx.audit),
    );
    // Read along with the commit, which spares the feed a round trip.
    const reading =
      entries.length <= MAX_HANDED_TO_FEED ? messagesInFull(db, messagesOf(entries)) : undefined;
    const committed = reading?.then(
      (messages) => ({ entries, messages }),
      () => undefined,
    );
    return { done, answers, committed };
  }

  #announce(done: Tx[], committed: Committed | undefined): void {
    if (done.some((tx) => tx.entries.length > 0)) this.emit('news', committed);
    if (done.some((tx) => tx.hasCommand)) this.emit('command');
    if (done.some((tx) => tx.hasRevoked)) this.emit('revoked');
    for (const lane of new Set(done.flatMap((tx) => [...tx.lanes]))) this.emit('outbox', lane);
    for (const one of done.flatMap((tx) => tx.relayed)) this.emit('relayed', one);
    for (const frame of done.flatMap((tx) => tx.signals)) this.emit('signal', frame);
  }
}
