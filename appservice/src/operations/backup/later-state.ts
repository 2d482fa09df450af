// A restore must not let back in whoever was shut out since the backup. With `--replace`, the folder's own databases
// say who that is. The restored ones are not migrated yet, so what is written to them must suit every schema.
import pg from 'pg';
import { ToolError } from '../../../../bin/launcher/tool-error.js';
import { StartError } from '../../config/start-error.ts';
import { type AfterRestore, afterRestore } from '../../features/privacy/after-restore.ts';
import { type DatabaseServer, databaseUrl } from '../../stack/databases.ts';
import type { Home } from '../../stack/home.ts';
import { type Installation, readInstallation, saveInstallation } from '../../stack/installation.ts';
import { clusterVersion, postgresOf } from '../../stack/postgres.ts';
import { Session, withOwnServer } from './pg-tools.ts';

export interface Reapplied {
  tokens: number;
  passwords: number;
  removed: string[];
  erased: string[];
}

interface LaterState extends Pick<AfterRestore, 'removed' | 'erased'> {
  installation: Installation;
  tokens: string[];
  /** The ids of the rows. An incoming webhook is revoked by its removal. */
  outgoingWebhooks: number[];
  adminTokens: string | undefined;
  /** JSON. A deactivated account has no password. */
  passwords: string;
  sessions: string[];
  refreshTokens: string[];
}

type AuditMark = [id: string, time: string] | [];

const inBoth = <Result>(
  server: DatabaseServer,
  work: (commons: Session, synapse: Session) => Promise<Result>,
) =>
  Session.during(databaseUrl(server, 'commons'), (commons) =>
    Session.during(databaseUrl(server, 'synapse'), (synapse) => work(commons, synapse)),
  );

const setting = async (database: Session, name: string): Promise<string | undefined> =>
  (await database.values<string>('SELECT value FROM settings WHERE name = $1', [name]))[0];

const hasTable = async (database: Session, name: string): Promise<boolean> =>
  (await database.values<boolean>('SELECT to_regclass($1) IS NOT NULL', [name]))[0] === true;

const putSetting = (database: Session, name: string, value: string) =>
  database.values('INSERT INTO settings VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET value = $2', [
    name,
    value,
  ]);

/**
 * A missing token was revoked only if the database once had it, which one that was rebuilt or is older did not. A
 * database that went on from the backup has the backup's last audit entry, or has pruned it.
 */
async function continues(commons: Session, mark: AuditMark): Promise<boolean> {
  if (mark.length === 0) return true;
  const [answer] = await commons.values<boolean>(
    `SELECT coalesce((SELECT created_at = $2 FROM audit_log WHERE id = $1),
       (SELECT last_value >= $1 FROM audit_log_id_seq) AND NOT EXISTS (SELECT FROM audit_log WHERE id < $1))`,
    mark,
  );
  return answer === true;
}

async function read(home: Home, backedUp: Installation, mark: AuditMark): Promise<LaterState | null> {
  const installation = readInstallation(home);
  if (
    installation?.synapse.signing_key !== backedUp.synapse.signing_key ||
    clusterVersion(home) === undefined
  )
    return null;
  const setup = { bin: await postgresOf(home), password: installation.database_password };
  return withOwnServer(home, setup, (server) =>
    inBoth(server, async (commons, synapse) => {
      if (!(await continues(commons, mark))) return null;
      // An earlier restore has left these, if the folder has not been started since.
      const waiting = afterRestore.parse(JSON.parse((await setting(commons, 'after_restore')) ?? '{}'));
      const removed = await commons.values<string>(
        'SELECT instance_id FROM instance_presence WHERE removed_at IS NOT NULL',
      );
      const erased = await commons.values<[string, string]>(
        'SELECT json_build_array(instance_id, requested_at) FROM erasures',
      );
      const [passwords = '{}'] = await synapse.values<string>(
        "SELECT coalesce(json_object_agg(name, password_hash), '{}')::text FROM users",
      );
      return {
        installation,
        removed: [...new Set([...removed, ...waiting.removed])],
        erased: { ...Object.fromEntries(erased), ...waiting.erased },
        tokens: await commons.values<string>('SELECT token_hash FROM tokens'),
        outgoingWebhooks: (await hasTable(commons, 'outgoing_webhooks'))
          ? await commons.values<number>('SELECT id FROM outgoing_webhooks')
          : [],
        adminTokens: await setting(commons, 'admin_tokens'),
        passwords,
        sessions: await synapse.values<string>('SELECT token FROM access_tokens'),
        refreshTokens: await synapse.values<string>('SELECT token FROM refresh_tokens'),
      };
    }),
  );
}

