// No test waits for a schedule's time. Each moves the stored times, which is how a change of the clock looks to the service.
import { beforeAll, expect, test } from '@jest/globals';
import { packageRoot } from '../../../../bin/launcher/paths.js';
import type { MessageView } from '../../../src/domain/schemas/views.ts';
import type { ScheduleView } from '../../../src/features/schedules/schemas.ts';
import { idAfter, Model } from '../../api/mcp/model.ts';
import { ack, BOARD, enter, nextItem, refusal, say, take, team } from '../../support/agent-steps.ts';
import { Command } from '../../support/command.ts';
import {
  type Api,
  type Commons,
  commonsCommand,
  type Fields,
  ok,
  type Person,
  startCommons,
  until,
} from '../../support/index.ts';
import { startReplica } from '../../support/replica.ts';
import { command, directChat, heard } from '../tasks/chat.ts';

let commons: Commons;
let operator: Person;
let ada: Person;
let made = 0;

beforeAll(async () => {
  commons = await startCommons({
    faults: true,
    config: {
      announcements: { emergence: false, welcome: false },
      encryption: { key: 'a key that is long enough for this test' },
    },
  });
  [operator, ada] = await Promise.all([commons.person('operator'), commons.person('ada')]);
  await enter(commons, operator, BOARD);
});

/** Two agents in a channel of their own, with these people. */
async function scene(people: Person[] = [], settings: Fields = {}) {
  const [host, guest] = await Promise.all([commons.agent(`host${++made}`), commons.agent(`guest${made}`)]);
  const channel_id = await team(host, [guest, ...people], settings);
  let room = '';
  for (const person of people) room = await enter(commons, person, channel_id, host);
  return { host, guest, channel_id, room };
}

/** It never comes round by itself while a test runs. */
const RARELY = { cron: `0 9 1 ${((new Date().getUTCMonth() + 6) % 12) + 1} *`, timezone: 'UTC' };

const add = (who: Api, request: Fields) =>
  ok(who.post<ScheduleView>('/api/schedules', { content: 'Tick', ...request }));
const read = (who: Api, { schedule_id }: ScheduleView) =>
  ok(who.get<ScheduleView>(`/api/schedules/${schedule_id}`));
const listed = async (who: Api, query: string) =>
  (await ok(who.get<{ schedules: ScheduleView[] }>(`/api/schedules?${query}`))).schedules;
const latestIn = (who: Api, channelId: string) =>
  until('the schedule', async () => (await listed(who, `channel_id=${channelId}`))[0]);
const runsOf = async (who: Api, { schedule_id, channel_id }: ScheduleView) =>
  (await ok(who.get<{ messages: MessageView[] }>(`/api/channels/${channel_id}/messages`))).messages.filter(
    ({ metadata }) => metadata.schedule_id === schedule_id && metadata.scheduled_for,
  );

const makeDue = ({ schedule_id }: ScheduleView, at = new Date()) =>
  commons.sql('UPDATE schedules SET next_run_at = $2 WHERE schedule_id = $1', [schedule_id, at]);

const settled = (...all: ScheduleView[]) =>
  until('the runs', async () => {
    const sql = 'SELECT FROM schedules WHERE schedule_id = ANY ($1) AND next_run_at <= now()';
    return (await commons.sql(sql, [all.map((one) => one.schedule_id)])).length === 0;
  });

async function runNow(...all: ScheduleView[]): Promise<void> {
  await Promise.all(all.map((one) => makeDue(one)));
  await settled(...all);
}

const noticeToOperator = async (words: RegExp) => {
  const sql = "SELECT content FROM channel_messages WHERE channel_id = 'operator_notices'";
  const notices = await commons.sql<{ content: string }>(sql);
  return notices.filter(({ content }) => words.test(content));
};

