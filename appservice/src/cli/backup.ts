// Chooses between a data folder and a config for `commons backup` and `commons restore`, and prints the
// outcome.
import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { loadConfig } from '../config/load.ts';
import { StartError } from '../config/start-error.ts';
import { counted } from '../domain/counted.ts';
import { explainSystemError, timeStamp } from '../operations/backup/files.ts';
import type { Reapplied } from '../operations/backup/later-state.ts';
import { type Backup, backupAt, type Manifest, readManifest } from '../operations/backup/manifest.ts';
import { type Restored, restoreConfig, restoreHome } from '../operations/backup/restore.ts';
import { backUpConfig, backUpHome } from '../operations/backup/take.ts';
import { backupsOf } from '../operations/backup/upgrade.ts';
import { homeAt } from '../stack/home.ts';
import { show } from './shell/terminal.ts';

export interface BackupOptions {
  home: string;
  /** Whether `--home` was typed, which outranks the environment. */
  namesHome: boolean;
  config?: string;
  replace?: true;
  json?: true;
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
  show(options, { folder, has_homeserver: config === null }, ({ has_homeserver }) =>
    [
      `Backed up to ${folder}`,
      'It holds every secret and key, so keep it as safe as the Commons itself.',
      ...(has_homeserver ? [] : ["The homeserver's database and media are not in it. Back them up next."]),
    ].join('\n'),
  );
}

const UNKNOWN =
  'This restore cannot know what has happened since. Tokens that were revoked and passwords that were changed work ' +
  'again, and whoever was removed or erased is back. Do those things again.';

const describeReapplied = ({ tokens, passwords, removed, erased }: Reapplied): string =>
  `What has happened since still holds for ${counted(tokens, 'revoked token')}, ${counted(passwords, 'changed password')}, ` +
  `${counted(removed.length, 'removal')} and ${counted(erased.length, 'erasure')}. ` +
  'The next start carries out the removals and the erasures. Everything else is undone.';

async function restoreInto(backup: Backup, manifest: Manifest, options: BackupOptions): Promise<Restored> {
  const config = configOf(options);
  if (config) return restoreConfig(backup, manifest, config).then(() => ({ aside: null, reapplied: null }));
  if (manifest.of === 'config') {
    throw new StartError(
      `${backup.root} is a backup of \`commons serve\`; restore it with --config, such as its own ${backup.config}`,
    );
  }
  return restoreHome(backup, manifest, options.home, options.replace ?? false).catch(
    explainSystemError(`restore into ${options.home}`),
  );
}

export async function restore(given: string, options: BackupOptions): Promise<void> {
  const backup = backupAt(resolve(given));
  const manifest = readManifest(backup);
  const { server_name, taken_at } = manifest;
  const { aside, reapplied } = await restoreInto(backup, manifest, options);
  const media = existsSync(backup.media) ? backup.media : null;
  show(options, { server_name, taken_at, set_aside: aside, media_to_copy: media, reapplied }, () =>
    [
      ...(aside === null ? [] : [`What the folder held is now in ${aside}`]),
      ...(media === null
        ? []
        : [
            `Synapse keeps its media outside the data folder. Copy what is in ${media} to its media_store_path.`,
          ]),
      `Restored ${server_name} as it was at ${taken_at}. It can be started now.`,
      reapplied ? describeReapplied(reapplied) : UNKNOWN,
    ].join('\n'),
  );
}
