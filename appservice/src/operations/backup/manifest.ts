// A backup is a folder with a manifest, a dump of each database, and the remaining files.
import { join } from 'node:path';
import { z } from 'zod';
import { StartError } from '../../config/start-error.ts';
import { readJson } from '../../stack/home.ts';
import { assertNotNewer, versionsSchema } from '../../stack/versions.ts';
import { unknownAmong } from '../../store/migrations.ts';

export const backupAt = (root: string) => ({
  root,
  manifest: join(root, 'backup.json'),
  dump: (database: DatabaseName) => join(root, `${database}.dump`),
  /** The files of a data folder. */
  files: join(root, 'files'),
  /** Synapse's media, if `media_store_path` keeps them outside the data folder. */
  media: join(root, 'media'),
  /** The config of `commons serve`, merged with its environment. */
  config: join(root, 'config.yaml'),
});

export type Backup = ReturnType<typeof backupAt>;
export type DatabaseName = 'commons' | 'synapse';

const manifestSchema = z.object({
  of: z.enum(['data folder', 'config']),
  taken_at: z.iso.datetime(),
  server_name: z.string(),
  versions: versionsSchema,
  /** The major version of the server that was dumped. */
  postgres: z.int(),
  migrations: z.array(z.string()),
});

export type Manifest = z.output<typeof manifestSchema>;

/** Refuses what this version cannot restore. */
export function readManifest(backup: Backup): Manifest {
  // The versions are read first, because a newer manifest may have another form and would look damaged.
  const stamp = readJson(backup.manifest, z.object({ versions: versionsSchema }));
  if (stamp) assertNotNewer(stamp.versions, backup.root);
  const manifest = readJson(backup.manifest, manifestSchema);
  if (!manifest) throw new StartError(`${backup.root} is not a backup: it has no backup.json`);
  const unknown = unknownAmong(manifest.migrations);
  if (unknown !== undefined) {
    throw new StartError(
      `${backup.root} is from a newer Commons (${manifest.versions.commons}, with the migration ${unknown}); restore it with that version or a later one`,
    );
  }
  return manifest;
}
