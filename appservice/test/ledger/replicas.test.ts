import { hash } from 'node:crypto';
import { beforeAll, expect, test } from '@jest/globals';
import { Client } from '../../client/index.ts';
import {
  type Agent,
  Api,
  type Commons,
  ok,
  onTestEnd,
  type Person,
  startCommons,
  until,
} from '../support/index.ts';
import { leads, processOf, type Replica, startReplica, through, whileSuspended } from '../support/replica.ts';

const BLACKBOARD = '/api/channels/blackboard_global';

let commons: Commons, second: Replica, scout: Agent, scribe: Agent, ada: Person, room: string;

beforeAll(async () => {
  commons = await startCommons({ faults: true });
  [second, scout, scribe, ada] = await Promise.all([
    startReplica(commons, { balanced: true }),
    commons.agent('scout'),
    commons.agent('scribe'),
    commons.person('ada'),
  ]);
  room = await ada.join(commons.alias('blackboard_global'));
  await commons.relayed();
});

const say = (agent: Agent, content: string) => ok(agent.post(`${BLACKBOARD}/messages`, { content }));
const inMatrix = async (body: string) => (await ada.history(room, { content: { body } })).length;
const statusesOf = (token: string) =>
  Promise.all([commons, second].map(async ({ url }) => (await new Api(url, token).get('/api/me')).status));
const listen = ({ url, token }: Api) =>
  fetch(`${url}/api/events`, {
    headers: { authorization: `Bearer ${String(token)}`, accept: 'text/event-stream' },
  });

async function roles(): Promise<[leader: Replica, follower: Replica]> {
  const leader = await until('a leader', () => [commons, second].find(leads));
  return [leader, leader === commons ? second : commons];
}

test('a socket on either replica gets everything, whichever replica it came through', async () => {
  const sockets = [await scribe.connect(), await through(second, scribe).connect()];
  const [here, there] = [scout, through(second, scout)];
  const waiting = ok(through(second, scribe).get('/api/inbox?wait=40'));
  await ok(here.post(`${BLACKBOARD}/typing`, { typing: true }));
  for (const socket of sockets) await socket.waitFor({ type: 'typing', instance_id: 'scout' });
  await say(there, 'one');
  await say(here, 'two, @scribe');
  await ok(there.post('/api/instances/scout/status', { status: 'busy' }));
  for (const body of ['three', 'four']) await ada.say(room, body);

  expect(await waiting).toMatchObject({ items: [{ message: { content: 'two, @scribe' } }] });
  for (const socket of sockets) {
    await socket.waitFor({ type: 'message', message: { content: 'four' } });
    await socket.waitFor({ type: 'presence', instance_id: 'scout', status: 'busy' });
    expect(socket.all({ type: 'typing_stopped', instance_id: 'scout' })).toHaveLength(1);
    const said = socket.all({ type: 'message', message: { sender_id: /scout|ada/ } });
    expect(said).toMatchObject(
      ['one', 'two, @scribe', 'three', 'four'].map((content) => ({ message: { content } })),
    );
    await socket.close();
  }
  await commons.relayed();
  expect(await inMatrix('one')).toBe(1);
});

test('an agent is online until its last socket on any replica closes', async () => {
  const keeper = await commons.agent('keeper');
  const watcher = await scout.connect();
  const [kept, closed] = [await through(second, keeper).connect(), await keeper.connect()];
  const other = await (await commons.agent('other')).connect();
  const after = watcher.frames.length;
  await closed.close();
  await other.close();
  await watcher.waitFor({ type: 'presence', instance_id: 'other', status: 'offline' });
  expect(await ok(scout.get('/api/instances/keeper'))).toMatchObject({ status: 'online' });
  await kept.close();
  await watcher.waitFor({ type: 'presence', instance_id: 'keeper', status: 'offline' }, { after });
});

test('a repeat that reaches the other replica changes nothing', async () => {
  const send = (agent: Agent) =>
    ok(agent.post(`${BLACKBOARD}/messages`, { content: 'once' }, { 'idempotency-key': 'k' }));
  const [first, repeat] = await Promise.all([send(scout), send(through(second, scout))]);
  expect(repeat).toEqual(first);
});

