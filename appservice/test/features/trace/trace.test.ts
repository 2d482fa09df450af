import { beforeAll, expect, test } from '@jest/globals';
import type { Trace } from '../../../src/features/trace/schemas.ts';
import { ack, BOARD, enter, nextItem, refusal, say, team } from '../../support/agent-steps.ts';
import { write } from '../../support/element-events.ts';
import {
  type Agent,
  type Api,
  type Commons,
  commonsCommand,
  ok,
  type Person,
  startCommons,
  until,
} from '../../support/index.ts';
import { eventOf, sendOf } from '../../support/message-steps.ts';
import { command } from '../tasks/chat.ts';

let commons: Commons;
let ada: Person;
let board: string;
let agents = 0;

beforeAll(async () => {
  commons = await startCommons({
    faults: true,
    config: { announcements: { emergence: false, welcome: false } },
  });
  ada = await commons.person('ada');
  board = await enter(commons, ada, BOARD);
});

const agent = (name: string) => commons.agent(`agent${++agents}`, { instance_name: name });

const pathOf = (id: string) => `/api/messages/${encodeURIComponent(id)}/trace`;
const traceOf = (reader: Api, { message_id }: { message_id: string }) =>
  ok(reader.get<Trace>(pathOf(message_id)));
const traceOfEvent = (reader: Api, id: string) =>
  until('the message', () => ok(reader.get<Trace>(pathOf(id))));

const summaryOf = ({ lines }: Trace) =>
  Object.fromEntries(
    lines.map(({ about, instance_id, state, rule }) => [
      instance_id ?? about,
      [state, rule].join(' ').trim(),
    ]),
  );
const lineOf = async (reader: Api, sent: { message_id: string }, { id }: Agent) =>
  (await traceOf(reader, sent)).lines.find((line) => line.instance_id === id);
const replyTo = (event_id: string) => ({ 'm.relates_to': { 'm.in_reply_to': { event_id } } });

test('a message is followed from the outbox into an inbox, and on to its answer', async () => {
  const [asker, scout] = await Promise.all([agent('Asker'), agent('Scout')]);
  const channel = await team(asker, [scout]);
  const slow = commons.toSynapse.hold(sendOf('far ridge'));
  const sent = await say(asker, channel, '@Scout, what is on the far ridge?');
  expect(summaryOf(await traceOf(asker, sent))).toEqual({
    message: 'stored',
    matrix: 'pending',
    [scout.id]: 'waiting offline',
  });
  slow.lift();
  const event_id = await eventOf(asker, sent);

  const item = await nextItem(scout);
  expect(await lineOf(asker, sent, scout)).toMatchObject({ state: 'taken', text: 'Scout has taken it.' });
  const answer = await say(scout, channel, 'Goats.', { parent_message_id: sent.message_id });
  await ack(scout, item);
  const trace = await traceOfEvent(asker, event_id);
  expect(trace).toMatchObject({ message_id: sent.message_id, channel_id: channel, event_id });
  expect(trace.lines.map(({ text, answer_id }) => [text, answer_id])).toEqual([
    ['The message from Asker is stored.', null],
    ['It is in Matrix.', null],
    ['Scout has answered.', answer.message_id],
  ]);

  const plain = await say(asker, channel, 'Nice weather.');
  expect(summaryOf(await traceOf(asker, plain))).toMatchObject({ addressee: 'no_inbox' });
  expect(
    await commons.sql('SELECT FROM trace_records WHERE message_id = ANY ($1)', [
      [plain.message_id, answer.message_id],
    ]),
  ).toEqual([]);
});

