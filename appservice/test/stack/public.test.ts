// `commons up --public-url` behind a real Caddy. Everything here goes through the proxy, over verified TLS.
import { randomBytes } from 'node:crypto';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { beforeAll, expect, test } from '@jest/globals';
import { build, stop } from 'esbuild';
import { loadConfig } from '../../src/config/load.ts';
import { type Connection, readConnection } from '../../src/stack/connection.ts';
import { caddyfileOf } from '../../src/stack/proxy.ts';
import { Model } from '../api/mcp/model.ts';
import { Agent } from '../support/agent.ts';
import { launchBrowser } from '../support/browser.ts';
import type { Command } from '../support/command.ts';
import { Api, commonsCommand, eventually, ok, scratchFolder, Socket } from '../support/index.ts';
import { BLACKBOARD, button, newVisit, pulse, say, shows, submitLogin, WIDGET_STATE } from '../web/scene.ts';
import { askAsWritten, ON_LOOPBACK, startCaddy } from './caddy.ts';
import { joinedRooms, localStack, logIn, READY } from './local-stack.ts';

const MAX_BYTES = 3_000_000;

let stack: Awaited<ReturnType<typeof localStack>>;
let running: Command;
let caddy: Awaited<ReturnType<typeof startCaddy>>;
let url: string;
let name: string;
let element: string;
let output: string;
let connection: Connection;
let operator: Api;
let scout: Agent;
let room: string;

/** In Element's place, the least of a client that shows a widget. */
async function standInForElement(): Promise<string> {
  const folder = scratchFolder('element');
  mkdirSync(join(folder, 'bundles'));
  writeFileSync(join(folder, 'index.html'), '<!doctype html><body><script src="bundles/client.js"></script>');
  const entry = fileURLToPath(new URL('../web/host/client.ts', import.meta.url));
  await build({ entryPoints: [entry], bundle: true, outdir: join(folder, 'bundles') }).finally(stop);
  return folder;
}

function start(...more: string[]): Promise<string> {
  const flags = stack.flags.filter((flag) => flag !== '--no-element');
  running = commonsCommand(['up', ...flags, ...more], {
    env: {
      ...ON_LOOPBACK,
      COMMONS_ELEMENT_SOURCE: element,
      COMMONS_FEDERATION_ALLOWED_SERVERS: "['127.0.0.1:1']",
      COMMONS_FILES_MAX_BYTES: String(MAX_BYTES),
    },
  });
  return running.prints(READY);
}

beforeAll(async () => {
  stack = await localStack();
  name = `localhost:${stack.basePort + 10}`;
  url = `https://${name}`;
  element = await standInForElement();
  output = await start('--public-url', `${url.toUpperCase()}/`);
  connection = readConnection(stack.home.root);
  caddy = await startCaddy(caddyfileOf(stack.home), url);

  operator = await logIn(url, connection.human);
  const alias = encodeURIComponent(`#commons_blackboard_global:${name}`);
  room = (await ok(operator.get<{ room_id: string }>(`/_matrix/client/v3/directory/room/${alias}`))).room_id;
  const profile = { instance_id: 'scout', instance_name: 'Scout', instance_type: 'agent' };
  const { token } = await ok(
    new Api(url, connection.admin_token).post<{ token: string }>('/api/instances', profile),
  );
  scout = new Agent(url, token, 'scout', `@commons_scout:${name}`);
});

test('the first start takes its server name from the address, and says where everything is', async () => {
  expect(connection).toMatchObject({ server_name: name, public_url: url, element_url: url });
  for (const line of [`Homeserver   ${url}\n`, `Dashboard    ${url}/dashboard\n`, `Address      ${url}\n`])
    expect(output).toContain(line);
  expect(output).toContain('/etc/caddy/Caddyfile');
  expect(await joinedRooms(operator)).toHaveLength(3);
  const { stdout } = await commonsCommand(['agent', 'add', 'scout', '--home', stack.home.root]).ended;
  expect(stdout).toContain(`from another machine ${url}\n`);
});

