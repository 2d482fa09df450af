import { existsSync } from 'node:fs';
import { SERVICE_FLAGS } from '../../../bin/launcher/node-flags.js';
import { cliEntry } from '../../../bin/launcher/paths.js';
import { loadConfig } from '../config/load.ts';
import { readConfigFile } from '../config/read-file.ts';
import type { Config } from '../config/schema.ts';
import { configAsYaml } from '../config/synapse-yaml.ts';
import { Child } from './child.ts';
import type { Home } from './home.ts';
import { readKeys } from './keys-file.ts';
import { writePrivateFile } from './private-file.ts';

export function writeServiceConfig(home: Home, config: Config): void {
  writePrivateFile(
    home.serviceConfig,
    `# Written again at each start. Edit ../config.yaml.\n${configAsYaml(config)}`,
  );
}

/** The config that the last start merged. */
export const readServiceConfig = (home: Home): Config => loadConfig({ file: home.serviceConfig, env: {} });

/** The `--base-port` of the last start, if there was one. Another release may have written the file. */
export function lastBasePort(home: Home): number | undefined {
  const port = existsSync(home.serviceConfig) && readConfigFile(home.serviceConfig).getIn(['api', 'port']);
  return port ? Number(port) - 1 : undefined;
}

/** Returns this process's environment without the COMMONS_ variables, which would override a config file. */
export const plainEnvironment = (): NodeJS.ProcessEnv =>
  Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith('COMMONS_')));

/** Runs `commons serve` with exactly this config. */
export function spawnService(home: Home, config: Config): Child {
  writeServiceConfig(home, config);
  return respawnService(home);
}

/** Runs `commons serve` with the config that was last written for it. */
export function respawnService(home: Home): Child {
  const env = plainEnvironment();
  // Of the folder's keys, the service gets only that of its embedding endpoint.
  const variable = existsSync(home.keys) ? readServiceConfig(home).search.api_key_env : null;
  if (variable !== null) env[variable] ||= readKeys(home)[variable];
  return new Child(home, {
    part: 'service',
    title: 'the Commons service',
    command: process.execPath,
    args: [...SERVICE_FLAGS, cliEntry, 'serve', '--config', home.serviceConfig],
    env,
    stopSignal: 'SIGTERM',
  });
}
