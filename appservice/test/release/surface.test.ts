// A program that was written against a release keeps working.
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from '@jest/globals';
import { packageRoot } from '../../../bin/launcher/paths.js';
import { Command } from '../support/command.ts';
import { commonsCommand, scratchFolder } from '../support/index.ts';
import { findRelease, RELEASES } from '../support/releases.ts';
import { losses, type Parts, type Schema } from './compare.ts';
import {
  choicesOf,
  configFile,
  framesIn,
  KINDS,
  type OpenApi,
  openApiOf,
  outputOf,
  routesIn,
  serve,
  type Service,
  type Settings,
  settingsOf,
} from './surface.ts';

/** What was given up on purpose, in the words of the failure. Each needs an upgrade step in CHANGELOG.md. */
const GIVEN_UP: string[] = [];

/** One part of each kind, which shows that the release was really read. */
const SAMPLES: Record<keyof typeof KINDS, string> = {
  routes: 'GET /api/me 200 application/json',
  frames: 'ServerFrame',
  pages: '/healthz',
  'MCP tools': 'wait_for_inbox',
  metrics: 'commons_relayed_total{outcome="failed"}',
  'Matrix events': 'org.consciousness_commons.pattern',
  commands: 'commons agent add',
  exports: 'consciousness-commons/client: Message.event_id',
};

let today: Service;

beforeAll(async () => {
  today = await serve(packageRoot);
});

describe.each(RELEASES)('of release %s', (commit) => {
  let release: Service;
  let settings: Settings;

  beforeAll(async () => {
    release = await serve(await findRelease(commit));
    settings = await settingsOf(release, ['--config', configFile(release.settings)]);
  }, 600_000);

  test.each(Object.keys(KINDS) as (keyof typeof KINDS)[])('the %s are all still there', async (kind) => {
    const [old, now] = [await KINDS[kind](release), await KINDS[kind](today)];
    expect(Object.keys(old)).toContain(SAMPLES[kind]);
    expect(losses(old, now).filter((loss) => !GIVEN_UP.includes(loss))).toEqual([]);
  });

  /** Each number and switch differs from its default, so that a setting which is ignored shows. */
  function changedSettings(): Settings {
    const change = (_key: string, value: unknown) =>
      typeof value === 'number' ? value + 1 : typeof value === 'boolean' ? !value : value;
    return {
      ...(JSON.parse(JSON.stringify(settings, change)) as Settings),
      database: { ...settings.database, ...today.settings.database },
    };
  }

  test('every config key is still read', async () => {
    const changed = changedSettings();
    expect(changed.patterns).toMatchObject({ threshold: 4 });
    expect(await settingsOf(today, ['--config', configFile(changed)])).toMatchObject(changed);
  });

  test("every config key's environment variable is still read", async () => {
    const changed = changedSettings();
    const variables = Object.entries(changed).flatMap(([section, values]) =>
      Object.entries(values).map(([key, value]): [string, string] => [
        `COMMONS_${section}_${key}`.toUpperCase(),
        typeof value === 'string' ? value : JSON.stringify(value),
      ]),
    );
    expect(await settingsOf(today, [], Object.fromEntries(variables))).toMatchObject(changed);
  });

  test('every value of a setting that is a choice is still accepted', async () => {
    const choices = await choicesOf(release);
    expect(choices).toContainEqual({
      section: 'log',
      key: 'level',
      values: expect.arrayContaining(['warn']),
    });
    for (let turn = 0; choices.some(({ values }) => turn < values.length); turn++) {
      const chosen = { ...today.settings };
      for (const { section, key, values } of choices) {
        const value = values[turn];
        if (value !== undefined && !GIVEN_UP.includes(`${section}.${key}: ${value}`))
          chosen[section] = { ...chosen[section], [key]: value };
      }
      const output = join(scratchFolder(), 'registration.yaml');
      await outputOf(commonsCommand(['registration', '--config', configFile(chosen), '--output', output]));
    }
  });
});

test('the client still finds the Commons by COMMONS_URL and COMMONS_TOKEN', async () => {
  const script = `
    import { Client } from 'consciousness-commons';
    console.log(JSON.stringify(await new Client().request('GET /api/me', {})));`;
  const program = new Command(
    [process.execPath, '--conditions=commons-source', '--input-type=module', '--eval', script],
    { cwd: packageRoot, env: { COMMONS_URL: today.url, COMMONS_TOKEN: today.token } },
  );
  expect(JSON.parse(await outputOf(program))).toMatchObject({ instance_id: 'scout' });
});

describe('the comparison', () => {
  const partsOf = (document: OpenApi): Parts => ({ ...routesIn(document), ...framesIn(document) });
  const schema = (document: OpenApi, name: string): Schema => document.components.schemas[name] ?? {};
  const sending = (document: OpenApi): Schema =>
    document.paths['/api/dm']?.post?.requestBody?.content['application/json']?.schema ?? {};
  const frame = (document: OpenApi, type: string): Schema =>
    schema(document, 'ClientFrame').oneOf?.find((one) => one.properties?.type?.const === type) ?? {};

  async function lossesAfter(change: (document: OpenApi) => unknown): Promise<string[]> {
    const [old, now] = [await openApiOf(today), await openApiOf(today)];
    change(now);
    return losses(partsOf(old), partsOf(now));
  }

  test.each<[string, (document: OpenApi) => unknown]>([
    ['GET /api/me is gone', ({ paths }) => delete paths['/api/me']],
    [
      'GET /api/tasks: query status is gone',
      ({ paths }) => Object.assign(paths['/api/tasks']?.get ?? {}, { parameters: [] }),
    ],
    ['POST /api/dm > application/json: stream is gone', (now) => delete sending(now).properties?.stream],
    [
      'POST /api/dm > application/json: stream is now required',
      (now) => sending(now).required?.push('stream'),
    ],
    [
      'POST /api/dm > application/json > content: the type string is gone',
      (now) => Object.assign(sending(now).properties ?? {}, { content: { type: 'number' } }),
    ],
    [
      'GET /api/channels/{channel_id}/messages 200 application/json > messages[]: event_id is gone',
      (now) => delete schema(now, 'Message').properties?.event_id,
    ],
    [
      'GET /api/messages/{message_id} 200 application/json: content may now be left out',
      (now) => (schema(now, 'Message').required = []),
    ],
    [
      'GET /api/messages/{message_id} 200 application/json > message_type: "text" is gone',
      (now) => schema(now, 'Message').properties?.message_type?.enum?.shift(),
    ],
    [
      'ClientFrame: "subscribe" is gone',
      (now) => Object.assign(frame(now, 'subscribe').properties?.type ?? {}, { const: 'follow' }),
    ],
    [
      'ClientFrame "subscribe": channel_ids is gone',
      (now) => delete frame(now, 'subscribe').properties?.channel_ids,
    ],
  ])('notices that %s', async (loss, change) => {
    expect(await lossesAfter(change)).toContain(loss);
  });

  test('lets fields and values be added, and an input become optional', async () => {
    const grow = (now: OpenApi) => {
      const message = schema(now, 'Message');
      Object.assign(message.properties ?? {}, { mood: { type: 'string' } });
      message.required?.push('mood');
      message.properties?.message_type?.enum?.push('song');
      sending(now).required = [];
    };
    expect(await lossesAfter(grow)).toEqual([]);
  });
});
