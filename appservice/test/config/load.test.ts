import { readFileSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { describe, expect, test } from '@jest/globals';
import { parse } from 'yaml';
import { packageRoot } from '../../../bin/launcher/paths.js';
import { loadConfig } from '../../src/config/load.ts';
import { settings } from '../../src/config/settings.ts';
import { StartError } from '../../src/config/start-error.ts';
import { scratchFolder } from '../support/cleanup.ts';

const SECRET = 'hunter2hunter2hunter2';
const secrets = {
  COMMONS_APPSERVICE_AS_TOKEN: `as-${SECRET}`,
  COMMONS_APPSERVICE_HS_TOKEN: `hs-${SECRET}`,
  COMMONS_API_ADMIN_TOKEN: `admin-${SECRET}`,
};

function load(content: string | Buffer, env: NodeJS.ProcessEnv = secrets) {
  const file = join(scratchFolder(), 'config.yaml');
  writeFileSync(file, content);
  return loadConfig({ file, env });
}

/** The refusal's message, without the folder. */
function refusal(attempt: () => unknown): string {
  try {
    attempt();
  } catch (error) {
    if (error instanceof StartError) return error.message.replace(/\/\S*\/config\.yaml/, 'config.yaml');
    throw error;
  }
  throw new Error('It was accepted.');
}

test('the commented config shows every setting that has a default, with that default', () => {
  const defaults: Record<string, Record<string, unknown>> = {};
  for (const { section, key, schema } of settings) {
    const result = schema.safeParse(undefined);
    if (result.success) (defaults[section] ??= {})[key] = result.data;
  }
  expect(parse(readFileSync(join(packageRoot, 'bridge-config/config.yaml'), 'utf8'))).toEqual({
    ...defaults,
    models: null,
    hosted_agents: null,
  });
});

test('no two settings share a variable', () => {
  expect(new Set(settings.map(({ variable }) => variable)).size).toBe(settings.length);
});

describe('sources', () => {
  test('the environment overrides the file, which overrides the defaults', () => {
    const config = load('patterns: { threshold: 5, human_votes: 1 }', {
      ...secrets,
      COMMONS_PATTERNS_THRESHOLD: '7',
    });
    expect(config.patterns).toMatchObject({ threshold: 7, human_votes: 1 });
    expect(config.api.port).toBe(8001);
  });

  test.each(['', '# only a comment\n', 'api:\n', '\uFEFFapi:\r\n  port: 8001\r\n', '---\nlog: {}\n...\n'])(
    'the file %j means the defaults',
    (text) => {
      expect(load(text)).toEqual(loadConfig({ env: secrets }));
    },
  );

  test('a variable takes the type of its setting, and an empty one is unset', () => {
    const config = load('retention: { direct_message_hours: 4 }\nlog: { level: warn }', {
      ...secrets,
      COMMONS_API_ADMIN_TOKEN: '00112233445566778899',
      COMMONS_HOMESERVER_ROOM_VERSION: '12',
      COMMONS_PEOPLE_OPERATOR: '@ada:example.org',
      COMMONS_ANNOUNCEMENTS_WELCOME: 'false',
      COMMONS_RETENTION_DIRECT_MESSAGE_HOURS: 'null',
      COMMONS_RETENTION_FEED_HOURS: '0.5',
      COMMONS_FEDERATION_ALLOWED_SERVERS: '[example.org, b.example.org:8448]',
      COMMONS_LOG_LEVEL: '',
      COMMONS_TOKEN: "an agent's own variable",
    });
    expect(config).toMatchObject({
      api: { admin_token: '00112233445566778899' },
      homeserver: { room_version: '12' },
      people: { operator: '@ada:example.org' },
      announcements: { welcome: false },
      retention: { direct_message_hours: null, feed_hours: 0.5 },
      federation: { allowed_servers: ['example.org', 'b.example.org:8448'] },
      log: { level: 'warn' },
    });
  });

  test('quoted numbers, yes and no, and any line ending mean what they say', () => {
    expect(load('# Mine.\rapi:\r  port: "9001"\rannouncements:\r  welcome: no\r')).toMatchObject({
      api: { port: 9001 },
      announcements: { welcome: false },
    });
  });

  test('a managed setting is filled in, and cannot be set', () => {
    const managed = { api: { port: 9001 } };
    expect(loadConfig({ env: secrets, managed }).api.port).toBe(9001);
    expect(refusal(() => loadConfig({ env: { ...secrets, COMMONS_API_PORT: '1' }, managed }))).toBe(
      'COMMONS_API_PORT is filled in for a data folder, so remove it',
    );
  });
});

test('a path may start with ~, and a fraction that cannot be a thousand is a fraction', () => {
  const config = load(
    `backup: { folder: ~/backups }
element: { source: ./~element }
retention: { feed_hours: 1.125, sweep_seconds: 0.500 }
models: { default: { provider: openai, name: any, price: { input: 1.250, output: 10.000 } } }
hosted_agents: { coder: { command: [cat], cwd: ~/project } }`,
  );
  expect(config).toMatchObject({
    backup: { folder: join(homedir(), 'backups') },
    element: { source: './~element' },
    retention: { feed_hours: 1.125, sweep_seconds: 0.5 },
    models: { default: { price: { input: 1.25, output: 10 } } },
    hosted_agents: { coder: { cwd: join(homedir(), 'project') } },
  });
});

test.each([
  ['relay: { max_entries: 20.000 }', /relay\.max_entries has a point that may separate thousands/],
  ['agents: { lease_seconds: "3.600" }', /agents\.lease_seconds has a point/],
  ['hosted_agents: { coder: { tokens_per_day: 500.000 } }', /coder\.tokens_per_day has a point/],
  ['backup: { folder: $HOME/backups }', /backup\.folder starts with what only a shell expands/],
  ['backup: { folder: ~ada/backups }', /backup\.folder starts with/],
  ['people: { allowed: ["@ada:a.org,@bo:a.org"] }', /people\.allowed has several ids in one text/],
  ['people: { allowed: ["@ada:a.org @bo:a.org"] }', /people\.allowed has several ids/],
  ['people: { allowed: ["@ada:a.org,"] }', /people\.allowed must list Matrix ids/],
  ['people: { operator: "@ada:a.org; @bo:a.org" }', /people\.operator has several ids/],
  ['hosted_agents: { coder: { command: [cat], senders: ["*:a.org,*:b.org"] } }', /senders.* has several ids/],
])('%s is not misread', (text, cause) => {
  expect(refusal(() => load(text))).toMatch(cause);
});

describe('a mistake is named in one line', () => {
  test.each([
    ['patterns: { treshold: 2 }', ': patterns.treshold is not a setting; did you mean patterns.threshold?'],
    ['Pattern: { threshold: 2 }', ': Pattern is not a setting; did you mean patterns?'],
    ['threshold: 2', ': threshold is not a setting; did you mean threshold, indented under `patterns:`?'],
    ['api.port: 2', ': api.port is not a setting; did you mean port, indented under `api:`?'],
    ['log: { colour: true }', ': log.colour is not a setting; log has level, max_bytes, old_files'],
    ['patterns: { threshold: 0 }', ': patterns.threshold must be more than 0'],
    ['patterns: { threshold: 2.5 }', ': patterns.threshold must be a whole number'],
    [
      'patterns:\n  threshold:',
      ': patterns.threshold has no value; give it one, or remove it for the default',
    ],
    ['files: { max_bytes: 50MB }', ': files.max_bytes must be a number, without a unit or separators'],
    ['announcements: { welcome: maybe }', ': announcements.welcome must be true or false'],
    ['log: { level: loud }', ': log.level must be one of debug, info, warn, error, silent'],
    [
      'homeserver: { url: example.org }',
      ': homeserver.url must be an address that starts with http:// or https://',
    ],
    ['log: debug', ': log must be indented lines of `key: value`'],
    ['- a list', ': the content must be indented lines of `key: value`'],
    ['log: {}\napi: {}\nlog: {}', ', line 3: this key appears twice; merge the two'],
    ['log:\n\tlevel: warn', ', line 2: indent with spaces, not tabs'],
    ['people:\n  operator: @ada:example.org', ', line 2: put the value in quotes'],
  ])('%j', (text, message) => {
    expect(refusal(() => load(text))).toBe(`config.yaml${message}`);
  });

  test.each([
    [{ COMMONS_API_PORT: 'http' }, 'COMMONS_API_PORT must be a number, without a unit or separators'],
    [{ COMMONS_API_PORT: '70000' }, 'COMMONS_API_PORT must be at most 65535'],
    [{ COMMONS_API_PROT: '1' }, 'COMMONS_API_PROT is not a setting; did you mean COMMONS_API_PORT?'],
    [
      { COMMONS_LOG_COLOUR: '1' },
      'COMMONS_LOG_COLOUR is not a setting; that section has COMMONS_LOG_LEVEL, COMMONS_LOG_MAX_BYTES, COMMONS_LOG_OLD_FILES',
    ],
    [
      { COMMONS_API_ADMIN_TOKEN: '1234' },
      'COMMONS_API_ADMIN_TOKEN must be at least 16 characters; `openssl rand -hex 32` makes one',
    ],
    [
      { COMMONS_API_ADMIN_TOKEN: '' },
      'api.admin_token is required; set it in the config file or as COMMONS_API_ADMIN_TOKEN',
    ],
  ])('%j', (env, message) => {
    expect(refusal(() => loadConfig({ env: { ...secrets, ...env } }))).toBe(message);
  });

  test('a misspelt secret is reported as misspelt, not as missing', () => {
    expect(refusal(() => load(`api: { admin_tokn: ${SECRET} }`, {}))).toMatch(
      /did you mean api.admin_token\?$/,
    );
  });

  test('a file that cannot be read', () => {
    const file = join(scratchFolder(), 'config.yaml');
    expect(refusal(() => loadConfig({ file, env: {} }))).toBe(
      'cannot read config.yaml: there is no such file',
    );
    expect(refusal(() => load(Buffer.from('\uFEFFlog: {}', 'utf16le')))).toBe(
      'cannot read config.yaml: save it as UTF-8',
    );
  });
});

test.each([
  `api:\n  admin_token: "${SECRET}`,
  `api:\n  admin_token: *${SECRET}`,
  `api:\n  admin_token: !${SECRET}`,
  `api:\n  admin_token: |${SECRET}`,
  `api:\n  admin_token: ${SECRET}: x`,
  `api:\n  admin_token:${SECRET}`,
  `api: {admin_token:${SECRET}}`,
  `api: {admin_token=${SECRET}}`,
  `api: {admin_token: [${SECRET}]}`,
  `homeserver: {url: "ftp://user:${SECRET}@host"}`,
])('refusing %j does not show the secret', (text) => {
  const message = refusal(() => load(text, { ...secrets, COMMONS_API_ADMIN_TOKEN: '' }));
  expect(message).not.toMatch(/hunter2|\n/);
});
