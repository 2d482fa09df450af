import { existsSync, lstatSync } from 'node:fs';
import { chmod, copyFile, constants, mkdir, readdir, rename, rm, stat } from 'node:fs/promises';
import { dirname, join, relative, resolve } from 'node:path';
import { z } from 'zod';
import { readConfigFile } from '../../config/read-file.ts';
import type { Config } from '../../config/schema.ts';
import { isDiskFull, StartError } from '../../config/start-error.ts';
import { configAsYaml } from '../../config/synapse-yaml.ts';
import { LOGIN_PREFIX } from '../../features/research/schemas.ts';
import { type DatabaseServer, databaseUrl } from '../../stack/databases.ts';
import { type Home, inContainers, makeHome } from '../../stack/home.ts';
import { readInstallation } from '../../stack/installation.ts';
import { lockHome } from '../../stack/owner.ts';
import { clusterVersion, postgresOf } from '../../stack/postgres.ts';
import { writePrivateFile } from '../../stack/private-file.ts';
import { stopOrphans } from '../../stack/process-records.ts';
import { assertNotNewer, OUR_VERSIONS, versionsOf } from '../../stack/versions.ts';
import { diskProblem } from '../../store/disk.ts';
import { clearDrafts, draftOf } from './drafts.ts';
import { flush, explainSystemError } from './files.ts';
import { type Backup, backupAt, type Manifest } from './manifest.ts';
import { runningServer, Session, withOwnServer } from './pg-tools.ts';

/** Synapse's manual says to leave these out: a key that is handed out twice breaks a client's encryption. */
const ONE_TIME_KEYS = '--exclude-table-data=e2e_one_time_keys_json';

/** They belong to SQL logins, which no dump of a database holds. */
const RESEARCH_VIEWS = `--exclude-schema=${LOGIN_PREFIX}*`;

/**
 * Writes a backup under a temporary name, so that a folder with the final name is always whole. It
 * replaces any that is there.
 */
async function writeBackup(folder: string, fill: (backup: Backup) => Promise<Manifest>): Promise<void> {
  const draft = backupAt(draftOf(folder));
  await clearDrafts(dirname(folder));
  try {
    await mkdir(dirname(folder), { recursive: true, mode: 0o700 });
    await mkdir(draft.root, { mode: 0o700 });
    writePrivateFile(draft.manifest, `${JSON.stringify(await fill(draft), null, 2)}\n`);
    // It is the first file, so it is missing if the draft was cleared away meanwhile.
    await stat(draft.dump('commons'));
    await flush(draft.root);
    await rm(folder, { recursive: true, force: true });
    await rename(draft.root, folder);
  } finally {
    if (existsSync(draft.root)) await rm(draft.root, { recursive: true });
  }
}

const describe = async (database: Session) => ({
  taken_at: new Date().toISOString(),
  postgres: await database.major(),
  migrations: await database.migrations(),
});

/** Backs up the Commons' database and config. The operator backs up their own homeserver. */
export const backUpConfig = (config: Config, folder: string): Promise<void> =>
  writeBackup(folder, (backup) =>
    Session.during(config.database.url, async (database) => {
      const dump = await database.snapshot();
      const described = await describe(database);
      if (described.migrations.length === 0)
        throw new StartError('the database holds no Commons; check database.url');
      await dump(backup.dump('commons'), RESEARCH_VIEWS);
      writePrivateFile(backup.config, configAsYaml(config));
      const { server_name } = config.homeserver;
      return { of: 'config', server_name, versions: { ...OUR_VERSIONS, synapse: null }, ...described };
    }),
  ).catch(explainSystemError(`write ${folder}`));

/** Follows links, so that media kept on another disk is not left out. A file may be deleted meanwhile. */
export async function copyTree(
  from: string,
  to: string,
  leftOut: (path: string) => boolean = () => false,
): Promise<void> {
  if (leftOut(from)) return;
  try {
    const stats = await stat(from);
    if (stats.isFile()) await copyFile(from, to, constants.COPYFILE_FICLONE);
    if (!stats.isDirectory()) return;
    await mkdir(to, { recursive: true });
    await chmod(to, stats.mode);
    for (const name of await readdir(from)) await copyTree(join(from, name), join(to, name), leftOut);
  } catch (error) {
    // A link whose target is missing, such as a disk that is not mounted, still exists.
    if (lstatSync(from, { throwIfNoEntry: false })) throw error;
  }
}

const isWithin = (folder: string, path: string): boolean => relative(folder, path).split('/')[0] !== '..';

export const USE_CONFIGURE =
  'use the container that has every volume: `docker compose run --rm --no-deps configure commons ...`';

