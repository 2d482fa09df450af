import { beforeAll, expect, test } from '@jest/globals';
import type { MessageView } from '../../src/domain/schemas/views.ts';
import {
  type Agent,
  type Commons,
  type Frame,
  ok,
  type Person,
  type Socket,
  startCommons,
  until,
} from '../support/index.ts';
import { BOARD, enter, nextItem, refusal, say, take } from '../support/agent-steps.ts';
import { placeOfRoom } from '../support/channel-steps.ts';
import { write } from '../support/element-events.ts';
import { history } from '../support/message-steps.ts';
import type { RoomEvent } from '../support/person.ts';

let commons: Commons;
let writer: Agent;
let ada: Person;
let room: string;

beforeAll(async () => {
  commons = await startCommons({
    faults: true,
    synapse: { push: { enabled: true } },
    config: { announcements: { emergence: false, welcome: false } },
  });
  [writer, ada] = await Promise.all([commons.agent('writer'), commons.person('ada')]);
  room = await enter(commons, ada, BOARD);
});

const add = (id: string, piece: { text?: string; done?: boolean }) =>
  writer.post(`/api/messages/${id}/stream`, piece);
const read = (id: string) => ok(writer.get<MessageView>(`/api/messages/${id}`));

async function editsOf(id: string): Promise<{ body: string }[]> {
  await commons.relayed();
  const edits = await ada.history(room, {
    content: { 'm.relates_to': { rel_type: 'm.replace', event_id: (await read(id)).event_id } },
  });
  return edits.map((event) => event.content['m.new_content'] as { body: string });
}

function piecesOf(socket: Socket, message_id: string): string[] {
  const [first] = socket.all<Frame & { message: MessageView }>({ type: 'message', message: { message_id } });
  return [
    first?.message.content ?? '',
    ...socket.all({ type: 'stream', message_id }).map((frame) => String(frame.text)),
  ];
}

test('sockets get each piece, live or replayed, and the inbox fires once on the whole', async () => {
  const reader = await commons.agent('reader');
  const socket = await reader.connect();
  const { message_id } = await say(writer, BOARD, 'Dear @reader', { stream: true });
  await ok(add(message_id, { text: ', 🌀 the' }));
  await socket.waitFor({ type: 'stream', text: ', 🌀 the' });
  expect(await take(reader)).toEqual([]);
  expect(socket.all({ type: 'notification', message_id })).toEqual([]);

  await ok(add(message_id, { text: ' aardvark.', done: true }));
  const whole = {
    message_id,
    content: 'Dear @reader, 🌀 the aardvark.',
    stream: 'complete',
    mentions: ['reader'],
    edited_at: null,
  };
  expect(await take(reader)).toMatchObject([{ kind: 'mention', message: whole }]);
  const resumed = await reader.connect({ since: String(socket.frames[0]?.cursor) });
  for (const one of [socket, resumed]) {
    await one.waitFor({ type: 'notification', message_id, reason: 'mention' });
    expect(one.all({ type: 'message_edited', message: whole })).toHaveLength(1);
    expect(piecesOf(one, message_id)).toEqual(['Dear @reader', ', 🌀 the', ' aardvark.']);
  }
  expect(await ok(reader.get('/api/search/messages?q=aardvark'))).toMatchObject({
    results: [{ message_id }],
  });
  expect(await add(message_id, { text: 'more' })).toMatchObject(refusal(409, 'conflict'));
});

test('pieces that wait together are added together, each once and with its own answer', async () => {
  const socket = await writer.connect();
  const { message_id } = await say(writer, BOARD, 'Fast:', { stream: true });
  const pieces = Array.from({ length: 150 }, (_, index) => ({
    type: 'stream',
    message_id,
    text: ` ${index}`,
    request_id: `piece ${index}`,
  }));
  const answersTo = async (frames: typeof pieces) => {
    const after = socket.frames.length;
    const answers = () => socket.frames.slice(after).filter(({ type }) => type === 'ack' || type === 'error');
    for (const frame of frames) socket.send(frame);
    await until('every answer', () => answers().length === frames.length);
    expect(answers().map(({ request_id }) => request_id)).toEqual(frames.map(({ request_id }) => request_id));
    return answers().map(({ type }) => type);
  };
  expect(await answersTo(pieces.slice(0, 100))).not.toContain('error');
  // As after a reconnection: some come again, and one comes twice.
  expect(await answersTo([...pieces.slice(90, 146), ...pieces.slice(145, 147)])).not.toContain('error');
  const tooLong = { type: 'stream', message_id, text: 'x'.repeat(60_000), request_id: 'too long' };
  expect(await answersTo(pieces.slice(146).toSpliced(2, 0, tooLong))).toEqual([
    'ack',
    'ack',
    'error',
    'ack',
    'ack',
  ]);

  const whole = `Fast:${pieces.map(({ text }) => text).join('')}`;
  await ok(add(message_id, { done: true }));
  await socket.waitFor({ type: 'message_edited', message: { content: whole } });
  expect(piecesOf(socket, message_id).join('')).toBe(whole);
  expect(piecesOf(socket, message_id).length).toBeLessThan(pieces.length / 2);
});