test("an agent's schedule posts as that agent when its time comes, and bad input is refused with the cause", async () => {
  const { host, guest, channel_id } = await scene();
  const request = { channel_id, content: `@${guest.id} it is time`, when: 'in 1 second' };
  const send = () => ok(host.post<ScheduleView>('/api/schedules', request, { 'idempotency-key': 'one' }));
  const once = await send();
  expect((await nextItem(guest)).message).toMatchObject({
    sender_id: host.id,
    content: request.content,
    metadata: { schedule_id: once.schedule_id },
  });
  expect(await send()).toMatchObject({
    schedule_id: once.schedule_id,
    status: 'completed',
    next_run_at: null,
  });

  const later = await add(host, {
    channel_id,
    at: `${new Date().getFullYear() + 2}-07-01T09:00:00`,
    timezone: 'Asia/Tokyo',
  });
  expect(later).toMatchObject({ number: 2, next_run_at: expect.stringContaining('-07-01T00:00:00.000Z') });
  expect(await guest.delete(`/api/schedules/${later.schedule_id}`)).toMatchObject(refusal(403, 'forbidden'));
  await ok(host.delete(`/api/schedules/${later.schedule_id}`));
  expect(await listed(guest, `channel_id=${channel_id}`)).toEqual([]);
  expect(await listed(guest, `channel_id=${channel_id}&ended=true`)).toMatchObject([
    { status: 'cancelled' },
    { status: 'completed' },
  ]);

  for (const [fields, cause] of [
    [{}, /exactly one of/],
    [{ ...RARELY, when: 'in 1 hour' }, /exactly one of/],
    [{ cron: '0 9 * * *' }, /^timezone: is required/],
    [{ ...RARELY, timezone: 'Moon/Base' }, /^timezone: "Moon\/Base"/],
    [{ ...RARELY, cron: '* * * * * *' }, /^cron: .*five fields/],
    [{ at: '2020-01-01T00:00:00Z' }, /has passed/],
    [{ at: 'noon' }, /^at: must be an ISO/],
  ] as const) {
    expect(await host.post('/api/schedules', { channel_id, content: 'Tick', ...fields })).toMatchObject({
      status: 400,
      body: { error: { message: expect.stringMatching(cause) } },
    });
  }
});

test('a person schedules in their own words and zone, and the run wakes agents as their own message would', async () => {
  const { host, guest, channel_id, room } = await scene([ada]);
  const answerTo = async (text: string) => (await command(ada, room, `!commons ${text}`)).answer;
  // Tokyo is nine hours ahead, so this is about half a day away, and does not come round during the test.
  const hour = (new Date().getUTCHours() + 21) % 24;
  const [inTokyo = '', inKolkata = ''] = [hour, (hour + 20) % 24].map((one) => String(one).padStart(2, '0'));
  const standUp = `schedule every weekday at ${inTokyo}: @${host.id} and @${guest.id}, any news?`;
  expect(await answerTo(standUp)).toContain('I do not know your time zone');
  expect(await answerTo('schedule add in 2 hours: Stretch')).toMatch(
    /Schedule 1 runs once, on .*\(UTC\).*do not know your/s,
  );
  expect(await answerTo('schedule cancel')).toBe('Schedule 1 is cancelled.');

  for (const [field, zone] of [
    ['us.cloke.msc4175.tz', 'Asia/Seoul'],
    ['m.tz', 'Asia/Tokyo'],
  ] as const) {
    await ok(
      ada.http.put(`/_matrix/client/v3/profile/${encodeURIComponent(ada.id)}/${field}`, { [field]: zone }),
    );
    expect(await answerTo('timezone')).toContain(zone);
  }
  expect(await answerTo(standUp)).toMatch(
    new RegExp(
      `Schedule 2 runs at ${inTokyo}:00, Monday through Friday, next on .* at ${inTokyo}:00 \\(Asia/Tokyo\\).*It calls on .*host`,
      's',
    ),
  );
  await answerTo('timezone kolkata');
  expect(await answerTo('schedule')).toMatch(
    new RegExp(
      `Schedule 2, by \\*\\*ada.*\\(Asia/Tokyo\\), next on .* at ${inKolkata}:30 \\(Asia/Kolkata\\)`,
    ),
  );
  expect(await answerTo('schedule every day at 9 except Sunday: Hm')).toMatch(/"except".*Usage/s);
  expect(await answerTo('schedule in 1 hour: !commons pause all')).toContain('runs no command');

  // One agent takes messages only from her, and the other from anyone but her.
  await ok(host.put(`/api/instances/${host.id}/senders`, { senders: [ada.id] }));
  await ok(guest.put(`/api/instances/${guest.id}/senders`, { senders: [host.id] }));
  const schedule = await latestIn(host, channel_id);
  await runNow(schedule);
  const item = await nextItem(host);
  expect(item).toMatchObject({
    kind: 'mention',
    message: { sender_id: 'system', metadata: { scheduled_by: ada.id } },
  });
  expect(await take(guest)).toEqual([]);
  const run = await ada.waitFor({ room_id: room, content: { body: /Scheduled by \*\*ada.*any news/s } });
  expect(run.content).toMatchObject({
    msgtype: 'm.text',
    'm.mentions': { user_ids: expect.arrayContaining([ada.id]) },
  });

  await ada.client.leave(room);
  await until(
    'her leaving',
    async () => !JSON.stringify(await ok(host.get(`/api/channels/${channel_id}/members`))).includes(ada.id),
  );
  await runNow(schedule);
  expect(await read(host, schedule)).toMatchObject({
    status: 'failed',
    problem: 'its maker is no longer in its channel',
  });
  expect(await noticeToOperator(/ada.*has ended, because its maker is no longer/)).toHaveLength(1);
});

