import { appendFileSync, cpSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { packageRoot } from '../../../bin/launcher/paths.js';
import { Command } from '../support/command.ts';
import { scratchFolder } from '../support/index.ts';

function freshCheckout(): string {
  const root = scratchFolder('checkout');
  const folders = ['src', 'client', 'web', 'scripts'].map((name) => `appservice/${name}`);
  for (const path of ['package.json', 'bin', 'bridge-config', 'schema', ...folders])
    cpSync(join(packageRoot, path), join(root, path), { recursive: true });
  // A lockfile that asks for nothing keeps the launcher from reinstalling the shared modules.
  writeFileSync(join(root, 'package-lock.json'), '{ "packages": {} }');
  symlinkSync(join(packageRoot, 'node_modules'), join(root, 'node_modules'));
  return root;
}

test('a checkout bundles the dashboard before it serves, and again only when its source has changed', async () => {
  const root = freshCheckout();
  const env = { XDG_CACHE_HOME: scratchFolder('cache') };
  const launch = (command: string) =>
    new Command([process.execPath, 'bin/commons.js', command, '--help'], { cwd: root, env }).ended;
  const folder = join(root, 'appservice/dist/web');
  const bundle = () =>
    readdirSync(folder)
      .map((name) => readFileSync(join(folder, name), 'utf8'))
      .join('');
  const built = { code: 0, stderr: expect.stringContaining('the dashboard') };

  expect(await launch('up')).toMatchObject(built);
  expect(bundle().includes('Propose a pattern')).toBe(true);
  expect(readFileSync(join(folder, 'licences.txt'), 'utf8')).toMatch(/^matrix-js-sdk\s+Apache License/m);
  expect(await launch('serve')).toMatchObject({ code: 0, stderr: '' });

  // The page also imports some of the server's files.
  const shared = join(root, 'appservice/src/domain/reactions.ts');
  appendFileSync(shared, "Object.assign(globalThis, { marker: 'after a pull' });\n");
  expect(await launch('serve')).toMatchObject(built);
  expect(bundle().includes('after a pull')).toBe(true);

  appendFileSync(join(root, 'appservice/web/page.tsx'), 'not code');
  expect(await launch('up')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('could not install the dashboard'),
  });
});
