// The admin's routes and commands.
import { hash } from 'node:crypto';
import { join } from 'node:path';
import { afterEach, beforeAll, beforeEach, expect, test } from '@jest/globals';
import type { TaskView } from '../../src/features/tasks/schemas.ts';
import { readConnection, writeConnection } from '../../src/stack/connection.ts';
import { type Home, makeHome } from '../../src/stack/home.ts';
import { newInstallation, readInstallation, saveInstallation } from '../../src/stack/installation.ts';
import { leaksInLogs } from '../access/logs.ts';
import { taskAbout } from '../features/tasks/chat.ts';
import { ack, BOARD, enter, nextItem, post, refusal, say, take, team } from '../support/agent-steps.ts';
import {
  Api,
  type Commons,
  commonsCommand,
  eventually,
  type Fields,
  ok,
  type Person,
  scratchFolder,
  startCommons,
  until,
} from '../support/index.ts';

interface Login {
  user_id: string;
  password: string;
}

let commons: Commons;
let operator: Person;
let home: Home;

beforeAll(async () => {
  commons = await startCommons({
    faults: true,
    config: { announcements: { emergence: false, welcome: false }, log: { level: 'debug' } },
  });
  operator = await commons.person('operator');
  await enter(commons, operator, BOARD);
});

afterEach(() => {
  commons.toSynapse.liftAll();
  expect(leaksInLogs(commons, [operator.http])).toEqual([]);
});

// A rotation cannot be undone, so each test's data folder gets the admin token that holds by then.
beforeEach(() => {
  const { admin_token } = commons.config.api;
  home = makeHome(join(scratchFolder(), 'home'));
  saveInstallation(home, { ...newInstallation('localhost'), admin_token });
  writeConnection(home, {
    api_url: commons.url,
    homeserver_url: commons.homeserverUrl,
    server_name: 'localhost',
    admin_token,
    human: { user_id: '@grace:localhost', password: '' },
  });
});

const command = (...args: string[]) => commonsCommand([...args, '--home', home.root]).ended;
async function run<Answer = Fields>(...args: string[]): Promise<Answer> {
  const outcome = await command(...args, '--json');
  expect(outcome).toMatchObject({ code: 0, stderr: '' });
  return JSON.parse(outcome.stdout) as Answer;
}
const statusOf = async (token: string) => (await commons.as(token).get('/api/me')).status;
const logIn = ({ user_id, password }: Login) =>
  new Api(commons.homeserverUrl).post<{ access_token: string }>('/_matrix/client/v3/login', {
    type: 'm.login.password',
    identifier: { type: 'm.id.user', user: user_id },
    password,
  });

test('tokens are listed, revoked one by one and rotated, and what they hold open ends', async () => {
  const [first, second] = [await commons.agent('keeper'), await commons.agent('keeper')];
  const [firstId, secondId] = [first, second].map(({ token }) => hash('sha256', token).slice(0, 12));
  expect(await run('agent', 'tokens', 'keeper')).toMatchObject({
    tokens: [{ token_id: firstId }, { token_id: secondId }],
  });
  const [doomed, spared] = [await first.connect(), await second.connect()];
  const stream = await fetch(`${commons.url}/api/events`, {
    headers: { authorization: `Bearer ${first.token}`, accept: 'text/event-stream' },
  });

  expect(await run('agent', 'revoke', 'keeper', String(firstId))).toEqual({ revoked: 1 });
  expect(await doomed.closed()).toEqual({ code: 1008, reason: 'unauthorized' });
  expect(await stream.text()).toContain('retry:');
  expect(await spared.request({ type: 'heartbeat' })).toMatchObject({ type: 'ack' });
  expect(await commons.admin.delete(`/api/instances/keeper/tokens/${String(firstId)}`)).toMatchObject(
    refusal(404, 'not_found'),
  );

  const { token } = await run<{ token: string }>('agent', 'rotate', 'keeper');
  expect(await spared.closed()).toMatchObject({ code: 1008 });
  expect(await Promise.all([first.token, second.token, token].map(statusOf))).toEqual([401, 401, 200]);
  expect(await run('inbox', '--as', 'keeper')).toEqual({ items: [] });

  const rotate = () =>
    ok(commons.admin.post('/api/instances/keeper/tokens/rotate', {}, { 'idempotency-key': 'k' }));
  const rotated = await rotate();
  expect(await rotate()).toEqual(rotated);
  expect(await statusOf(String(rotated.token))).toBe(200);
});

