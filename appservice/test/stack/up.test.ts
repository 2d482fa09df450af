import { execFileSync } from 'node:child_process';
import { existsSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { beforeAll, describe, expect, test } from '@jest/globals';
import { packageRoot } from '../../../bin/launcher/paths.js';
import { loadConfig } from '../../src/config/load.ts';
import { type Connection, readConnection } from '../../src/stack/connection.ts';
import { administer } from '../../src/stack/databases.ts';
import { Command } from '../support/command.ts';
import { Api, commonsCommand, ok, until } from '../support/index.ts';
import { joinedRooms, localStack, logIn, READY, stillRunning } from './local-stack.ts';

// The tests share one data folder. Each finds it running with the default config, and leaves it so.
let stack: Awaited<ReturnType<typeof localStack>>;
let running: Command;
let first: Connection;
let agent: Api;
let rooms: string[];
/** Of the first start. */
let output: string;

async function start(command = stack.up()): Promise<string> {
  running = command;
  return running.prints(READY);
}

async function expectEverythingKept(): Promise<void> {
  expect(readConnection(stack.home.root)).toEqual(first);
  expect((await agent.get('/api/channels/blackboard_global/members')).status).toBe(200);
  expect(await joinedRooms(await logIn(first.homeserver_url, first.human))).toEqual(rooms);
}

const addUser = (name: string) =>
  commonsCommand(['user', 'add', name, '--home', stack.home.root, '--json']).ended;
const playDemo = () => commonsCommand(['demo', '--home', stack.home.root]).ended;
const signUp = () =>
  new Api(first.homeserver_url).post('/_matrix/client/v3/register', {
    username: 'stranger',
    password: 'a long enough password',
    auth: { type: 'm.login.dummy' },
  });
const federationVersion = () => new Api(first.homeserver_url).get('/_matrix/federation/v1/version');

beforeAll(async () => {
  stack = await localStack();
  output = await start(stack.up(['--server-name', 'commons.test']));
  first = readConnection(stack.home.root);
  rooms = await joinedRooms(await logIn(first.homeserver_url, first.human));
  const registration = { instance_id: 'keeper', instance_name: 'Keeper', instance_type: 'agent' };
  const admin = new Api(first.api_url, first.admin_token);
  agent = new Api(
    first.api_url,
    (await ok(admin.post<{ token: string }>('/api/instances', registration))).token,
  );
});

describe('a running stack', () => {
  test('has said where to log in, and that the name is for good, and has printed no secret', () => {
    expect(first).toMatchObject({
      api_url: `http://127.0.0.1:${stack.basePort + 1}`,
      homeserver_url: `http://127.0.0.1:${stack.basePort + 8}`,
      server_name: 'commons.test',
    });
    for (const fact of [
      first.api_url,
      first.homeserver_url,
      first.human.user_id,
      'commons.test, and can never change',
    ]) {
      expect(output).toContain(fact);
    }
    for (const secret of [first.admin_token, first.human.password]) expect(output).not.toContain(secret);
  });

  test('says in one line how to choose a model, and starts no runner without one', () => {
    expect(output).toMatch(/^No model is chosen .*--model local.*$/m);
    expect(existsSync(`${stack.home.logs}/runner.log`)).toBe(false);
  });

  test('keeps its secrets from other users', async () => {
    const { connection, installation, serviceConfig, synapseConfig } = stack.home;
    for (const file of [connection, installation, serviceConfig, synapseConfig]) {
      expect(statSync(file).mode & 0o777).toBe(0o600);
    }
    const guess = `postgres://commons:guess@127.0.0.1:${stack.basePort + 2}/commons`;
    await expect(administer(guess, 'SELECT')).rejects.toThrow('password authentication failed');
  });

  test('puts the first person in the space and both rooms, as the operator', async () => {
    expect(rooms).toHaveLength(3);
    const { members } = await ok(agent.get('/api/channels/blackboard_global/members'));
    expect(members).toContainEqual(
      expect.objectContaining({ instance_id: first.human.user_id, role: 'moderator' }),
    );
  });

  test("gives the service a Synapse admin's token", async () => {
    const { admin_token } = loadConfig({ file: stack.home.serviceConfig, env: {} }).homeserver;
    expect(
      (await new Api(first.homeserver_url, admin_token ?? '').get('/_synapse/admin/v1/rooms')).status,
    ).toBe(200);
  });

  test('has registration and federation closed', async () => {
    expect((await signUp()).status).toBe(403);
    expect((await federationVersion()).status).toBe(404);
  });

  test('`user add` makes a person who is in the same rooms', async () => {
    const person = JSON.parse((await addUser('ada')).stdout) as Connection['human'];
    expect(person).toEqual({ user_id: '@ada:commons.test', password: expect.any(String) });
    expect(await joinedRooms(await logIn(first.homeserver_url, person))).toEqual(rooms);
  });

  test.each([
    ['operator', /already exists/],
    ['Ada Lovelace', /lower-case letters/],
    ['commons_ada', /belong to agents/],
  ])('`user add %s` is refused in one line', async (name, reason) => {
    const outcome = await addUser(name);
    expect(outcome).toEqual({ code: 1, stdout: '', stderr: expect.stringMatching(/^commons: .*\n$/) });
    expect(outcome.stderr).toMatch(reason);
  });

  test('`demo` plays its scene to a promotion, and can be played again', async () => {
    for (const name of ['Sustained Uncertainty', 'Sustained Uncertainty 2']) {
      const outcome = await playDemo();
      expect(outcome).toMatchObject({ code: 0, stderr: '' });
      expect(outcome.stdout).toContain(`"${name}" is promoted`);
    }
    const promoted = { proposed_by: 'demo_threshold', resonance_count: 3 };
    expect((await ok(agent.get('/api/patterns?status=promoted'))).patterns).toMatchObject([
      promoted,
      promoted,
    ]);
    const { messages } = await ok(agent.get('/api/channels/blackboard_global/messages?tag=demo&phase=3'));
    expect(messages).toHaveLength(4);
  });

  test('`federation allow` opens the running stack to a server, `deny` closes it, and `forget` leaves it closed', async () => {
    const federation = (...args: string[]) =>
      commonsCommand(['federation', ...args, '--home', stack.home.root]).ended;
    expect(await federation('allow', 'https://peer.invalid')).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/^commons: the server .*\n$/),
    });
    const [postgres, synapse, service] = stack.pids();
    expect(await federation('allow', 'Peer.invalid')).toMatchObject({ code: 0, stderr: '' });
    const allowed = stack.pids();
    expect(allowed).not.toContain(synapse);
    // The list that Synapse has is the same for both levels of trust.
    expect(await federation('trust', 'peer.invalid')).toMatchObject({ code: 0, stderr: '' });
    expect((await federation('list')).stdout).toMatch(/Trusted +peer\.invalid\n/);
    expect(stack.pids()).toEqual(allowed);
    expect((await federationVersion()).status).toBe(200);
    const operator = await logIn(first.homeserver_url, first.human);
    for (const room of rooms)
      expect(
        await ok(operator.get(`/_matrix/client/v3/rooms/${room}/state/m.room.server_acl`)),
      ).toMatchObject({ allow: ['commons.test', 'peer.invalid'] });
    expect((await federation('forget', 'pear.invalid')).stderr).toMatch(/is on no list/);
    expect(await federation('deny', 'peer.invalid')).toMatchObject({ code: 0, stderr: '' });
    expect((await federationVersion()).status).toBe(404);
    expect(await federation('forget', 'peer.invalid')).toMatchObject({ code: 0, stderr: '' });
    expect((await federation('list')).stdout).not.toContain('peer.invalid');
    expect(stack.pids()).toEqual([postgres, expect.any(Number), service]);
    expect((await federationVersion()).status).toBe(404);
  });

  test('a second start on the folder is refused, and disturbs nothing', async () => {
    const outcome = await stack.up().ended;
    expect(outcome).toEqual({
      code: 1,
      stdout: '',
      stderr: expect.stringMatching(/^commons: .*already running.*\n$/),
    });
    await expectEverythingKept();
  });
});

