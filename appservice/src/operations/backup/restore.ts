import { existsSync } from 'node:fs';
import { access, constants, rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { Config } from '../../config/schema.ts';
import { StartError } from '../../config/start-error.ts';
import {
  type DatabaseServer,
  databaseUrl,
  ensureCommonsDatabase,
  ensureSynapseDatabase,
} from '../../stack/databases.ts';
import { findPostgres, majorVersionIn } from '../../stack/find-postgres.ts';
import { type Home, homeAt, inContainers, makeHome } from '../../stack/home.ts';
import { type Installation, readInstallation, saveInstallation } from '../../stack/installation.ts';
import { lockHome } from '../../stack/owner.ts';
import { stopOrphans } from '../../stack/process-records.ts';
import { dataIn, swapIn } from '../../stack/swap.ts';
import { AFTER_RESTORE, RETIRE_DEVICES } from '../../store/restored.ts';
import { flush, timeStamp } from './files.ts';
import { type Reapplied, reapplyLaterState } from './later-state.ts';
import type { Backup, DatabaseName, Manifest } from './manifest.ts';
import { runningServer, Session, withOwnServer } from './pg-tools.ts';
import { assertSynapseFilesPresent, copyTree, USE_CONFIGURE } from './take.ts';

async function assertFillable(database: Session, manifest: Manifest, remedy: string): Promise<void> {
  const major = await database.major();
  if (major < manifest.postgres) {
    throw new StartError(
      `the backup is from PostgreSQL ${manifest.postgres} and the server is ${major}; restore it into ${manifest.postgres} or later`,
    );
  }
  if (!(await database.isEmpty()))
    throw new StartError(`the database is not empty, and is left as it is; ${remedy}`);
}

async function load(
  database: Session,
  backup: Backup,
  name: DatabaseName,
  manifest: Manifest,
): Promise<void> {
  await database.load(backup.dump(name));
  if (name === 'commons' && manifest.migrations.length > 0)
    for (const statement of [AFTER_RESTORE, RETIRE_DEVICES]) await database.values(statement);
}

/** Restores the Commons' dump into the database that the config names. */
export async function restoreConfig(backup: Backup, manifest: Manifest, config: Config): Promise<void> {
  if (config.homeserver.server_name !== manifest.server_name) {
    throw new StartError(
      `the backup belongs to the server name ${manifest.server_name}, and the config has ${config.homeserver.server_name}; ` +
        `its own config is ${backup.config}`,
    );
  }
  await Session.during(config.database.url, async (database) => {
    await assertFillable(database, manifest, 'make a new one, and name it in database.url');
    await load(database, backup, 'commons', manifest);
  });
}

async function loadBoth(server: DatabaseServer, backup: Backup, manifest: Manifest): Promise<void> {
  await ensureSynapseDatabase(databaseUrl(server, 'synapse'));
  await ensureCommonsDatabase(databaseUrl(server, 'commons'));
  await Session.during(databaseUrl(server, 'synapse'), (synapse) =>
    Session.during(databaseUrl(server, 'commons'), async (commons) => {
      for (const database of [synapse, commons])
        await assertFillable(database, manifest, 'restore into new volumes');
      await load(synapse, backup, 'synapse', manifest);
      await load(commons, backup, 'commons', manifest);
    }),
  );
}

function installationIn(backup: Backup): Installation {
  const installation = readInstallation(homeAt(backup.files));
  if (!installation) throw new StartError(`${backup.root} is not whole: it has no files/installation.json`);
  return installation;
}

/** In new containers PostgreSQL is already running, and keeps the password that it was made with. */
async function restoreContainers(backup: Backup, manifest: Manifest, home: Home): Promise<void> {
  assertSynapseFilesPresent(home);
  await access(home.synapse, constants.W_OK).catch(() => {
    throw new StartError(`${home.synapse} is read-only here; ${USE_CONFIGURE}`);
  });
  const server = runningServer(home);
  const installation = { ...installationIn(backup), database_password: server.password };
  await loadBoth(server, backup, manifest);
  await copyTree(backup.files, home.root);
  saveInstallation(home, installation);
}

/** Uses the installed PostgreSQL, unless it is older than the backup's. */
async function postgresFor({ postgres: major }: Manifest): Promise<string> {
  const usual = await findPostgres(undefined);
  return majorVersionIn(usual) >= major ? usual : findPostgres(major);
}

export interface Restored {
  /** Where the folder's old data went, if it had any. */
  aside: string | null;
  /** Null if nothing is known of what happened after the backup. */
  reapplied: Reapplied | null;
}

/** Loads the backup into a draft folder, and only then swaps it in. */
export async function restoreHome(
  backup: Backup,
  manifest: Manifest,
  folder: string,
  replace: boolean,
): Promise<Restored> {
  const home = makeHome(folder);
  if (inContainers(home))
    return restoreContainers(backup, manifest, home).then(() => ({ aside: null, reapplied: null }));
  const installation = installationIn(backup);
  const lock = await lockHome(home);
  if ('heldBy' in lock)
    throw new StartError(`a Commons is running in ${home.root} (process ${lock.heldBy}); stop it first`);
  try {
    const holdsData = dataIn(home).length > 0;
    if (holdsData && !(replace && existsSync(home.config))) {
      throw new StartError(
        `${home.root} is not empty; choose another --home` +
          (existsSync(home.config) ? ', or set its data aside with --replace' : ''),
      );
    }
    await stopOrphans(home);
    await rm(home.restoring, { recursive: true, force: true });
    await copyTree(backup.files, home.restoring);
    await flush(home.restoring);
    const draft = { ...makeHome(home.restoring), logs: home.logs };
    const setup = { bin: await postgresFor(manifest), password: installation.database_password };
    const reapplied = await withOwnServer(draft, setup, async (server) => {
      await loadBoth(server, backup, manifest);
      return holdsData ? reapplyLaterState(home, draft, installation, server) : null;
    });

    const aside = holdsData ? `replaced-${timeStamp()}` : null;
    swapIn(home, aside);
    return { aside: aside && join(home.backups, aside), reapplied };
  } finally {
    // Once the swap has begun, the draft is needed to finish it.
    if (!existsSync(home.swap)) await rm(home.restoring, { recursive: true, force: true });
    lock.release();
  }
}
