import { join } from 'node:path';
import type { Config } from '../../config/schema.ts';
import type { Address, Addresses } from './addresses.ts';
import type { Home } from './home.ts';

export const caddyfileOf = (home: Home) => join(home.proxy, 'Caddyfile');

/** Only what is listed is passed on, so a route that Synapse or the Commons gains is private until it is added. */
const SYNAPSE_ROUTES =
  '^/(_matrix/(client|federation|key|media|static)/|_synapse/client/|[.]well-known/matrix/client)';
const COMMONS_ROUTES = '^/(api/|ws/|(mcp|dashboard|openapi[.]json|healthz|readyz)([/?]|$))';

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
      "# A query can hold a token, as a socket's does.",
      'request>uri regexp [?].* ""',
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
