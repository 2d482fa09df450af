// Takes a backup before this release first changes the data of an earlier one.
import { existsSync } from 'node:fs';
import { readdir, rm } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { ToolError } from '../../../../bin/launcher/tool-error.js';
import type { Config } from '../../config/schema.ts';
import { StartError } from '../../config/start-error.ts';
import { type DatabaseServer, databaseUrl } from '../../stack/databases.ts';
import type { Home } from '../../stack/home.ts';
import { record } from '../../stack/logs.ts';
import { OUR_VERSIONS, stampVersions, versionsOf } from '../../stack/versions.ts';
import { assertSchemaNotNewer, MIGRATION_LOCK, MIGRATION_NAMES } from '../../store/migrations.ts';
import { clearDrafts } from './drafts.ts';
import { backupAt, readManifest } from './manifest.ts';
import { Session } from './pg-tools.ts';
import { backUpConfig, backUpHomeAt } from './take.ts';

const AUTOMATIC = 'before-upgrade-from';

export const isBehind = (applied: string[]): boolean =>
  applied.length > 0 && applied.length < MIGRATION_NAMES.length;

/**
 * A backup is named after the state that it holds, so a start that keeps failing replaces it and does not
 * fill the disk.
 */
const nameAfter = (...state: unknown[]): string => [AUTOMATIC, ...state].join('-');

/** A migration cannot be undone, so it does not begin if its backup has failed. */
function refuseToMigrate(error: unknown): never {
  if (!(error instanceof StartError || error instanceof ToolError)) throw error;
  throw new StartError(
    `no backup could be taken before the migration: ${error.message}; ` +
      'mend that, or take one yourself and set backup.before_migration to skip',
  );
}

/**
 * Backs up a whole data folder if the Commons or Synapse is about to migrate. Call it before either has
 * started.
 */
export async function prepareUpgrade(home: Home, server: DatabaseServer, { backup }: Config): Promise<void> {
  const applied = await Session.during(databaseUrl(server, 'commons'), (database) => database.migrations());
  assertSchemaNotNewer(applied);
  const { synapse } = versionsOf(home);
  const migrates = isBehind(applied) || (applied.length > 0 && synapse !== OUR_VERSIONS.synapse);
  if (migrates && backup.before_migration !== 'skip') {
    const folder = join(backup.folder ?? home.backups, nameAfter(applied.at(-1), 'synapse', synapse));
    const notice = `Backing up to ${folder} before the upgrade ...`;
    // Standard output may be a command's JSON.
    console.error(notice);
    record(home, 'info', notice);
    await backUpHomeAt(home, server, folder).catch(refuseToMigrate);
    // Otherwise the service would find its database still behind, and take another.
    backup.before_migration = 'skip';
  }
  stampVersions(home);
}

/** Where `commons serve` keeps its backups. */
export function backupsOf({ backup, homeserver, appservice }: Config): string {
  const chosen = process.env.XDG_STATE_HOME;
  const state = chosen?.startsWith('/') ? chosen : join(homedir(), '.local/state');
  const commons = `${appservice.prefix}@${homeserver.server_name}`;
  return resolve(backup.folder ?? join(state, 'consciousness-commons/backups', commons));
}

/** The backups that this Commons took before upgrades, newest first. Another Commons may share their folder. */
export async function automaticBackups(config: Config): Promise<string[]> {
  const folder = backupsOf(config);
  const names = existsSync(folder) ? await readdir(folder) : [];
  return names
    .filter((name) => name.startsWith(AUTOMATIC) && !name.endsWith('.partial'))
    .flatMap((name) => {
      const backup = backupAt(join(folder, name));
      try {
        return [{ root: backup.root, ...readManifest(backup) }];
      } catch (error) {
        // It is damaged, or from a newer release.
        if (error instanceof StartError) return [];
        throw error;
      }
    })
    .filter(({ server_name }) => server_name === config.homeserver.server_name)
    .sort((a, b) => b.taken_at.localeCompare(a.taken_at))
    .map(({ root }) => root);
}

/** Removes what killed backups have left, and the automatic backups beyond `backup.keep`. */
export async function pruneBackups(config: Config, log: { info: (text: string) => void }): Promise<void> {
  await clearDrafts(backupsOf(config));
  if (config.backup.keep === null) return;
  for (const old of (await automaticBackups(config)).slice(config.backup.keep)) {
    await rm(old, { recursive: true, force: true });
    log.info(`deleted ${old}, as backup.keep asks`);
  }
}

/**
 * Backs up a config's database if it is about to migrate. It holds the migration lock, so no other replica
 * migrates meanwhile.
 */
export async function backUpBeforeMigration(
  config: Config,
  log: { info: (text: string) => void },
): Promise<void> {
  if (config.backup.before_migration === 'skip') return;
  await Session.during(config.database.url, async (database) => {
    if (!isBehind(await database.migrations())) return;
    await database.values(`SELECT pg_advisory_lock(${MIGRATION_LOCK})`);
    const applied = await database.migrations();
    if (!isBehind(applied)) return;
    const folder = join(backupsOf(config), nameAfter(applied.at(-1)));
    await backUpConfig(config, folder).catch(refuseToMigrate);
    log.info(`backed up to ${folder} before the migration`);
  });
}