test('removing an agent frees its work and leaves its rooms, and its history stays', async () => {
  const failures = () => commons.sql("SELECT news FROM feed WHERE news ->> 'type' = 'delivery_failed'");
  await commons.relayed();
  const earlierFailures = await failures();
  const [chief, leaver, stayer] = await Promise.all([
    commons.agent('chief'),
    commons.agent('leaver'),
    commons.agent('stayer'),
  ]);
  const task = await ok(
    chief.post<{ task_id: string; channel_id: string }>('/api/tasks', {
      description: 'Map the north',
      agents: ['leaver', 'stayer'],
      steps: [
        { title: 'Claimed' },
        { title: 'Leased' },
        { title: 'Its own', assignee: 'leaver', after: [1] },
      ],
    }),
  );
  const path = `/api/tasks/${task.task_id}`;
  const steps = async () => (await ok(chief.get<TaskView>(path))).steps.map((step) => step.status);
  await ok(leaver.post(`${path}/claim`, { step: 1 }));
  await ok(leaver.get('/api/inbox'));
  await ok(leaver.get('/api/inbox'));
  expect(await ok(stayer.get('/api/inbox'))).toEqual({ items: [] });
  const said = await say(leaver, BOARD, 'The north is clear');
  const begun = await say(leaver, BOARD, 'And the south', { stream: true });
  // Its room is still to be made when the agent is removed.
  const slow = commons.toSynapse.hold(/./);
  const direct = await ok(leaver.post('/api/dm', { to_instance_id: 'chief', content: 'Just us' }));
  const asked = await ok(
    leaver.post('/api/approvals', { content: 'May I?', approvers: [operator.id], channel_id: BOARD }),
  );
  const socket = await leaver.connect();

  expect(await run('agent', 'remove', 'leaver')).toEqual({ success: true });
  slow.lift();
  expect(await socket.closed()).toMatchObject({ code: 1008 });
  expect(await statusOf(leaver.token)).toBe(401);
  expect([(await nextItem(stayer)).step, (await nextItem(stayer)).step].sort()).toEqual([1, 2]);
  expect(await ok(chief.get(`/api/approvals/${String(asked.approval_id)}`))).toMatchObject({
    status: 'withdrawn',
  });
  expect(await ok(chief.get(`/api/messages/${begun.message_id}`))).toMatchObject({ stream: 'abandoned' });
  expect(await ok(chief.get(`/api/messages/${said.message_id}`))).toMatchObject({ sender_name: 'leaver' });
  expect(await ok(chief.get('/api/dm/leaver'))).toMatchObject({ messages: [{ content: 'Just us' }] });

  // The step that only it could do fails when its turn comes, and can be given to another.
  await ok(stayer.post(`${path}/steps/1/complete`, { result: 'Done' }));
  expect(await steps()).toEqual(['completed', 'open', 'failed']);
  await ok(chief.post(`${path}/steps/3/reassign`, { instance_id: 'stayer' }));
  expect(await steps()).toEqual(['completed', 'open', 'open']);

  await commons.relayed();
  const rooms = () => ok(commons.bot.get(`/_matrix/client/v3/joined_rooms?user_id=${leaver.matrixId}`));
  expect(await rooms()).toEqual({ joined_rooms: [] });
  expect(await failures()).toEqual(earlierFailures);
  for (const attempt of [
    post(chief, String(direct.channel_id), 'Still there?'),
    chief.post(`/api/channels/${BOARD}/members`, { instance_id: 'leaver' }),
    commons.admin.post('/api/instances/leaver/tokens'),
  ])
    expect(await attempt).toMatchObject(refusal(409, 'conflict'));
  const board = await operator.join(commons.alias(BOARD));
  await operator.client.invite(board, leaver.matrixId);
  await operator.say(board, 'After the invitation');
  await until('the message', async () =>
    JSON.stringify(await ok(chief.get(`/api/channels/${BOARD}/messages`))).includes('After the'),
  );
  await commons.relayed();
  expect(await rooms()).toEqual({ joined_rooms: [] });

  expect(JSON.stringify(await ok(chief.get('/api/instances')))).not.toContain('leaver');
  expect((await command('agent', 'list')).stdout).toMatch(/^stayer +online +1 token +stayer$/m);
  expect(await run('agent', 'list', '--removed')).toMatchObject({
    agents: expect.arrayContaining([expect.objectContaining({ instance_id: 'leaver', tokens: 0 })]),
  });

  expect(await command('agent', 'add', 'leaver')).toMatchObject({
    code: 1,
    stdout: '',
    stderr: expect.stringMatching(/leaver was removed.*choose another id.*--reopen/),
  });
  const back = commons.as((await run<{ token: string }>('agent', 'add', 'leaver', '--reopen')).token);
  await say(back, BOARD, 'Back again');
  expect(await back.get(`/api/channels/${task.channel_id}`)).toMatchObject(refusal(404, 'not_found'));
});

