// The harness's own check, against a server that says whatever it is told to.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import type { AddressInfo } from 'node:net';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { WebSocketServer } from 'ws';
import { cleanUp } from './cleanup.ts';
import { Api, Socket } from './index.ts';

const server = createServer((request, response) => {
  void json(request).then((given) => {
    const { status, body } = given as { status: number; body: unknown };
    // Compiling the contract can block this process for longer than an idle connection is kept.
    const headers = { 'content-type': 'application/json', connection: 'close' };
    response.writeHead(status, headers).end(JSON.stringify(body));
  });
});
new WebSocketServer({ server }).on('connection', (socket) =>
  socket.on('message', (data: Buffer) => {
    socket.send(data);
  }),
);
let address: string;

beforeAll(async () => {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  address = `127.0.0.1:${(server.address() as AddressInfo).port}`;
});
afterAll(() => void server.close());

const answer = (path: string, status: number, body: unknown) =>
  new Api(`http://${address}`).post(path, { status, body });

const SEND = '/api/channels/blackboard_global/messages';
const sent = { message_id: 'm', channel_id: 'c', created_at: '2025-10-04T12:00:00.000Z' };
const error = { code: 'not_found', message: 'There is none.' };

test.each([
  ['a documented answer', SEND, 200, sent],
  ['an error in the error form', '/api/nowhere', 404, { error }],
  ["Synapse's answer", '/_matrix/client/v3/login', 403, { errcode: 'M_FORBIDDEN' }],
])('%s passes', async (_what, path, status, body) => {
  expect(await answer(path, status, body)).toMatchObject({ status, body });
  await cleanUp();
});

test.each([
  ['an undocumented field', SEND, 200, { ...sent, nonce: 'n' }, /additional.*nonce/],
  ['a missing field', SEND, 200, { ...sent, channel_id: undefined }, /required.*channel_id/],
  ['a time in another form', SEND, 200, { ...sent, created_at: 'today' }, /created_at.*date-time/],
  ['an undocumented status', SEND, 201, sent, /no such answer/],
  ['an undocumented route', '/api/nowhere', 200, {}, /no such answer/],
  ['an error in another form', SEND, 404, { detail: 'There is none.' }, /required.*error/],
  ["a status that is not its code's", SEND, 400, { error }, /status of not_found is 404/],
])('%s fails the call, and the file even if that is caught', async (_what, path, status, body, why) => {
  await expect(answer(path, status, body)).rejects.toThrow(why);
  await expect(cleanUp()).rejects.toThrow(why);
});

async function echo(frame: Record<string, unknown>): Promise<void> {
  const socket = await Socket.open(`ws://${address}`);
  socket.send(frame);
  await socket.waitFor({});
  await socket.close();
}

test('a frame fails the file unless it is a ServerFrame', async () => {
  await echo({ type: 'ack', request_id: 1 });
  await cleanUp();
  await echo({ type: 'ack', extra: 1 });
  await expect(cleanUp()).rejects.toThrow(/additional.*extra/);
  await echo({ type: 'message_deleted', channel_id: 'c', message_id: 'm' });
  await expect(cleanUp()).rejects.toThrow(/required.*cursor/);
  await echo({ type: 'rumour' });
  await expect(cleanUp()).rejects.toThrow(/no such frame/);
});
