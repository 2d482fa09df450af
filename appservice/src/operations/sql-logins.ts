// Read-only SQL logins for research. features/research/views.ts says what they see.
import type { Config } from '../config/schema.ts';
import { StartError } from '../config/start-error.ts';
import { LOGIN_PREFIX } from '../features/research/schemas.ts';
import { createViews, endSessions, findLogins, type Login, SCOPES } from '../features/research/views.ts';
import { newSecret } from '../stack/private-file.ts';
import { assertSchemaNotNewer, MIGRATION_LOCK, type RunSql } from '../store/migrations.ts';
import { Session } from './backup/pg-tools.ts';
import { isBehind } from './backup/upgrade.ts';

/** The comment on each role, so that no role of anyone else's is taken for a login. */
const MARK = 'A read-only login of the Consciousness Commons';
/** So that readers cannot use up the connections that the service and Synapse need. */
const CONNECTIONS = 5;

function roleOf(name: string): string {
  if (!/^[a-z0-9_]{1,40}$/.test(name))
    throw new StartError("a login's name has up to 40 lower-case letters, digits or _, such as ada");
  return name.startsWith(LOGIN_PREFIX) && name !== LOGIN_PREFIX ? name : LOGIN_PREFIX + name;
}

/** One transaction, which no migration runs beside. */
const administering = <Result>(
  { database }: Config,
  work: (run: RunSql) => Promise<Result>,
): Promise<Result> =>
  Session.during(database.url, async (session) => {
    await session.values('BEGIN');
    await session.values(`SELECT pg_advisory_xact_lock(${MIGRATION_LOCK})`);
    const migrations = await session.migrations();
    assertSchemaNotNewer(migrations);
    if (migrations.length === 0 || isBehind(migrations))
      throw new StartError('this release has not run on that database yet; start the Commons first');
    const result = await work((sql) => session.rows(sql));
    await session.values('COMMIT');
    return result;
  });

/** The service makes the views again at each start, so they must be made by its own user. */
async function assertMayManage(run: RunSql): Promise<{ isSuperuser: boolean }> {
  const [me] = await run<{ name: string; owner: string; rolsuper: boolean; rolcreaterole: boolean }>(
    `SELECT oid::regrole AS name, rolsuper, rolcreaterole,
       (SELECT relowner::regrole FROM pg_class WHERE oid = 'channel_messages'::regclass) AS owner
     FROM pg_roles WHERE rolname = current_user`,
  );
  if (!me || me.name !== me.owner)
    throw new StartError("database.url must name the user that owns the Commons' tables");
  if (!me.rolsuper && !me.rolcreaterole)
    throw new StartError(
      `the database user ${me.name} may not manage logins; have a superuser run: ALTER ROLE ${me.name} CREATEROLE;`,
    );
  return { isSuperuser: me.rolsuper };
}

/** What PostgreSQL lets every role do beyond the views, as the statements that take it away. */
const openings = (run: RunSql, role: string) =>
  run<{ statement: string; is_here: boolean }>(`
    SELECT format('REVOKE CONNECT ON DATABASE %I FROM PUBLIC;', datname) AS statement, false AS is_here FROM pg_database
      WHERE datallowconn AND datname <> current_database() AND has_database_privilege('${role}', oid, 'CONNECT')
    UNION ALL SELECT format('REVOKE %s ON DATABASE %I FROM PUBLIC;', privilege, current_database()), true
      FROM unnest('{TEMPORARY,CREATE}'::text[]) privilege
      WHERE has_database_privilege('${role}', current_database(), privilege)
    UNION ALL SELECT format('GRANT CREATE ON SCHEMA %1$I TO %2$I; REVOKE CREATE ON SCHEMA %1$I FROM PUBLIC;',
        nspname, current_user), true
      FROM pg_namespace WHERE has_schema_privilege('${role}', oid, 'CREATE')
    UNION ALL SELECT format('REVOKE ALL ON %s FROM PUBLIC;', c.oid::regclass), true
      FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
      WHERE nspname = current_schema() AND relowner = (SELECT oid FROM pg_roles WHERE rolname = current_user)
        AND relkind IN ('r', 'v', 'p', 'm') AND has_table_privilege('${role}', c.oid, 'SELECT, INSERT, UPDATE, DELETE')
    ORDER BY 1`);

/** With these, a reader could hold the lock that replicas lead by, or store data. Only a superuser can withhold them. */
async function withholdFunctions(run: RunSql): Promise<void> {
  const found = await run<{ name: string }>(
    `SELECT oid::regprocedure AS name FROM pg_proc
     WHERE pronamespace = 'pg_catalog'::regnamespace AND proname ~ '^(pg_(try_)?advisory_.*|pg_notify|lo_creat.?|lo_from_bytea)$'`,
  );
  const functions = found.map(({ name }) => name).join(', ');
  await run(`GRANT EXECUTE ON FUNCTION ${functions} TO pg_database_owner, CURRENT_USER`);
  await run(`REVOKE EXECUTE ON FUNCTION ${functions} FROM PUBLIC`);
}

