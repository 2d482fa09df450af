// Records which release last ran in a data folder, so that an older one does not open it.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { z } from 'zod';
import { packageRoot } from '../../../bin/launcher/paths.js';
import { StartError } from '../config/start-error.ts';
import { SYNAPSE_VERSION } from './find-synapse.ts';
import { type Home, readJson } from './home.ts';
import { writePrivateFile } from './private-file.ts';

export const versionsSchema = z.object({
  /** The version of the layout of data folders and backups. It rises when an older release would misread them. */
  format: z.int(),
  commons: z.string(),
  /** Null if the operator runs their own Synapse. */
  synapse: z.string().nullable(),
});

export type Versions = z.output<typeof versionsSchema>;

const { version } = JSON.parse(readFileSync(join(packageRoot, 'package.json'), 'utf8')) as {
  version: string;
};

export const OUR_VERSIONS: Versions = { format: 1, commons: version, synapse: SYNAPSE_VERSION };

/** The versions of a folder that was made before versions were recorded. */
const FIRST_VERSIONS: Versions = { format: 1, commons: '0.1.0', synapse: '1.163.2' };

export const versionsOf = (home: Home): Versions => readJson(home.versions, versionsSchema) ?? FIRST_VERSIONS;

export function stampVersions(home: Home): void {
  writePrivateFile(home.versions, `${JSON.stringify(OUR_VERSIONS, null, 2)}\n`);
}

export function assertNotNewer({ format, commons, synapse }: Versions, place: string): void {
  const hasNewerSynapse = (synapse ?? '').localeCompare(SYNAPSE_VERSION, 'en', { numeric: true }) > 0;
  if (format <= OUR_VERSIONS.format && !hasNewerSynapse) return;
  throw new StartError(
    `${place} is from a newer Commons (${commons}) than this one (${version}); ` +
      'install that version or a later one, or `commons restore` a backup from before the upgrade',
  );
}
