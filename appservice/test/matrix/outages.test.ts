import { setTimeout as sleep } from 'node:timers/promises';
import { beforeAll, beforeEach, describe, expect, test } from '@jest/globals';
import type { HealthProblem, ProblemName } from '../../src/domain/health.ts';
import { examineService } from '../../src/operations/doctor/service.ts';
import { administer } from '../../src/stack/databases.ts';
import { fillDisk } from '../support/full-disk.ts';
import {
  type Agent,
  type Api,
  type Commons,
  eventually,
  ok,
  onTestEnd,
  type Person,
  startCommons,
  until,
} from '../support/index.ts';
import {
  bringIn,
  eventOf,
  handMade,
  heard,
  history,
  membersOf,
  newChannel,
  patternOf,
  promotionsIn,
  propose,
  refusal,
  say,
  sendOf,
  texts,
} from '../support/message-steps.ts';
import { processOf, whileSuspended } from '../support/replica.ts';

const PUSHES = /transactions/;

let commons: Commons;
let scout: Agent;
let sage: Agent;
let ada: Person;
let team: string;
let room: string;

beforeAll(async () => {
  const relay = { max_entries: 30, max_entries_per_channel: 20, max_entries_per_sender: 15 };
  commons = await startCommons({ faults: true, config: { relay } });
  [scout, sage, ada] = await Promise.all([
    commons.agent('scout'),
    commons.agent('sage'),
    commons.person('ada'),
  ]);
  await commons.relayed();
  team = await newChannel(scout, [sage], { pattern_threshold: 1 });
  room = await bringIn(scout, team, ada);
  await commons.relayed();
});

beforeEach(() => {
  commons.restoreAfterTest();
});

const inRoom = async (body: RegExp) =>
  (await ada.history(room, { content: { body } })).map(({ content }) => content.body);
const inHistory = async (body: RegExp) => (await texts(scout, team)).filter((text) => body.test(text));