describe('a later start', () => {
  test('after Ctrl-C keeps its name and its data, follows the edited config, and ends with the `npm start` that ran it', async () => {
    const pids = stack.pids();
    expect(stillRunning(pids)).toHaveLength(3);
    expect(await running.ctrlC()).toMatchObject({ code: 0, stderr: '' });
    expect(stillRunning(pids)).toEqual([]);
    expect(existsSync(stack.home.connection)).toBe(false);
    for (const { stderr } of [await addUser('grace'), await playDemo()]) {
      expect(stderr).toMatch(/^commons: no Commons is running in .*\n$/);
    }

    expect((await stack.up(['--server-name', 'other.test']).ended).stderr).toMatch(
      /^commons: .* commons\.test, which can never change.*\n$/,
    );
    expect((await stack.up([], { COMMONS_APPSERVICE_PREFIX: 'hive' }).ended).stderr).toBe(
      'commons: appservice.prefix can never change; set it back to commons\n',
    );

    const config = readFileSync(stack.home.config, 'utf8');
    const edited = config
      .replace('open_registration: false', 'open_registration: true')
      .replace('allowed_servers: []', 'allowed_servers: [peer.invalid]');
    writeFileSync(stack.home.config, edited);
    await start(new Command(['npm', 'start', '--', ...stack.flags], { cwd: packageRoot }));
    await expectEverythingKept();
    expect((await signUp()).status).toBe(200);
    expect((await federationVersion()).status).toBe(200);

    const underNpm = stack.pids();
    await running.signal('SIGKILL');
    await until('every process to end', () => stillRunning(underNpm).length === 0, {
      seen: () => stillRunning(underNpm),
    });
    writeFileSync(stack.home.config, config);
    await start();
    await expectEverythingKept();
  }, 400_000);

  test('ends the orphans of a killed run, and recovers a killed PostgreSQL', async () => {
    const pids = stack.pids();
    const children = execFileSync('pgrep', ['-P', String(running.pid)], { encoding: 'utf8' })
      .trim()
      .split('\n');
    // The other children are the watchdogs, which would end the orphans themselves.
    for (const pid of children.map(Number)) if (!pids.includes(pid)) process.kill(pid, 'SIGKILL');
    await running.signal('SIGKILL');
    for (const postgres of pids.slice(0, 1)) process.kill(postgres, 'SIGKILL');
    expect(stillRunning(pids.slice(1))).toHaveLength(2);

    expect(await start()).toContain('Cleared up after a run that was killed.');
    expect(stillRunning(pids)).toEqual([]);
    await expectEverythingKept();
  });
});
