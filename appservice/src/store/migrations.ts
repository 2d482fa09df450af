import { readdirSync } from 'node:fs';
import type { Knex } from 'knex';
import { StartError } from '../config/start-error.ts';
import type { Db } from './database.ts';

/** Each file in `schema/migrations` is one. The names have no extension, as in every released database. */
export const MIGRATION_NAMES = readdirSync(new URL('../../../schema/migrations', import.meta.url))
  .flatMap((file) => /^(\d{3}_\w+)\.ts$/.exec(file)?.[1] ?? [])
  .toSorted();

/** The key of the advisory lock that whoever migrates holds. */
export const MIGRATION_LOCK = "hashtext('commons migrations')";

/** Runs one statement that has no parameters, and returns its rows. */
export type RunSql = <Row>(sql: string) => Promise<Row[]>;

/** Takes down what would stand in a migration's way, such as views. It returns the function that puts that back. */
export type MakeWay = (run: RunSql) => Promise<() => Promise<void>>;

export async function migrate(db: Db, preparations: MakeWay[] = []): Promise<void> {
  const migrationSource: Knex.MigrationSource<string> = {
    getMigrations: () => Promise.resolve(MIGRATION_NAMES),
    getMigrationName: (name) => name,
    getMigration: async (name) => ({
      // The package's build bundles every file that this path can name.
      up: ((await import(`../../../schema/migrations/${name}.ts`)) as Knex.Migration).up,
      down: () => Promise.reject(new Error(`${name} cannot be undone. Restore a backup instead.`)),
    }),
  };
  // In one transaction with knex's own lock row, so that a crash cannot leave that row locked.
  // On a copy of the config, since knex's migrator turns off the opening of sealed rows and leaves it off.
  await db.shared.knex.withUserParams({}).transaction(async (trx) => {
    await trx.raw(`SELECT pg_advisory_xact_lock(${MIGRATION_LOCK})`);
    const run: RunSql = async (sql) => (await trx.raw<{ rows: never[] }>(sql)).rows;
    const putBack = [];
    for (const makeWay of preparations) putBack.push(await makeWay(run));
    await trx.migrate.latest({ migrationSource });
    for (const step of putBack) await step();
  });
}

/** The first of a database's migrations that this release does not have. */
export const unknownAmong = (applied: readonly string[]): string | undefined =>
  applied.find((name) => !MIGRATION_NAMES.includes(name));

export function assertSchemaNotNewer(applied: readonly string[]): void {
  const unknown = unknownAmong(applied);
  if (unknown === undefined) return;
  throw new StartError(
    `the database is from a newer Commons, which has the migration ${unknown}; ` +
      'install that version or a later one, or `commons restore` the backup from before the upgrade',
  );
}