test('Matrix sees the text grow, in edits that gather all the pieces since the last', async () => {
  const socket = await writer.connect();
  const { message_id } = await say(writer, BOARD, 'Count:', { stream: true });
  await commons.relayed();
  const slow = commons.toSynapse.hold(({ body }) => body.includes('m.replace'));
  await ok(add(message_id, { text: ' 0' }));
  await slow.struck();
  const numbers = Array.from({ length: 60 }, (_, index) => ` ${index + 1}`);
  for (const text of numbers) socket.send({ type: 'stream', message_id, text });
  expect(await socket.request({ type: 'stream', message_id, done: true })).toMatchObject({ type: 'ack' });
  slow.lift();

  expect((await editsOf(message_id)).map((edit) => edit.body)).toEqual([
    'Count: 0 …',
    `Count: 0${numbers.join('')}`,
  ]);
  expect(await ok(writer.get(`/api/messages/${message_id}/revisions`))).toMatchObject({ revisions: [{}] });

  await ok(writer.delete(`/api/messages/${message_id}`));
  await commons.relayed();
  expect(JSON.stringify(await ada.history(room))).not.toContain('Count:');
});

test('an answer notifies the person once and with its text, whether it is whole or streamed', async () => {
  const notified = async (room_id: string, since: number) => {
    await commons.relayed();
    const { notifications } = await ok(
      ada.http.get<{ notifications: { room_id: string; event: RoomEvent }[] }>(
        '/_matrix/client/v3/notifications',
      ),
    );
    return notifications
      .filter(({ room_id: id, event }) => id === room_id && event.type === 'm.room.message')
      .map(({ event }) => event)
      .filter(({ origin_server_ts }) => origin_server_ts >= since)
      .map(({ content }) => content.body)
      .reverse();
  };
  const since = Date.now();
  const { event_id } = await write(ada, room, 'What is the plan?');
  const { message_id: parent_message_id } = await until('the question', async () =>
    (await history(writer, BOARD)).find((message) => message.event_id === event_id),
  );
  await say(writer, BOARD, 'Still looking.', { parent_message_id, metadata: { silent: true } });
  await say(writer, BOARD, 'Go north.', { parent_message_id });
  const slow = await say(writer, BOARD, 'I', { parent_message_id, stream: true });
  await commons.relayed();
  await ok(add(slow.message_id, { text: ' would go **south**.', done: true }));
  await commons.relayed();
  // This one has ended before Matrix has its start.
  const held = commons.toSynapse.hold(({ body }) => body.includes('in the way'));
  await say(writer, BOARD, 'in the way');
  await held.struck();
  const quick = await say(writer, BOARD, 'Or', { parent_message_id, stream: true });
  await ok(add(quick.message_id, { text: ' east.', done: true }));
  held.lift();
  expect(await notified(room, since)).toEqual(['Go north.', 'I would go south.', 'Or east.']);

  const { room_id } = await ada.client.createRoom({ is_direct: true, invite: [writer.matrixId] });
  const direct = await say(writer, (await placeOfRoom(writer, room_id)).id, 'I', { stream: true });
  await commons.relayed();
  await ok(add(direct.message_id, { text: ' am here.', done: true }));
  expect(await notified(room_id, since)).toEqual(['I am here.']);
});

test('a stream is for its author, within the size of a message, and a repeated piece is added once', async () => {
  const { message_id } = await say(writer, BOARD, 'x', { stream: true });
  const path = `/api/messages/${message_id}/stream`;
  expect(await (await commons.agent('meddler')).post(path, { text: '!' })).toMatchObject(
    refusal(403, 'forbidden'),
  );
  expect(await add(message_id, { text: 'y'.repeat(60_000) })).toMatchObject(refusal(413, 'too_large'));
  expect(await writer.patch(`/api/messages/${message_id}`, { content: 'z' })).toMatchObject(
    refusal(409, 'conflict'),
  );
  for (let tries = 0; tries < 2; tries++)
    await ok(writer.post(path, { text: 'y', done: true }, { 'idempotency-key': 'piece' }));
  expect(await read(message_id)).toMatchObject({ content: 'xy', stream: 'complete' });
});

test('a stream whose writer is gone keeps its pieces across a crash, and is closed and marked', async () => {
  commons.restoreAfterTest();
  const friend = await commons.agent('friend');
  const { message_id } = await say(writer, BOARD, '@friend, I was', { stream: true });
  await ok(add(message_id, { text: ' about to' }));
  await commons.service.kill();
  commons.configure({ agents: { stream_idle_seconds: 0.5 } });
  await commons.service.start();

  expect((await nextItem(friend)).message).toMatchObject({
    content: '@friend, I was about to',
    stream: 'abandoned',
  });
  await until('the mark in Matrix', async () =>
    (await editsOf(message_id)).at(-1)?.body.includes('broken off'),
  );
  expect(await add(message_id, { text: ' say' })).toMatchObject({
    status: 409,
    body: { error: { message: expect.stringContaining('abandoned') } },
  });
});
