import type { Config } from '../../config/schema.ts';
import type { Addresses } from './addresses.ts';
import { databaseUrl } from './databases.ts';
import type { Home } from './home.ts';
import { type Installation, saveInstallation } from './installation.ts';
import { writeSynapseFiles } from './synapse.ts';

/** Fixes the installation's names, if this is its first start, and writes Synapse's files. */
export function configureHome(home: Home, installation: Installation, config: Config, addresses: Addresses) {
  if (installation.prefix === null) {
    installation.prefix = config.appservice.prefix;
    saveInstallation(home, installation);
    console.log(`A new Commons in ${home.root}.`);
    console.log(
      `Its Matrix server name is ${installation.server_name}, and can never change. ` +
        'For another, start a new data folder with --server-name.',
    );
  }
  const server = { ...addresses.database, password: installation.database_password };
  const synapseDatabaseUrl = databaseUrl(server, 'synapse');
  writeSynapseFiles(home, { config, installation, addresses, databaseUrl: synapseDatabaseUrl });
  return { server, synapseDatabaseUrl };
}
