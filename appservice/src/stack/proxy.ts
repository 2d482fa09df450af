import { existsSync, mkdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import type { Config } from '../config/schema.ts';
import { StartError } from '../config/start-error.ts';
import type { Address, Addresses } from './addresses.ts';
import type { Home } from './home.ts';
import { writePrivateFile } from './private-file.ts';
import { forShell } from './shell-word.ts';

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

/** If the server name differs from the public address, says what the operator must set up or what will not work. */
export function adviceOnName(config: Config, addresses: Addresses): string | undefined {
  const { public_url, serve_server_name } = config.proxy;
  const { server_name } = config.homeserver;
  if (public_url === null || public_url === new URL(`https://${server_name}`).origin) return undefined;
  if (!isDelegated(config, addresses)) {
    return (
      `The server name stays ${server_name}. People can log in at ${public_url}, but other servers cannot ` +
      'find this one. For another name, see `commons export`.'
    );
  }
  const how = serve_server_name ? 'lead to the proxy too' : `redirect /.well-known/matrix/ to ${public_url}`;
  return `The server name is ${server_name}, so https://${server_name} must ${how}.`;
}

export const caddyfileOf = (home: Home) => join(home.proxy, 'Caddyfile');

/**
 * The proxy passes on only these routes, so a new route of Synapse or the Commons is private until it is
 * listed.
 */
const SYNAPSE_ROUTES =
  '^/(_matrix/(client|federation|key|media|static)/|_synapse/client/|[.]well-known/matrix/client)';
const COMMONS_ROUTES = '^/(api/|ws/|a2a/|hooks/|(mcp|dashboard|openapi[.]json|healthz|readyz)([/?]|$))';

const HEADER = `# Caddy 2.6 or later, before Consciousness Commons. Each start writes this file again, from the
# \`proxy\` section of config.yaml.
#
# Routes are matched on the address as it is passed on. Caddy's \`path\` would decode and tidy it
# first, and so take /_synapse/admin/v2/users/..%2f..%2f..%2f..%2f_matrix/client/x for a public one.`;

const block = (opening: string, lines: string[]): string[] => [
  `${opening} {`.trim(),
  ...lines.map((line) => `\t${line}`),
  '}',
];

/** The default log has the errors as well as the requests, and both quote the address. */
const LOG = block(
  'log default',
  block('format filter', [
    'wrap json',
    ...block('fields', [
      "# A query can hold a token, as a socket's does. A webhook's path is its secret.",
      'request>uri regexp (?i)(/hooks/).*|[?].* $1',
      'request>headers>Referer delete',
      'resp_headers>Location delete',
    ]),
  ]),
);

const passTo = ({ host, port }: Address) => `reverse_proxy ${host}:${port}`;

const route = (name: string, pattern: string, to: Address) => [
  `@${name} expression \`{http.request.uri}.matches("${pattern}")\``,
  ...block(`handle @${name}`, [passTo(to)]),
];

/** Whether other servers and Element look for the well-known files on a host that is not the public one. */
export function isDelegated({ proxy, homeserver }: Config, { federation }: Addresses): boolean {
  const { server_name } = homeserver;
  const isLocal = server_name === 'localhost' || federation !== undefined;
  return !isLocal && new URL(`https://${server_name}`).origin !== proxy.public_url;
}

/** `element` is left out where none is served. */
export function renderCaddyfile(config: Config, publicUrl: string, addresses: Addresses, element?: Address) {
  const { proxy, homeserver } = config;
  const { hostname, port } = new URL(publicUrl);
  const matrix = [
    ...block('handle /.well-known/matrix/server', [
      'header Content-Type application/json',
      `respond \`{"m.server": "${hostname}:${port || '443'}"}\``,
    ]),
    ...route('synapse', SYNAPSE_ROUTES, addresses.homeserver),
  ];

  // One host can have several of these parts, and Caddy takes a host only once.
  const sites = new Map([[publicUrl, [...matrix, ...route('commons', COMMONS_ROUTES, addresses.api)]]]);
  if (proxy.serve_server_name && isDelegated(config, addresses))
    sites.set(new URL(`https://${homeserver.server_name}`).origin, matrix);
  const elementUrl = proxy.element_url ?? publicUrl;
  if (element) sites.set(elementUrl, sites.get(elementUrl) ?? []);
  const rest = (site: string) =>
    element && site === elementUrl
      ? ['encode zstd gzip', passTo(element)]
      : [`redir / ${element ? elementUrl : `${publicUrl}/dashboard`}`, 'respond 404'];

  const blocks = [
    block('', [...proxy.extra_options, ...LOG]),
    ...[...sites].map(([site, routes]) =>
      block(site, [...proxy.extra_directives, 'log', ...routes, ...block('handle', rest(site))]),
    ),
  ];
  return `${HEADER}\n${blocks.map((lines) => lines.join('\n')).join('\n\n')}\n`;
}
