import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { type Document, isMap } from 'yaml';
import { loadConfig } from '../config/load.ts';
import { readConfigFile } from '../config/read-file.ts';
import { type Config, httpsOrigin } from '../config/schema.ts';
import type { PartialConfig } from '../config/settings.ts';
import { StartError } from '../config/start-error.ts';
import { SYNAPSE_YAML } from '../config/synapse-yaml.ts';
import { type Addresses, DEFAULT_BASE_PORT, httpUrl, localAddresses } from './addresses.ts';
import { databaseUrl } from './databases.ts';
import type { Home } from './home.ts';
import { type Installation, newInstallation, openInstallation } from './installation.ts';
import { writePrivateFile } from './private-file.ts';
import { readTemplate } from './templates.ts';

const HEADER = ` The settings of this Commons. Edit them, then start it again.
 The environment overrides this file: \`patterns.threshold\` is COMMONS_PATTERNS_THRESHOLD, and so on.
 Addresses and secrets are filled in at each start, so they are not here.`;

/**
 * With this time-out, a thousand idle agents stay online for seven requests a second. A person who leaves
 * looks online for as long.
 */
export const PRESENCE_TIMEOUT_SECONDS = 180;
const PRESENCE_TIMERS = ['sync_online_timeout', 'last_active_granularity', 'idle_timeout'];

/** The settings that follow from an installation and its addresses. */
export function managedSettings(installation: Installation, addresses: Addresses) {
  const { server_name, admin_token, as_token, hs_token, database_password, synapse_admin } = installation;
  return {
    homeserver: { url: httpUrl(addresses.homeserver), server_name, admin_token: synapse_admin.token },
    appservice: { url: httpUrl(addresses.api), as_token, hs_token },
    database: { url: databaseUrl({ ...addresses.database, password: database_password }, 'commons') },
    encryption: installation.encryption,
    api: { host: addresses.bind, port: addresses.api.port, admin_token },
  } satisfies PartialConfig;
}

/** A data folder's `config.yaml` starts as the commented defaults, without the settings that are filled in. */
export function ensureHomeConfig(home: Home): void {
  if (existsSync(home.config)) return;
  const managed = managedSettings(newInstallation('localhost'), localAddresses(DEFAULT_BASE_PORT));
  writePrivateFile(home.config, editableDefaults(managed));
}

/** Loads a data folder's `config.yaml`, with the settings that are filled in. */
export function loadHomeConfig(
  home: Home,
  installation: Installation,
  addresses: Addresses,
  env = process.env,
): Config {
  const managed = managedSettings(installation, addresses);
  ensureHomeConfig(home);

  const config = loadConfig({ file: home.config, env, managed });
  if (installation.prefix !== null && installation.prefix !== config.appservice.prefix) {
    throw new StartError(`appservice.prefix can never change; set it back to ${installation.prefix}`);
  }
  const { public_url, element_url } = config.proxy;
  if (public_url === null && element_url !== null)
    throw new StartError('proxy.element_url needs proxy.public_url; set that too, or set it to null');
  for (const section of ['homeserver', 'api'] as const) {
    if (public_url !== null && (config[section].public_url ?? public_url) !== public_url)
      throw new StartError(
        `${section}.public_url is not ${public_url}, which the proxy serves; set it to null`,
      );
  }
  config.presence.matrix_timeout_seconds = presenceTimeout(config);
  config.backup.folder = resolve(home.root, config.backup.folder ?? home.backups);
  config.health.disk = resolve(home.root, config.health.disk ?? '.');
  config.homeserver.public_url ??= public_url ?? addresses.publicHomeserverUrl;
  if (config.synapse.extra_settings.database === undefined)
    config.homeserver.database_url ??= databaseUrl(
      { ...addresses.database, password: installation.database_password },
      'synapse',
    );
  config.api.public_url ??= public_url ?? addresses.publicApiUrl;
  return config;
}

/** Changes settings in a data folder's `config.yaml`. Comments, and the spelling of other values, are kept. */
export function saveSettings<Section extends keyof Config>(
  home: Home,
  section: Section,
  values: Partial<Config[Section]>,
): void {
  const document = readConfigFile(home.config, SYNAPSE_YAML);
  if (!isMap(document.get(section))) document.set(section, document.createNode({}));
  for (const [key, value] of Object.entries(values))
    document.setIn([section, key], Array.isArray(value) ? document.createNode(value, { flow: true }) : value);
  saveDocument(home, document);
}

export function saveDocument(home: Home, document: Document): void {
  writePrivateFile(home.config, document.toString({ flowCollectionPadding: false, lineWidth: 0 }));
}

/** Returns null if the operator set Synapse's timers directly. Presence is then renewed in every round. */
function presenceTimeout({ presence, synapse }: Config): number | null {
  const timer = Object.keys(synapse.extra_settings.presence ?? {}).find((key) =>
    PRESENCE_TIMERS.includes(key),
  );
  if (timer === undefined) return presence.matrix_timeout_seconds ?? PRESENCE_TIMEOUT_SECONDS;
  if (presence.matrix_timeout_seconds === null) return null;
  throw new StartError(
    `presence.matrix_timeout_seconds also sets synapse.extra_settings.presence.${timer}; remove one of the two`,
  );
}

function editableDefaults(managed: Record<string, object>): string {
  const document = readTemplate('bridge-config/config.yaml');
  document.commentBefore = HEADER;
  for (const [name, values] of Object.entries(managed)) {
    const section = document.get(name);
    if (!isMap(section)) continue;
    // The parser hangs the first key's comment on the section, and the commented-out secrets too.
    if (String(section.items[0]?.key) in values) section.commentBefore = null;
    section.comment = null;
    for (const key of Object.keys(values)) section.delete(key);
    if (section.items.length === 0) document.delete(name);
  }
  // Removing a comment also removes the blank line between two sections, so it is put back.
  return document.toString().replace(/^( .*\n)(?=[\w#])/gm, '$1\n');
}

export interface NameOptions {
  serverName?: string;
  /** False removes the public address. If this is left out, the config decides. */
  publicUrl?: string | false;
}

function checked(given: string): string {
  const { data, error } = httpsOrigin.safeParse(given);
  if (data === undefined) throw new StartError(`--public-url ${String(error.issues[0]?.message)}`);
  return data;
}

/** Saves `--public-url`, so that a later start without the flag, such as systemd's, keeps the address. */
export function rememberPublicUrl(home: Home, { proxy }: Config): void {
  const saved = readConfigFile(home.config).getIn(['proxy', 'public_url']) ?? null;
  if (saved !== proxy.public_url) saveSettings(home, 'proxy', { public_url: proxy.public_url });
}

/**
 * Reads a data folder's names, addresses and settings. A new folder takes its public host as server name,
 * unless one is given.
 */
export function openHome(home: Home, names: NameOptions, addressesOf: (serverName: string) => Addresses) {
  const { serverName, publicUrl } = names;
  const env = { ...process.env };
  if (publicUrl !== undefined)
    env.COMMONS_PROXY_PUBLIC_URL = publicUrl === false ? 'null' : checked(publicUrl);
  const open = (name: string | undefined) => {
    const installation = openInstallation(home, name);
    const addresses = addressesOf(installation.server_name);
    return { installation, addresses, config: loadHomeConfig(home, installation, addresses, env) };
  };
  const opened = open(serverName);
  const url = opened.config.proxy.public_url;
  const takesHost = url !== null && serverName === undefined && !existsSync(home.installation);
  return takesHost ? open(new URL(url).host) : opened;
}