test('clients and other servers find it by the well-known files', async () => {
  const anyone = new Api(url);
  const client = await anyone.get('/.well-known/matrix/client');
  expect(client.body).toEqual({
    'm.homeserver': { base_url: `${url}/` },
  });
  expect(client.headers.get('access-control-allow-origin')).toBe('*');
  expect(await ok(anyone.get('/.well-known/matrix/server'))).toEqual({ 'm.server': name });
  expect(await ok(anyone.get('/_matrix/key/v2/server'))).toMatchObject({ server_name: name });
  expect(await ok(anyone.get('/_matrix/federation/v1/version'))).toMatchObject({
    server: { name: 'Synapse' },
  });
  expect(await ok(anyone.get('/config.json'))).toMatchObject({
    default_server_config: { 'm.homeserver': { base_url: url } },
  });
});

test('an agent and a person talk, by socket, event stream and MCP', async () => {
  const socket = await scout.connect();
  await socket.subscribe('blackboard_global');
  const headers = { authorization: `Bearer ${scout.token}`, accept: 'text/event-stream' };
  const stream = await fetch(`${url}/api/events`, { headers });

  const message = { msgtype: 'm.text', body: 'from a phone' };
  await ok(operator.put(`/_matrix/client/v3/rooms/${room}/send/m.room.message/a%2Fb`, message));
  await socket.waitFor((frame) => JSON.stringify(frame).includes(message.body));
  let streamed = '';
  for await (const piece of stream.body?.pipeThrough(new TextDecoderStream()) ?? [])
    if ((streamed += piece).includes(message.body)) break;
  expect(streamed).toContain(message.body);

  await (
    await Model.overHttp(scout)
  ).call('send_message', { channel_id: 'blackboard_global', content: 'from afar' });
  await eventually(async () => {
    const history = await ok(operator.get(`/_matrix/client/v3/rooms/${room}/messages?dir=b`));
    expect(JSON.stringify(history)).toContain('from afar');
  });
  await socket.close();
});

test('the dashboard and the widget sign in and follow the feed, in a browser', async () => {
  // The browser does not share this process's trust in Caddy.
  const { page, requests, mishaps } = await newVisit(await launchBrowser(), { ignoreHTTPSErrors: true });
  await page.goto(`${url}/dashboard`);
  await submitLogin(page, 'operator', connection.human.password);
  await shows(pulse(page), 'Live');

  const widget = await ok(operator.get(`/_matrix/client/v3/rooms/${room}/state/${WIDGET_STATE}`));
  const userId = connection.human.user_id;
  const client = {
    homeserver: url,
    userId,
    accessToken: operator.token,
    roomId: room,
    widget,
    theme: 'light',
  };
  await page.goto(`${url}/#${encodeURIComponent(JSON.stringify(client))}`);
  for (const question of ['m.reaction', 'identity'])
    await button(page.getByRole('group', { name: question }), 'Allow').click();
  await shows(pulse(page.frameLocator('iframe')), 'Live');

  expect([...new Set(requests.map((one) => new URL(one.url).origin))]).toEqual([url]);
  expect(mishaps).toEqual([]);
  await page.context().close();
});

test('files pass up to the limit, and past it the refusal is that of Matrix or of the API', async () => {
  const binary = { 'content-type': 'application/octet-stream' };
  const routes = [
    [operator, '/_matrix/media/v3/upload'],
    [scout, `${BLACKBOARD}/files?name=large.bin`],
  ] as const;
  for (const [who, path] of routes) await ok(who.post(path, randomBytes(MAX_BYTES), binary));
  for (const [who, path] of routes) {
    const { status, body } = await who.post(path, randomBytes(MAX_BYTES + 1), binary);
    expect([status, JSON.stringify(body)]).toEqual([413, expect.stringMatching(/too_large/i)]);
  }
});

// Only Linux has the whole of 127/8 on loopback.
(process.platform === 'linux' ? test : test.skip)(
  "Synapse sees each client's own address, whatever the client claims",
  async () => {
    const headers = { authorization: `Bearer ${String(operator.token)}`, 'x-forwarded-for': '127.0.0.9' };
    await eventually(async () => {
      const { body } = await askAsWritten(url, '/_matrix/client/v3/devices', {
        headers,
        localAddress: '127.0.0.2',
      });
      expect(body).toContain('"last_seen_ip":"127.0.0.2"');
    });
  },
);