test('a person is added, gets a new password, is removed, and can have the account back', async () => {
  const grace = await run<Login>('user', 'add', 'grace');
  const signedIn = async (login: Login) => {
    const matrix = new Api(commons.homeserverUrl, (await ok(logIn(login))).access_token);
    const openId = await ok(matrix.post(`/_matrix/client/v3/user/${login.user_id}/openid/request_token`, {}));
    const signIn = () => commons.as(String(openId.access_token)).post<{ token: string }>('/api/session');
    return { matrix, signIn, token: (await ok(signIn())).token };
  };
  const isMember = async () =>
    JSON.stringify(await ok(commons.admin.get(`/api/channels/${BOARD}/members`))).includes(grace.user_id);
  const before = await signedIn(grace);
  expect((await ok(before.matrix.get('/_matrix/client/v3/joined_rooms'))).joined_rooms).toHaveLength(3);
  await until('grace to be a member', isMember);

  const reset = await run<Login>('user', 'reset-password', 'grace');
  expect(readConnection(home.root).human).toEqual(reset);
  expect((await logIn(grace)).status).toBe(403);
  expect((await before.matrix.get('/_matrix/client/v3/joined_rooms')).status).toBe(401);
  expect(await statusOf(before.token)).toBe(401);
  expect(await before.signIn()).toMatchObject(refusal(401, 'unauthorized'));

  const after = await signedIn(reset);
  await run('user', 'remove', grace.user_id);
  expect((await logIn(reset)).status).toBe(403);
  expect(await statusOf(after.token)).toBe(401);
  expect(await after.signIn()).toMatchObject(refusal(401, 'unauthorized'));
  await until('grace to have left', async () => !(await isMember()));

  await signedIn(await ok(commons.admin.post<Login>('/api/people', { name: 'grace', reopen: true })));
  await until('grace to be back', isMember);
});

