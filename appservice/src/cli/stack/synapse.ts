import { join } from 'node:path';
import type { Config } from '../../config/schema.ts';
import { writePrivateFile } from '../private-file.ts';
import { renderRegistration } from '../registration.ts';
import { fillTemplate, readTemplate } from '../templates.ts';
import { defaultRooms } from './accounts.ts';
import { type Addresses, httpUrl } from './addresses.ts';
import { answersOk, Child } from './child.ts';
import type { Home } from './home.ts';
import type { Installation } from './installation.ts';

export interface SynapseSetup {
  config: Config;
  installation: Installation;
  addresses: Addresses;
  databaseUrl: string;
}

/** Writes all that Synapse reads into `home.synapse`, and nothing that it reads lies elsewhere. */
export function writeSynapseFiles(
  home: Home,
  { config, installation, addresses, databaseUrl }: SynapseSetup,
): void {
  const registrationFile = join(home.synapse, 'registration.yaml');
  writePrivateFile(registrationFile, renderRegistration(config));

  const logFile = join(home.synapse, 'log.yaml');
  const logging = readTemplate('synapse/log.yaml');
  if (config.log.level === 'debug') logging.setIn(['root', 'level'], 'INFO');
  writePrivateFile(logFile, logging.toString());

  const { open_registration, federate_with, extra_settings } = config.synapse;
  const listener = {
    type: 'http',
    port: addresses.homeserver.port,
    bind_addresses: [addresses.bind],
    // `openid` is the one route of `federation` that signing in needs.
    resources: [{ names: ['client', federate_with.length > 0 ? 'federation' : 'openid'] }],
  };
  const text = fillTemplate('synapse/homeserver.yaml', {
    server_name: installation.server_name,
    public_baseurl: config.homeserver.public_url ?? addresses.publicHomeserverUrl,
    listeners: [listener],
    database: { name: 'psycopg2', args: { dsn: databaseUrl, cp_min: 2, cp_max: 10 } },
    log_config: logFile,
    media_store_path: join(home.synapse, 'media'),
    max_upload_size: config.files.max_bytes,
    app_service_config_files: [registrationFile],
    enable_registration: open_registration,
    enable_registration_without_verification: open_registration,
    auto_join_rooms: defaultRooms(config),
    federation_domain_whitelist: federate_with,
    ...installation.synapse,
    ...extra_settings,
  });
  writePrivateFile(home.synapseConfig, text);
}

export function startSynapse(
  home: Home,
  python: string,
  addresses: Addresses,
  signal?: AbortSignal,
): Promise<Child> {
  return new Child(home, {
    part: 'synapse',
    title: 'Synapse',
    command: python,
    // -I keeps the user's own Python packages and settings out.
    args: ['-I', '-m', 'synapse.app.homeserver', '--config-path', home.synapseConfig],
    env: process.env,
    stopSignal: 'SIGTERM',
  }).ready(answersOk(`${httpUrl(addresses.homeserver)}/health`), signal);
}