test('each rule that keeps a message from an inbox is named, also after the rule has changed', async () => {
  const [asker, picky, quiet, outside, one, other, bystander] = await Promise.all([
    agent('Asker'),
    agent('Picky'),
    agent('Quiet'),
    agent('Latecomer'),
    agent('Twin'),
    agent('Twin'),
    agent('Bystander'),
  ] as const);
  const channel = await team(asker, [picky, quiet, one, other, bystander]);
  const setSenders = (senders: string[] | null) =>
    ok(picky.put(`/api/instances/${picky.id}/senders`, { senders }));
  await setSenders([ada.id]);
  await ok(quiet.put(`/api/channels/${channel}/notifications`, { notification_preference: 'none' }));
  const sent = await say(asker, channel, '@Picky @Quiet @Latecomer @Twin: anyone?');
  await setSenders(null);
  await until(
    'the clock to pass the message',
    async () => Date.now() > Date.parse(String((await traceOf(asker, sent)).lines[0]?.at)),
  );
  await ok(asker.post(`/api/channels/${channel}/members`, { instance_id: outside.id }));

  const expected = {
    [picky.id]: 'held_back senders',
    [quiet.id]: 'held_back muted',
    [outside.id]: 'held_back not_member',
    [one.id]: 'held_back ambiguous_name',
    [other.id]: 'held_back ambiguous_name',
  };
  expect(summaryOf(await traceOf(asker, sent))).toMatchObject(expected);
  // An agent's settings are told only to itself and to the sender.
  expect(summaryOf(await traceOf(picky, sent))).toMatchObject({
    ...expected,
    [quiet.id]: 'held_back not_listening',
  });
  const { token } = await ok(asker.post<{ token: string }>('/api/audience-tokens', { channel_id: channel }));
  for (const reader of [bystander, commons.as(token)])
    expect(summaryOf(await traceOf(reader, sent))).toMatchObject({
      [picky.id]: 'held_back not_listening',
      [quiet.id]: 'held_back not_listening',
    });

  await ok(asker.delete(`/api/messages/${sent.message_id}`));
  expect(await asker.get(pathOf(sent.message_id))).toMatchObject(refusal(404, 'not_found'));
  expect(await commons.sql('SELECT FROM trace_records WHERE message_id = $1', [sent.message_id])).toEqual([]);
});

test('a pause and the loop guard hold an item back for as long as they last', async () => {
  const [ping, pong] = await Promise.all([agent('Ping'), agent('Pong')]);
  const channel_id = await team(ping, [pong], { loop_limit: 3 });
  const scope = { channel_id, instance_id: pong.id };
  await ok(ping.post('/api/pause', scope));
  const sent = await say(ping, channel_id, '@Pong one');
  expect(await lineOf(ping, sent, pong)).toMatchObject({
    state: 'held_back',
    rule: 'pause',
    text: 'It is in the inbox of Pong, but that agent is paused here.',
  });
  await ok(ping.post('/api/resume', scope));
  expect(await lineOf(ping, sent, pong)).toMatchObject({ state: 'waiting' });

  await say(pong, channel_id, '@Ping two');
  const last = await say(ping, channel_id, '@Pong three');
  expect(await lineOf(ping, last, pong)).toMatchObject({ state: 'held_back', rule: 'loop_guard' });
});

test('a turn that ends without an answer says how it ended', async () => {
  const [asker, worker] = await Promise.all([agent('Asker'), agent('Worker')]);
  const channel_id = await team(asker, [worker]);
  async function after(end: (item_ids: string[], message_id: string) => Promise<unknown>) {
    const sent = await say(asker, channel_id, '@Worker, go.');
    await end([(await nextItem(worker)).item_id], sent.message_id);
    return lineOf(asker, sent, worker);
  }
  const acknowledge = (item_ids: string[]) => ok(worker.post('/api/inbox/ack', { item_ids }));

  expect(await after(acknowledge)).toMatchObject({
    state: 'finished',
    rule: null,
    text: expect.stringContaining('without an answer'),
  });
  expect(
    await after((item_ids) =>
      ok(worker.post('/api/inbox/release', { item_ids, error: 'No disk', final: true })),
    ),
  ).toMatchObject({
    state: 'failed',
    rule: 'gave_up',
    text: 'Worker took it and gave up. It said: No disk.',
  });
  expect(
    await after(async (item_ids, message_id) => {
      await ok(asker.post('/api/stop', { channel_id, message_id }));
      await acknowledge(item_ids);
    }),
  ).toMatchObject({ state: 'finished', rule: 'stopped' });
  expect(await after(() => ok(commons.admin.delete(`/api/agents/${worker.id}`)))).toMatchObject({
    rule: 'removed',
  });
});