/** Every start writes Synapse's config. Where it is missing, so is the volume or the disk with the media. */
export function assertSynapseFilesPresent(home: Home): void {
  if (existsSync(home.synapseConfig)) return;
  const remedy = inContainers(home)
    ? USE_CONFIGURE
    : 'mount or restore that folder, or start the Commons once';
  throw new StartError(`Synapse's files and media are not in ${home.synapse}; ${remedy}`);
}

const movedStorage = z.object({
  synapse: z.object({
    extra_settings: z.object({ database: z.unknown().optional(), media_store_path: z.string().optional() }),
  }),
});

/** `synapse.extra_settings` can move Synapse's data. Returns the folder of its media, if that is outside ours. */
function findMovedMedia(home: Home, server: DatabaseServer): string | undefined {
  const lastConfig: unknown = existsSync(home.serviceConfig)
    ? readConfigFile(home.serviceConfig).toJS()
    : null;
  const { database, media_store_path } =
    movedStorage.safeParse(lastConfig).data?.synapse.extra_settings ?? {};
  // Without our server's password, the setting must name another server.
  if (database !== undefined && !JSON.stringify(database).includes(server.password)) {
    throw new StartError(
      "synapse.extra_settings.database puts Synapse's database outside the data folder; " +
        `back that up yourself, and the Commons with \`commons backup --config ${home.serviceConfig}\``,
    );
  }
  if (media_store_path === undefined) return undefined;
  // Synapse runs in the root folder.
  const media = resolve('/', media_store_path);
  if (!existsSync(media)) throw new StartError(`Synapse's media are not in ${media}, its media_store_path`);
  return isWithin(home.root, media) ? undefined : media;
}

/**
 * Our database is fixed first and Synapse's just after, which is the state that a crash would leave: Matrix has all
 * that we hold as delivered, and catch-up brings in the rest. The files come last, so every event has its media.
 */
export async function backUpHomeAt(home: Home, server: DatabaseServer, folder: string): Promise<void> {
  if (isWithin(home.root, folder) && !isWithin(home.backups, folder))
    throw new StartError(`a backup cannot lie in what it copies; choose a place outside ${home.root}`);
  assertSynapseFilesPresent(home);
  const movedMedia = findMovedMedia(home, server);
  const { postgres, run, logs, backups, owner, connection, databaseSecret, proxy, units } = home;
  const server_name = readInstallation(home)?.server_name ?? '';
  return writeBackup(folder, (backup) =>
    Session.during(databaseUrl(server, 'commons'), (commons) =>
      Session.during(databaseUrl(server, 'synapse'), async (synapse): Promise<Manifest> => {
        const dumpCommons = await commons.snapshot();
        const dumpSynapse = await synapse.snapshot();
        const described = await describe(commons);
        await dumpCommons(backup.dump('commons'), RESEARCH_VIEWS);
        await dumpSynapse(backup.dump('synapse'), ONE_TIME_KEYS);
        // The proxy's files and the units suit this machine only. A start without a Caddyfile writes one and
        // says how to install it.
        const leftOut = [postgres, run, logs, backups, owner, connection, databaseSecret, proxy, units];
        // The keys of models belong to other accounts than this Commons.
        await copyTree(home.root, backup.files, (path) => leftOut.includes(path) || path === home.keys);
        if (movedMedia !== undefined) await copyTree(movedMedia, backup.media);
        return { of: 'data folder', server_name, versions: versionsOf(home), ...described };
      }),
    ),
  ).catch(explainSystemError(`write ${folder}`));
}

/** Backs up a data folder. If it is stopped, its PostgreSQL is started for the time of the backup. */
export const backUpHome = (home: Home, folder: string): Promise<void> =>
  reachAndBackUp(home, folder).catch(async (error: unknown) => {
    // PostgreSQL stops on a full disk, and then all that a client sees is a refused connection.
    const full = await diskProblem({ disk: home.root, min_free_bytes: 0 }).catch(() => null);
    if (!full || !(error instanceof StartError || isDiskFull(error))) throw error;
    throw new StartError(`the disk is full: ${full.detail} Free some space, and try again`);
  });

async function reachAndBackUp(home: Home, folder: string): Promise<void> {
  assertNotNewer(versionsOf(home), home.root);
  const installation = readInstallation(home);
  if (!installation)
    throw new StartError(`${home.root} holds no Commons; name its folder with --home, or its --config`);
  if (inContainers(home)) return backUpHomeAt(home, runningServer(home), folder);

  const lock = await lockHome(makeHome(home.root));
  if ('heldBy' in lock) return backUpHomeAt(home, runningServer(home), folder);
  try {
    await stopOrphans(home);
    if (clusterVersion(home) === undefined) throw new StartError(`${home.root} has no database yet`);
    const setup = { bin: await postgresOf(home), password: installation.database_password };
    await withOwnServer(home, setup, (server) => backUpHomeAt(home, server, folder));
  } finally {
    lock.release();
  }
}
