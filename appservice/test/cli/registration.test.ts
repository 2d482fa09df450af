import { existsSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { parse } from 'yaml';
import { loadConfig } from '../../src/config/load.ts';
import { fillSecrets } from '../../src/stack/templates.ts';
import { commonsCommand, scratchFolder } from '../support/index.ts';

interface Registration {
  as_token: string;
  namespaces: Record<'users' | 'aliases', { regex: string; exclusive: boolean }[]>;
}

async function register(cwd: string, env?: NodeJS.ProcessEnv) {
  const args = ['registration', '--config', 'commons.yaml', '--generate-secrets'];
  const outcome = await commonsCommand(args, { cwd, env }).ended;
  expect(outcome).toMatchObject({ code: 0, stderr: '' });
  // As Synapse reads it.
  const registration = parse(readFileSync(join(cwd, 'registration.yaml'), 'utf8'), {
    version: '1.1',
  }) as Registration;
  return { registration, stdout: outcome.stdout };
}

test('it makes a config with secrets, and a private registration that matches it', async () => {
  const cwd = scratchFolder();
  writeFileSync(join(cwd, 'registration.yaml'), 'an older one', { mode: 0o644 });
  const { registration, stdout } = await register(cwd);

  const { appservice } = loadConfig({ file: join(cwd, 'commons.yaml'), env: {} });
  expect(registration).toMatchObject({
    id: 'consciousness-commons',
    url: 'http://127.0.0.1:8001',
    as_token: appservice.as_token,
    hs_token: appservice.hs_token,
    sender_localpart: 'commons_system',
    rate_limited: false,
    receive_ephemeral: true,
    'de.sorunome.msc2409.push_ephemeral': true,
  });
  expect(stdout).not.toContain(appservice.as_token);
  for (const file of ['registration.yaml', 'commons.yaml'])
    expect(statSync(join(cwd, file)).mode & 0o777).toBe(0o600);

  expect((await register(cwd)).registration).toEqual(registration);
  expect((await register(scratchFolder())).registration.as_token).not.toBe(registration.as_token);
});

test('secrets stand without quotes, whatever they begin with, so that a script can cut them out', () => {
  for (let round = 0; round < 5; round++) {
    const file = join(scratchFolder(), 'commons.yaml');
    fillSecrets(file, {});
    const { api, appservice } = loadConfig({ file, env: {} });
    for (const secret of [api.admin_token, appservice.as_token, appservice.hs_token])
      expect(readFileSync(file, 'utf8')).toContain(`_token: ${secret}`);
  }
});

test("it keeps a config's comments and own secrets, and names that YAML 1.1 would misread", async () => {
  const cwd = scratchFolder();
  writeFileSync(
    join(cwd, 'commons.yaml'),
    "# Mine.\napi:\nappservice:\n  prefix: 'no'\n  as_token: '1234567890_123456'\n",
  );
  const { registration } = await register(cwd);
  expect(registration).toMatchObject({ sender_localpart: 'no_system', as_token: '1234567890_123456' });
  expect(readFileSync(join(cwd, 'commons.yaml'), 'utf8')).toContain('# Mine.');
});

test('the namespaces take our names on our server, and nothing else', async () => {
  const env = { COMMONS_APPSERVICE_PREFIX: 'hive', COMMONS_HOMESERVER_SERVER_NAME: 'example.org' };
  const { namespaces } = (await register(scratchFolder(), env)).registration;
  const ours = ['hive:example.org', 'hive_a.b-c:example.org'];
  const others = [
    'hivemind:example.org',
    'hive-admin:example.org',
    'my_hive_a:example.org',
    'hive_a:exampleXorg',
    'hive_a:example.org.other.net',
    'hive_a:example.org:8448',
    'hive_a:other.net',
  ];
  for (const [sigil, rules] of [
    ['@', namespaces.users],
    ['#', namespaces.aliases],
  ] as const) {
    const isTaken = (name: string) =>
      rules.some(({ regex, exclusive }) => exclusive && new RegExp(regex).test(sigil + name));
    expect([...ours, ...others].filter(isTaken)).toEqual(ours);
  }
});

test('without secrets it says which is missing, and writes nothing', async () => {
  const cwd = scratchFolder();
  expect(await commonsCommand(['registration'], { cwd }).ended).toEqual({
    code: 1,
    stdout: '',
    stderr:
      'commons: appservice.as_token is required; set it in the config file or as COMMONS_APPSERVICE_AS_TOKEN\n',
  });
  expect(existsSync(join(cwd, 'registration.yaml'))).toBe(false);
});