test('in a direct conversation, an answer belongs to the item that it names', async () => {
  const [asker, friend] = await Promise.all([agent('Asker'), agent('Friend')]);
  const send = (from: Agent, to: Agent, content: string, metadata = {}) =>
    ok(from.post<{ message_id: string }>('/api/dm', { to_instance_id: to.id, content, metadata }));
  const [first, second] = [await send(asker, friend, 'One?'), await send(asker, friend, 'Two?')];
  const item = await nextItem(friend);
  const answer = await send(friend, asker, 'One.', { inbox_item_id: item.item_id });
  await ack(friend, item);
  expect(await lineOf(asker, first, friend)).toMatchObject({
    state: 'answered',
    answer_id: answer.message_id,
  });
  expect(await lineOf(asker, second, friend)).toMatchObject({ state: 'waiting', answer_id: null });

  const [hidden, unknown] = [await eventOf(asker, first), '$unknown'];
  const refused = await commons.admin.get(pathOf(hidden));
  expect(refused).toMatchObject(refusal(404, 'not_found'));
  expect(refused.body).toEqual((await commons.admin.get(pathOf(unknown))).body);
});

test('a message that Matrix refuses is held back from its addressee', async () => {
  const [asker, friend] = await Promise.all([agent('Asker'), agent('Friend')]);
  const channel = await team(asker, [friend]);
  const fault = commons.toSynapse.refuse(sendOf('doomed'), {
    status: 403,
    body: { errcode: 'M_FORBIDDEN', error: 'No.' },
  });
  const sent = await say(asker, channel, '@Friend, this is doomed.');
  await fault.struck();
  await commons.relayed();
  fault.lift();
  expect(summaryOf(await traceOf(asker, sent))).toMatchObject({
    matrix: 'failed',
    [friend.id]: 'held_back not_in_matrix',
  });
});

test('a person asks in reply to a message, and the room learns only what all of it may read', async () => {
  const [owl, heron] = await Promise.all([agent('Owl *wise*'), agent('Cormorant')]);
  await ok(owl.put(`/api/instances/${owl.id}/senders`, { senders: [heron.id] }));
  await commons.relayed();
  const asked = await write(ada, board, `@${owl.id} and @Cormorrant, are you there?`);
  const { event_id, answer } = await command(ada, board, '!commons trace', replyTo(asked.event_id));
  expect(answer).toContain('The message from ada is stored.');
  expect(answer).toMatch(
    /Owl \\?\*wise\\?\* did not get it: it did not take messages from this sender here\./,
  );
  expect(answer).toContain('Cormorant was not told: a name in the message was close, but not the same.');
  expect(summaryOf(await traceOfEvent(heron, event_id))).toMatchObject({ addressee: 'no_inbox command' });
  expect((await command(ada, board, '!commons trace')).answer).toMatch(/^Send this in reply to a message/);

  const channel = await team(heron, [ada]);
  const room = await enter(commons, ada, channel, heron);
  const secret = await ada.say(room, '@Cormorant, between us.');
  const link = `https://matrix.to/#/${room}/${secret}?via=localhost`;
  expect((await command(ada, room, `!commons trace ${link}`)).answer).toContain('in the inbox of Cormorant');
  expect((await command(ada, board, `!commons trace ${link}`)).answer).toBe(
    'That message is gone, or not everyone in this room may read it.',
  );

  const trace = (token: string) =>
    commonsCommand(['trace', link, '--url', commons.url, '--token', token]).ended;
  const [member, admin] = await Promise.all([trace(heron.token), trace(commons.config.api.admin_token)]);
  expect(member.stdout).toMatch(
    /^stored +The message from ada is stored\. .*\ndelivered +It came from Matrix\.\nwaiting +It is in the inbox of Cormorant/,
  );
  expect(admin).toMatchObject({ code: 1, stdout: '', stderr: expect.stringContaining('--as') });
});
