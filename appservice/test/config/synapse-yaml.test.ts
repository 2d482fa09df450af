// PyYAML, from Synapse's own environment, is the reference for what a value means.
import { execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import type { Config } from '../../src/config/schema.ts';
import { localAddresses } from '../../src/stack/addresses.ts';
import { findSynapse } from '../../src/stack/find-synapse.ts';
import { loadHomeConfig, saveSettings } from '../../src/stack/home-config.ts';
import { makeHome } from '../../src/stack/home.ts';
import { newInstallation } from '../../src/stack/installation.ts';
import { readServiceConfig, writeServiceConfig } from '../../src/stack/service.ts';
import { writeSynapseFiles } from '../../src/stack/synapse.ts';
import { scratchFolder } from '../support/cleanup.ts';

const WORDS = [
  ...'no No NO nO off Off OFF yes Yes YES on On ON y n Y N true True tRUE false FALSE ~ null Null'.split(' '),
  ...'0 -0 +1 20 0660 0o660 089 0b101 0x1F -0x1f 1_000 1:30 0:30 1:30.5 12345678901234567890123'.split(' '),
  ...'0.5 1.0 1.10 1. .5 -.5 1e3 1.0e3 1.0e+3 1.0e-7 1e-7 0.0000001 1_0.5 .inf -.inf .nan .Inf'.split(' '),
  ...[
    '2001-12-14',
    '2001-1-2',
    '2001-12-14T21:59:43Z',
    '2001-12-14 21:59:43.10 -5',
    '10M',
    '1h',
    '10.0.0.0/8',
  ],
];
const VALUES = [
  ...WORDS.flatMap((word) => [word, `'${word}'`, `"${word}"`]),
  ...[
    '!!str no',
    '"="',
    '"<<"',
    '"\\N \\L \\P \\x7f \\x9f \\uffff é 🐍"',
    '"two\\nlines, and long enough to be folded\\n"',
  ],
  ...['{ "12": 12, "no": off, "1:30": [on, "on", 010] }', '{ <<: { a: no }, b: yes }', '[&flag off, *flag]'],
];
const SETTINGS = `{ probe: [${VALUES.join(', ')}] }`;

/** Each value with its Python type. */
async function asSynapseReads(yaml: string): Promise<string[]> {
  const script =
    'import sys, yaml; [print(ascii(value)) for value in yaml.safe_load(sys.stdin.buffer)["probe"]]';
  return execFileSync(await findSynapse(), ['-c', script], { input: yaml, encoding: 'utf8' })
    .trim()
    .split('\n');
}

function folderWith(text: string, env: NodeJS.ProcessEnv = {}) {
  const [home, installation, addresses] = [
    makeHome(scratchFolder()),
    newInstallation('localhost'),
    localAddresses(8000),
  ];
  writeFileSync(home.config, text);
  const load = () => loadHomeConfig(home, installation, addresses, env);
  const homeserverYaml = (config: Config = load()) => {
    writeSynapseFiles(home, { config, installation, addresses, databaseUrl: 'postgres://' });
    return readFileSync(home.synapseConfig, 'utf8');
  };
  return { home, load, homeserverYaml };
}

async function expectSameMeaning(homeserverYaml: string): Promise<void> {
  const wanted = await asSynapseReads(SETTINGS);
  expect(wanted).toHaveLength(VALUES.length);
  expect(await asSynapseReads(homeserverYaml)).toEqual(wanted);
}

test('`no` and `off` turn a setting of Synapse off', () => {
  const { load } = folderWith(
    'synapse:\n  extra_settings:\n    allow_guest_access: no\n    presence: { enabled: off }',
  );
  expect(load().synapse.extra_settings).toEqual({ allow_guest_access: false, presence: { enabled: false } });
});

test('a value in the file means to Synapse what it would in its own file', async () => {
  await expectSameMeaning(folderWith(`synapse: { extra_settings: ${SETTINGS} }`).homeserverYaml());
});

test('so does a value in the environment', async () => {
  await expectSameMeaning(folderWith('', { COMMONS_SYNAPSE_EXTRA_SETTINGS: SETTINGS }).homeserverYaml());
});

test('a command that edits the file changes the meaning of no other value', async () => {
  const { home, load, homeserverYaml } = folderWith(
    `appservice: { id: no }\nsynapse: { extra_settings: ${SETTINGS} }`,
  );
  saveSettings(home, 'federation', { allowed_servers: ['no', '10.0.0.1:8448'] });
  expect(load()).toMatchObject({
    appservice: { id: 'no' },
    federation: { allowed_servers: ['no', '10.0.0.1:8448'] },
  });
  await expectSameMeaning(homeserverYaml());
});

test('the merged config is read back as it was written', async () => {
  const { home, load, homeserverYaml } = folderWith(
    `appservice: { id: "1e3" }\nsynapse: { extra_settings: ${SETTINGS} }`,
  );
  writeServiceConfig(home, load());
  expect(readServiceConfig(home)).toEqual(load());
  await expectSameMeaning(homeserverYaml(readServiceConfig(home)));
});

test('our own settings are still read as YAML 1.2', () => {
  expect(folderWith('appservice: { prefix: on }\npatterns: { threshold: 010 }').load()).toMatchObject({
    appservice: { prefix: 'on' },
    patterns: { threshold: 10 },
  });
});
