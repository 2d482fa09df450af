// Bundles the dashboard, for a package when it is packed and for a checkout when the launcher finds it out of date.
// It is plain JavaScript, since `npm install` runs it on whichever Node the user has.
import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'esbuild';
import { recordInputs } from '../../bin/launcher/dashboard.js';
import { builtWeb, packageRoot, sourceWeb } from '../../bin/launcher/paths.js';

const { outputFiles, metafile } = await build({
  absWorkingDir: packageRoot,
  entryPoints: Object.entries({
    page: 'page.tsx',
    widget: 'widget.tsx',
    style: 'styles/index.css',
    icon: 'icon.svg',
  }).map(([out, file]) => ({ out, in: join(sourceWeb, file) })),
  loader: { '.svg': 'copy' },
  // Given here, since the image's build has no tsconfig.json for the dashboard's own to extend.
  tsconfigRaw: { compilerOptions: { jsx: 'react-jsx', jsxImportSource: 'preact' } },
  bundle: true,
  // matrix-js-sdk becomes a file of its own, which the page does not wait for.
  splitting: true,
  // The SDK imports its encryption only on demand, and the dashboard sends nothing encrypted.
  external: ['./rust-crypto/index.js'],
  minify: true,
  format: 'esm',
  target: ['chrome120', 'firefox120', 'safari17.4'],
  // matrix-widget-api logs every message that it sends.
  pure: ['console.log'],
  outdir: builtWeb,
  write: false,
  metafile: true,
  logLevel: 'warning',
});

rmSync(builtWeb, { recursive: true, force: true });
mkdirSync(builtWeb, { recursive: true });
for (const { path, contents } of outputFiles) writeFileSync(path, contents);

// The package hands these libraries on, so their licences must go with it.
const inputs = Object.keys(metafile.inputs);
const libraries = new Set(inputs.flatMap((file) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(file) ?? []));
const licences = [...libraries].sort().flatMap((folder) =>
  readdirSync(join(packageRoot, folder))
    .filter((name) => /^(licen[cs]e|notice)/i.test(name))
    .map(
      (name) =>
        `${folder.replace(/^.*node_modules\//, '')}\n\n${readFileSync(join(packageRoot, folder, name), 'utf8')}`,
    ),
);
writeFileSync(join(builtWeb, 'licences.txt'), licences.join('\n\n'));

// This comes last, so that an interrupted build counts as out of date. The lockfile stands for the libraries.
recordInputs([
  ...inputs.filter((file) => !file.includes('node_modules/')),
  'appservice/scripts/build-web.js',
  'package-lock.json',
]);
