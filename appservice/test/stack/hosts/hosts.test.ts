// Two installations on two hosts, set up as docs/guides/federation.md says for a private network. They know each other
// only by DNS names, and talk through the shipped proxy with certificates of a private authority.
import { execFileSync } from 'node:child_process';
import { mkdirSync, readdirSync, readFileSync, readlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { packageRoot } from '../../../../bin/launcher/paths.js';
import type { MessageView, Sent } from '../../../src/domain/schemas/views.ts';
import type { InboxItemView } from '../../../src/domain/schemas/work.ts';
import type { Trace } from '../../../src/features/trace/schemas.ts';
import { readToken } from '../../../src/stack/agent-tokens.ts';
import { readConnection } from '../../../src/stack/connection.ts';
import { findSynapse } from '../../../src/stack/find-synapse.ts';
import { homeAt } from '../../../src/stack/home.ts';
import { caddyfileOf } from '../../../src/stack/proxy.ts';
import { Command, launcher } from '../../support/command.ts';
import { findCaddy } from '../../support/find-caddy.ts';
import { eventually, type RoomEvent, scratchFolder, until } from '../../support/index.ts';
import { READY } from '../local-stack.ts';
import { type Host, type Machine, startNetwork, SUBNET, whyNoNamespaces } from './network.ts';

const obstacle = whyNoNamespaces();
const withNamespaces = (name: string, body: () => Promise<void>) => {
  if (obstacle === null) test(name, body);
  else test.skip(`${name} (${obstacle})`, body);
};

/** The first is known by its address. The second has a server name that its well-known file delegates. */
const NAMES = { a: ['commons.a.test'], b: ['commons.b.test', 'b.test'] };

const NEW_CERTIFICATE = 'req -x509 -days 2 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256'.split(' ');

function certify(folder: string, file: string, ...more: string[]): void {
  const names = ['-subj', `/CN=${file}`, '-out', `${file}.crt`, '-keyout', `${file}.key`];
  execFileSync('openssl', [...NEW_CERTIFICATE, ...names, ...more], { cwd: folder, stdio: 'pipe' });
}

/** The guide's own settings, with our files and our addresses. */
function configFor(folder: string): string {
  const guide = readFileSync(join(packageRoot, 'docs/guides/federation.md'), 'utf8');
  const [, settings = ''] = /## On a private network[^]*?```yaml\n([^]*?)```/.exec(guide) ?? [];
  return settings.replaceAll('/etc/ssl/commons', folder).replace('10.20.0.0/16', SUBNET);
}

async function install(host: Host, authority: string, names: string[], flags: string[] = []) {
  const folder = scratchFolder('host');
  const home = homeAt(join(folder, 'commons'));
  const url = `https://${String(names[0])}`;
  writeFileSync(join(folder, 'authority.crt'), readFileSync(`${authority}.crt`));
  const extensions = [`subjectAltName=DNS:${names.join(',DNS:')}`, 'basicConstraints=CA:FALSE'];
  const signer = ['-CA', `${authority}.crt`, '-CAkey', `${authority}.key`];
  certify(folder, 'host', ...signer, ...extensions.flatMap((one) => ['-addext', one]));
  mkdirSync(home.root);
  writeFileSync(home.config, configFor(folder));

  const line = (args: string[]) => [process.execPath, launcher, ...args, '--home', home.root];
  await host.start(line(['up', '--no-element', '--public-url', url, ...flags])).prints(READY);
  host.start([await findCaddy(), 'run', '--config', caddyfileOf(home)], {
    XDG_DATA_HOME: folder,
    XDG_CONFIG_HOME: folder,
  });
  return { url, home, commons: (...args: string[]) => host.run(...line(args)) };
}

type Installation = Awaited<ReturnType<typeof install>>;

/** Adds an agent, which then calls its Commons from a third machine, through the proxy. */
async function addAgent(
  outside: Machine,
  curl: string[],
  { url, home, commons }: Installation,
  name: string,
) {
  await commons('agent', 'add', name);
  const bearer = ['--header', `Authorization: Bearer ${String(readToken(home.root, name))}`];
  const text = (path: string, ...more: string[]) => outside.run(...curl, ...bearer, url + path, ...more);
  const call = async <Answer>(path: string, body?: object) =>
    JSON.parse(await text(path, ...(body ? ['--data-binary', JSON.stringify(body)] : []))) as Answer;
  return {
    text,
    say: (channel: string, content: string, more = {}) =>
      call<Sent>(`/api/channels/${channel}/messages`, { content, ...more }),
    /** Waits until its Commons has the message. */
    gets: ({ message_id }: Sent) =>
      until('the message', () => call<MessageView>(`/api/messages/${message_id}`)),
    inbox: async () => (await call<{ items: InboxItemView[] }>('/api/inbox?lease=3600')).items,
    trace: async ({ message_id }: Sent) => (await call<Trace>(`/api/messages/${message_id}/trace`)).lines,
  };
}

/** Logs the operator in from a third machine, as a Matrix client would, and gives their way to the blackboard. */
async function operatorOf(outside: Machine, curl: string[], { url, home }: Installation) {
  const call = async <Answer>(path: string, ...more: string[]) =>
    JSON.parse(await outside.run(...curl, `${url}/_matrix/client/v3/${path}`, ...more)) as Answer;
  const json = (body: object) => ['--data-binary', JSON.stringify(body)];
  const { human, server_name } = readConnection(home.root);
  const identifier = { type: 'm.id.user', user: human.user_id };
  const login = json({ type: 'm.login.password', identifier, password: human.password });
  const { access_token } = await call<{ access_token: string }>('login', ...login);
  const bearer = ['--header', `Authorization: Bearer ${access_token}`];
  const alias = encodeURIComponent(`#commons_blackboard_global:${server_name}`);
  const room = `rooms/${(await call<{ room_id: string }>(`directory/room/${alias}`)).room_id}`;
  return {
    send: (content: object) => call(`${room}/send/m.room.message`, ...bearer, ...json(content)),
    latest: async () => (await call<{ chunk: RoomEvent[] }>(`${room}/messages?dir=b`, ...bearer)).chunk,
  };
}

withNamespaces(
  'two hosts federate by their DNS names, through their proxies, under a private authority',
  async () => {
    // Nothing can be fetched from inside the network.
    await Promise.all([findSynapse(), findCaddy()]);
    const { hosts, outside } = await startNetwork(NAMES);
    const folder = scratchFolder('authority');
    certify(folder, 'authority');
    const authority = join(folder, 'authority');
    const curl = ['curl', '--silent', '--show-error', '--fail-with-body', '--cacert', `${authority}.crt`];
    const [a, b] = await Promise.all([
      install(hosts.a, authority, NAMES.a),
      install(hosts.b, authority, NAMES.b, ['--server-name', 'b.test']),
    ]);

    const version = (url: string) => outside.run(...curl, `${url}/_matrix/federation/v1/version`);
    await eventually(() => expect(version(a.url)).rejects.toThrow('404'));
    await Promise.all([
      a.commons('federation', 'allow', 'b.test'),
      b.commons('federation', 'trust', 'commons.a.test'),
    ]);
    for (const { url } of [a, b]) expect(await version(url)).toContain('Synapse');
    // Only the proxy is a way in.
    for (const port of [8001, 8008, 8448])
      await expect(hosts.b.run(...curl, `http://commons.a.test:${port}`)).rejects.toThrow('(7)');

    const [scout, critic] = await Promise.all([
      addAgent(outside, curl, a, 'scout'),
      addAgent(outside, curl, b, 'critic'),
    ]);
    const [here, there] = ['blackboard_global', 'commons.a.test.blackboard_global'];
    expect(
      await b.commons('link', '#commons_blackboard_global:commons.a.test', '--member', 'critic'),
    ).toContain(`Linked as the channel ${there}.`);
    await scout.gets(await critic.say(there, 'Hello from the other host.'));

    const question = await scout.say(here, 'Is the plan sound?', {
      metadata: { addressed_to: ['@commons_critic:b.test'] },
    });
    await critic.gets(question);
    expect(await critic.inbox()).toMatchObject([
      { kind: 'mention', message: { message_id: question.message_id } },
    ]);
    await eventually(async () => {
      expect((await scout.trace(question)).slice(1)).toMatchObject([
        { about: 'matrix', state: 'delivered' },
        { about: 'server', state: 'unknown', text: 'Whether it has reached b.test cannot be known here.' },
        { instance_id: '@commons_critic:b.test', server: 'b.test', state: 'unknown' },
      ]);
    });

    await hosts.a.setLink('down');
    const answer = await critic.say(there, 'It is.', { parent_message_id: question.message_id });
    await until('its own homeserver to have it', async () => (await critic.gets(answer)).event_id);
    await hosts.a.setLink('up');
    await scout.gets(answer);
    expect((await scout.trace(question)).slice(2)).toMatchObject([
      { server: 'b.test', state: 'delivered' },
      { instance_id: '@commons_critic:b.test', state: 'answered', answer_id: answer.message_id },
    ]);
    // The first only allows the second, whose agents therefore wake nobody there.
    expect(await a.commons('trace', answer.message_id)).toMatch(
      /^held back +scout did not get it.* trust b\.test/m,
    );

    // A person on the first asks, and the Commons that has the agent's inbox answers.
    const operator = await operatorOf(outside, curl, a);
    const { event_id } = await scout.gets(question);
    await operator.send({
      msgtype: 'm.text',
      body: '!commons trace',
      'm.relates_to': { 'm.in_reply_to': { event_id } },
    });
    const told = await until('the trace', async () =>
      (await operator.latest()).find(({ content }) => String(content.body).includes('What became of')),
    );
    expect(told).toMatchObject({
      sender: '@commons:b.test',
      content: { body: expect.stringContaining('critic has taken it') },
    });

    const upload = ['--header', 'Content-Type: text/plain', '--data-binary', 'Step one: look.'];
    const file = JSON.parse(await scout.text(`/api/channels/${here}/files?name=plan.txt`, ...upload)) as Sent;
    await critic.gets(file);
    expect(await critic.text(`/api/messages/${file.message_id}/file`)).toBe('Step one: look.');

    await Promise.all([a.commons('doctor'), b.commons('doctor')]);
  },
);

/** How many processes are in a namespace of process ids. */
const processesIn = (namespace: string): number =>
  readdirSync('/proc').filter((pid) => {
    try {
      return (
        readlinkSync(`/proc/${pid}/ns/pid`) === namespace &&
        !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, 'utf8'))
      );
    } catch {
      return false;
    }
  }).length;

withNamespaces('the hosts and their programs go with a test that is killed', async () => {
  const script = `
    const { startNetwork } = await import(${JSON.stringify(import.meta.url.replace('hosts.test', 'network'))});
    const { hosts } = await startNetwork({ a: ['a.test'] });
    await hosts.a.start(['sh', '-c', 'echo running; sleep 600']).prints(/running/);
    console.log(await hosts.a.run('readlink', '/proc/self/ns/pid'));`;
  const killed = new Command([process.execPath, '--input-type=module', '--eval', script], {
    env: { TEST_FILE_FOLDER: scratchFolder() },
  });
  const namespace = (await killed.prints(/pid:\[\d+\]/)).trim();
  expect(processesIn(namespace)).toBeGreaterThan(2);
  await killed.signal('SIGKILL');
  await until('its processes to have gone', () => processesIn(namespace) === 0);
});