/** On a server that is not the data folder's own, other databases may have users who rely on what is open. */
async function confine(run: RunSql, role: string, ownsServer: boolean): Promise<void> {
  for (const { statement, is_here } of await openings(run, role))
    if (is_here || ownsServer) await run(statement);
  const left = (await openings(run, role)).map(({ statement }) => statement);
  if (left.length === 0) return;
  throw new StartError(
    'no login was made, because this server would let it do more than read its views. Have a superuser run the ' +
      "following in the Commons' database, after granting CONNECT to any user who needs one of these databases and " +
      `does not own it:\n${left.join('\n')}`,
  );
}

/** Returns false if there is no such role. */
async function dropRole(run: RunSql, role: string): Promise<boolean> {
  const [found] = await run<{ mark: string | null; elsewhere: string | null }>(
    `SELECT shobj_description(r.oid, 'pg_authid') AS mark,
       (SELECT min(datname::text) FROM pg_shdepend JOIN pg_database d ON d.oid = dbid
        WHERE refobjid = r.oid AND datname <> current_database()) AS elsewhere
     FROM pg_roles r WHERE rolname = '${role}'`,
  );
  if (!found) return false;
  if (found.mark !== MARK)
    throw new StartError(`the role ${role} was not made by the Commons, and is left as it is`);
  if (found.elsewhere !== null)
    throw new StartError(
      `${role} belongs to the database ${found.elsewhere}; remove it with that database's config`,
    );
  await endSessions(run, role);
  await run(`DROP OWNED BY ${role}`);
  await run(`DROP ROLE ${role}`);
  return true;
}

const hasSchema = async (run: RunSql, role: string) =>
  (await findLogins(run)).some((one) => one.role === role);

/** Returns the login with its address, which holds the only copy of its password. */
export function addLogin(
  config: Config,
  name: string,
  options: { privateChannels: boolean; ownsServer: boolean },
): Promise<Login & { url: string }> {
  const login = { role: roleOf(name), scope: SCOPES[options.privateChannels ? 1 : 0] };
  const { role } = login;
  const password = newSecret();
  return administering(config, async (run) => {
    const { isSuperuser } = await assertMayManage(run);
    if (await hasSchema(run, role))
      throw new StartError(`${role} exists already; for a new password, remove it and add it again`);
    // A role outlives its database, as when that was dropped for a restore.
    await dropRole(run, role);
    await run(`CREATE ROLE ${role} LOGIN CONNECTION LIMIT ${CONNECTIONS} PASSWORD '${password}'`);
    // As a member, the service's user may end the login's sessions.
    await run(`GRANT ${role} TO CURRENT_USER`);
    await run(`COMMENT ON ROLE ${role} IS '${MARK}'`);
    await run(`ALTER ROLE ${role} SET search_path = ${role}`);
    await run(`ALTER ROLE ${role} SET default_transaction_read_only = on`);
    const [here] = await run<{ name: string }>('SELECT quote_ident(current_database()) AS name');
    await run(`GRANT CONNECT ON DATABASE ${String(here?.name)} TO ${role}`);
    if (isSuperuser) await withholdFunctions(run);
    await confine(run, role, options.ownsServer);
    await createViews(run, login);
    return { ...login, url: addressOf(config, role, password) };
  });
}

/** The service's address, without its credentials in any of their places. SQLAlchemy knows only this scheme. */
function addressOf({ database }: Config, role: string, password: string): string {
  const { host, pathname, searchParams } = new URL(database.url);
  const kept = [...searchParams].filter(([key]) => ['host', 'port', 'sslmode', 'sslrootcert'].includes(key));
  return `postgresql://${role}:${password}@${host}${pathname}${kept.length > 0 ? `?${String(new URLSearchParams(kept))}` : ''}`;
}

export const listLogins = (config: Config): Promise<Login[]> =>
  administering(config, async (run) =>
    (await findLogins(run)).filter((one) => one.has_role).map(({ role, scope }) => ({ role, scope })),
  );

export function removeLogin(config: Config, name: string): Promise<string> {
  const role = roleOf(name);
  return administering(config, async (run) => {
    await assertMayManage(run);
    if (!(await dropRole(run, role)))
      throw new StartError(`there is no login ${role}; \`commons research login list\` shows them`);
    await run(`DROP SCHEMA IF EXISTS ${role} CASCADE`);
    return role;
  });
}
