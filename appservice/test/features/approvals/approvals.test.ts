import { beforeAll, expect, test } from '@jest/globals';
import type { MessageView } from '../../../src/domain/schemas/views.ts';
import {
  type Agent,
  type Commons,
  type Fields,
  ok,
  type Person,
  startCommons,
  until,
} from '../../support/index.ts';
import { clientPath } from '../../support/channel-steps.ts';
import { ack, ASIDE, BOARD, enter, nextItem, refusal, say, take, team } from '../../support/agent-steps.ts';
import { write } from '../../support/element-events.ts';

let commons: Commons;
let ada: Person;
let grace: Person;
let pairs = 0;

beforeAll(async () => {
  commons = await startCommons({ config: { announcements: { emergence: false, welcome: false } } });
  [ada, grace] = await Promise.all([commons.person('ada'), commons.person('grace')]);
  await enter(commons, ada, BOARD);
});

const pair = () => Promise.all([commons.agent(`asker${++pairs}`), commons.agent(`friend${pairs}`)]);

const ask = (who: Agent, request: Fields) =>
  ok(
    who.post<{ approval_id: string; channel_id: string }>('/api/approvals', {
      content: 'May I deploy?',
      ...request,
    }),
  );

const shows = (event_id: string, body: RegExp) => ({
  content: { 'm.mentions': {}, 'm.new_content': { body }, 'm.relates_to': { event_id } },
});

const eventOf = (who: Agent, id: string) =>
  until(
    'the question in Matrix',
    async () => (await ok(who.get<MessageView>(`/api/messages/${id}`))).event_id,
  );

test('a named person approves with one click on a reaction that is already there, and nobody else can', async () => {
  const [asker, friend] = await pair();
  const channel_id = await team(asker, [friend, grace]);
  const room = await enter(commons, grace, channel_id, asker);
  await enter(commons, ada, channel_id, asker);
  const member = clientPath('rooms', room, 'state', 'm.room.member', grace.id);
  await ok(grace.http.put(member, { membership: 'join', displayname: 'The Admiral' }));
  const { approval_id } = await ask(asker, { channel_id, approvers: [grace.id] });
  const question = await eventOf(asker, approval_id);
  await commons.relayed();
  const placed = await grace.history(room, {
    type: 'm.reaction',
    content: { 'm.relates_to': { event_id: question } },
  });
  const [approve = '', refuse = ''] = placed.map(
    (event) => (event.content['m.relates_to'] as { key: string }).key,
  );
  expect([approve, refuse]).toEqual(['✅ approve', '❌ refuse']);

  expect(await asker.patch(`/api/messages/${approval_id}`, { content: 'May I do anything?' })).toMatchObject(
    refusal(409, 'conflict'),
  );
  expect(await friend.post(`/api/approvals/${approval_id}/decision`, { approve: true })).toMatchObject(
    refusal(403, 'forbidden'),
  );
  const waiting = ok(asker.get(`/api/approvals/${approval_id}?wait=120`));
  await ada.react(room, question, refuse);
  await grace.react(room, question, approve);
  expect(await waiting).toMatchObject({ status: 'approved', decided_by: grace.id });
  await grace.waitFor(shows(question, /^May I deploy\?\n\n✅ \*\*Approved\*\* by \*\*The Admiral\*\*\.$/));

  const socket = await asker.connect();
  await grace.react(room, question, refuse);
  await socket.waitFor({ type: 'reaction', instance_id: grace.id, reaction_type: refuse });
  expect(await take(asker)).toMatchObject([
    { kind: 'decision', approval: { status: 'approved', content: 'May I deploy?' } },
  ]);

  await ada.react(room, question, approve);
  await socket.waitFor({ type: 'reaction', instance_id: ada.id, reaction_type: approve });
  await commons.relayed();
  expect(
    (await ada.history(room, { content: { [ASIDE]: true } })).map(({ content }) => content.body),
  ).toEqual([
    '**ada**, your answer does not count. Only **The Admiral** can decide this.',
    '**The Admiral**, your answer does not count. This request was approved already.',
  ]);
  expect(
    await ada.history(room, {
      sender: asker.matrixId,
      type: 'm.reaction',
      content: { 'm.relates_to': { event_id: question } },
    }),
  ).toEqual([]);
});

test('a plain ✅ or a written answer decides, and a 👍 is told that it does not', async () => {
  const [asker] = await pair();
  const first = await ask(asker, { approvers: [grace.id] });
  const room = await enter(commons, grace, first.channel_id, asker);
  const question = await eventOf(asker, first.approval_id);
  const decided = async (status: string) => {
    const item = await nextItem(asker);
    expect(item.approval).toMatchObject({ status });
    await ack(asker, item);
  };
  await grace.react(room, question, '👍️');
  await grace.waitFor({ room_id: room, content: { [ASIDE]: true, body: /does not decide/ } });
  await grace.react(room, question, '✅️');
  await decided('approved');

  const event_id = await eventOf(asker, (await ask(asker, { approvers: [grace.id] })).approval_id);
  await write(grace, room, 'No.', { replyTo: await grace.waitFor({ event_id }) });
  await decided('refused');
  await eventOf(asker, (await ask(asker, { approvers: [grace.id] })).approval_id);
  await write(grace, room, '✅');
  await decided('approved');
  const { message_id: parent_message_id } = await say(asker, first.channel_id, 'A thread');
  const last = await ask(asker, { approvers: [grace.id], channel_id: first.channel_id, parent_message_id });
  await eventOf(asker, last.approval_id);
  await write(grace, room, '❌', {
    thread: { root: await grace.waitFor({ room_id: room, content: { body: 'A thread' } }) },
  });
  await decided('refused');
});

test('one person is asked in a direct chat, can refuse, and cannot answer once it has expired', async () => {
  const [asker, friend] = await pair();
  const refused = await ask(asker, { approvers: [grace.id] });
  const room = await enter(commons, grace, refused.channel_id, asker);
  await grace.react(room, await eventOf(asker, refused.approval_id), '❌ refuse');
  const decision = await nextItem(asker);
  expect(decision.approval).toMatchObject({ status: 'refused', decided_by: grace.id });
  await ack(asker, decision);

  const { approval_id } = await ask(asker, { approvers: [grace.id], expires_in: 1 });
  expect((await nextItem(asker)).approval).toMatchObject({
    approval_id,
    status: 'expired',
    decided_by: null,
  });
  await grace.waitFor(shows(await eventOf(asker, approval_id), /Expired/));
  const socket = await asker.connect();
  await grace.react(room, await eventOf(asker, approval_id), '✅ approve');
  await socket.waitFor({ type: 'reaction', instance_id: grace.id });
  expect(await ok(asker.get('/api/approvals'))).toMatchObject({
    approvals: [{ status: 'expired' }, { status: 'refused' }],
  });

  const taken = await ask(asker, { approvers: [grace.id] });
  await ok(asker.delete(`/api/messages/${taken.approval_id}`));
  expect(await ok(asker.get(`/api/approvals/${taken.approval_id}?wait=40`))).toMatchObject({
    status: 'withdrawn',
    content: '',
  });
  expect(await asker.post('/api/approvals', { content: 'Please?', approvers: [friend.id] })).toMatchObject(
    refusal(400, 'invalid_request'),
  );
});
