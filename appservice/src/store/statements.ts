// The fast way to PostgreSQL, for the statements that every message needs. They are prepared once, and skip the query
// builder. In a batch, which is a transaction of the ledger, writes are pipelined and some reads are cached.
//
// Any write through `db.table` or `rows` empties that cache, so ordinary code need not think of it. A write through
// this file leaves the cache alone, and must call `updateCache` if it changes a row that is read with `cached`.
import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Knex } from 'knex';
import pg from 'pg';
import { corkForThisTick } from '../domain/cork.ts';
import { assertOpen, Db, type Transaction } from './database.ts';
import { noteIfDisconnected, noteOutage } from './pool.ts';
import { unsealResult } from './sealing.ts';

/** A write that nobody waited for has failed, so nothing of its batch is committed. */
export class LateFailure extends Error {
  declare readonly cause: Error;
}

/** Only its name is sent once a statement is prepared, and the fault suite knows a commit by that. */
const names = new Map([['COMMIT', 'COMMIT']]);

const STALE_PLAN = '0A000';

function send(client: pg.PoolClient, text: string, values: unknown[]): Promise<pg.QueryResult> {
  if (!names.has(text)) names.set(text, `s${names.size}`);
  const { stream } = client.connection;
  corkForThisTick(stream);
  return client.query({ name: names.get(text), text, values }).catch((error: unknown) => {
    if (!(error instanceof pg.DatabaseError && error.code === STALE_PLAN)) throw noteIfDisconnected(error);
    // A newer replica has migrated a table, and this connection's statements no longer fit it.
    stream.destroy();
    throw noteOutage(error);
  });
}

/** The text takes `$1`, and comes from a fixed set: each one stays prepared for as long as its connection lasts. */
export async function prepared<Row>(db: Db, text: string, values: unknown[] = []): Promise<Row[]> {
  const { transaction } = db;
  if (transaction) assertOpen(transaction);
  const client = transaction?.client ?? (await db.shared.pools.prepared.connect());
  try {
    return unsealResult(db.keyring, (await send(client, text, values)).rows) as Row[];
  } finally {
    if (!transaction) client.release();
  }
}

export const preparedRow = async <Row>(db: Db, text: string, values: unknown[]): Promise<Row | null> =>
  (await prepared<Row>(db, text, values))[0] ?? null;

/** For a built query whose planning would take longer than its work. Its text must not vary with its values. */
export function planned<Row>(db: Db, query: Knex.QueryBuilder): Promise<Row[]> {
  const { sql, bindings } = query.toSQL().toNative();
  return prepared(db, sql, [...bindings]);
}

/** A batch does not wait for this write. If it fails, the batch fails with a `LateFailure`. */
export async function write(db: Db, text: string, values: unknown[] = []): Promise<void> {
  const batch = db.transaction?.batch;
  if (!db.transaction || !batch) {
    await prepared(db, text, values);
    return;
  }
  assertOpen(db.transaction);
  send(db.transaction.client, text, values).catch((error: unknown) => (batch.failure ??= error as Error));
}

/** The columns that a row gives, their placeholders, and their values. */
export function columnsOf(row: object): { columns: string; places: string; values: unknown[] } {
  const given = Object.entries(row as Record<string, unknown>).filter(([, value]) => value !== undefined);
  return {
    columns: given.map(([column]) => column).join(', '),
    places: given.map((_, index) => `$${index + 1}`).join(', '),
    values: given.map(([, value]) => value),
  };
}

/** In a batch, a key is read once. That is sound because nobody else writes while the batch has the ledger's lock. */
export function cached<Value>(db: Db, key: string, read: () => Promise<Value>): Promise<Value> {
  const cache = db.transaction?.batch?.cache;
  const value = (cache?.get(key) as Promise<Value> | undefined) ?? read();
  cache?.set(key, value);
  return value;
}

/** Makes the same change to a cached value that a `write` makes to its row. With null, the value is dropped. */
export function updateCache<Value>(db: Db, key: string, change: ((value: Value) => Value) | null): void {
  const cache = db.transaction?.batch?.cache;
  const value = cache?.get(key) as Promise<Value> | undefined;
  if (!value || !change) return void cache?.delete(key);
  const changed = value.then(change);
  // If the read has failed, whoever asked for it hears of that.
  changed.catch(() => undefined);
  cache?.set(key, changed);
}

export const savepoint = (db: Db): Promise<void> => write(db, 'SAVEPOINT job');

export async function rollBackToSavepoint(db: Db): Promise<void> {
  const batch = db.transaction?.batch;
  batch?.cache.clear();
  await prepared(db, 'ROLLBACK TO job');
  // The failed write may have been an earlier job's, or the cause of this one's error.
  if (batch?.failure) throw batch.failure;
}

/** Runs a batch. `work` must begin by taking the ledger's lock. */
export async function inBatch<Result>(db: Db, work: (trx: Db) => Promise<Result>): Promise<Result> {
  const client = await db.shared.pools.prepared.connect();
  const batch: Transaction['batch'] = { cache: new Map() };
  const transaction = { client, batch, hasEnded: false };
  const trx = new Db(db.shared, transaction);
  try {
    await write(trx, 'BEGIN');
    const result = await work(trx).finally(() => (transaction.hasEnded = true));
    // After a failed statement, even one whose error a job caught, COMMIT gives no error but rolls back.
    const { command } = await send(client, 'COMMIT', []);
    if (command !== 'COMMIT') throw (batch.failure ??= new Error('A statement of the batch failed.'));
    // Only a value that could not even be sent gets here. The rest is committed, so nothing may run again.
    const unsent = batch.failure;
    batch.failure = undefined;
    if (unsent) throw unsent;
    return result;
  } catch (error) {
    await send(client, 'ROLLBACK', []).catch(() => client.connection.stream.destroy());
    throw batch.failure ? new LateFailure('A write of the batch failed.', { cause: batch.failure }) : error;
  } finally {
    client.release();
  }
}

interface Round {
  keys: Set<string>;
  found: Promise<Map<string, unknown[]>>;
}

const openRounds = new WeakMap<Db, Map<string, Round>>();

/**
 * Reads the rows of one key. All who ask in the same turn of the event loop share a statement, which takes
 * their keys as `$1` and names each row's as `key`. It is sent after they asked, so nobody's answer is stale.
 */
export async function lookUp<Row>(db: Db, text: string, key: string): Promise<Row[]> {
  const rounds = openRounds.get(db) ?? new Map<string, Round>();
  openRounds.set(db, rounds);
  let round = rounds.get(text);
  if (!round) {
    const keys = new Set<string>();
    const found = nextTurn().then(async () => {
      rounds.delete(text);
      return Map.groupBy(await prepared<{ key: string }>(db, text, [[...keys]]), (row) => row.key);
    });
    rounds.set(text, (round = { keys, found }));
  }
  round.keys.add(key);
  return ((await round.found).get(key) ?? []) as Row[];
}