test('what waits for a removed person is listed, and is ended unless someone else can take it over', async () => {
  const [carol, asker, worker] = await Promise.all([
    commons.person('carol'),
    commons.agent('carols_asker'),
    commons.agent('carols_worker'),
  ]);
  const channel_id = await team(asker, [carol, operator, worker]);
  const room = await enter(commons, carol, channel_id, asker);
  const ask = async (...approvers: string[]) =>
    (await ok(asker.post('/api/approvals', { content: 'May I?', channel_id, approvers })))
      .approval_id as string;
  const [hers, shared] = [await ask(carol.id), await ask(carol.id, operator.id)];
  async function askedTask(brief: string) {
    await carol.say(room, `!commons task ${worker.id}: ${brief}`);
    const item = await nextItem(worker);
    const task = await taskAbout(worker, brief);
    await ok(worker.post(`/api/tasks/${task.task_id}/claim`, { step: 1 }));
    await ok(worker.post(`/api/tasks/${task.task_id}/steps/1/ask`, { question: 'Which one?' }));
    await ack(worker, item);
    return task;
  }
  const [lonely, watched] = [await askedTask('paint the fence'), await askedTask('mow the lawn')];
  await ok(commons.admin.post(`/api/channels/${watched.channel_id}/members`, { instance_id: operator.id }));
  await enter(commons, operator, watched.channel_id, worker);
  const listed = async (...flags: string[]) => (await command('user', 'list', ...flags)).stdout;
  expect(await listed()).toMatch(
    /^@carol:localhost +\w+ +person +carol$[^]*^@operator:localhost +\w+ +operator /m,
  );

  expect((await command('user', 'remove', 'carol')).stdout.trim().split('\n').slice(1)).toEqual([
    `The approval ${hers} (carols_asker) is withdrawn, since nobody else can decide it.`,
    `The approval ${shared} (carols_asker) is left to the other people in its room.`,
    `The task ${lonely.task_id} (carols_worker) is cancelled, since no other person is in its room.`,
    `The task ${watched.task_id} (carols_worker) is left to the other people in its room.`,
  ]);
  expect(await take(asker)).toMatchObject([
    { kind: 'decision', approval: { approval_id: hers, status: 'withdrawn' } },
  ]);
  expect(await take(worker)).toMatchObject([
    {
      task: { task_id: lonely.task_id, status: 'cancelled' },
      message: { content: expect.stringContaining('has been removed') },
    },
  ]);
  expect(await ok(asker.get(`/api/approvals/${shared}`))).toMatchObject({ status: 'pending' });
  await operator.waitFor({ content: { body: /Anyone here can answer its questions/ } });
  expect(await listed('--removed')).toMatch(/^@carol:localhost +removed /m);
  expect(JSON.stringify(await ok(commons.admin.get('/api/people')))).not.toContain(carol.id);
});

test('the admin is told that a private library takes --as, and a member sees it', async () => {
  const keeper = await commons.agent('librarian');
  const channel_id = await team(keeper, []);
  await ok(keeper.post('/api/patterns', { channel_id, name: 'Shelve by colour', description: 'It recurs.' }));
  const [all, named, member] = await Promise.all([
    command('patterns'),
    command('patterns', '--channel', channel_id),
    command('patterns', '--token', keeper.token),
  ]);
  for (const { stdout, stderr } of [all, named]) {
    expect(stdout).not.toContain('Shelve');
    expect(stderr).toMatch(/only public channels.*--as/);
  }
  expect(member).toMatchObject({ stdout: expect.stringContaining('Shelve by colour'), stderr: '' });
});

/** Makes a member a moderator. It returns a function that reads their role here and their level in Matrix. */
async function promote(channel: string, id: string, matrixId = id) {
  const members = `/api/channels/${channel}/members`;
  await until(`${id} to be a member`, () =>
    ok(commons.admin.patch(`${members}/${id}`, { role: 'moderator' })),
  );
  const { room_id } = await ok(commons.admin.get<{ room_id: string }>(`/api/channels/${channel}`));
  const power = async () => {
    await commons.relayed();
    const here = await ok(commons.admin.get<{ members: Fields[] }>(members));
    const { users } = await ok(
      commons.bot.get<{ users: Record<string, number> }>(
        `/_matrix/client/v3/rooms/${encodeURIComponent(room_id)}/state/m.room.power_levels`,
      ),
    );
    return [here.members.find((one) => one.instance_id === id)?.role, users[matrixId] ?? 0];
  };
  expect(await power()).toEqual(['moderator', 50]);
  return power;
}