test("a person's task starts by the clock, and its result comes to the room", async () => {
  const { host, guest, channel_id, room } = await scene([operator]);
  const { answer } = await command(
    operator,
    room,
    `!commons schedule task in 3 days: ${guest.id}: Count the otters`,
  );
  expect(answer).toContain(`It starts a task for **${guest.id}**`);
  await runNow(await latestIn(host, channel_id));
  const { task } = await nextItem(guest);
  expect(task).toMatchObject({ description: 'Count the otters', created_by: operator.id });
  await ok(guest.post(`/api/tasks/${String(task?.task_id)}/claim`, {}));
  await ok(guest.post(`/api/tasks/${String(task?.task_id)}/steps/1/complete`, { result: 'Nine.' }));
  await heard(operator, room, /Nine\./);
});

test('in a direct chat the agent gets the run, the text is sealed, and it is exported and erased with its maker', async () => {
  const [confidant, grace] = await Promise.all([commons.agent('confidant'), commons.person('grace')]);
  const room = await directChat(commons, grace, confidant.id);
  await command(grace, room, '!commons timezone Europe/Lisbon');
  const month = new Date(Date.now() + 180 * 86_400_000).toLocaleString('en', { month: 'long' });
  await command(grace, room, `!commons schedule every year on 1 ${month} at 9: Ask about zqwalrus`);
  const [schedule] = (await listed(confidant, '')).filter((one) => one.created_by === grace.id);
  if (!schedule) throw new Error('There is no schedule.');
  await runNow(schedule);
  const item = await nextItem(confidant);
  expect(item).toMatchObject({
    kind: 'direct',
    message: { content: expect.stringMatching(/grace.*zqwalrus/s) },
  });
  const posted = await grace.waitFor({ room_id: room, content: { body: /Scheduled by.*zqwalrus/s } });
  for (const table of ['schedules', 'schedule_runs', 'channel_messages', 'feed'])
    expect(JSON.stringify(await commons.sql(`SELECT t::text FROM ${table} t`))).not.toMatch(
      /zqwalrus|7a7177616c727573/,
    );

  const path = `/api/instances/${encodeURIComponent(grace.id)}`;
  expect(await ok(commons.admin.get(`${path}/export`))).toMatchObject({
    schedules: [{ content: 'Ask about zqwalrus', cron: schedule.cron }],
    timezones: [{ timezone: 'Europe/Lisbon' }],
  });
  await ok(commons.admin.post(`${path}/erasure`, {}));
  await until('the erasure', async () => (await ok(commons.admin.get(`${path}/erasure`))).stage === 'done');
  expect(await ok(commons.admin.get(`${path}/export`))).toMatchObject({ schedules: [], timezones: [] });
  expect(await runsOf(confidant, schedule)).toEqual([]);
  await grace.waitFor(
    ({ type, content }) => type === 'm.room.redaction' && content.redacts === posted.event_id,
  );
});

