import { mkdirSync, readdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { beforeAll, expect, test } from '@jest/globals';
import { toolCache } from '../../../../bin/launcher/paths.js';
import { isFree, occupy } from '../../../src/stack/addresses.ts';
import { readConnection } from '../../../src/stack/connection.ts';
import { findSynapse } from '../../../src/stack/find-synapse.ts';
import { Api, commonsCommand, ok, onCleanup, scratchFolder, until } from '../../support/index.ts';
import { joinedRooms, localStack, READY } from '../local-stack.ts';
import { INDEX, release, site } from './element-release.ts';

let stack: Awaited<ReturnType<typeof localStack>>;
let cache: string;

/** The source is always given, so that the real download is never tried. */
const up = (source: string, env: NodeJS.ProcessEnv = {}) =>
  commonsCommand(['up', ...stack.flags.filter((flag) => flag !== '--no-element')], {
    env: { XDG_CACHE_HOME: cache, COMMONS_ELEMENT_SOURCE: source, ...env },
  });

beforeAll(async () => {
  stack = await localStack();
  // A tool cache of its own, with the real one's tools but for Element, so that neither gets the other's Element.
  await findSynapse();
  cache = scratchFolder();
  const own = join(cache, basename(toolCache()));
  mkdirSync(own);
  const tools = readdirSync(toolCache()).filter((tool) => !tool.startsWith('element-'));
  for (const tool of tools) symlinkSync(join(toolCache(), tool), join(own, tool));
});

test('offline, it says so in one line and carries on, and someone who registers lands in the rooms', async () => {
  const gone = await site(Boolean);
  gone.close();
  const running = up(gone.url, { COMMONS_SYNAPSE_OPEN_REGISTRATION: 'true' });
  const output = await running.prints(READY);
  const { homeserver_url, api_url, admin_token, element_url } = readConnection(stack.home.root);
  expect(output.split('\n').filter((line) => line.includes('Element'))).toEqual([
    `Going on without Element: ${gone.host} cannot be reached (ECONNREFUSED). ` +
      `Any Matrix client can connect to ${homeserver_url}.`,
  ]);
  expect(element_url).toBeUndefined();

  const { access_token } = await ok(
    new Api(homeserver_url).post<{ access_token: string }>('/_matrix/client/v3/register', {
      username: 'walk-in',
      password: 'a long enough password',
      auth: { type: 'm.login.dummy' },
    }),
  );
  const newcomer = new Api(homeserver_url, access_token);
  const expected = [];
  for (const name of ['commons', 'commons_blackboard_global', 'commons_broadcast_system']) {
    const path = `/_matrix/client/v3/directory/room/%23${name}:localhost`;
    expected.push((await ok(newcomer.get<{ room_id: string }>(path))).room_id);
  }
  expect(await joinedRooms(newcomer)).toEqual(expected.sort());
  const people = await until('the newcomer on the blackboard', async () => {
    const { members } = await ok(
      new Api(api_url, admin_token).get<{ members: { instance_id: string }[] }>(
        '/api/channels/blackboard_global/members',
      ),
    );
    const ids = members.map((member) => member.instance_id).filter((id) => id.startsWith('@'));
    return ids.includes('@walk-in:localhost') && ids;
  });
  expect(people.sort()).toEqual(['@operator:localhost', '@walk-in:localhost']);
  expect(await running.ctrlC()).toMatchObject({ code: 0, stderr: '' });
});

test("it serves the download on the base port, with our config and this run's addresses", async () => {
  const theirs = { path: 'element-v0/config.127.0.0.1.json', text: '{"brand": "Theirs"}' };
  const { bytes, sha256 } = release(theirs);
  const { url } = await site((_request, response) => response.end(bytes));
  const running = up(url, { COMMONS_ELEMENT_SHA256: sha256 });
  const output = await running.prints(READY);
  const { homeserver_url, api_url, element_url } = readConnection(stack.home.root);
  const element = `http://127.0.0.1:${stack.basePort}`;
  expect(element_url).toBe(element);
  expect(output).toContain(`Element      ${element}\n`);
  expect(output).toContain(`Dashboard    ${api_url}/dashboard\n`);

  const page = await fetch(element);
  expect(await page.text()).toBe(INDEX);
  expect(Object.fromEntries(page.headers)).toMatchObject({
    'x-frame-options': 'SAMEORIGIN',
    'content-security-policy': "frame-ancestors 'self'",
    'x-content-type-options': 'nosniff',
    'cache-control': 'no-cache',
  });
  for (const name of ['config.json', 'config.127.0.0.1.json']) {
    const config = await (await fetch(`${element}/${name}?cachebuster=1`)).text();
    expect(JSON.parse(config)).toMatchObject({
      brand: 'Consciousness Commons',
      mobile_guide_toast: true,
      element_call: { disable: true },
      setting_defaults: { 'UIFeature.registration': false, 'UIFeature.voip': false },
    });
    expect([...new Set(config.match(/https?:[^"]+/g))]).toEqual([homeserver_url, element]);
  }
  expect(await (await fetch(`${element}/commons/home.html`)).text()).toContain('!commons help');
  for (const path of ['/..%2f.installed', '/%zz', '/absent.js'])
    expect((await fetch(element + path)).status).toBe(404);

  const { code, stderr } = await running.ctrlC();
  expect(stderr).toMatch(/^Installing Element Web from 127\.0\.0\.1.*\n( {2}[\d.]+ of 0\.3 MB\n)+$/);
  expect(code).toBe(0);
  expect(await isFree(stack.basePort)).toBe(true);
});

test("Element's port being taken is named", async () => {
  const tarball = join(scratchFolder(), 'element.tar.gz');
  writeFileSync(tarball, release().bytes);
  const squatter = await occupy(stack.basePort);
  onCleanup(() => squatter?.close());
  expect(await up(tarball).ended).toMatchObject({
    code: 1,
    stderr: expect.stringContaining(`commons: port ${stack.basePort}, for Element, is in use`),
  });
});