test("a removed person's name is not given to someone else, and the removal ends their roles", async () => {
  const dave = await run<Login>('user', 'add', 'dave');
  const power = await promote(BOARD, dave.user_id);
  await run('user', 'remove', 'dave');
  await eventually(async () => {
    expect(await power()).toEqual([undefined, 0]);
  });

  expect(await command('user', 'add', 'dave')).toMatchObject({
    code: 1,
    stdout: '',
    stderr: expect.stringMatching(/@dave:localhost was removed.*choose another name.*--reopen/),
  });
  expect((await logIn(dave)).status).toBe(403);

  await ok(logIn(await run<Login>('user', 'add', 'dave', '--reopen')));
  await eventually(async () => {
    expect(await power()).toEqual(['member', 0]);
  });
  const reopen = (name: string) => commons.admin.post('/api/people', { name, reopen: true });
  expect(await reopen('dave')).toMatchObject(refusal(409, 'conflict'));
  expect(await reopen('nobody')).toMatchObject(refusal(404, 'not_found'));
});

test('an account that was closed on the homeserver counts as removed, and comes back without its roles', async () => {
  const { user_id } = await run<Login>('user', 'add', 'erin');
  const power = await promote(BOARD, user_id);
  const synapse = new Api(commons.homeserverUrl, String(commons.config.homeserver.admin_token));
  await ok(synapse.post(`/_synapse/admin/v1/deactivate/${user_id}`, {}));
  await eventually(async () => {
    expect(await power()).toEqual([undefined, 50]);
  });

  expect(await commons.admin.post('/api/people', { name: 'erin' })).toMatchObject(refusal(409, 'conflict'));
  await ok(commons.admin.post('/api/people', { name: 'erin', reopen: true }));
  await eventually(async () => {
    expect(await power()).toEqual(['member', 0]);
  });
});

test('an agent is found by its name where its id is another, unless two have that name', async () => {
  const named = await commons.agent('agent_seven', { instance_name: 'Night Reader' });
  expect(await run('agent', 'tokens', 'night  reader')).toMatchObject({ tokens: [{}] });
  await commons.agent('agent_eight', { instance_name: 'Night Reader' });
  expect(await command('agent', 'remove', 'Night Reader')).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/several agents.*agent_eight/),
  });
  await run('agent', 'remove', 'agent_eight');
  await run('agent', 'remove', 'Night Reader');
  expect(await statusOf(named.token)).toBe(401);
});

test('a typed --home beats COMMONS_URL and COMMONS_TOKEN in every kind of command', async () => {
  const env = { COMMONS_URL: commons.homeserverUrl, COMMONS_TOKEN: 'for-another-commons' };
  for (const args of [['status'], ['agent', 'add', 'homebody'], ['key', 'status']])
    expect(await commonsCommand([...args, '--home', home.root], { env }).ended).toMatchObject({ code: 0 });
});

test("without Synapse's database, a reset stops every sign-in for as long as an earlier token lives", async () => {
  await commons.reconfigure({ homeserver: { database_url: null } });
  const person = await commons.person('hopper');
  const { access_token } = await person.client.getOpenIdToken();
  await ok(commons.admin.post(`/api/people/${person.id}/password`));
  expect(await commons.as(access_token).post('/api/session')).toMatchObject({
    status: 403,
    body: { error: { message: expect.stringMatching(/password has been reset.*60 minutes/) } },
  });
});

test('an agent that is brought back after its removal has none of its roles', async () => {
  const first = await commons.agent('herald');
  const power = await promote('broadcast_system', first.id, first.matrixId);
  await run('agent', 'remove', 'herald');
  expect(await power()).toEqual([undefined, 0]);
  await run('agent', 'add', 'herald', '--reopen');
  expect(await power()).toEqual(['member', 0]);
});