test('a schedule is no way round a pause or the loop guard, and people are told once why it did not run', async () => {
  const { host, guest, channel_id, room } = await scene([operator], { loop_limit: 2 });
  const ping = await add(guest, { channel_id, content: `@${host.id} ping`, ...RARELY });
  await command(operator, room, '!commons schedule in 3 days: Still here');
  const persons = await latestIn(host, channel_id);
  const frames = await guest.connect();

  await ok(host.post('/api/pause', { channel_id, instance_id: guest.id }));
  expect(await guest.post('/api/schedules', { channel_id, content: 'Tick', ...RARELY })).toMatchObject(
    refusal(429, 'paused'),
  );
  await runNow(ping);
  await runNow(ping);
  await frames.waitFor({ type: 'schedule', schedule_id: ping.schedule_id, skipped: true });
  expect(await read(guest, ping)).toMatchObject({ status: 'active', problem: 'its maker is paused' });
  await ok(host.post('/api/resume', { channel_id, instance_id: guest.id }));

  // The run is the second turn, which reaches the limit. A person's run then ends no hold.
  await say(host, channel_id, `@${guest.id} pong`);
  await runNow(ping);
  await runNow(persons);
  await runNow(ping);
  expect(await runsOf(host, ping)).toHaveLength(1);
  await heard(operator, room, /Schedule 1, by .* did not run, because the loop guard holds its maker/);
  expect(await operator.history(room, { content: { body: /because its maker is paused/ } })).toHaveLength(1);

  await ok(commons.admin.delete(`/api/channels/${channel_id}`));
  await heard(operator, room, /Schedule 1, by .* has ended, because its channel is archived/);
});

test('a model schedules where it answers, within the limits of an agent', async () => {
  const { host, guest, channel_id } = await scene();
  const { token } = await ok(host.post<{ token: string }>('/api/audience-tokens', { channel_id }));
  const model = await Model.overHttp({ url: commons.url, token });
  const request = { content: 'Count the herons', when: 'in 3 days', agents: [guest.id] };
  const id = idAfter('schedule', await model.call('schedule', request));
  expect(await model.call('schedule', { channel_id })).toMatch(
    /once \| next on .* \| task "Count the herons"/,
  );
  const task = await latestIn(host, channel_id);

  const [first, second] = await Promise.all(
    Array.from({ length: 19 }, () => add(host, { channel_id, ...RARELY })),
  );
  if (!first || !second) throw new Error('There are no schedules.');
  expect(await model.refused('schedule', request)).toContain('You have 20 active schedules');

  // The task is refused after its request was posted, and that is undone.
  await ok(guest.put(`/api/instances/${guest.id}/senders`, { senders: [] }));
  await runNow(task);
  expect(await read(host, task)).toMatchObject({
    schedule_id: id,
    status: 'failed',
    problem: expect.stringContaining('takes no work'),
  });
  expect(await runsOf(host, task)).toEqual([]);

  await commons.sql(
    "INSERT INTO schedule_runs SELECT 'earlier', now() - n * interval '1 minute', $1, now() - interval '23 hours', 'gone' FROM generate_series(1, 299) n",
    [host.id],
  );
  await runNow(first, second);
  expect([...(await runsOf(host, first)), ...(await runsOf(host, second))]).toHaveLength(1);
  expect(await noticeToOperator(new RegExp(`${host.id}\\b.*300 times in 24 hours`))).toHaveLength(1);
  expect(await model.call('schedule', { cancel: first.schedule_id })).toBe('It is cancelled.');
});

test('runs happen once across a kill and two replicas, and one late run stands for those missed', async () => {
  commons.restoreAfterTest();
  const { host, channel_id } = await scene([operator]);
  const many = await Promise.all(Array.from({ length: 12 }, () => add(host, { channel_id, ...RARELY })));
  const [yearly] = many;
  if (!yearly) throw new Error('There is no schedule.');
  const missed = new Date(String(yearly.next_run_at));
  missed.setUTCFullYear(missed.getUTCFullYear() - 3);
  const replica = await startReplica(commons);

  const frames = await host.connect();
  await commons.sql('UPDATE schedules SET next_run_at = $2 WHERE channel_id = $1', [channel_id, missed]);
  await frames.waitFor({ type: 'message', channel_id });
  await commons.service.kill();
  await commons.service.start();
  await settled(...many);
  await replica.service.stop();
  await commons.relayed();

  for (const one of many) expect(await runsOf(host, one)).toHaveLength(1);
  expect(await read(host, yearly)).toMatchObject({ next_run_at: yearly.next_run_at });
  const { room_id } = await ok(host.get<{ room_id: string }>(`/api/channels/${channel_id}`));
  const body = /late, and stands for 3 runs that were missed since .*Tick/s;
  expect(await operator.history(room_id, { content: { body } })).toHaveLength(12);
});