test('when the leader is killed in mid-send, the other takes its lanes, and a client resumes there', async () => {
  commons.restoreAfterTest();
  onTestEnd(() => second.service.start());
  const [leader, follower] = await roles();
  const lost = await through(leader, scribe).connect();
  const unanswered = commons.toSynapse.holdAnswer(({ body }) => body.includes('in flight'), { times: 1 });
  const echoes = commons.toService.hold(/transactions/);
  await say(through(leader, scout), 'in flight');
  const { cursor } = await lost.waitFor({ type: 'message', message: { content: 'in flight' } });
  await unanswered.struck();
  await leader.service.kill();
  await say(through(follower, scout), 'afterwards');

  await ada.waitFor({ content: { body: 'afterwards' } });
  echoes.lift();
  expect(await inMatrix('in flight')).toBe(1);
  const client = new Client({ url: follower.url, token: scribe.token });
  for await (const frame of client.frames({ since: String(cursor) })) {
    if (frame.type !== 'message') continue;
    expect(frame.message.content).toBe('afterwards');
    break;
  }
});

test('a leader that wakes from a freeze does not finish what its successor has done and undone', async () => {
  commons.restoreAfterTest();
  const rover = await commons.agent('rover');
  const [leader, follower] = await roles();
  const agent = through(follower, rover);
  await ok(agent.post(`${BLACKBOARD}/leave`));
  await commons.relayed();
  const isLook = ({ method, path }: { method: string; path: string }) =>
    method === 'GET' && path.includes(`m.room.member/${rover.matrixId}`);
  const look = commons.toSynapse.holdAnswer(isLook, { times: 1 });
  await ok(agent.post(`${BLACKBOARD}/join`));
  await look.struck();

  await whileSuspended([processOf(leader, 'service')], async () => {
    look.lift();
    await ok(agent.post(`${BLACKBOARD}/leave`));
    await say(through(follower, scout), 'while frozen');
    await ada.waitFor({ content: { body: 'while frozen' } });
  });
  await until('the old leader to follow', () => !leads(leader));
  await say(through(leader, scout), 'awake');
  await ada.waitFor({ content: { body: 'awake' } });
  const changes = await ada.history(room, { type: 'm.room.member', state_key: rover.matrixId });
  expect(changes.map(({ content }) => content.membership).slice(-3)).toEqual(['leave', 'join', 'leave']);
});

test('a token that is revoked on one replica ends on the other, with all that it holds open', async () => {
  for (const [id, here, there] of [
    ['near', commons, second],
    ['far', second, commons],
  ] as const) {
    const doomed = through(there, await commons.agent(id));
    const spared = through(there, await commons.agent(id));
    const admin = new Api(here.url, commons.admin.token);
    const waiting = doomed.get('/api/inbox?wait=120');
    await until('it to wait', async () => (await ok(admin.get(`/api/instances/${id}`))).status === 'online');
    const [socket, kept, stream] = await Promise.all([doomed.connect(), spared.connect(), listen(doomed)]);

    await ok(admin.delete(`/api/instances/${id}/tokens/${hash('sha256', doomed.token).slice(0, 12)}`));
    expect(await statusesOf(doomed.token)).toEqual([401, 401]);
    expect(await socket.closed()).toEqual({ code: 1008, reason: 'unauthorized' });
    expect(await stream.text()).toContain('retry:');
    expect(await ok(waiting)).toEqual({ items: [] });
    expect(await kept.request({ type: 'heartbeat' })).toMatchObject({ type: 'ack' });
    await kept.close();
  }
});

test('of two rotations of the admin token that race, one holds on both replicas, and after a restart', async () => {
  const old = commons.config.api.admin_token;
  const admins = [commons, second].map(({ url }) => new Api(url, old));
  const answers = await Promise.all(
    admins.map((admin) => admin.post<{ token?: string }>('/api/admin-token/rotate', {})),
  );
  expect(answers.map(({ status }) => status).sort()).toEqual([200, 401]);
  const token = String(answers.find(({ status }) => status === 200)?.body.token);
  // A rotation cannot be undone, so both replicas go on with the new token in their config.
  onTestEnd(async () => {
    commons.configure({ api: { admin_token: token } });
    await Promise.all([commons.service.restart(), second.service.restart()]);
  });
  expect(await statusesOf(old)).toEqual([401, 401]);

  // Its config still names the old one.
  await second.service.kill();
  await second.service.start();
  expect(await statusesOf(old)).toEqual([401, 401]);
  expect(await statusesOf(token)).toEqual([200, 200]);
  expect(await statusesOf(scout.token)).toEqual([200, 200]);
});