test.each([
  ['DELETE', '/api/people/@operator:localhost', 409, /is the operator/],
  ['DELETE', '/api/people/nobody', 404, /no account/],
  ['DELETE', '/api/people/@ada:elsewhere.test', 400, /Only accounts on localhost/],
  ['DELETE', '/api/people/commons_keeper', 400, /belong to agents/],
  ['POST', '/api/people/commons-admin/password', 403, /admin of the homeserver/],
  ['DELETE', '/api/agents/system', 403, /bot/],
  ['DELETE', '/api/agents/@operator:localhost', 403, /no agent/],
])('%s %s is refused', async (method, path, status, why) => {
  expect(await commons.admin.request(method, path)).toMatchObject({
    status,
    body: { error: { message: expect.stringMatching(why) } },
  });
});

test('failed messages are listed without their text, and are retried as their authors', async () => {
  const [writer, guest] = await Promise.all([commons.agent('writer'), commons.agent('guest')]);
  const channel = await team(writer, [guest]);
  const room = await enter(commons, operator, channel, writer);
  const fault = commons.toSynapse.refuse(({ body }) => body.includes('unlucky'), { status: 403 });
  const sent = [await say(guest, channel, 'unlucky one'), await say(writer, channel, 'unlucky two')];
  await commons.relayed();
  fault.lift();
  await ok(guest.post(`/api/channels/${channel}/leave`));

  const { stdout } = await command('deliveries', 'list', '--channel', channel);
  expect(stdout).toMatch(
    new RegExp(
      `${String(sent[0]?.message_id)} from guest .*403.*\n.*${String(sent[1]?.message_id)} from writer`,
    ),
  );
  expect(JSON.stringify(await ok(commons.admin.get('/api/deliveries/failed')))).not.toContain('unlucky');
  expect(await command('deliveries', 'retry', '--all')).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/^Queued 1 message again.\n.*guest, cannot post/),
  });
  await commons.relayed();
  expect(await operator.history(room, { content: { body: /unlucky/ } })).toMatchObject([
    { sender: writer.matrixId },
  ]);
});

test('a rotated admin token outlasts a restart, and a new one in the config replaces it', async () => {
  const configured = commons.config.api.admin_token;
  const { token } = await run<{ token: string }>('admin-token', 'rotate');
  expect([readConnection(home.root).admin_token, readInstallation(home)?.admin_token]).toEqual([
    token,
    token,
  ]);
  expect(await commons.admin.get('/api/me')).toMatchObject({
    status: 401,
    body: { error: { message: expect.stringMatching(/replaced/) } },
  });
  const rotate = (body: Fields) => commons.as(token).post<{ token: string }>('/api/admin-token/rotate', body);
  expect(await rotate({ token: configured })).toMatchObject(refusal(409, 'conflict'));
  const latest = (await ok(rotate({}))).token;
  expect(await command('admin-token', 'rotate')).toMatchObject({ code: 1 });
  expect(readInstallation(home)?.admin_token).toBe(token);

  const { admin_token } = commons.config.homeserver;
  commons.configure({ homeserver: { admin_token: null } });
  await commons.service.restart();
  expect(await Promise.all([configured, token, latest].map(statusOf))).toEqual([401, 401, 200]);
  expect(
    await commonsCommand(['user', 'add', 'ada', '--url', commons.url, '--token', latest]).ended,
  ).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/^commons: .*no admin token for the homeserver.*homeserver.admin_token/),
  });

  const fresh = 'a-new-admin-token-in-the-config';
  commons.configure({ homeserver: { admin_token }, api: { admin_token: fresh } });
  await commons.service.restart();
  expect(await Promise.all([configured, latest, fresh].map(statusOf))).toEqual([401, 401, 200]);
});
