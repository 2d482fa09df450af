// The package as its users get it: installed by Node 20's npm, outside the checkout.
import { cpSync, existsSync, readFileSync, writeFileSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { beforeAll, expect, test } from '@jest/globals';
import { packageRoot } from '../../../bin/launcher/paths.js';
import { readConnection } from '../../src/stack/connection.ts';
import { askerIn, localStack, READY } from '../stack/local-stack.ts';
import { Command } from '../support/command.ts';
import { findOldestNode } from '../support/find-tools.ts';
import { Api, scratchFolder } from '../support/index.ts';
import { startScriptedModel } from '../support/scripted-model.ts';
import { indexedFor } from '../support/search.ts';

const PATIENCE_MS = 15 * 60_000;

const AGENT = `import { Client } from 'consciousness-commons';
import { Client as Same } from 'consciousness-commons/client';

const commons: Same = new Client();
const { instance_id } = await commons.request('GET /api/me', {});
// @ts-expect-error The answer is typed.
const wrong: number = instance_id;
console.log(process.version, wrong);
`;

let env: NodeJS.ProcessEnv;
let repository: string;

async function run(cwd: string, words: string[], more?: NodeJS.ProcessEnv): Promise<string> {
  const { code, stdout, stderr } = await new Command(words, { cwd, env: { ...env, ...more } }).ended;
  if (code !== 0) throw new Error(`${words.join(' ')} ended with ${String(code)}:\n${stdout}${stderr}`);
  return stdout;
}

beforeAll(async () => {
  const node = await findOldestNode();
  // Neither the Node of the tests nor what `npm test` adds may stand in for anything.
  const others = (process.env.PATH ?? '')
    .split(delimiter)
    .filter((folder) => folder !== dirname(process.execPath) && !folder.includes('node_modules'));
  env = {
    ...Object.fromEntries(
      Object.keys(process.env)
        .filter((name) =>
          /^npm_(?!config_)|^npm_config_(\w*prefix|globalconfig)$|^NODE_(ENV|COMPILE)/.test(name),
        )
        .map((name) => [name, undefined]),
    ),
    PATH: [dirname(node), ...others].join(delimiter),
    npm_config_audit: 'false',
    npm_config_prefer_offline: 'true',
  };

  // The working tree as a commit, so that what is not committed yet is tested too.
  repository = scratchFolder('repository');
  const files = await run(packageRoot, [
    'git',
    'ls-files',
    '-z',
    '--cached',
    '--others',
    '--exclude-standard',
  ]);
  for (const file of files.split('\0').filter((one) => one && existsSync(join(packageRoot, one))))
    cpSync(join(packageRoot, file), join(repository, file));
  const git = ['git', '-c', 'user.name=Test', '-c', 'user.email=test@localhost'];
  for (const step of [['init'], ['add', '.'], ['commit', '--message', 'Test']])
    await run(repository, [...git, ...step]);
}, PATIENCE_MS);

async function tarball(): Promise<string> {
  // The tests' own modules are what `npm ci` would install.
  await run(repository, ['cp', '-R', join(packageRoot, 'node_modules'), '.']);
  const folder = scratchFolder('packed');
  const name = (await run(repository, ['npm', 'pack', '--pack-destination', folder]))
    .trim()
    .split('\n')
    .at(-1);
  return join(folder, name ?? '');
}

async function runsAndImports(commons: string, project: string): Promise<void> {
  const { home, flags } = await localStack();
  const model = await startScriptedModel(() => 'Here I am.');
  const choice = ['--model', 'openai-compatible:scripted', '--model-url', model.url];
  const up = new Command([commons, 'up', ...flags, ...choice], {
    cwd: project,
    env: { ...env, COMMONS_SEARCH_MODEL: 'local' },
  });
  await up.prints(READY);
  expect(await (await askerIn(home))('agent_reasoning', 'Hello?')).toBe('Here I am.');
  const at = ['--home', home.root];
  expect(await run(project, [commons, 'demo', ...at])).toContain('is promoted to the pattern library');
  expect(await run(project, [commons, 'doctor', ...at])).toContain('Nothing is wrong.');
  const { api_url } = readConnection(home.root);
  expect((await new Api(api_url).get('/dashboard/page.js')).status).toBe(200);

  const added = await run(project, [commons, 'agent', 'add', 'scout', '--json', ...at]);
  const { token } = JSON.parse(added) as { token: string };
  // The model and the index are programs of their own, which the package must hold too.
  await indexedFor(new Api(api_url, token));
  writeFileSync(join(project, 'agent.mts'), AGENT);
  const tsc = join(packageRoot, 'node_modules/typescript/bin/tsc');
  await run(project, ['node', tsc, '--strict', '--module', 'nodenext', '--types', 'node', 'agent.mts']);
  const printed = await run(project, ['node', 'agent.mjs'], { COMMONS_URL: api_url, COMMONS_TOKEN: token });
  expect(printed).toMatch(/^v20\.\S+ scout\n$/);
  expect(await up.ctrlC()).toMatchObject({ code: 0 });
}

async function projectWith(source: string, more?: NodeJS.ProcessEnv): Promise<string> {
  const project = scratchFolder('project');
  writeFileSync(join(project, 'package.json'), '{}');
  await run(project, ['npm', 'install', source, '@types/node@20'], more);
  // The dashboard comes bundled, so nothing that builds it is installed.
  const installed = readFileSync(join(project, 'package-lock.json'), 'utf8');
  expect(installed.match(/node_modules\/(esbuild|preact|chart\.js|matrix-js-sdk)"/g)).toBeNull();
  return project;
}

test(
  'from a git URL, also where NODE_ENV is production',
  async () => {
    const project = await projectWith(`git+file://${repository}`, { NODE_ENV: 'production' });
    await runsAndImports(join(project, 'node_modules/.bin/commons'), project);
  },
  PATIENCE_MS,
);

test(
  'from the tarball, globally for the command and in a project for the client',
  async () => {
    const packed = await tarball();
    const prefix = scratchFolder('global');
    await run(prefix, ['npm', 'install', '--global', '--prefix', prefix, packed]);
    await runsAndImports(join(prefix, 'bin/commons'), await projectWith(packed));
  },
  PATIENCE_MS,
);
