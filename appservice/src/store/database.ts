import knex, { type Knex } from 'knex';
import type pg from 'pg';
import type { Audience } from '../domain/model.ts';
import { Keyring, type Keys } from './keyring.ts';
import { noteIfDisconnected, Pool } from './pool.ts';
import { type Sealing, SEALINGS, unsealResult } from './sealing.ts';

/** What all the handles on one database share. */
interface Shared {
  /** Builds queries, and runs them on `pools.general` unless they belong to a transaction. */
  knex: Knex;
  pools: { general: Pool; prepared: Pool };
  keyring: Keyring;
  /** What features add to a message that is read in full: a field's name, and its SQL. */
  messageFields: [string, string][];
  /** The tables with private rows: the core's, and those that features add. */
  sealings: Record<string, Sealing>;
}

export interface Transaction {
  client: pg.PoolClient;
  hasEnded: boolean;
  /** Only the ledger's transactions have one. See statements.ts. */
  batch?: { cache: Map<string, Promise<unknown>>; failure?: Error };
}

/** Knex's names for the queries that it knows to be reads. */
const READS = ['select', 'first', 'pluck'];

/** A handle on the database, or on one transaction. */
export class Db {
  readonly shared: Shared;
  readonly transaction: Transaction | null;
  /** Narrows what its agent can read through this handle. `readableChannels` applies it. */
  readonly audience: Audience | null;

  constructor(shared: Shared, transaction: Transaction | null, audience: Audience | null = null) {
    this.shared = shared;
    this.transaction = transaction;
    this.audience = audience;
  }

  withAudience(audience: Audience | null): Db {
    return audience === this.audience ? this : new Db(this.shared, this.transaction, audience);
  }

  get keyring(): Keyring {
    return this.shared.keyring;
  }

  withFeatures({ messageFields, sealings }: Pick<Shared, 'messageFields' | 'sealings'>): Db {
    const shared = { ...this.shared, messageFields, sealings: { ...SEALINGS, ...sealings } };
    return new Db(shared, this.transaction, this.audience);
  }

  /** Starts a query on a table, or on a subquery that has a name. */
  table<Row extends object = Record<string, unknown>>(name: string | Knex.QueryBuilder) {
    const query = this.shared.knex<Row>(name);
    this.#bind(query);
    return query;
  }

  raw<Result>(sql: string, bindings: readonly Knex.RawBinding[] | Knex.ValueDict = []): Knex.Raw<Result> {
    const query = this.shared.knex.raw<Result>(sql, bindings);
    this.#bind(query);
    return query;
  }

  /** Has a query run in this handle's transaction. One that may write empties the batch's cache. */
  #bind(query: Knex.QueryBuilder | Knex.Raw): void {
    const { transaction } = this;
    if (!transaction) return;
    void query.connection(transaction.client).on('query', ({ method }: Knex.Sql) => {
      assertOpen(transaction);
      if (!READS.includes(method)) transaction.batch?.cache.clear();
    });
  }
}

/** Once a transaction has ended, its connection is someone else's. */
export function assertOpen({ hasEnded }: Transaction): void {
  if (hasEnded) throw new Error('A statement came after its transaction had ended.');
}

/** Compiling a plan takes longer than any of our queries. */
const SETTINGS = 'SET jit = off';

/**
 * A prepared statement keeps its plan. One that was planned while its table was empty, as the outbox usually is,
 * would scan the whole table once it has filled. So prepared statements have connections that prefer indexes.
 */
const SETTINGS_FOR_PREPARED = `${SETTINGS}; SET enable_seqscan = off`;

export function openDatabase(url: string, keys: Keys, warn: (message: string) => void): Db {
  const pools = { general: new Pool(url, SETTINGS), prepared: new Pool(url, SETTINGS_FOR_PREPARED) };
  const keyring = new Keyring(keys);
  const report = (message: unknown) => {
    warn(String(message));
  };
  const builder = knex({
    client: 'pg',
    connectionPool: pools.general,
    // Otherwise an error's message quotes the query's values, and people's text would reach the log.
    compileSqlOnError: false,
    log: { warn: report, error: report },
    postProcessResponse: (result: unknown) => unsealResult(keyring, result),
  });
  builder.on('query-error', noteIfDisconnected);
  return new Db({ knex: builder, pools, keyring, messageFields: [], sealings: SEALINGS }, null);
}

/** Fails every statement that is under way. */
export function cutConnections({ shared }: Db): void {
  for (const pool of Object.values(shared.pools)) pool.cut();
}

export async function closeDatabase({ shared }: Db): Promise<void> {
  await Promise.all(Object.values(shared.pools).map((pool) => pool.end()));
}

type Binding = string | number | boolean | Date | null | readonly string[];

export async function rows<Row>(
  db: Db,
  sql: string,
  bindings: readonly Binding[] | Record<string, Binding> = [],
): Promise<Row[]> {
  return (await db.raw<{ rows: Row[] }>(sql, bindings as Knex.ValueDict)).rows;
}

/** The row of a statement that always returns one. */
export function only<Row>([row]: readonly Row[]): Row {
  if (row === undefined) throw new Error('A statement that always returns a row returned none.');
  return row;
}

/** A transaction outside the ledger. `mode` follows `BEGIN`. */
export async function transaction<Result>(
  db: Db,
  work: (trx: Db) => Promise<Result>,
  mode = '',
): Promise<Result> {
  const open = { client: await db.shared.pools.general.connect(), hasEnded: false };
  const trx = new Db(db.shared, open, db.audience);
  try {
    await rows(trx, `BEGIN ${mode}`);
    const result = await work(trx);
    await rows(trx, 'COMMIT');
    return result;
  } catch (error) {
    await rows(trx, 'ROLLBACK').catch(() => open.client.connection.stream.destroy());
    throw error;
  } finally {
    open.hasEnded = true;
    open.client.release();
  }
}

export const ping = (db: Db): Promise<unknown> => rows(db, 'SELECT 1');
