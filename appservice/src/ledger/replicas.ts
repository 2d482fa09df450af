import { EventEmitter } from 'node:events';
import PQueue from 'p-queue';
import type { Logger } from 'pino';
import type { InstanceId, RoomId } from '../domain/ids.ts';
import { cutConnections } from '../store/database.ts';
import { STALL_MS } from '../store/pool.ts';
import { ReplicaSession } from '../store/replicas.ts';
import type { Ledger, LedgerEvents } from './ledger.ts';

export const BEAT_SECONDS = 0.5;
/** A database that leaves a trivial statement unanswered for so long counts as gone. */
const SILENCE_MS = 8_000;

/** What replicas tell each other. It only wakes or informs, so a lost word loses nothing that was committed. */
interface Words extends LedgerEvents {
  hello: [];
  /** An instance's last socket on the sending replica has closed. */
  leaving: [InstanceId];
  /** The instance still has a socket on the sending replica. */
  staying: [InstanceId];
  /** Asks the leader to fetch a room's keys. It answers with the same id. */
  keysWanted: [id: string, RoomId];
  keysFetched: [id: string];
  /** A person has encrypted a room. */
  roomEncrypted: [];
}

/** One unbroken period in which this replica is the leader. */
export class Term {
  #sureUntil = 0;
  #ended = false;

  get ended(): boolean {
    return this.#ended;
  }

  /** Judged by this process's own clock, so that a leader that wakes from a freeze does not act. */
  get isCurrent(): boolean {
    return !this.#ended && performance.now() < this.#sureUntil;
  }

  /** PostgreSQL has answered what was asked then, so it keeps the session for its idle time after that. */
  extend(askedAt: number): void {
    this.#sureUntil = askedAt + STALL_MS;
  }

  end(): void {
    this.#ended = true;
  }
}

/**
 * The processes that share the database. Each hears what the others' ledgers announce. One of them leads: it
 * owns the relay's lanes and the periodic jobs, for as long as it holds a PostgreSQL lock.
 */
export class Replicas extends EventEmitter<{ lead: [Term] }> {
  readonly heard = new EventEmitter<Words>().setMaxListeners(0);
  readonly #ledger: Ledger;
  readonly #log: Logger;
  /** A connection takes one statement at a time. */
  readonly #turns = new PQueue({ concurrency: 1 });
  readonly #unsent: string[] = [];
  #said = 0;
  #session: ReplicaSession | null = null;
  #term: Term | null = null;
  #companyAt = -Infinity;

  constructor(ledger: Ledger, log: Logger) {
    super();
    this.#ledger = ledger;
    this.#log = log;
    for (const word of ['news', 'command', 'revoked'] as const)
      ledger.on(word, () => {
        this.tell(word);
      });
    ledger.on('outbox', (lane) => {
      if (!this.leads) this.tell('outbox', lane);
    });
    ledger.on('signal', (frame) => {
      this.tell('signal', frame);
    });
  }

  get leads(): boolean {
    return this.#term !== null;
  }

  /** A replica that is alone sends no notifications. */
  get hasPeers(): boolean {
    return performance.now() - this.#companyAt < STALL_MS;
  }

  tell<Word extends keyof Words>(word: Word, ...details: Words[Word]): void {
    if (this.hasPeers) this.#say(word, details);
  }

  /** Keeps the session, or opens a new one, and takes the lead if it is free. Calls must not overlap. */
  async beat(): Promise<void> {
    const isNew = this.#session === null;
    const session = (this.#session ??= new ReplicaSession(
      this.#ledger.config.database.url,
      this.#hear.bind(this),
      () => {
        this.#drop(session);
      },
    ));
    let askedAt = performance.now();
    const silence = setTimeout(() => {
      this.#drop(session);
      // A frozen or unplugged database closes no connection, and every request would wait for it.
      cutConnections(this.#ledger.db);
    }, SILENCE_MS);
    try {
      const { leads, replicas } = await this.#turns.add(async () => {
        if (isNew) await session.open();
        askedAt = performance.now();
        return session.beat();
      });
      if (session !== this.#session) return;
      if (replicas > 1) this.#companyAt = performance.now();
      if (isNew) this.tell('hello');
      if (leads) this.#lead(askedAt);
      else if (isNew) this.#log.info('this replica follows');
    } catch (error) {
      this.#drop(session);
      throw error;
    } finally {
      clearTimeout(silence);
    }
  }

  /** Sends the remaining notifications, and then gives up the lead. */
  async stop(): Promise<void> {
    await this.#turns.onIdle();
    this.#term?.end();
    this.#term = null;
    if (this.#session) this.#drop(this.#session);
  }

  #lead(askedAt: number): void {
    const isNew = this.#term === null;
    const term = (this.#term ??= new Term());
    term.extend(askedAt);
    if (!isNew) return;
    this.#log.info('this replica leads');
    this.emit('lead', term);
  }

  #drop(session: ReplicaSession): void {
    if (session !== this.#session) return;
    if (this.#term) this.#log.warn('this replica has lost the lead');
    this.#term?.end();
    this.#term = this.#session = null;
    session.close();
  }

  #say(word: keyof Words, details: unknown[]): void {
    // Numbered, since PostgreSQL would fold the second "typing" of start, stop, start into the first.
    if (this.#unsent.push(JSON.stringify([word, details, ++this.#said])) > 1) return;
    this.#turns
      .add(async () => {
        const texts = this.#unsent.splice(0);
        await this.#session?.say(texts);
      })
      .catch((error: unknown) => {
        this.#log.debug({ err: error }, 'the other replicas were not told');
      });
  }

  #hear(text: string): void {
    this.#companyAt = performance.now();
    try {
      const [word, details] = JSON.parse(text) as [keyof Words, Words[keyof Words]];
      this.heard.emit(word, ...details);
    } catch (error) {
      this.#log.warn({ err: error }, 'another replica was not understood');
    }
  }
}
