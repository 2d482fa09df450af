import { StartError } from '../../config/start-error.ts';
import { EVERYONE } from '../../domain/allowed-people.ts';
import { reasonShown } from '../../domain/answers.ts';
import { serverOf } from '../../domain/ids.ts';
import { auditBytes } from '../../store/audit.ts';
import { closeDatabase, type Db, openDatabase } from '../../store/database.ts';
import { allFailures } from '../../store/failures.ts';
import { inspect, type Inspection } from '../../store/inspection.ts';
import { assertReadable } from '../../store/keys.ts';
import { MIGRATION_NAMES } from '../../store/migrations.ts';
import { sharesSessions } from '../../store/pool.ts';
import { getSetting } from '../../store/settings.ts';
import { type CheckResult, type Deployment, fine, skipped, unavailable, warning, wrong } from './finding.ts';
import { judgeAuditLog } from './growth.ts';

const OLDEST_MAJOR = 14;
const REMAKE = 'Make the database with `createdb --template template0 --encoding UTF8 --locale C.UTF-8`.';

const KEY_NOT_CHOSEN = wrong(
  'A new installation does not start without encryption.key.',
  'Set it to what `openssl rand -hex 32` prints, or to none to store direct messages as plain text.',
);

function suitability({ major, encoding, knowsLetters, mayCreate }: Inspection): CheckResult {
  if (major < OLDEST_MAJOR) return wrong(`PostgreSQL ${major} is too old.`, `Use ${OLDEST_MAJOR} or later.`);
  if (encoding !== 'UTF8') return wrong(`Its encoding is ${encoding}.`, REMAKE);
  if (!mayCreate)
    return wrong('The user in database.url may not make tables.', "Make that user the database's owner.");
  if (!knowsLetters) return warning('Under its locale, search ignores case only in ASCII.', REMAKE);
  return fine(`PostgreSQL ${major} answers.`);
}

function migrations({ migrations: applied }: Inspection): CheckResult {
  const unknown = applied.filter((name) => !MIGRATION_NAMES.includes(name));
  if (unknown.length > 0) {
    return wrong(
      `A newer version has migrated this database (${unknown.join(', ')}).`,
      'Run that version, or restore a backup from before it.',
    );
  }
  const pending = MIGRATION_NAMES.filter((name) => !applied.includes(name));
  if (pending.length === 0) return fine(`All ${applied.length} are applied.`);
  return applied.length === 0
    ? warning('The database is empty.', 'The first start makes its tables.')
    : warning(
        `Not yet applied: ${pending.join(', ')}.`,
        'Back the database up. The next start applies them.',
      );
}

async function names(db: Db, { config }: Deployment): Promise<CheckResult> {
  const { server_name } = config.homeserver;
  const { prefix } = config.appservice;
  for (const [setting, stored, given] of [
    ['homeserver.server_name', await getSetting(db, 'server_name'), server_name],
    ['appservice.prefix', await getSetting(db, 'prefix'), prefix],
  ] as const) {
    if (stored === null || stored === given) continue;
    return wrong(
      `${setting} is ${given}, and the database was made with ${stored}.`,
      'It cannot change. Set it back, or start on an empty database.',
    );
  }
  return fine(`Agents are @${prefix}_<id>:${server_name}.`);
}

async function encryption(db: Db): Promise<CheckResult> {
  try {
    await assertReadable(db);
  } catch (error) {
    if (!(error instanceof StartError)) throw error;
    return wrong(`Direct messages cannot be read: ${error.message}.`, 'Restore that key from your backup.');
  }
  return db.keyring.currentId === null
    ? unavailable(
        'Direct messages are stored unencrypted, and so are the rooms that people encrypt.',
        'Set encryption.key, which `openssl rand -hex 32` makes.',
      )
    : fine('Direct messages are encrypted in the database.');
}

function people({ config }: Deployment, appointed: string | null): CheckResult {
  const { allowed, operator } = config.people;
  const { server_name } = config.homeserver;
  const foreign = allowed.find((id) => id !== EVERYONE && serverOf(id).toLowerCase() !== server_name);
  if (foreign !== undefined) {
    return wrong(
      `people.allowed names ${foreign}, who is not on ${server_name}.`,
      'Correct it. People on other servers are admitted by federation.allowed_servers.',
    );
  }
  if (!allowed.includes(EVERYONE))
    return fine('Only the operator and those in people.allowed may use the Commons.');
  if ((operator ?? appointed) !== null) return fine(`Everyone on ${server_name} may use the Commons.`);
  return warning(
    `Whoever on ${server_name} first joins the blackboard becomes the operator.`,
    'Set people.operator.',
  );
}

/** Whoever runs this holds the database's key and the agents' logs, so no reason is kept from them. */
async function agents(db: Db): Promise<CheckResult> {
  // The check of the encryption says so if the reasons cannot be read.
  const failing = await allFailures(db).catch(() => null);
  if (!failing) return skipped("the database's key");
  if (failing.length === 0) return fine('No agent is failing.');
  return wrong(
    failing.map((failure) => `${failure.instance_id} is failing: ${reasonShown(failure)}`).join(' '),
    'Mend the cause and write to the agent again. It is listed here until it next succeeds, or is removed.',
  );
}

/** Checks the database without changing it. */
export async function examineDatabase(deployment: Deployment): Promise<Record<string, CheckResult>> {
  const { config, restart } = deployment;
  const db = openDatabase(config.database.url, config.encryption, () => undefined);
  const unread = skipped('a migrated database');
  const without = {
    names: unread,
    encryption: unread,
    people: people(deployment, null),
    agents: unread,
    'audit log': unread,
  };
  try {
    if (await sharesSessions(config.database.url)) {
      const database = wrong(
        'database.url leads to a pooler in transaction mode.',
        'Set its pool_mode to session, or connect to PostgreSQL itself.',
      );
      return { database, migrations: skipped('the database'), ...without };
    }
    const found = await inspect(db);
    const database = suitability(found);
    if (database.status === 'wrong') return { database, migrations: skipped('the database'), ...without };
    const basics = { database, migrations: migrations(found) };
    if (found.migrations.length === 0 && config.encryption.key === null)
      return { ...basics, ...without, encryption: KEY_NOT_CHOSEN };
    if (basics.migrations.status !== 'ok') return { ...basics, ...without };
    return {
      ...basics,
      names: await names(db, deployment),
      encryption: await encryption(db),
      people: people(deployment, await getSetting(db, 'operator')),
      agents: await agents(db),
      'audit log': judgeAuditLog(await auditBytes(db), config),
    };
  } catch (error) {
    const { message, code } = error as NodeJS.ErrnoException;
    const database = wrong(
      `It cannot be used: ${message.split('\n').at(-1) || String(code)}.`,
      restart ?? 'Start PostgreSQL, and check the host, user, password and name in database.url.',
    );
    return { database, migrations: skipped('the database'), ...without };
  } finally {
    await closeDatabase(db);
  }
}
