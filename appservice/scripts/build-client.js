// `npm run build [-- FOLDER]`: the client as a package of its own, by default in dist/.
// It is plain JavaScript, since `npm install` runs it on whichever Node the user has.
import { copyFileSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import ts from 'typescript';
import { packageRoot } from '../../bin/launcher/paths.js';

const outDir = resolve(packageRoot, process.argv[2] ?? 'dist');
const rootDir = join(packageRoot, 'appservice/client');

/** @type {{ config?: unknown }} */
const tsconfig = ts.readConfigFile(join(packageRoot, 'tsconfig.json'), ts.sys.readFile.bind(ts.sys));
const program = ts.createProgram([join(rootDir, 'index.ts')], {
  ...ts.parseJsonConfigFileContent(tsconfig.config, ts.sys, packageRoot).options,
  target: ts.ScriptTarget.ES2022,
  noEmit: false,
  declaration: true,
  // `npm run typecheck` does that.
  noCheck: true,
  rootDir,
  outDir,
});
const checker = program.getTypeChecker();

/**
 * The compiler's own declarations would import the server's, and with them those of its libraries.
 * @param {ts.SourceFile} file
 */
function spellOut(file) {
  /** @type {ts.TypeFormatFlags} */
  const flags = ts.TypeFormatFlags.NoTruncation | ts.TypeFormatFlags.InTypeAlias;
  const module = checker.getSymbolAtLocation(file);
  return (module ? checker.getExportsOfModule(module) : [])
    .map(
      (one) =>
        `export type ${one.name} = ${checker.typeToString(checker.getDeclaredTypeOfSymbol(one), undefined, flags)};\n`,
    )
    .join('');
}

mkdirSync(outDir, { recursive: true });
for (const file of program.getSourceFiles().filter(({ fileName }) => fileName.startsWith(rootDir))) {
  const { emitSkipped, diagnostics } = program.emit(file);
  if (emitSkipped) throw new Error(ts.formatDiagnostics(diagnostics, ts.createCompilerHost({})));
  if (file.fileName === join(rootDir, 'wire.ts')) writeFileSync(join(outDir, 'wire.d.ts'), spellOut(file));
}

// An agent's project then installs one dependency, and none of the server's.
/** @type {unknown} */
const manifest = JSON.parse(readFileSync(join(packageRoot, 'package.json'), 'utf8'));
const { name, version, license, type, engines, dependencies } =
  /** @type {typeof import('../../package.json')} */ (manifest);
const clientManifest = {
  name,
  version,
  description: 'The client of Consciousness Commons',
  license,
  type,
  engines,
  exports: { '.': './index.js', './client': './index.js', './package.json': './package.json' },
  dependencies: { ws: dependencies.ws },
};
writeFileSync(join(outDir, 'package.json'), `${JSON.stringify(clientManifest, null, 2)}\n`);
copyFileSync(join(packageRoot, 'LICENSE'), join(outDir, 'LICENSE'));
