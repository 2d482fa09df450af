// What can be asked of a database without changing it, whichever version made it.
import { type Db, only, rows } from './database.ts';

export interface Inspection {
  major: number;
  encoding: string;
  /** Under the locale C, `lower()` and text search know only ASCII. */
  knowsLetters: boolean;
  mayCreate: boolean;
  migrations: string[];
}

export async function inspect(db: Db): Promise<Inspection> {
  const { migrated, ...facts } = only(
    await rows<Omit<Inspection, 'migrations'> & { migrated: boolean }>(
      db,
      `SELECT current_setting('server_version_num')::int / 10000 AS major,
              current_setting('server_encoding') AS encoding,
              lower('É') = 'é' AS "knowsLetters",
              coalesce(has_schema_privilege(current_schema(), 'CREATE'), false) AS "mayCreate",
              to_regclass('knex_migrations') IS NOT NULL AS migrated`,
    ),
  );
  // A user who may not make tables cannot have made that one, and may not be able to read it.
  const migrations =
    migrated && facts.mayCreate
      ? await db.table('knex_migrations').orderBy('id').pluck<string[]>('name')
      : [];
  return { ...facts, migrations };
}
