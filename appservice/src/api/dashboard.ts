// Serves the dashboard. Its addresses are relative, so a proxy may put the Commons under a path.
import { hash } from 'node:crypto';
import { readdir, readFile } from 'node:fs/promises';
import { extname } from 'node:path';
import { promisify } from 'node:util';
import { gzip } from 'node:zlib';
import express, { type RequestHandler, type Router } from 'express';
import type { Config } from '../config/schema.ts';
import { markdown } from '../domain/markdown.ts';

const { escapeHtml } = markdown.utils;

/** `scripts/build-web.js` writes it. */
const BUNDLE = new URL('../../dist/web/', import.meta.url);

const POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "img-src 'self' blob:",
  "base-uri 'none'",
  "form-action 'none'",
  "require-trusted-types-for 'script'",
];

interface Asset {
  plain: Buffer;
  gzipped: Buffer;
  etag: string;
}

/** The bundle's files by name. They are held in memory, so that a later build in a checkout cannot mix two versions. */
async function readBundle(): Promise<Map<string, Asset>> {
  const assets = new Map<string, Asset>();
  for (const name of (await readdir(BUNDLE)).filter((one) => !one.startsWith('.'))) {
    const plain = await readFile(new URL(name, BUNDLE));
    const etag = `W/"${hash('sha256', plain, 'base64url')}"`;
    assets.set(name, { plain, gzipped: await promisify(gzip)(plain), etag });
  }
  return assets;
}

interface Shell {
  entry: 'page' | 'widget';
  /** From the document to its files. */
  folder: string;
  policy: string[];
}

function shell({ homeserver }: Config, { entry, folder, policy }: Shell): RequestHandler {
  const html = `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1, interactive-widget=resizes-content">
<meta name="color-scheme" content="light dark">
<title>Consciousness Commons</title>
<link rel="icon" href="${folder}icon.svg">
<link rel="stylesheet" href="${folder}style.css">
<script type="module" src="${folder}${entry}.js"></script>
<body data-server="${escapeHtml(homeserver.server_name)}" data-homeserver="${escapeHtml(homeserver.public_url ?? homeserver.url)}">
<noscript>The dashboard needs JavaScript.</noscript>
</body>
</html>
`;
  const headers = {
    'content-security-policy': [...POLICY, ...policy].join('; '),
    'referrer-policy': 'no-referrer',
    'cache-control': 'no-cache',
  };
  return (_request, response) => void response.set(headers).type('html').send(html);
}

export function dashboard(config: Config): Router {
  const { origin } = new URL(config.homeserver.public_url ?? config.homeserver.url);
  // It is read when first asked for, so that a start pays nothing. A failed read is tried again.
  let reading: Promise<Map<string, Asset>> | undefined;
  const bundle = () =>
    (reading ??= readBundle().catch((error: unknown) => {
      reading = undefined;
      throw error;
    }));
  const router = express.Router({ strict: true });
  const leadTo =
    (path: string): RequestHandler =>
    (_request, response) => {
      response.redirect(path);
    };

  router.get('/', leadTo('dashboard'));
  router.get('/dashboard/', leadTo('../dashboard'));
  const pagePolicy = [`connect-src 'self' ${origin}`, "frame-ancestors 'none'"];
  router.get('/dashboard', shell(config, { entry: 'page', folder: 'dashboard/', policy: pagePolicy }));
  // Any Matrix client may frame the widget. It reads no stored session, so it knows only whom its host vouches for.
  router.get(
    '/dashboard/widget',
    shell(config, { entry: 'widget', folder: '', policy: ["connect-src 'self'"] }),
  );

  router.get('/dashboard/:name', async (request, response, next) => {
    const { name } = request.params;
    const asset = (await bundle()).get(name);
    if (!asset) {
      next();
      return;
    }
    const gzipped = request.acceptsEncodings('gzip') !== false;
    response
      .type(extname(name))
      .vary('accept-encoding')
      .set({ etag: asset.etag, 'cache-control': 'no-cache' });
    if (gzipped) response.set('content-encoding', 'gzip');
    response.send(gzipped ? asset.gzipped : asset.plain);
  });
  return router;
}
