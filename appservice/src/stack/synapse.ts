import { join } from 'node:path';
import type { Config } from '../config/schema.ts';
import { ANY_SERVER, admittedServers } from '../domain/trust.ts';
import { defaultRooms } from './accounts.ts';
import { type Address, type Addresses, httpUrl, LOOPBACK_HOSTS } from './addresses.ts';
import { answersOk, Child } from './child.ts';
import { databaseUrl } from './databases.ts';
import type { Home } from './home.ts';
import { type Installation, saveInstallation } from './installation.ts';
import { writePrivateFile } from './private-file.ts';
import { fillTemplate, readTemplate, renderRegistration } from './templates.ts';

const PRIVATE_NETWORKS = [
  ...['10.0.0.0/8', '100.64.0.0/10', '169.254.0.0/16', '172.16.0.0/12', '192.168.0.0/16'],
  ...['fc00::/7', 'fe80::/10', '::ffff:0:0/96'],
];

export interface SynapseSetup {
  config: Config;
  installation: Installation;
  addresses: Addresses;
  databaseUrl: string;
}

/** Writes every file that Synapse reads into `home.synapse`. */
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

  const { open_registration, extra_settings } = config.synapse;
  const admitted = admittedServers(config.federation);
  const listener = {
    type: 'http',
    port: addresses.homeserver.port,
    bind_addresses: [addresses.bind],
    // Without this, every client would have the proxy's address and share one rate limit.
    x_forwarded: config.proxy.public_url !== null,
    // `openid` is the one route of `federation` that signing in needs.
    resources: [{ names: ['client', admitted.length > 0 ? 'federation' : 'openid'] }],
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
    ...(!admitted.includes(ANY_SERVER) && { federation_domain_whitelist: admitted }),
    ...(addresses.federation && onLoopback(home, addresses.federation, listener)),
    ...installation.synapse,
    ...extra_settings,
    presence: {
      enabled: true,
      ...presenceTimers(config),
      ...(extra_settings.presence as object | undefined),
    },
  });
  writePrivateFile(home.synapseConfig, text);
}

/**
 * Synapse's timers, in milliseconds. If one ran out before the time-out, every agent's presence would
 * change between renewals.
 */
function presenceTimers({ presence }: Config): object {
  if (presence.matrix_timeout_seconds === null) return {};
  const timeout = Math.ceil(presence.matrix_timeout_seconds * 1000);
  return {
    sync_online_timeout: timeout,
    last_active_granularity: Math.max(timeout, 60_000),
    idle_timeout: Math.max(timeout * 2, 300_000),
  };
}

/** Lets two servers on one machine federate. Synapse otherwise calls no private address, and trusts no certificate of our making. */
function onLoopback(home: Home, { host, port }: Address, listener: object): object {
  const tls = {
    type: 'http',
    tls: true,
    port,
    bind_addresses: [host],
    resources: [{ names: ['federation'] }],
  };
  return {
    listeners: [listener, tls],
    tls_certificate_path: home.certificate,
    tls_private_key_path: home.certificateKey,
    federation_certificate_verification_whitelist: LOOPBACK_HOSTS,
    // `ip_range_whitelist` would not do: Synapse ignores it for a server that is named by its address.
    federation_ip_range_blacklist: PRIVATE_NETWORKS,
  };
}

async function writeCertificate(home: Home): Promise<void> {
  const { generate } = await import('selfsigned');
  const made = await generate([{ name: 'commonName', value: 'localhost' }], {
    keyType: 'ec',
    algorithm: 'sha256',
  });
  writePrivateFile(home.certificate, made.cert);
  writePrivateFile(home.certificateKey, made.private);
}

/** Synapse turns Python's garbage collector off once it runs, and collects by itself. Doing so first shortens its start. */
const RUN_SYNAPSE =
  "import gc, runpy; gc.disable(); runpy.run_module('synapse.app.homeserver', run_name='__main__', alter_sys=True)";

export async function startSynapse(
  home: Home,
  python: string,
  addresses: Addresses,
  signal?: AbortSignal,
): Promise<Child> {
  if (addresses.federation) await writeCertificate(home);
  return new Child(home, {
    part: 'synapse',
    title: 'Synapse',
    command: python,
    // -I keeps the user's own Python packages and settings out.
    args: ['-I', '-c', RUN_SYNAPSE, '--config-path', home.synapseConfig],
    env: process.env,
    stopSignal: 'SIGTERM',
  }).ready(answersOk(`${httpUrl(addresses.homeserver)}/health`), signal);
}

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
