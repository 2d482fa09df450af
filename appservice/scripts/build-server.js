// The command and the service as JavaScript, for an installed package: Node strips no types under node_modules.
// A checkout runs the source. It is plain JavaScript, since `npm install` runs it on whichever Node the user has.
import { rmSync } from 'node:fs';
import { dirname } from 'node:path';
import { build } from 'esbuild';
import { builtCli, packageRoot, sourceCli } from '../../bin/launcher/paths.js';

const outdir = dirname(builtCli);
rmSync(outdir, { recursive: true, force: true });
await build({
  absWorkingDir: packageRoot,
  entryPoints: [sourceCli, 'appservice/src/features/search/*-process.ts'],
  entryNames: '[name]',
  outdir,
  bundle: true,
  // A command still loads only what it needs.
  splitting: true,
  format: 'esm',
  platform: 'node',
  target: 'node24',
  packages: 'external',
  // The launcher has loaded these already, and `instanceof` must meet the same classes.
  external: ['./bin/*'],
  // Logs name an error by its class, which bundling may rename.
  keepNames: true,
  logLevel: 'warning',
});
