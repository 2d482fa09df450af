// Chooses between a data folder and a config for `commons backup` and `commons restore`, and prints the
// outcome.
import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { loadConfig } from '../config/load.ts';
import { StartError } from '../config/start-error.ts';
import { explainSystemError, timeStamp } from '../operations/backup/files.ts';
import { backupAt, readManifest } from '../operations/backup/manifest.ts';
import { restoreConfig, restoreHome } from '../operations/backup/restore.ts';
import { backUpConfig, backUpHome } from '../operations/backup/take.ts';
import { backupsOf } from '../operations/backup/upgrade.ts';
import { homeAt } from '../stack/home.ts';

export interface BackupOptions {
  home: string;
  /** Whether `--home` was typed, which outranks the environment. */
  namesHome: boolean;
  config?: string;
  replace?: true;
}

/** The config of `commons serve`, if one is given, as a file or by the environment alone. */
const configOf = ({ config: file, namesHome }: BackupOptions) =>
  file === undefined && (namesHome || !process.env.COMMONS_DATABASE_URL)
    ? null
    : loadConfig({ file, env: process.env });

export async function backUp(given: string | undefined, options: BackupOptions): Promise<void> {
  const config = configOf(options);
  const home = homeAt(options.home);
  const folder = resolve(given ?? join(config ? backupsOf(config) : home.backups, timeStamp()));
  if (existsSync(folder)) throw new StartError(`${folder} exists already; name a new folder for the backup`);
  await (config ? backUpConfig(config, folder) : backUpHome(home, folder));
  console.log(`Backed up to ${folder}`);
  console.log('It holds every secret and key, so keep it as safe as the Commons itself.');
  if (config) console.log("The homeserver's database and media are not in it. Back them up next.");
}

export async function restore(given: string, options: BackupOptions): Promise<void> {
  const backup = backupAt(resolve(given));
  const manifest = readManifest(backup);
  const config = configOf(options);
  if (config) {
    await restoreConfig(backup, manifest, config);
  } else if (manifest.of === 'config') {
    throw new StartError(
      `${backup.root} is a backup of \`commons serve\`; restore it with --config, such as its own ${backup.config}`,
    );
  } else {
    const aside = await restoreHome(backup, manifest, options.home, options.replace ?? false).catch(
      explainSystemError(`restore into ${options.home}`),
    );
    if (aside !== null) console.log(`What the folder held is now in ${aside}`);
    if (existsSync(backup.media))
      console.log(
        `Synapse keeps its media outside the data folder. Copy what is in ${backup.media} to its media_store_path.`,
      );
  }
  console.log(`Restored ${manifest.server_name} as it was at ${manifest.taken_at}. It can be started now.`);
}
