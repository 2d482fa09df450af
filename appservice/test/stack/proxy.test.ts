// What a public address makes of a data folder's files. No Synapse runs here.
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { parse } from 'yaml';
import { type Home, makeHome } from '../../src/stack/home.ts';
import { readInstallation } from '../../src/stack/installation.ts';
import { caddyfileOf } from '../../src/stack/proxy.ts';
import { commonsCommand } from '../support/index.ts';
import { askAsWritten, ON_LOOPBACK, startCaddy } from './caddy.ts';
import { site } from './element/element-release.ts';
import { localStack } from './local-stack.ts';

const read = (file: string) => readFileSync(file, 'utf8');

/** docker-compose.yml's first step. Its Synapse, service and Element only say which they are. */
async function configure(home: Home, flags: string[], env?: NodeJS.ProcessEnv) {
  const parts = await Promise.all(
    ['database', 'homeserver', 'api', 'element'].map(
      async (part) => `--${part}=${(await site((_request, response) => response.end(part))).host}`,
    ),
  );
  const local = ['--public-homeserver-url=http://127.0.0.1:8008', '--public-api-url=http://127.0.0.1:8001'];
  const args = [
    'compose',
    'configure',
    '--home',
    home.root,
    '--bind=127.0.0.1',
    ...parts,
    ...local,
    ...flags,
  ];
  return commonsCommand(args, { env }).ended;
}

test('an address that cannot work is refused in one line, and fixes no name', async () => {
  const { up, home, basePort } = await localStack();
  const refusals = [
    ...['commons.test', 'http://commons.test', 'https://commons.test/chat', 'https://a{b}.test'].map(
      (url) => [url, '--public-url must be https:// and a host with no path'],
    ),
    [`https://localhost:${basePort + 1}`, "one of the stack's own ports"],
  ];
  for (const [url = '', reason = ''] of refusals) {
    const { code, stderr } = await up(['--public-url', url]).ended;
    expect([code, stderr]).toEqual([1, expect.stringMatching(`^commons: .*${reason}.*\n$`)]);
  }
  const rival = { COMMONS_API_PUBLIC_URL: 'https://old.test' };
  expect((await up(['--public-url', 'https://commons.test'], rival).ended).stderr).toMatch(
    /api\.public_url is not/,
  );
  expect(existsSync(home.installation)).toBe(false);
});

test('a folder that began on a laptop keeps its name, is told the price, and can give the address up', async () => {
  const { home, up } = await localStack();
  const elementConfig = () => read(join(home.root, 'element/config.json'));
  await configure(home, ['--server-name=', '--public-url=']);
  expect(existsSync(caddyfileOf(home))).toBe(false);
  expect(elementConfig()).toContain('"base_url":"http://127.0.0.1:8008"');

  // As an earlier version wrote it, and as Windows saves it.
  writeFileSync(home.config, '# Mine\r\npatterns:\r\n  threshold: 2\r\n');
  const { stdout } = await configure(home, ['--public-url=https://commons.test:443']);
  expect(stdout).toMatch(/The server name stays localhost\. .* other servers cannot find this one/);
  await configure(home, ['--public-url=']);
  expect(readInstallation(home)?.server_name).toBe('localhost');
  expect(read(caddyfileOf(home)).match(/^https:.*/gm)).toEqual(['https://commons.test {']);
  expect(elementConfig()).toContain('"base_url":"https://commons.test"');
  expect(read(home.config)).toMatch(/^# Mine\n[^]*threshold: 2/);
  const synapse = () => parse(read(home.synapseConfig)) as unknown;
  expect(synapse()).toMatchObject({ listeners: [{ x_forwarded: true }] });

  const local = up(['--no-public-url']);
  await local.prints(/Starting PostgreSQL/);
  await local.ctrlC();
  expect(existsSync(caddyfileOf(home))).toBe(false);
  expect(synapse()).toMatchObject({ listeners: [{ x_forwarded: false }] });
  expect(parse(read(home.config))).toMatchObject({ proxy: { public_url: null } });
});

test('the server name and Element can each have a host of their own', async () => {
  const { home, basePort } = await localStack();
  const [host = '', name = '', element = ''] = [10, 11, 12].map((offset) => `localhost:${basePort + offset}`);
  const env = { ...ON_LOOPBACK, COMMONS_PROXY_ELEMENT_URL: `https://${element}` };
  const { stdout } = await configure(
    makeHome(home.root),
    [`--server-name=${name}`, `--public-url=https://${host}`],
    env,
  );
  expect(stdout).toContain(`https://${name} must lead to the proxy too`);

  await startCaddy(caddyfileOf(home), `https://${host}`);
  const answers = (at: string) =>
    Promise.all(
      [
        '/',
        '/.well-known/matrix/server',
        '/.well-known/matrix/client',
        '/api/me',
        '/a2a/scout',
        '/metrics',
      ].map(async (path) => {
        const { status, headers, body } = await askAsWritten(`https://${at}`, path);
        return status === 200 ? body : (headers.location ?? status);
      }),
    );
  const matrix = [`https://${element}`, `{"m.server": "${host}"}`, 'homeserver'];
  expect(await answers(host)).toEqual([...matrix, 'api', 'api', 404]);
  expect(await answers(name)).toEqual([...matrix, 404, 404, 404]);
  expect(new Set(await answers(element))).toEqual(new Set(['element']));
});
