import type { Knex } from 'knex';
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
import * as sharedOffers from '../../../schema/migrations/011_shared_offers.ts';
import * as patternMarks from '../../../schema/migrations/012_pattern_marks.ts';
import { StartError } from '../config/start-error.ts';
import type { Db } from './database.ts';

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
  '011_shared_offers': sharedOffers,
  '012_pattern_marks': patternMarks,
});

/** The key of the advisory lock that whoever migrates holds. */
export const MIGRATION_LOCK = "hashtext('commons migrations')";

export const MIGRATION_NAMES = MIGRATIONS.map(([name]) => name);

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
  await db.shared.knex.withUserParams({}).transaction(async (trx) => {
    await trx.raw(`SELECT pg_advisory_xact_lock(${MIGRATION_LOCK})`);
    await trx.migrate.latest({ migrationSource });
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
