import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { loadConfig } from '../../config/load.ts';
import { StartError } from '../../config/start-error.ts';
import { writePrivateFile } from '../private-file.ts';
import { withSynapseAdmin } from './accounts.ts';
import type { Addresses } from './addresses.ts';
import { configureHome } from './configure.ts';
import { ensureCommonsDatabase } from './databases.ts';
import { loadHomeConfig } from './home-config.ts';
import { homeAt, makeHome } from './home.ts';
import { openInstallation, readInstallation } from './installation.ts';
import { writeServiceConfig } from './service.ts';

/** Writes what each container reads, in a folder of its own, so that none is shown another's secrets. */
export function configureContainers(folder: string, addresses: Addresses, serverName?: string): void {
  const home = makeHome(folder);
  const installation = openInstallation(home, serverName);
  const config = loadHomeConfig(home, installation, addresses);
  configureHome(home, installation, config, addresses);
  writeServiceConfig(home, config);

  const secretFolder = join(home.root, 'database-secret');
  mkdirSync(secretFolder, { recursive: true, mode: 0o700 });
  writePrivateFile(join(secretFolder, 'password'), installation.database_password);
}

export async function provisionContainers(folder: string): Promise<void> {
  const home = homeAt(folder);
  const installation = readInstallation(home);
  if (!installation)
    throw new StartError(`${home.root} is not set up; run \`commons compose configure\` first`);
  const config = loadConfig({ file: home.serviceConfig, env: {} });
  await ensureCommonsDatabase(config.database.url);
  writeServiceConfig(home, await withSynapseAdmin(home, installation, config));
}
