import { StartError } from '../config/start-error.ts';
import { MIGRATION_NAMES } from './database.ts';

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
