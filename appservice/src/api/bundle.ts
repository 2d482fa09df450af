import { hash } from 'node:crypto';
import { basename } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { gzip } from 'node:zlib';

export interface Asset {
  plain: Buffer;
  gzipped: Buffer;
  etag: string;
}

async function build(): Promise<Map<string, Asset>> {
  const esbuild = await import('esbuild');
  const { outputFiles } = await esbuild
    .build({
      absWorkingDir: fileURLToPath(new URL('../../web', import.meta.url)),
      entryPoints: ['page.tsx', 'widget.tsx', { in: 'styles/index.css', out: 'style' }, 'icon.svg'],
      loader: { '.svg': 'copy' },
      // Given here, since the image holds no tsconfig.json for the dashboard's own to extend.
      tsconfigRaw: { compilerOptions: { jsx: 'react-jsx', jsxImportSource: 'preact' } },
      bundle: true,
      minify: true,
      format: 'esm',
      target: ['chrome120', 'firefox120', 'safari17.4'],
      // matrix-widget-api logs every message that it sends.
      pure: ['console.log'],
      outdir: '.',
      write: false,
      logLevel: 'silent',
    })
    .finally(() => esbuild.stop());
  const assets = new Map<string, Asset>();
  for (const { path, contents } of outputFiles) {
    const plain = Buffer.from(contents);
    const etag = `W/"${hash('sha256', plain, 'base64url')}"`;
    assets.set(basename(path), { plain, gzipped: await promisify(gzip)(plain), etag });
  }
  return assets;
}

/** The dashboard's files by name. They are bundled in memory when first asked for, so a start pays nothing. */
export function lazyBundle(): () => Promise<Map<string, Asset>> {
  let building: Promise<Map<string, Asset>> | undefined;
  return () =>
    (building ??= build().catch((error: unknown) => {
      building = undefined;
      throw error;
    }));
}
