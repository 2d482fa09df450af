import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from '@jest/globals';
import { matchesLockfile } from '../../../bin/launcher/dependencies.js';
import { takeLock } from '../../../bin/launcher/lock.js';
import { packageRoot } from '../../../bin/launcher/paths.js';
import { Command } from '../support/command.ts';
import { commonsCommand, scratchFolder } from '../support/index.ts';

test.each(['', 'up', 'demo', 'serve', 'registration', 'user', 'user add', 'compose configure'])(
  'commons %s --help',
  async (command) => {
    const { code, stdout } = await commonsCommand([...command.split(' ').filter(Boolean), '--help']).ended;
    expect(code).toBe(0);
    expect(stdout).toContain(`Usage: commons ${command}`);
  },
);

test("the lockfile names no registry, so it installs from anyone's", () => {
  expect(readFileSync(join(packageRoot, 'package-lock.json'), 'utf8')).not.toContain('"resolved"');
});

test('no locked package needs more than a registry: no git host, and no script that downloads', () => {
  interface Locked {
    hasInstallScript?: boolean;
    dependencies?: Record<string, string>;
    optionalDependencies?: Record<string, string>;
  }
  const lockfile = readFileSync(join(packageRoot, 'package-lock.json'), 'utf8');
  const packages = Object.entries((JSON.parse(lockfile) as { packages: Record<string, Locked> }).packages);
  const wanted = packages.flatMap(([, one]) =>
    Object.values({ ...one.dependencies, ...one.optionalDependencies }),
  );
  expect(wanted.filter((source) => /[:/]/.test(source) && !source.startsWith('npm:'))).toEqual([]);

  // The scripts of these fetch nothing but packages from the registry. Read a new one before adding it.
  const read = ['@parcel/watcher', '@swc/core', 'esbuild'].map((name) => `node_modules/${name}`);
  const scripted = packages.filter(([path, one]) => one.hasInstallScript && !read.includes(path));
  expect(scripted.map(([path]) => path)).toEqual([]);
});

describe('dependencies are installed only when they differ from the lockfile', () => {
  const [pg, jest] = [
    { 'node_modules/pg': { version: '8.0.0' } },
    { 'node_modules/jest': { version: '30.0.0', dev: true } },
  ];
  const locked = { '': {}, ...pg, ...jest, 'node_modules/fsevents': { version: '2.0.0', optional: true } };

  test.each([
    ['all that suits this platform', { ...pg, ...jest }, true, true],
    ['no development tools', pg, true, false],
    ['another version', { ...jest, 'node_modules/pg': { version: '7.0.0' } }, false, false],
    ['one missing', jest, false, false],
    ['an interrupted install', undefined, false, false],
  ])('%s', (_, installed, production, development) => {
    const root = scratchFolder();
    mkdirSync(join(root, 'node_modules'));
    if (installed)
      writeFileSync(join(root, 'node_modules/.package-lock.json'), JSON.stringify({ packages: installed }));
    writeFileSync(join(root, 'package-lock.json'), JSON.stringify({ packages: locked }));
    expect([matchesLockfile(root, 'production'), matchesLockfile(root, 'development')]).toEqual([
      production,
      development,
    ]);
  });
});

describe('the lock', () => {
  test('is held while its holder lives, and is free once it is killed', async () => {
    const folder = scratchFolder();
    const script = `import { takeLock } from './bin/launcher/lock.js';
      await takeLock(process.argv[1], 0);
      console.log('locked');
      process.stdin.resume();`;
    const holder = new Command([process.execPath, '--input-type=module', '-e', script, folder], {
      cwd: packageRoot,
    });
    await holder.prints(/locked/);
    expect(await takeLock(folder, 0)).toEqual({ heldBy: holder.pid });
    await holder.signal('SIGKILL');
    expect(await takeLock(folder, 0)).toHaveProperty('release');
  });

  test("is not held by a newer process that has its dead holder's id", async () => {
    const folder = scratchFolder();
    writeFileSync(join(folder, `${process.pid}_an-earlier-start_claim`), '');
    expect(await takeLock(folder, 0)).toHaveProperty('release');
  });
});
