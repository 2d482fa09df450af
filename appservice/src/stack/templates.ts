import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { type Document, isMap } from 'yaml';
import { packageRoot } from '../../../bin/launcher/paths.js';
import { readConfigFile } from '../config/read-file.ts';
import type { Config } from '../config/schema.ts';
import { settings } from '../config/settings.ts';
import { SYNAPSE_YAML, textForSynapse, Unquoted } from '../config/synapse-yaml.ts';
import { registrationOf } from '../matrix/registration.ts';
import { newSecret, writePrivateFile } from './private-file.ts';

/** One of the package's YAML files, with its comments. */
export const readTemplate = (path: string): Document => readConfigFile(join(packageRoot, path), SYNAPSE_YAML);

/** Sets top-level keys in a template, and returns it as text for Synapse. */
export function fillTemplate(path: string, values: Record<string, unknown>): string {
  const document = readTemplate(path);
  for (const [key, value] of Object.entries(values)) document.set(key, value);
  return textForSynapse(document);
}

/** The file that a homeserver loads to know the Commons. It holds both tokens. */
export const renderRegistration = (config: Config): string =>
  fillTemplate('bridge-config/registration.yaml', { ...registrationOf(config).getOutput() });

/**
 * Writes a new value for each secret that neither the file nor the environment has, and returns
 * their names. A file that does not exist starts as the commented defaults.
 */
export function fillSecrets(file: string, env: NodeJS.ProcessEnv): string[] {
  const document = existsSync(file)
    ? readConfigFile(file, SYNAPSE_YAML)
    : readTemplate('bridge-config/config.yaml');
  if (document.contents !== null && !isMap(document.contents)) return [];

  const filled: string[] = [];
  // The secrets are the settings without a default, and the optional encryption key.
  for (const { section, key, path, variable } of settings.filter(
    (s) => !s.schema.safeParse(undefined).success || s.path === 'encryption.key',
  )) {
    if (env[variable] || document.getIn([section, key])) continue;
    if (!document.get(section)) document.set(section, document.createNode({}));
    if (!isMap(document.get(section))) continue;
    // Scripts cut these out of the file, so one that begins with a digit must not gain quotes.
    document.setIn([section, key], new Unquoted(newSecret()));
    filled.push(path);
  }
  if (filled.length > 0) writePrivateFile(file, document.toString());
  return filled;
}
