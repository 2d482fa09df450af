// The address under which a data folder is reached through its proxy.
import { existsSync } from 'node:fs';
import { readConfigFile } from '../../config/read-file.ts';
import { type Config, httpsOrigin } from '../../config/schema.ts';
import { StartError } from '../../config/start-error.ts';
import type { Addresses } from './addresses.ts';
import { loadHomeConfig, saveSettings } from './home-config.ts';
import type { Home } from './home.ts';
import { openInstallation } from './installation.ts';

export interface Naming {
  serverName?: string;
  /** False gives the address up. If it is left out, the config decides. */
  publicUrl?: string | false;
}

function checked(given: string): string {
  const { data, error } = httpsOrigin.safeParse(given);
  if (data === undefined) throw new StartError(`--public-url ${String(error.issues[0]?.message)}`);
  return data;
}

/** So that a later start without the flag, as by systemd, cuts nobody off. */
export function rememberPublicUrl(home: Home, { proxy }: Config): void {
  const saved = readConfigFile(home.config).getIn(['proxy', 'public_url']) ?? null;
  if (saved !== proxy.public_url) saveSettings(home, 'proxy', { public_url: proxy.public_url });
}

/** A data folder's names, addresses and settings. A new one is named after its public host, unless it is told a name. */
export function openHome(home: Home, naming: Naming, addressesOf: (serverName: string) => Addresses) {
  const { serverName, publicUrl } = naming;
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
