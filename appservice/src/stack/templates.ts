import { join } from 'node:path';
import type { Document } from 'yaml';
import { packageRoot } from '../../../bin/launcher/paths.js';
import { readConfigFile } from '../config/read-file.ts';
import type { Config } from '../config/schema.ts';
import { SYNAPSE_YAML, textForSynapse } from '../config/synapse-yaml.ts';
import { registrationOf } from '../matrix/registration.ts';

/** One of the package's YAML files, with its comments. */
export const readTemplate = (path: string): Document => readConfigFile(join(packageRoot, path), SYNAPSE_YAML);

/** A template with top-level keys set, as text for Synapse. */
export function fillTemplate(path: string, values: Record<string, unknown>): string {
  const document = readTemplate(path);
  for (const [key, value] of Object.entries(values)) document.set(key, value);
  return textForSynapse(document);
}

/** The file that a homeserver loads to know the Commons. It holds both tokens. */
export const renderRegistration = (config: Config): string =>
  fillTemplate('bridge-config/registration.yaml', { ...registrationOf(config).getOutput() });
