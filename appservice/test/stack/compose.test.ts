// Runs what docker-compose.yml tells each container to run, without containers: /data is a scratch
// folder, every host is loopback, and the Commons runs from a copy of only what its image holds.
import { execFileSync } from 'node:child_process';
import { cpSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { expect, test } from '@jest/globals';
import { parse } from 'yaml';
import { packageRoot } from '../../../bin/launcher/paths.js';
import { KEY_VARIABLES } from '../../src/config/hosted.ts';
import { administer, DATABASE_USER, databaseUrl } from '../../src/stack/databases.ts';
import { findPostgres } from '../../src/stack/find-postgres.ts';
import { findSynapse, SYNAPSE_VERSION } from '../../src/stack/find-synapse.ts';
import { homeAt, makeHome } from '../../src/stack/home.ts';
import { startPostgres } from '../../src/stack/postgres.ts';
import { Command } from '../support/command.ts';
import { findCompose } from '../support/find-tools.ts';
import { onCleanup, scratchFolder, until } from '../support/index.ts';
import { reservePorts } from '../support/ports.ts';
import { startScriptedModel } from '../support/scripted-model.ts';
import { ON_LOOPBACK, startCaddy } from './caddy.ts';
import { askerIn, joinedRooms, logIn } from './local-stack.ts';

interface Service {
  image?: string;
  command: string[];
  environment: Record<string, string>;
  ports?: string[];
  profiles?: string[];
  volumes: string[];
  healthcheck: { test: string[] };
}
type Services = Record<
  'configure' | 'postgres' | 'synapse' | 'provision' | 'commons' | 'runner' | 'element' | 'proxy',
  Service
>;

const read = (path: string) => readFileSync(join(packageRoot, path), 'utf8');
const servicesIn = (text: string) => (parse(text, { merge: true }) as { services: Services }).services;

/** Follows the Dockerfile's copies and Node scripts, with a folder for each stage. Returns the last stage's. */
function copyOfImage(): string {
  const stages = new Map<string, string>();
  let app = '';
  for (const line of read('Dockerfile').split('\n')) {
    const [instruction, ...words] = line.split(' ');
    if (instruction === 'FROM') {
      app = scratchFolder('image');
      stages.set(`--from=${words.at(-1) ?? ''}`, app);
      symlinkSync(join(packageRoot, 'node_modules'), join(app, 'node_modules'));
    } else if (instruction === 'RUN' && words[0] === 'node') {
      execFileSync(process.execPath, words.slice(1), { cwd: app });
    } else if (instruction === 'COPY') {
      const target = join(app, words.pop() ?? '');
      const stage = stages.get(words[0] ?? '');
      for (const source of words.slice(stage ? 1 : 0)) {
        if (!stage) expect(read('.dockerignore').split('\n')).toContain(`!${source}`);
        const from = stage ? join(stage, relative('/app', source)) : join(packageRoot, source);
        cpSync(from, target.endsWith('/') ? join(target, source) : target, { recursive: true });
      }
    }
  }
  // It still makes this a checkout, but asks for nothing, so the launcher never reinstalls the shared modules.
  writeFileSync(join(app, 'package-lock.json'), '{ "packages": {} }');
  return app;
}

test('the file pins our Synapse, and publishes on loopback only unless its proxy is asked for', () => {
  const { proxy, ...services } = servicesIn(read('docker-compose.yml'));
  expect(services.synapse.image).toBe(`matrixdotorg/synapse:v${SYNAPSE_VERSION}`);
  expect(Object.values(services).flatMap(({ ports = [] }) => ports)).toEqual([
    '127.0.0.1:8008:8008',
    '127.0.0.1:8001:8001',
    '127.0.0.1:8000:8080',
  ]);
  expect(proxy.profiles).toEqual(['public']);
  for (const part of [services.configure, services.runner])
    expect(Object.keys(part.environment)).toEqual(['COMMONS_HOME', ...Object.values(KEY_VARIABLES).flat()]);
  // Each reads what `configure` writes.
  for (const part of [services.element, proxy]) {
    const shared = part.volumes.find((volume) => volume.includes(':/data/'));
    expect(services.configure.volumes).toContain(shared?.replace(/:ro$/, ''));
  }
});

test('Docker Compose builds the image at each start, and restarts every reader of a changed configuration', async () => {
  const compose = await findCompose();
  const config = async (env: NodeJS.ProcessEnv, ...flags: string[]) => {
    const args = [compose, '--profile', 'public', 'config', ...flags];
    const outcome = await new Command(args, { cwd: packageRoot, env }).ended;
    expect(outcome).toMatchObject({ code: 0, stderr: '' });
    return outcome.stdout;
  };
  const { services } = JSON.parse(await config({}, '--format=json')) as {
    services: Record<
      string,
      { build?: object; pull_policy?: string; depends_on?: Record<string, { restart?: boolean }> }
    >;
  };
  const having = (is: (service: (typeof services)[string]) => unknown) =>
    Object.entries(services).flatMap(([name, service]) => (is(service) ? [name] : []));
  expect(having((one) => one.pull_policy === 'build')).toEqual(having((one) => one.build));
  expect(having((one) => one.depends_on?.configure?.restart)).toEqual([
    'commons',
    'element',
    'proxy',
    'runner',
    'synapse',
  ]);

  // Compose makes a container anew when this hash has changed, and then restarts those that depend on it in that way.
  const changes = [{}, { PUBLIC_URL: 'https://commons.example.org' }, { MODEL: 'ollama:any' }];
  const hashes = await Promise.all(changes.map((env) => config(env, '--hash=configure')));
  expect(new Set(hashes).size).toBe(changes.length);
});

test('its commands and health checks bring up a Commons that a person can enter through the proxy', async () => {
  const [data, app, { base }] = [join(scratchFolder(), 'data'), copyOfImage(), await reservePorts()];
  mkdirSync(data);
  const [bin, python] = [await findPostgres(undefined), await findSynapse()];
  const publicUrl = `https://localhost:${base + 10}`;
  const model = await startScriptedModel(({ key }) => (key === 'the-key' ? 'Here I am.' : { status: 401 }));
  const { configure, postgres, synapse, provision, commons, runner, proxy } = servicesIn(
    read('docker-compose.yml')
      .replace('${MODEL:-}', 'anthropic:scripted')
      .replace('${MODEL_URL:-}', model.url)
      .replace('${ANTHROPIC_API_KEY:-}', 'the-key')
      .replace('${PUBLIC_URL:-}', publicUrl)
      .replace(/\$\{\w+:-(.*?)\}/g, '$1')
      .replace(/(?<=[ :])\/data\b/g, data)
      .replace(/(?<==)(\w+(?=:\d)|0\.0\.0\.0)/g, '127.0.0.1')
      .replace(/\b(8001|5432|8008|8080)\b/g, (port) =>
        String(base + ['8001', '5432', '8008', '8080'].indexOf(port)),
      ),
  );
  const programs: Record<string, string[]> = {
    commons: [process.execPath, join(app, 'bin/commons.js')],
    node: [process.execPath],
    python: [python],
    pg_isready: [join(bin, 'pg_isready')],
    // What the Synapse image's entry point makes of `run`.
    run: [python, '-m', 'synapse.app.homeserver'],
  };
  const start = ({ environment }: Service, [program = '', ...args]: string[]) =>
    new Command([...(programs[program] ?? [program]), ...args], { env: { ...environment, ...ON_LOOPBACK } });
  const finish = async (service: Service, command = service.command) => {
    const outcome = await start(service, command).ended;
    expect(outcome).toMatchObject({ code: 0, stderr: '' });
    return outcome.stdout;
  };
  const isHealthy = async (service: Service) =>
    (await start(service, service.healthcheck.test.slice(1)).ended).code === 0;

  await finish(configure);
  expect(await Promise.all([postgres, synapse, commons].map(isHealthy))).toEqual([false, false, false]);

  // What the PostgreSQL image's entry point makes of its variables.
  const {
    POSTGRES_USER,
    POSTGRES_DB = '',
    POSTGRES_PASSWORD_FILE = '',
    POSTGRES_INITDB_ARGS,
  } = postgres.environment;
  expect([POSTGRES_USER, POSTGRES_INITDB_ARGS]).toEqual([DATABASE_USER, '--encoding=UTF8 --locale=C']);
  const server = {
    host: '127.0.0.1',
    port: base + 1,
    password: readFileSync(POSTGRES_PASSWORD_FILE, 'utf8'),
  };
  const database = await startPostgres(makeHome(scratchFolder('postgres')), {
    bin,
    server,
    settings: { fsync: 'off' },
  });
  onCleanup(() => database.stop());
  await administer(databaseUrl(server, 'postgres'), `CREATE DATABASE ${POSTGRES_DB}`);
  expect(await isHealthy(postgres)).toBe(true);

  start(synapse, synapse.command);
  await until("Synapse's health check", () => isHealthy(synapse));
  await finish(provision);
  // Every `docker compose up` runs both steps again, and they must keep the secrets.
  await finish(configure);
  await finish(provision);
  start(commons, commons.command);
  await until("the Commons' health check", () => isHealthy(commons));

  const ada = await finish(commons, ['commons', 'user', 'add', 'ada', '--json']);
  expect(proxy.command.slice(0, -1)).toEqual(['caddy', 'run', '--config']);
  await startCaddy(String(proxy.command.at(-1)), publicUrl);
  for (const path of ['readyz', 'dashboard/page.js'])
    expect((await fetch(`${publicUrl}/${path}`)).status).toBe(200);
  const client = await logIn(publicUrl, JSON.parse(ada) as { user_id: string; password: string });
  expect(await joinedRooms(client)).toHaveLength(3);

  await start(runner, runner.command).prints(/runner started/);
  expect(await (await askerIn(homeAt(data)))('agent_reasoning', 'Hello?')).toBe('Here I am.');
  // The service's container has no key, and its doctor asks the runner.
  expect(commons.environment).not.toHaveProperty('ANTHROPIC_API_KEY');
  expect((await start(commons, ['commons', 'doctor']).ended).stdout).toMatch(
    /^ok +runner .*\nok +model default /m,
  );

  const scout = await finish(commons, ['commons', 'agent', 'add', 'scout', '--json']);
  expect(JSON.parse(scout)).toMatchObject({ instance_id: 'scout', token: expect.any(String) });
  expect(await finish(commons, ['commons', 'federation', 'allow', 'example.org'])).toContain('next start');

  const exported = start(commons, ['commons', 'export', join(scratchFolder(), 'commons.export')]);
  expect(await exported.ended).toMatchObject({ code: 0, stdout: expect.stringContaining('3 channels') });
});