test('the admin API, the transaction route and the metrics are private, however they are spelt', async () => {
  const { homeserver, appservice } = loadConfig({ file: stack.home.serviceConfig, env: {} });
  const secrets = [
    [homeserver.url, 'GET', '/_synapse/admin/v1/rooms', homeserver.admin_token],
    [appservice.url, 'PUT', '/_matrix/app/v1/transactions/1', appservice.hs_token],
    [appservice.url, 'GET', '/metrics', ''],
  ] as const;
  const up = (path: string, step: string) => step.repeat(path.split('/').length);
  for (const [direct, method, path, token] of secrets) {
    const body = method === 'PUT' ? '{}' : undefined;
    expect((await new Api(direct, String(token)).request(method, path, body)).status).toBe(200);

    const spellings = [
      path,
      `${path}/`,
      `${path}?/api/`,
      `/${path}`,
      path.replaceAll('/', '//'),
      path.toUpperCase(),
      `/.${path}`,
      `${url}${path}`,
      path.replace(/\w/, (letter) => `%${letter.charCodeAt(0).toString(16)}`),
      ...['/api/', '/dashboard/', '/_matrix/client/', '/_matrix/static/', '/_synapse/client/'].flatMap(
        (open) => [
          ...['../', '%2e%2e/', '..%2f', '..\\'].map((step) => `${open}${up(open, step)}${path.slice(1)}`),
          // Tidied, these are public. As they are, they name a private route with an odd last part.
          ...['/..', '%2f..', '%2F%2E%2E'].map(
            (step) => `${path}${up(path, step)}${open.replaceAll('/', '%2f')}x`,
          ),
        ],
      ),
    ];
    for (const spelling of spellings) {
      const headers = { authorization: `Bearer ${String(token)}` };
      const { status } = await askAsWritten(url, spelling, { method, headers }, body);
      expect([spelling, String(status)]).toEqual([spelling, expect.stringMatching(/^4/)]);
    }
  }
});

test("no token reaches the proxy's log, also while the stack is down, and a start without the flag keeps the address", async () => {
  await (await scout.connect()).close();
  await say(scout, 'until later');
  await ok(new Api(url, connection.admin_token).get('/api/relay'));
  await joinedRooms(operator);
  const made = new Api(url, connection.admin_token).post('/api/channels/blackboard_global/webhooks', {
    name: 'CI',
  });
  const [origin, secret = ''] = String((await ok(made)).url).split('/hooks/');
  expect(origin).toBe(url);
  const alert = () => new Api(url).post(`/hooks/${secret}`, { text: 'Built' });
  expect((await alert()).body).toBe('ok');
  await running.ctrlC();
  expect((await alert()).status).toBe(502);
  const socketPath = '/ws/instance/scout';
  await expect(Socket.open(`wss://${name}${socketPath}?%61uth_token=${scout.token}`)).rejects.toThrow('502');
  const sync = `/_matrix/client/v3/sync?access_token=${String(operator.token)}`;
  expect((await askAsWritten(url, sync, { headers: { referer: url + sync } })).status).toBe(502);

  const log = await caddy.stop();
  const ofSockets = log.split('\n').filter((line) => line.includes(`"uri":"${socketPath}"`));
  for (const logger of ['http.log.access', 'http.log.error']) expect(ofSockets.join()).toContain(logger);
  for (const token of [scout.token, operator.token, connection.admin_token, secret])
    expect(log).not.toContain(token);
  expect(log).toContain('"uri":"/hooks/"');

  await start();
  expect(readFileSync(caddyfileOf(stack.home), 'utf8')).toContain(`\n${url} {\n`);
  expect(readFileSync(stack.home.synapseConfig, 'utf8')).toContain(`public_baseurl: "${url}"`);
  caddy = await startCaddy(caddyfileOf(stack.home), url);
  expect(await joinedRooms(operator)).toHaveLength(3);
});