/** Leaves out the removals and the erasures that the backup has already, and those of people whom it does not know. */
async function newTo(
  commons: Session,
  { removed, erased }: LaterState,
): Promise<Pick<AfterRestore, 'removed' | 'erased'>> {
  const present = await commons.values<string>(
    "SELECT instance_id FROM instance_presence i WHERE to_jsonb(i) ->> 'removed_at' IS NULL",
  );
  const known = await commons.values<string>('SELECT instance_id FROM instance_presence');
  const earlier = new Map(
    (await hasTable(commons, 'erasures'))
      ? await commons.values<[string, string]>(
          'SELECT json_build_array(instance_id, requested_at) FROM erasures',
        )
      : [],
  );
  const isNew = ([id, time]: [string, string]) =>
    known.includes(id) && new Date(time) > new Date(earlier.get(id) ?? 0);
  return {
    removed: removed.filter((id) => present.includes(id)),
    erased: Object.fromEntries(Object.entries(erased).filter(isNew)),
  };
}

async function write(commons: Session, synapse: Session, later: LaterState): Promise<Reapplied> {
  const tokens = await commons.values('DELETE FROM tokens WHERE token_hash <> ALL ($1) RETURNING 1', [
    later.tokens,
  ]);
  if (await hasTable(commons, 'outgoing_webhooks'))
    await commons.values('DELETE FROM outgoing_webhooks WHERE id <> ALL ($1)', [later.outgoingWebhooks]);
  if (later.adminTokens !== undefined) await putSetting(commons, 'admin_tokens', later.adminTokens);
  const waiting = await newTo(commons, later);
  await putSetting(commons, 'after_restore', JSON.stringify(waiting));

  const passwords = await synapse.values(
    `UPDATE users SET password_hash = value FROM json_each_text($1)
     WHERE name = key AND password_hash IS DISTINCT FROM value RETURNING 1`,
    [later.passwords],
  );
  await synapse.values('DELETE FROM access_tokens WHERE token <> ALL ($1)', [later.sessions]);
  await synapse.values('DELETE FROM refresh_tokens WHERE token <> ALL ($1)', [later.refreshTokens]);
  await synapse.values('DELETE FROM open_id_tokens');
  return {
    tokens: tokens.length,
    passwords: passwords.length,
    removed: waiting.removed,
    erased: Object.keys(waiting.erased),
  };
}

/** The folder may be restored just because its databases are damaged, and that must not stop the restore. */
function nullIfUnreadable(error: unknown): null {
  if (error instanceof StartError || error instanceof ToolError || error instanceof pg.DatabaseError)
    return null;
  throw error;
}

/** Returns null if `home` is unreadable, or is not what the backup became. `server` runs the draft's databases. */
export function reapplyLaterState(
  home: Home,
  draft: Home,
  backedUp: Installation,
  server: DatabaseServer,
): Promise<Reapplied | null> {
  return inBoth(server, async (commons, synapse) => {
    if ((await commons.migrations()).length === 0) return null;
    const [mark = []] = await commons.values<AuditMark>(
      'SELECT ARRAY[id::text, created_at::text] FROM audit_log ORDER BY id DESC LIMIT 1',
    );
    const later = await read(home, backedUp, mark).catch(nullIfUnreadable);
    if (!later) return null;
    const { admin_token, synapse_admin, first_person } = later.installation;
    saveInstallation(draft, {
      ...backedUp,
      admin_token,
      synapse_admin,
      first_person: { ...backedUp.first_person, password: first_person.password },
    });
    return write(commons, synapse, later);
  });
}
