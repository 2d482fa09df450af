import knex, { type Knex } from 'knex';
import pg from 'pg';
import * as chat from '../../../schema/migrations/001_chat.ts';
import * as ledger from '../../../schema/migrations/002_ledger.ts';
import * as agents from '../../../schema/migrations/003_agents.ts';
import * as federation from '../../../schema/migrations/004_federation.ts';
import * as sealing from '../../../schema/migrations/005_sealing.ts';
import * as administration from '../../../schema/migrations/006_administration.ts';
import * as counts from '../../../schema/migrations/007_counts.ts';
import * as privacy from '../../../schema/migrations/008_privacy.ts';
import * as unread from '../../../schema/migrations/009_unread.ts';
import * as files from '../../../schema/migrations/010_files.ts';
import { CommonsError } from '../domain/errors.ts';
import { type Keys, MissingKey } from './keyring.ts';
import { sealingWith } from './sealing.ts';

/** The pool, or a transaction. */
export type Db = Knex;

// Listed by a name without an extension, so that the source and the built package share one history.
const MIGRATIONS = Object.entries({
  '001_chat': chat,
  '002_ledger': ledger,
  '003_agents': agents,
  '004_federation': federation,
  '005_sealing': sealing,
  '006_administration': administration,
  '007_counts': counts,
  '008_privacy': privacy,
  '009_unread': unread,
  '010_files': files,
});

/** The key of the advisory lock that whoever migrates holds. */
export const MIGRATION_LOCK = "hashtext('commons migrations')";

export const MIGRATION_NAMES = MIGRATIONS.map(([name]) => name);

export const CONNECT_MS = 5_000;
/** A replica that is silent for so long loses the ledger's lock and the lead, so that it cannot hold up the rest. */
export const STALL_MS = 4_000;
const IDLE_TRANSACTION_MS = 30_000;

/** A prepared statement keeps its plan, and one made for a table that was empty then would read all of it later. */
const PLANNING = 'SET enable_seqscan = off; SET jit = off';

/** A statement may be sent before the one ahead of it is answered. */
const PIPELINED: Pick<pg.ClientConfig, 'pipeline'> = { pipeline: true };

const connections = new WeakMap<Db, Set<pg.Client>>();

export function openDatabase(url: string, keys: Keys, warn: (message: string) => void): Db {
  const types = new pg.TypeOverrides();
  types.setTypeParser(pg.types.builtins.INT8, Number);
  const report = (message: unknown) => {
    warn(String(message));
  };
  const open = new Set<pg.Client>();
  const afterCreate = (client: pg.Client, done: (error?: Error) => void) => {
    open.add(client.once('end', () => open.delete(client)));
    client.query(PLANNING, done);
  };
  const db = knex({
    client: 'pg',
    connection: {
      connectionString: url,
      types: types as Knex.PgCustomTypesConfig,
      ...PIPELINED,
      connectionTimeoutMillis: CONNECT_MS,
      idle_in_transaction_session_timeout: IDLE_TRANSACTION_MS,
    },
    pool: { min: 0, max: 10, afterCreate },
    acquireConnectionTimeout: 10_000,
    // Otherwise an error's message quotes the query's values, and people's text would reach the log.
    compileSqlOnError: false,
    log: { warn: report, error: report },
    ...sealingWith(keys),
  });
  connections.set(db, open);
  return db;
}

/** Fails every statement that is under way. The pool makes new connections. */
export function cutConnections(db: Db): void {
  for (const client of connections.get(db) ?? []) client.connection.stream.destroy();
}

export async function migrate(db: Db): Promise<void> {
  const migrationSource: Knex.MigrationSource<(typeof MIGRATIONS)[number]> = {
    getMigrations: () => Promise.resolve(MIGRATIONS),
    getMigrationName: ([name]) => name,
    getMigration: ([name, { up }]) =>
      Promise.resolve({
        up,
        down: () => Promise.reject(new Error(`${name} cannot be undone. Restore a backup instead.`)),
      }),
  };
  // In one transaction with knex's own lock row, so that a crash cannot leave that row locked.
  // On a copy of the config, since knex's migrator turns off the opening of sealed rows and leaves it off.
  await db.withUserParams({}).transaction(async (trx) => {
    await trx.raw(`SELECT pg_advisory_xact_lock(${MIGRATION_LOCK})`);
    await trx.migrate.latest({ migrationSource });
  });
}

/** Whether an error is the database being away or overloaded, so that the same work may succeed later. */
export function isOutage(error: unknown): boolean {
  if (error instanceof pg.DatabaseError) return /^(08|25(?!P02)|28|3D|40|53|55|57|58)/.test(error.code ?? '');
  if (!(error instanceof Error) || error instanceof CommonsError) return false;
  return (
    error instanceof AggregateError ||
    error instanceof MissingKey ||
    'syscall' in error ||
    error.name === 'KnexTimeoutError' ||
    /connection (terminated|error|ended)|not queryable|timeout expired|unable to acquire/i.test(error.message)
  );
}

type Binding = string | number | boolean | Date | null | readonly string[];

export async function rows<Row>(db: Db, sql: string, bindings: readonly Binding[] = []): Promise<Row[]> {
  return (await db.raw<{ rows: Row[] }>(sql, bindings as Knex.RawBinding[])).rows;
}

/** The row of a statement that always returns one. */
export function only<Row>([row]: readonly Row[]): Row {
  if (row === undefined) throw new Error('A statement that always returns a row returned none.');
  return row;
}

export const transaction = <Result>(db: Db, work: (trx: Db) => Promise<Result>): Promise<Result> =>
  db.transaction(work);

export const ping = (db: Db): Promise<unknown> => rows(db, 'SELECT 1');
export const closeDatabase = (db: Db): Promise<void> => db.destroy();
