// Each SQL login has a schema of its own name, which holds its views and is all that it may read.
import { IS_OPEN } from '../../store/audience.ts';
import type { MakeWay, RunSql } from '../../store/migrations.ts';
import { COLUMNS, type Field } from './columns.ts';
import { type Dataset, DATASETS, LOGIN_PREFIX } from './schemas.ts';
import { HAS_FIELDS, JOINS, reportsAmong, STATES_WITHOUT_MESSAGE } from './store.ts';

/** A login's schema has one of these as its comment. */
export const SCOPES = ['public channels', 'public and private channels'] as const;

export interface Login {
  /** It holds only lower-case letters, digits and `_`, so SQL takes it as it is. */
  role: string;
  scope: (typeof SCOPES)[number];
}

/** Only what was never private text has a search vector, whether or not the Commons has a key. */
const messagesIn = ({ scope }: Login): string => `
  SELECT m.* FROM channel_messages m JOIN channels c USING (channel_id)
  WHERE m.deleted_at IS NULL AND m.delivery <> 'failed' AND m.search IS NOT NULL AND m.sealed IS NULL
    AND c.channel_type <> 'dm' AND c.metadata -> 'encrypted_at_rest' IS DISTINCT FROM 'true'
    ${scope === SCOPES[1] ? '' : `AND m.readers IS NULL AND (${IS_OPEN} OR c.is_public AND m.world_readable)`}`;

function sqlOf({ path, type }: Field): string {
  const [json, text] = ['#>', '#>>'].map((operator) => `(m.metadata ${operator} '{${path.join()}}')`) as [
    string,
    string,
  ];
  if (type === 'json') return `nullif(${json}, 'null')`;
  return type === 'text' ? text : `${text}::${type === 'integer' ? 'int' : 'float8'}`;
}

function queryOf(dataset: Dataset, login: Login): string {
  const columns = Object.entries(COLUMNS[dataset]).map(
    ([name, column]) => `${typeof column === 'string' ? column : sqlOf(column)} AS "${name}"`,
  );
  const source =
    dataset === 'states'
      ? `(${reportsAmong(messagesIn(login))} UNION ALL ${STATES_WITHOUT_MESSAGE}) m WHERE ${HAS_FIELDS}`
      : `(${messagesIn(login)}) m ${JOINS[dataset]}`;
  return `SELECT ${columns.join(', ')} FROM ${source}`;
}

export async function createViews(run: RunSql, login: Login): Promise<void> {
  const { role, scope } = login;
  const channels = `SELECT channel_id, name, channel_type, is_public, created_at, archived_at FROM channels
    WHERE channel_id IN (SELECT channel_id FROM (${messagesIn(login)}) m)`;
  const views = { ...Object.fromEntries(DATASETS.map((name) => [name, queryOf(name, login)])), channels };
  await run(`CREATE SCHEMA ${role}`);
  await run(`COMMENT ON SCHEMA ${role} IS '${scope}'`);
  // Without the barrier, a reader's own condition could run on a hidden row, and quote that row in an error.
  for (const [name, query] of Object.entries(views))
    await run(`CREATE VIEW ${role}.${name} WITH (security_barrier) AS ${query}`);
  await run(`GRANT USAGE ON SCHEMA ${role} TO ${role}`);
  await run(`GRANT SELECT ON ALL TABLES IN SCHEMA ${role} TO ${role}`);
}

/** The logins that have a schema in this database. A dump that was restored elsewhere has schemas without their roles. */
export const findLogins = (run: RunSql): Promise<(Login & { has_role: boolean })[]> =>
  run(`SELECT nspname AS role, obj_description(oid, 'pg_namespace') AS scope, to_regrole(nspname) IS NOT NULL AS has_role
    FROM pg_namespace WHERE nspname ~ '^${LOGIN_PREFIX}[a-z0-9_]+$'
      AND obj_description(oid, 'pg_namespace') IN ('${SCOPES.join("', '")}') ORDER BY 1`);

/** Ends the sessions that meet a condition on `pg_stat_activity`, and waits for them to go. */
export const endSessions = (run: RunSql, role: string, condition = 'true'): Promise<unknown> =>
  run(
    `SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE usename = '${role}' AND ${condition}`,
  );

/**
 * A view would stop a migration from changing its columns, and a reader's open transaction would hold up a migration
 * or a rebuild for as long as it lasts.
 */
export const setViewsAside: MakeWay = async (run) => {
  const logins = await findLogins(run);
  for (const { role } of logins) {
    await endSessions(run, role, 'datname = current_database() AND xact_start IS NOT NULL');
    await run(`DROP SCHEMA ${role} CASCADE`);
  }
  return async () => {
    for (const login of logins) if (login.has_role) await createViews(run, login);
  };
};