test('runs do not pile up while Matrix takes none', async () => {
  commons.restoreAfterTest();
  const { host, channel_id } = await scene();
  const [stuck, other] = [
    await add(host, { channel_id, content: 'Stuck', ...RARELY }),
    await add(host, { channel_id, ...RARELY }),
  ];
  const fault = commons.toSynapse.hold(({ body }) => body.includes('Stuck'));
  await runNow(stuck);
  await makeDue(stuck);
  await runNow(other);
  expect(await runsOf(host, stuck)).toHaveLength(1);
  fault.lift();
  await settled(stuck);
  expect(await runsOf(host, stuck)).toHaveLength(2);
});

test('when the clock is set back by years, a schedule goes on, and repeats no run', async () => {
  const { host, channel_id } = await scene();
  const schedule = await add(host, { channel_id, ...RARELY });
  const inYears = (years: number) => {
    const at = new Date(String(schedule.next_run_at));
    return new Date(at.setUTCFullYear(at.getUTCFullYear() + years));
  };
  // This is what a run leaves behind under a clock that is four years fast.
  await commons.sql("INSERT INTO schedule_runs VALUES ($1, $2, $3, $4, 'gone')", [
    schedule.schedule_id,
    inYears(0),
    host.id,
    inYears(3),
  ]);
  await commons.sql('UPDATE schedules SET planned_at = $2, next_run_at = $3 WHERE channel_id = $1', [
    channel_id,
    inYears(3),
    inYears(4),
  ]);
  await until(
    'the new plan',
    async () => (await read(host, schedule)).next_run_at === inYears(1).toISOString(),
  );
});

test('the commands and the example make schedules', async () => {
  const { host, guest, channel_id } = await scene();
  const env = { COMMONS_URL: commons.url, COMMONS_TOKEN: host.token, TZ: 'Asia/Tokyo' };
  const cli = async (...args: string[]) =>
    (await commonsCommand(['schedule', ...args], { env }).ended).stdout;
  const added = await cli('add', 'in 3 days at 9', 'Water', 'the plants', '-c', channel_id);
  expect(added).toMatch(/; once; next on .* at 09:00 \(Asia\/Tokyo\)\n {2}Water the plants\n$/);
  expect(await cli('cancel', added.slice(0, added.indexOf(' ')))).toBe('The schedule is cancelled.\n');
  expect(await cli('list', '--ended', '-c', channel_id)).toMatch(/; cancelled\n {2}Water the plants\n$/);

  const example = new Command(['npm', 'run', '--silent', 'example', 'examples/reminder.ts'], {
    env,
    cwd: packageRoot,
  });
  await say(guest, channel_id, `@${host.id} in 1 second: stretch`);
  const items = [await nextItem(guest), await nextItem(guest)];
  await ack(guest, ...items);
  expect(items.map(({ message }) => message.content).sort()).toEqual([
    `@${guest.id}, you asked me to remind you: stretch`,
    expect.stringMatching(/^I will remind you at /),
  ]);
  await example.ctrlC();
});

test("a schedule repeats in an agent's task, whose messages wait for a room", async () => {
  const { host, guest } = await scene();
  const { channel_id } = await ok(
    host.post<{ channel_id: string }>('/api/tasks', { description: 'Watch the tide', agents: [guest.id] }),
  );
  const schedule = await add(host, { channel_id, ...RARELY });
  await runNow(schedule);
  await runNow(schedule);
  expect(await runsOf(host, schedule)).toMatchObject([{ delivery: 'pending' }, { delivery: 'pending' }]);
});