test('a full outbox refuses callers but not Matrix, and all of it survives a kill -9', async () => {
  const other = await newChannel(sage);
  const proposal = await propose(scout, team, 'Exempt');
  await commons.relayed();
  const held = commons.toSynapse.hold(/\/send\//);
  const accepted: string[] = [];
  const fill = async (who: Agent, channel: string, count: number, full: RegExp) => {
    for (let n = 0; n < count; n++) {
      const content = `backlog ${accepted.length}`;
      await say(who, channel, content);
      if (channel === team) accepted.push(content);
    }
    const answer = await who.post(`/api/channels/${channel}/messages`, { content: 'backlog, too much' });
    expect(answer).toMatchObject(refusal(429, 'rate_limited', full));
    expect(Number(answer.headers.get('retry-after'))).toBeGreaterThan(0);
  };
  await fill(scout, team, 15, /^15 events of yours/);
  await fill(sage, team, 5, /^20 events in this channel/);
  await fill(sage, other, 10, /^15 events of yours/);
  expect(await commons.admin.post('/api/channels', { channel_type: 'team', name: 'x' })).toMatchObject(
    refusal(429, 'rate_limited', /^30 events in all/),
  );
  await ada.react(room, await eventOf(scout, proposal), '🌀');
  await until('the promotion', async () => (await patternOf(scout, proposal)).status === 'promoted');

  // It dies in mid-send: Synapse has the third message, and neither its answer nor its echo has come.
  commons.toService.hold(PUSHES);
  const midway = commons.toSynapse.holdAnswer(sendOf('"backlog 2"'), { times: 1 });
  held.lift();
  await midway.struck();
  await commons.service.kill();
  await commons.service.start();
  await commons.relayed();
  expect(await inRoom(/^backlog/)).toEqual(accepted);
  expect(await inHistory(/^backlog/)).toEqual(accepted);
  expect(await inRoom(/Exempt.* has entered/)).toHaveLength(1);
});

test('while the database is away everyone gets 503, and afterwards nothing is missing', async () => {
  const socket = await sage.connect();
  const { url } = commons.config.database;
  const name = new URL(url).pathname.slice(1);
  const send = () =>
    scout.post(`/api/channels/${team}/messages`, { content: 'cut' }, { 'idempotency-key': 'k' });
  const event = handMade(room, ada.id, 'm.room.message', { body: 'refused push' });

  // The first try is cut inside its transaction, where it waits for the ledger's lock.
  const blocker = (await commons.pool.connect()).on('error', () => undefined);
  await blocker.query('BEGIN; SELECT FROM feed_head FOR UPDATE');
  const inFlight = send();
  const waiters = "SELECT FROM pg_stat_activity WHERE datname = $1 AND wait_event_type = 'Lock'";
  await until('the write to wait', async () => (await commons.sql(waiters, [name])).length > 0);
  await administer(url, `ALTER DATABASE ${name} ALLOW_CONNECTIONS false`);
  try {
    const cut = 'SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = $1';
    await administer(url, `${cut} AND wait_event_type = 'Lock'`, [name]);
    await administer(url, cut, [name]);
    blocker.release(true);
    for (const answer of [await inFlight, await send(), await scout.get('/api/channels')]) {
      expect(answer).toMatchObject(refusal(503, 'unavailable'));
      expect(answer.headers.has('retry-after')).toBe(true);
    }
    expect((await commons.push('away', [event])).status).toBe(503);
    await ada.say(room, 'said in the outage');
  } finally {
    await administer(url, `ALTER DATABASE ${name} ALLOW_CONNECTIONS true`);
  }

  await ok(send());
  await heard(socket, 'cut');
  await heard(socket, 'said in the outage');
  await commons.relayed();
  expect([await inRoom(/^cut$/), await inHistory(/^cut$/)]).toEqual([['cut'], ['cut']]);
});

// No push gets through in these, so whatever arrives has been read.
describe('catch-up', () => {
  test('after Synapse is killed, a lost vote promotes once, and an unanswered send is not doubled', async () => {
    const proposal = await propose(scout, team, 'Survivor');
    await commons.relayed();
    const slow = commons.toService.hold(PUSHES);
    await ada.say(room, 'a slow transaction');
    await slow.struck();
    await ada.react(room, await eventOf(scout, proposal), '🌀');
    const unanswered = commons.toSynapse.dropAnswer(sendOf('across a restart'));
    await say(scout, team, 'across a restart');
    await unanswered.struck();
    // With the room unreadable for now, only Synapse's memory of the transaction id can prevent a double.
    const reading = commons.toSynapse.hold(/\/messages/);

    await commons.synapse.kill();
    await until('the pause', async () => (await ok(scout.get('/api/relay'))).paused);
    unanswered.lift();
    await commons.synapse.start();
    await commons.relayed();
    expect((await patternOf(scout, proposal)).status).toBe('proposed');
    reading.lift();

    await until('the promotion', async () => (await patternOf(scout, proposal)).status === 'promoted');
    expect(await promotionsIn(scout, team, proposal)).toHaveLength(1);
    expect(await inRoom(/across a restart/)).toHaveLength(1);
    expect(await inHistory(/slow transaction|across a restart/)).toHaveLength(2);
  });

  test('an invitation whose push is lost is found, with an admin token or without', async () => {
    commons.restoreAfterTest();
    commons.toService.refuse(PUSHES, { status: 200, body: {} });
    for (const [invitee, homeserver] of [
      [commons.botId, {}],
      [sage.matrixId, { admin_token: null }],
    ] as const) {
      const { room_id } = await ada.client.createRoom({ invite: [invitee] });
      commons.configure({ homeserver });
      await commons.service.restart();
      await ada.waitFor({ room_id, state_key: invitee, content: { membership: 'join' } });
    }
  });

  test('a push that Synapse skips as it retries is not overtaken, nor left for the timer', async () => {
    await commons.service.restart();
    const other = await bringIn(scout, await newChannel(scout), ada);
    const socket = await scout.connect();
    commons.toService.hold(PUSHES);
    const push = async (number: number, body: string, age: number) => {
      await ada.say(room, body);
      const [event] = await ada.history(room, { content: { body } });
      await ok(commons.push(number, [{ ...event, unsigned: { age } }]));
    };
    await push(1, 'turn 1', 4_000);
    await push(2, 'turn 2', 2_000);
    await ada.say(other, 'stranded elsewhere');
    await ada.say(room, 'turn 3');
    await push(4, 'turn 4', 10);

    const turns = await Promise.all(['turn 3', 'turn 4'].map((text) => heard(socket, text)));
    expect(socket.frames.filter((frame) => turns.some((turn) => turn.cursor === frame.cursor))).toEqual(
      turns,
    );
    await heard(socket, 'stranded elsewhere');
    // Or Synapse's own numbers would look like another skip in a later test.
    commons.toService.liftAll();
    await commons.service.restart();
  });

  test('at start it finds messages, deletions and members, even from before a later push', async () => {
    commons.toService.hold(PUSHES);
    const ben = await commons.person('ben');
    const regretted = await say(sage, team, 'missed, then deleted');
    await ok(scout.patch(`/api/channels/${team}/members/${ada.id}`, { role: 'moderator' }));
    await commons.relayed();
    await ada.say(room, 'missed in the gap');
    await ada.client.redactEvent(room, await eventOf(sage, regretted));
    await ada.client.invite(room, ben.id);
    await ben.join(room);
    await ada.say(room, 'pushed after the gap');
    await ok(commons.push('later', await ada.history(room, { content: { body: 'pushed after the gap' } })));
    expect(await inHistory(/missed|gap/)).toEqual(['missed, then deleted', 'pushed after the gap']);

    await commons.service.restart();
    await eventually(async () => {
      expect(await inHistory(/missed|gap/)).toEqual(['missed in the gap', 'pushed after the gap']);
      expect(await membersOf(scout, team)).toMatchObject({ [ben.id]: 'join' });
    });
  });

  test('on its timer it finds what nothing else would have looked for', async () => {
    commons.toService.hold(PUSHES);
    await commons.reconfigure({ relay: { catch_up_seconds: 1 } });
    const socket = await scout.connect();
    // The round at start may find the first, and is over by the third.
    for (const content of ['timer 1', 'timer 2', 'timer 3']) {
      await ada.say(room, content);
      await heard(socket, content);
    }
    expect(await inHistory(/^timer/)).toHaveLength(3);
  });
});

describe('a problem is named', () => {
  /** Waits until `/readyz`, the metrics and the doctor agree on whether it is there. */
  const named = (name: ProblemName, status: 'wrong' | 'warning' | null, provoke?: () => Promise<void>) =>
    eventually(async () => {
      await provoke?.();
      const ready = await commons.as().get<{ problems: string[] }>('/readyz');
      expect(ready.body.problems.includes(name)).toBe(status !== null);
      if (status) expect(ready.status).toBe(status === 'wrong' ? 503 : 200);
      expect(await ok(commons.as().get<string>('/metrics'))).toContain(
        `commons_problem{name="${name}"} ${Number(status !== null)}`,
      );
      const findings = await examineService({ config: commons.config, restart: null });
      expect(findings[name]?.status ?? null).toBe(status);
    });
  const detailFor = async (who: Api, name: ProblemName) =>
    (await ok(who.get<{ problems: HealthProblem[] }>('/api/health'))).problems.find(
      (one) => one.name === name,
    )?.detail;

  test('when the disk is full, and the service goes on once there is room', async () => {
    const makeRoom = await fillDisk(commons);
    onTestEnd(makeRoom);
    const send = () => scout.post(`/api/channels/${team}/messages`, { content: 'no room' });
    const refused = async () => {
      expect(await send()).toMatchObject(refusal(503, 'unavailable', /disk is full/));
    };
    const event = handMade(room, ada.id, 'm.room.message', { body: 'no room either' });
    expect((await commons.push('full', [event])).status).toBe(503);
    await named('disk_full', 'wrong', refused);

    await makeRoom();
    await named('disk_full', null);
    await ok(send());
    expect(await inHistory(/^no room/)).toEqual(['no room']);
  });

  test('when the disk is low, a write or the relay is slow, the service stalls or Synapse hangs, and none of it stops work', async () => {
    const health = { disk: commons.folder, min_free_bytes: Number.MAX_SAFE_INTEGER, slow_seconds: 0.1 };
    await commons.reconfigure({ health });
    await named('disk_low', 'warning');
    expect(await detailFor(commons.admin, 'disk_low')).toContain(commons.folder);
    expect(await detailFor(scout, 'disk_low')).toBeNull();
    expect(JSON.stringify((await commons.as().get('/readyz')).body)).toMatch(
      /^\{"ready":true,"problems":\[[a-z_",]+\]\}$/,
    );

    const blocker = await commons.pool.connect();
    await blocker.query('BEGIN; SELECT FROM feed_head FOR UPDATE');
    const waiting = say(scout, team, 'patient');
    try {
      await until('the wait to be named', async () =>
        (await detailFor(commons.admin, 'writes_slow'))?.includes('has been waiting'),
      );
    } finally {
      blocker.release(true);
    }
    await waiting;
    await named('writes_slow', 'warning');

    await whileSuspended([processOf(commons, 'service')], () => sleep(600));
    await named('service_stalled', 'warning');

    // The first try is cut, and the second is kept waiting.
    const cut = commons.toSynapse.cut(sendOf('are you there'), { times: 1 });
    const stuck = commons.toSynapse.hold(sendOf('are you there'));
    await say(scout, team, `${ada.id} are you there?`, { metadata: { addressed_to: [ada.id] } });
    await Promise.all([cut.struck(), stuck.struck()]);
    // The bot is made older too, since what is as old as the bot counts as part of the first start.
    for (const table of ['instance_presence', 'outbox'])
      await commons.sql(`UPDATE ${table} SET created_at = created_at - interval '61 seconds'`);
    for (const name of ['relay_retrying', 'people_waiting', 'relay_behind'] as const)
      await named(name, 'warning');
    stuck.lift();

    const silence = commons.toSynapse.hold(/whoami/);
    await named('homeserver_hung', 'warning');
    expect(await ok(commons.as().get<string>('/metrics'))).toContain('commons_homeserver_up 0');
    silence.lift();
    await named('homeserver_hung', null);
  });

  test('when an event cannot be stored, and the next start applies it', async () => {
    await commons.sql("ALTER TABLE channel_messages ADD CONSTRAINT picky CHECK (content NOT LIKE 'unfit%')");
    const mend = () => commons.sql('ALTER TABLE channel_messages DROP CONSTRAINT IF EXISTS picky');
    onTestEnd(mend);
    await ada.say(room, 'unfit');
    await ada.say(room, 'unfit, and regretted');
    await until('both to be counted', async () =>
      (await detailFor(commons.admin, 'events_set_aside'))?.includes('2 events'),
    );
    await named('events_set_aside', 'warning');

    await commons.service.stop();
    await mend();
    const [regretted] = await ada.history(room, { content: { body: 'unfit, and regretted' } });
    await ada.client.redactEvent(room, String(regretted?.event_id));
    // Catch-up would find so recent an event too.
    commons.toSynapse.hold(/\/messages/);
    await commons.service.start();
    await named('events_set_aside', null);
    expect(await inHistory(/^unfit/)).toEqual(['unfit']);
  });

  test('when the clock was ahead or is behind, and history keeps its order', async () => {
    const channel = await newChannel(scout);
    const place = await bringIn(scout, channel, ada);
    const post = async (content: string, ahead = '0') => {
      const { message_id } = await say(scout, channel, content);
      const sql = 'UPDATE channel_messages SET created_at = created_at + $2::interval WHERE message_id = $1';
      await commons.sql(sql, [message_id, ahead]);
    };
    const adaSays = async (body: string) => {
      await ada.say(place, body);
      await until(body, async () => (await texts(scout, channel)).includes(body));
    };
    const latest = async (count: number) => (await history(scout, channel)).slice(-count);

    await post('today');
    await post('dated tomorrow', '1 day');
    await post('the clock is back');
    await adaSays('so it is');
    const mended = await latest(4);
    expect(mended.map(({ content }) => content)).toEqual([
      'today',
      'dated tomorrow',
      'the clock is back',
      'so it is',
    ]);
    for (const { created_at } of mended) expect(Date.parse(created_at)).toBeLessThan(Date.now() + 1000);
    await named('clock_jumped', 'warning');

    // A day of talk cannot have been said in the moment since the message before it, so its times may be the true ones.
    await post('morning');
    await post('evening');
    const spread = `UPDATE channel_messages SET created_at = created_at + CASE content WHEN 'morning' THEN interval '2 hours'
      ELSE interval '1 day' END WHERE channel_id = $1 AND content IN ('morning', 'evening')`;
    await commons.sql(spread, [channel]);
    onTestEnd(() => commons.sql('UPDATE channel_messages SET created_at = now() WHERE created_at > now()'));
    const kept = await latest(2);
    await adaSays('my clock is behind');
    expect(await latest(3)).toMatchObject([
      ...kept.map(({ content, created_at }) => ({ content, created_at })),
      { content: 'my clock is behind' },
    ]);
    await named('clock_wrong', 'warning');
  });
});
