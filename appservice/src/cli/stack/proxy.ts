import { existsSync, mkdirSync, readFileSync, rmSync } from 'node:fs';
import type { Config } from '../../config/schema.ts';
import { StartError } from '../../config/start-error.ts';
import { writePrivateFile } from '../private-file.ts';
import { forShell } from '../shell-word.ts';
import type { Address, Addresses } from './addresses.ts';
import { caddyfileOf, isDelegated, renderCaddyfile } from './caddyfile.ts';
import type { Home } from './home.ts';

/** The proxy shares a machine with the stack, and could not listen on a port of the stack's. */
export function refuseOwnPorts({ proxy }: Config, basePort: number): void {
  for (const url of [proxy.public_url, proxy.element_url]) {
    const port = Number(URL.parse(url ?? '')?.port);
    if (port >= basePort && port <= basePort + 9)
      throw new StartError(
        `${String(url)} is on one of the stack's own ports, ${basePort} to ${basePort + 9}; give the proxy another`,
      );
  }
}

/** Writes the proxy's configuration, or removes it if there is no public address. Returns whether it is new or changed. */
export function writeProxyFile(home: Home, config: Config, addresses: Addresses, element?: Address): boolean {
  const file = caddyfileOf(home);
  if (config.proxy.public_url === null) {
    rmSync(file, { force: true });
    return false;
  }
  const text = renderCaddyfile(config, config.proxy.public_url, addresses, element);
  if (existsSync(file) && readFileSync(file, 'utf8') === text) return false;
  mkdirSync(home.proxy, { recursive: true, mode: 0o700 });
  writePrivateFile(file, text);
  return true;
}

export const howToInstall = (
  home: Home,
) => `The proxy's configuration is new or has changed. Give it to Caddy:
  sudo install -m 644 ${forShell(caddyfileOf(home))} /etc/caddy/Caddyfile && sudo systemctl reload caddy`;

/** What the server name asks of its owner, or keeps from working, at this public address. */
export function adviceOnName(config: Config, addresses: Addresses): string | undefined {
  const { public_url, serve_server_name } = config.proxy;
  const { server_name } = config.homeserver;
  if (public_url === null || public_url === new URL(`https://${server_name}`).origin) return undefined;
  if (!isDelegated(config, addresses)) {
    return (
      `The server name stays ${server_name}. People can log in at ${public_url}, but other servers cannot ` +
      'find this one, and Element Web will encrypt new private rooms, which agents cannot read. ' +
      'For another name, see `commons export`.'
    );
  }
  const how = serve_server_name ? 'lead to the proxy too' : `redirect /.well-known/matrix/ to ${public_url}`;
  return `The server name is ${server_name}, so https://${server_name} must ${how}.`;
}
