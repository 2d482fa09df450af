// The short way to PostgreSQL, for the statements that every message needs. They are prepared once, and go around
// the query builder. Within a batch they are also pipelined, and what they have read is remembered.
import type { Knex } from 'knex';
import pg from 'pg';
import { gather } from '../domain/gather.ts';
import type { Db } from './database.ts';

interface Pool {
  acquireConnection(): Promise<pg.Client>;
  releaseConnection(client: pg.Client): unknown;
  postProcessResponse(rows: unknown[]): unknown[];
  on(event: 'query', listener: (query: Knex.Sql) => void): unknown;
}

interface Batch {
  client: pg.Client;
  memory: Map<string, Promise<unknown>>;
  /** That of the first write which failed with nobody waiting for it. */
  failure?: Error;
}

/** A write that nobody waited for has failed, so nothing of its batch is committed. */
export class LateFailure extends Error {
  declare readonly cause: Error;
}

const batches = new WeakMap<Db, Batch>();
/** Only its name is sent once a statement is prepared, and the fault suite knows a commit by that. */
const names = new Map([['COMMIT', 'COMMIT']]);
const STALE_PLAN = '0A000';

function send(client: pg.Client, text: string, values: unknown[]): Promise<pg.QueryResult> {
  if (!names.has(text)) names.set(text, `s${names.size}`);
  const { stream } = client.connection;
  gather(stream);
  return client.query({ name: names.get(text), text, values }).catch((error: unknown) => {
    if (!(error instanceof pg.DatabaseError && error.code === STALE_PLAN)) throw error;
    // A newer replica has migrated a table, and this connection's statements no longer fit it.
    stream.destroy();
    throw new Error('Connection ended for a change of schema', { cause: error });
  });
}

/** The text takes `$1`, and comes from a fixed set: each one stays prepared for as long as its connection lasts. */
export async function prepared<Row>(db: Db, text: string, values: unknown[] = []): Promise<Row[]> {
  const pool = db.client as Pool;
  const batch = batches.get(db);
  const client = batch?.client ?? (await pool.acquireConnection());
  try {
    return pool.postProcessResponse((await send(client, text, values)).rows) as Row[];
  } finally {
    if (!batch) pool.releaseConnection(client);
  }
}

export const preparedRow = async <Row>(db: Db, text: string, values: unknown[]): Promise<Row | null> =>
  (await prepared<Row>(db, text, values))[0] ?? null;

/** For a built query whose planning would take longer than its work. Its text must not vary with its values. */
export function planned<Row>(db: Db, query: Knex.QueryBuilder): Promise<Row[]> {
  const { sql, bindings } = query.toSQL().toNative();
  return prepared(db, sql, [...bindings]);
}

/** A write that a batch does not wait for. It must not change what is `remembered`, unless it also calls `amend`. */
export async function write(db: Db, text: string, values: unknown[] = []): Promise<void> {
  const batch = batches.get(db);
  if (!batch) await prepared(db, text, values);
  else send(batch.client, text, values).catch((error: unknown) => (batch.failure ??= error as Error));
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

/** Reads once in a batch, until a statement of the query builder writes anything. */
export function remembered<Value>(db: Db, key: string, read: () => Promise<Value>): Promise<Value> {
  const memory = batches.get(db)?.memory;
  const value = (memory?.get(key) as Promise<Value> | undefined) ?? read();
  memory?.set(key, value);
  return value;
}

/** Brings what is remembered under a key into line with a `write`, or with null forgets it. */
export function amend<Value>(db: Db, key: string, change: ((value: Value) => Value) | null): void {
  const memory = batches.get(db)?.memory;
  const value = memory?.get(key) as Promise<Value> | undefined;
  if (!value || !change) return void memory?.delete(key);
  const changed = value.then(change);
  // If the read has failed, whoever asked for it hears of that.
  changed.catch(() => undefined);
  memory?.set(key, changed);
}

export const savepoint = (db: Db): Promise<void> => write(db, 'SAVEPOINT job');

export async function rollBackToSavepoint(db: Db): Promise<void> {
  batches.get(db)?.memory.clear();
  await prepared(db, 'ROLLBACK TO job');
  // The failed write may have been an earlier job's, or the cause of this one's error.
  const failure = batches.get(db)?.failure;
  if (failure) throw failure;
}

const views = new WeakMap<pg.Client, Db>();

/** The query builder on one connection. Knex's own transactions make one each time, and wait for their BEGIN. */
function viewOf(db: Db, client: pg.Client): Db {
  const known = views.get(client);
  if (known) return known;
  const view: Db = db.withUserParams(db.userParams);
  const pool = view.client as Pool;
  pool.acquireConnection = () =>
    batches.has(view) ? Promise.resolve(client) : Promise.reject(new Error('The batch has ended.'));
  pool.releaseConnection = () => undefined;
  pool.on('query', ({ sql }) => {
    if (!/^select/i.test(sql)) batches.get(view)?.memory.clear();
  });
  views.set(client, view);
  return view;
}

/** A transaction whose rows nobody else changes meanwhile, which the ledger's lock sees to. */
export async function inBatch<Result>(db: Db, work: (trx: Db) => Promise<Result>): Promise<Result> {
  const pool = db.client as Pool;
  const client = await pool.acquireConnection();
  const trx = viewOf(db, client);
  const batch: Batch = { client, memory: new Map() };
  batches.set(trx, batch);
  try {
    await write(trx, 'BEGIN');
    const result = await work(trx).finally(() => batches.delete(trx));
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
    pool.releaseConnection(client);
  }
}
