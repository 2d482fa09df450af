import { existsSync } from 'node:fs';
import { isMap } from 'yaml';
import { readConfigFile } from '../config/read-file.ts';
import { settings } from '../config/settings.ts';
import { SYNAPSE_YAML } from '../config/synapse-yaml.ts';
import { newSecret, writePrivateFile } from '../stack/private-file.ts';
import { readTemplate } from '../stack/templates.ts';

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
  // The secrets are the settings that have no default, and the key, which a config may do without.
  for (const { section, key, path, variable } of settings.filter(
    (s) => !s.schema.safeParse(undefined).success || s.path === 'encryption.key',
  )) {
    if (env[variable] || document.getIn([section, key])) continue;
    if (!document.get(section)) document.set(section, document.createNode({}));
    if (!isMap(document.get(section))) continue;
    document.setIn([section, key], newSecret());
    filled.push(path);
  }
  if (filled.length > 0) writePrivateFile(file, document.toString());
  return filled;
}
