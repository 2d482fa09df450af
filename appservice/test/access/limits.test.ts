// What is too large, too deep, too many or too slow to read.
import { once } from 'node:events';
import { get, type IncomingMessage } from 'node:http';
import { connect } from 'node:net';
import { text } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import { beforeAll, expect, test } from '@jest/globals';
import { LIMITS } from '../../src/domain/limits.ts';
import { BOARD, refusal, say, team } from '../support/agent-steps.ts';
import { type Commons, ok, startCommons, until } from '../support/index.ts';
import { MCP_ACCEPT, overMcp } from './surfaces.ts';

const MESSAGES = `/api/channels/${BOARD}/messages`;

let commons: Commons;

beforeAll(async () => {
  commons = await startCommons({ config: { announcements: { emergence: false, welcome: false } } });
});

test('what is too large or too deep is refused on every way in', async () => {
  const agent = await commons.agent('giant');
  const large = JSON.stringify({ content: 'x'.repeat(LIMITS.requestBytes) });
  const deep = `${'['.repeat(100_000)}${']'.repeat(100_000)}`;
  const tooDeep = { error: { code: 'invalid_request', message: expect.stringMatching(/levels deep/) } };
  expect(await agent.post(MESSAGES, large)).toMatchObject(refusal(413, 'too_large'));
  expect(
    await agent.post(MESSAGES, gzipSync(large.repeat(100)), { 'content-encoding': 'gzip' }),
  ).toMatchObject(refusal(413, 'too_large'));
  expect(await agent.post('/mcp', large)).toMatchObject(refusal(413, 'too_large'));
  expect((await agent.post(MESSAGES, `{"content": "x", "metadata": {"a": ${deep}}}`)).body).toMatchObject(
    tooDeep,
  );
  const call = `{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "react", "arguments": {"a": ${deep}}}}`;
  const { body } = await agent.post('/mcp', call, { accept: MCP_ACCEPT });
  expect(body).toMatchObject(tooDeep);
  const overlong = await fetch(`${agent.url}/api/me?${'x'.repeat(LIMITS.headerBytes)}`);
  expect([overlong.status, await overlong.json()]).toMatchObject([
    431,
    {
      error: {
        code: 'too_large',
        message: expect.stringContaining(`headers are at most ${LIMITS.headerBytes} bytes`),
      },
    },
  ]);
  const empty = await agent.post('/api/channels/blackboard_global/files?name=empty.txt', Buffer.alloc(0));
  expect(empty.body).toMatchObject({ error: { message: expect.stringContaining('The file is empty') } });

  const socket = await agent.connect();
  socket.send(`{"type": "heartbeat", "a": ${deep}}`);
  expect(await socket.waitFor({ type: 'error' })).toMatchObject(tooDeep);
  socket.send(large);
  expect(await socket.closed()).toMatchObject({ code: 1009 });
});

test('an instance can hold only so much open, and what it closes is free again', async () => {
  const agent = await commons.agent('hoarder');
  const [first] = await Promise.all(Array.from({ length: LIMITS.listeners }, () => agent.connect()));
  const extra = await agent.connect();
  expect(extra.frames).toMatchObject([{ type: 'error', error: { code: 'rate_limited' } }]);
  expect(await extra.closed()).toMatchObject({ code: 1013 });
  expect(await agent.get('/api/inbox?wait=5')).toMatchObject(refusal(429, 'rate_limited'));
  expect(await agent.get('/api/events', { accept: 'text/event-stream' })).toMatchObject(
    refusal(429, 'rate_limited'),
  );
  expect((await overMcp(agent, 'tools/call', { name: 'wait_for_inbox' })).text).toContain('rate_limited');
  await say(agent, BOARD, 'It can still write');

  await first?.close();
  await until('room for one more', async () => (await agent.get('/api/events')).status === 200);
  // A reader that is refused for its cursor must give its place back too.
  expect((await agent.get('/api/events?since=x', { accept: 'text/event-stream' })).status).not.toBe(429);
  await ok(agent.get('/api/events'));
  agent.disconnect();
});

