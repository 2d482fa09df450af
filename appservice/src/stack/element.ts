import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import express from 'express';
import { packageRoot } from '../../../bin/launcher/paths.js';
import type { Config } from '../config/schema.ts';
import { type Address, portInUse } from './addresses.ts';

/** The headers that Element's README asks for. element-config/nginx.conf sets the same ones. */
export const ELEMENT_HEADERS = {
  'X-Frame-Options': 'SAMEORIGIN',
  'Content-Security-Policy': "frame-ancestors 'self'",
  'X-Content-Type-Options': 'nosniff',
  'X-XSS-Protection': '1; mode=block',
  'Cache-Control': 'no-cache',
};

export interface ElementServer {
  url: string;
  stop(): Promise<void>;
}

export interface ElementSetup {
  /** Where browsers reach it. */
  url: string;
  homeserverUrl: string;
  openRegistration: boolean;
}

/** `localUrl` is Element's address where there is no proxy. */
export const elementSetup = ({ proxy, homeserver, synapse }: Config, localUrl: string): ElementSetup => ({
  url: proxy.element_url ?? proxy.public_url ?? localUrl,
  homeserverUrl: homeserver.public_url ?? homeserver.url,
  openRegistration: synapse.open_registration,
});

const OUR_FILES = join(packageRoot, 'element-config');

/** element-config/config.json, with this run's addresses. */
export function elementConfig({ url, homeserverUrl, openRegistration }: ElementSetup): object {
  const template = JSON.parse(readFileSync(join(OUR_FILES, 'config.json'), 'utf8')) as {
    setting_defaults: object;
  };
  return {
    ...template,
    default_server_config: { 'm.homeserver': { base_url: homeserverUrl } },
    // Calls are off, but without an address of our own these two fall back to Element's hosts.
    jitsi: { preferred_domain: new URL(url).host },
    // Later releases bring Element Call with them, and `disable` turns that off.
    element_call: { url, disable: true },
    setting_defaults: { ...template.setting_defaults, 'UIFeature.registration': openRegistration },
  };
}

/** Serves a folder of Element Web, with our configuration in place of any that it holds. */
export async function serveElement(folder: string, at: Address, setup: ElementSetup): Promise<ElementServer> {
  const config = elementConfig(setup);
  const app = express()
    .disable('x-powered-by')
    .use((_request, response, next) => {
      response.set(ELEMENT_HEADERS);
      next();
    })
    // Element asks for config.<host>.json first.
    .get(/^\/config(\.[^/]+)?\.json$/, (_request, response) => response.json(config))
    .use('/commons', express.static(join(OUR_FILES, 'commons'), { cacheControl: false }))
    .use(express.static(folder, { cacheControl: false }));

  const server = createServer(app).listen(at.port, at.host);
  await once(server, 'listening').catch(() => {
    throw portInUse(at.port, 'Element');
  });
  return {
    url: setup.url,
    async stop() {
      server.close().closeAllConnections();
      await once(server, 'close');
    },
  };
}
