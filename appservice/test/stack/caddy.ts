// A real Caddy on loopback, with the file that the Commons wrote.
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import type { IncomingMessage } from 'node:http';
import { request, type RequestOptions } from 'node:https';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { getCACertificates, setDefaultCACertificates } from 'node:tls';
import { Command } from '../support/command.ts';
import { findCaddy } from '../support/find-caddy.ts';
import { onCleanup, scratchFolder, until } from '../support/index.ts';

/** Settings that keep Caddy to loopback, to the ports of its sites, and out of the system's trust store. */
export const ON_LOOPBACK = {
  COMMONS_PROXY_EXTRA_OPTIONS: JSON.stringify([
    'admin off',
    'default_bind 127.0.0.1',
    'auto_https disable_redirects',
    'skip_install_trust',
    'local_certs',
  ]),
};

/** Resolves once `url` answers. This process then trusts Caddy's own authority. */
export async function startCaddy(caddyfile: string, url: string) {
  const folder = scratchFolder('caddy');
  const env = { XDG_DATA_HOME: folder, XDG_CONFIG_HOME: folder };
  const command = new Command([await findCaddy(), 'run', '--config', caddyfile], { env });
  const authority = join(folder, 'caddy/pki/authorities/local/root.crt');
  const trusted = getCACertificates('default');
  onCleanup(() => {
    setDefaultCACertificates(trusted);
  });
  const answers = async () => {
    setDefaultCACertificates([...trusted, readFileSync(authority, 'utf8')]);
    return askAsWritten(url, '/');
  };
  await Promise.race([
    until('Caddy to answer', answers),
    command.ended.then(({ stderr }) => Promise.reject(new Error(stderr))),
  ]);
  return { authority, stop: async () => (await command.signal('SIGTERM')).stderr };
}

/** Sends the path as it is. `fetch` would tidy it. */
export async function askAsWritten(url: string, path: string, options: RequestOptions = {}, body?: string) {
  const sent = request(url, { ...options, path, family: 4, agent: false }).end(body);
  const [response] = (await once(sent, 'response')) as [IncomingMessage];
  return { status: response.statusCode, headers: response.headers, body: await text(response) };
}