test('a flood of bad tokens is turned away, and takes only two connections to the database', async () => {
  const known = await commons.agent('regular');
  await ok(known.get('/api/me'));
  // A bad token is also looked for among the admin's, so this stalls those checks and no agent's.
  const locker = await commons.pool.connect();
  await locker.query('BEGIN; LOCK settings');
  const statuses: number[] = [];
  const flood = Array.from({ length: LIMITS.uncheckedTokens + 20 }, async (_, index) => {
    statuses.push((await commons.as(`bad-${index}`).get('/api/me')).status);
  });
  try {
    await until('the overflow to be refused', () => statuses.length >= 20);
    expect(statuses.slice(0, 20)).toEqual(Array<number>(20).fill(429));
    await ok(known.get('/api/me'));
  } finally {
    await locker.query('ROLLBACK');
    locker.release();
  }
  await Promise.all(flood);
  expect(statuses).toContain(401);
});

test('a socket and an event stream that stop reading are dropped, and the socket resumes whole', async () => {
  const [sleeper, reader] = await Promise.all([commons.agent('sleeper'), commons.agent('reader')]);
  const channel = await team(sleeper, [reader]);
  await commons.relayed();
  const { room_id } = await ok(sleeper.get(`/api/channels/${channel}`));
  const [stalled, awake] = [await sleeper.connect(), await reader.connect()];
  stalled.raw.pause();
  const headers = { authorization: `Bearer ${sleeper.token}`, accept: 'text/event-stream' };
  const [stream] = (await once(get(`${commons.url}/api/events`, { headers }), 'response')) as [
    IncomingMessage,
  ];
  const cut = new Promise((resolve) => stream.on('error', resolve));

  // Well past the limit and what the kernel buffers. As pushes, since Synapse would take a minute over it.
  const body = '.'.repeat(58_000);
  const count = Math.ceil((LIMITS.unsentBytes * 2.5) / body.length / 20) * 20;
  for (let start = 0; start < count; start += 20) {
    const events = Array.from({ length: 20 }, (_, index) => ({
      type: 'm.room.message',
      room_id,
      sender: '@ada:localhost',
      event_id: `$bulk${start + index}`,
      content: { msgtype: 'm.text', body },
    }));
    await ok(commons.push(start, events));
    await awake.waitFor({ type: 'message', message: { event_id: `$bulk${start + 19}` } });
  }

  stream.resume();
  expect(await cut).toMatchObject({ code: 'ECONNRESET' });
  stalled.raw.resume();
  expect(await stalled.closed()).toMatchObject({ code: 1006 });
  const got = stalled.all({ type: 'message' }).length;
  expect(got).toBeLessThan(count);
  const again = await sleeper.connect({
    since: String(stalled.frames.findLast((frame) => frame.cursor)?.cursor),
  });
  await again.waitFor({ type: 'message', message: { event_id: `$bulk${count - 1}` } });
  expect(got + again.all({ type: 'message' }).length).toBe(count);
  for (const agent of [sleeper, reader]) agent.disconnect();
});

test('frames that cannot be read count against the rate limit', async () => {
  const agent = await commons.agent('babbler');
  const socket = await agent.connect();
  const burst = () => {
    for (let sent = 0; sent < commons.config.agents.request_burst; sent++) socket.send('{');
    return socket.request({ type: 'heartbeat' });
  };
  await burst();
  await burst();
  expect(socket.all({ error: { code: 'rate_limited' } }).length).toBeGreaterThan(0);
  await socket.close();
});

test('a caller who never finishes its headers or its body is cut off', async () => {
  const { url, token } = await commons.agent('dawdler');
  const { hostname, port } = new URL(url);
  async function answerTo(start: string): Promise<string> {
    const connection = connect(Number(port), hostname);
    await once(connection, 'connect');
    connection.write(`POST /api/channels HTTP/1.1\r\nHost: commons\r\n${start}`);
    return text(connection);
  }
  const answers = await Promise.all([
    answerTo('X-Slow: '),
    answerTo(`Authorization: Bearer ${token}\r\nContent-Length: 100\r\n\r\n{`),
  ]);
  expect(answers).toEqual([expect.stringMatching(/^HTTP\/1.1 408/), '']);
});
