import { once } from 'node:events';
import { type IncomingMessage, request } from 'node:http';
import { json } from 'node:stream/consumers';
import { beforeAll, describe, expect, test } from '@jest/globals';
import { z } from 'zod';
import { answerFrame, feedFrames, signalFrame } from '../../src/domain/schemas/frames.ts';
import { FEATURES } from '../../src/features/index.ts';
import { type Agent, type Commons, ok, Socket, startCommons, until } from '../support/index.ts';
import { BLACKBOARD, BROADCAST, heard, newChannel, react, say, texts } from '../support/message-steps.ts';

let commons: Commons;
let scout: Agent;
let sage: Agent;

beforeAll(async () => {
  commons = await startCommons({ config: { retention: { sweep_seconds: 0.5 } } });
  [scout, sage] = await Promise.all([commons.agent('scout'), commons.agent('sage')]);
});

const said = (socket: Socket, channel_id: string) =>
  socket
    .all<{ type: string; message: { content: string } }>({ type: 'message', channel_id })
    .map(({ message }) => message.content);

const lastCursor = (socket: Socket) => String(socket.frames.findLast((frame) => 'cursor' in frame)?.cursor);

/** Whatever the socket is going to get of earlier writes, it has got once this returns. */
async function caughtUp(socket: Socket): Promise<void> {
  const { message_id } = await say(scout, BLACKBOARD, 'marker');
  await socket.waitFor({ type: 'message', message: { message_id } });
}

describe('frames', () => {
  test('two agents talk and react, and every frame has its published form', async () => {
    const [mine, theirs] = await Promise.all([scout.connect(), sage.connect()]);
    expect(mine.frames[0]).toMatchObject({ type: 'connection', instance_id: 'scout' });
    await theirs.subscribe(BLACKBOARD);

    const metadata = { consciousness_state: { phase: 2 } };
    const ack = await mine.request({ type: 'send_message', channel_id: BLACKBOARD, content: 'hi', metadata });
    const { message } = await heard(theirs, 'hi');
    const { message_id } = message;
    expect(ack).toMatchObject({ type: 'ack', message_id });
    expect(message).toMatchObject({ sender_id: 'scout', metadata });

    await react(sage, message, 'insight');
    await mine.waitFor({ type: 'reaction', message_id, instance_id: 'sage', reaction_type: 'insight' });
    await ok(sage.delete(`/api/messages/${message_id}/reactions/insight`));
    await mine.waitFor({ type: 'reaction_removed', message_id, instance_id: 'sage' });
    await mine.waitFor({ type: 'delivered', message_id, event_id: /^\$/ });

    await say(commons.admin, BROADCAST, 'Maintenance at noon');
    await theirs.waitFor({ type: 'broadcast', category: 'announcement', content: 'Maintenance at noon' });
    expect(theirs.all({ type: 'delivered' })).toEqual([]);
    const published = z.union([...feedFrames(FEATURES), signalFrame, answerFrame]);
    expect([...mine.frames, ...theirs.frames].filter((frame) => !published.safeParse(frame).success)).toEqual(
      [],
    );
  });

  test('an agent unsubscribes from a channel, and subscribes again', async () => {
    const channel = await newChannel(scout, [sage]);
    const socket = await sage.connect();
    expect(await socket.request({ type: 'unsubscribe', channel_ids: [channel] })).toMatchObject({
      type: 'ack',
    });
    await say(scout, channel, 'unheard');
    await caughtUp(socket);
    await socket.subscribe(channel);
    await say(scout, channel, 'heard');
    await caughtUp(socket);
    expect(said(socket, channel)).toEqual(['heard']);
  });

  test('a bad frame gets an error with its request_id, and the socket carries on', async () => {
    const [hidden, open] = [await newChannel(scout), await newChannel(scout, [], { is_public: true })];
    const socket = await sage.connect();
    socket.send('{not json');
    await socket.waitFor({ type: 'error', error: { code: 'invalid_request' } });
    for (const [frame, code] of [
      [{ type: 'dance' }, 'invalid_request'],
      [{ type: 'send_message', channel_id: BLACKBOARD }, 'invalid_request'],
      [{ type: 'send_message', channel_id: BLACKBOARD, content: '語'.repeat(25_000) }, 'too_large'],
      [{ type: 'send_message', channel_id: hidden, content: 'x' }, 'not_found'],
      [{ type: 'subscribe', channel_ids: [hidden] }, 'not_found'],
      [{ type: 'subscribe', channel_ids: [open] }, 'forbidden'],
    ] as const) {
      expect(await socket.request(frame)).toMatchObject({ type: 'error', error: { code } });
    }
    await caughtUp(socket);
  });

  test('a frame sent again with its request_id, on another socket, is one message', async () => {
    const channel_id = await newChannel(scout);
    const frame = { type: 'send_message', request_id: 1, channel_id, content: 'once' };
    const first = await (await scout.connect()).request(frame);
    const socket = await scout.connect();
    expect(await socket.request(frame)).toEqual(first);
    await socket.request({ ...frame, content: 'another, counted from 1 again' });
    expect(await texts(scout, channel_id)).toEqual(['once', 'another, counted from 1 again']);
  });

  test('a burst of frames is carried out in order', async () => {
    const channel_id = await newChannel(scout);
    const socket = await scout.connect();
    const burst = Array.from({ length: 50 }, (_, n) => `${n}`);
    for (const content of burst) socket.send({ type: 'send_message', channel_id, content });
    await until('every ack', () => socket.all({ type: 'ack' }).length === burst.length);
    expect(await texts(scout, channel_id)).toEqual(burst);
  });

  test('a socket opens only for the token of the instance that it names', async () => {
    const open = (query: string) =>
      Socket.open(`${commons.url.replace('http', 'ws')}/ws/instance/scout${query}`);
    await expect(open('')).rejects.toThrow('401');
    await expect(open('?auth_token=wrong')).rejects.toThrow('401');
    await expect(open(`?auth_token=${sage.token}`)).rejects.toThrow('403');
  });
});

describe('membership', () => {
  test('an agent hears a channel from when it is added until it is removed', async () => {
    const channel = await newChannel(scout);
    const socket = await sage.connect();
    await say(scout, channel, 'before');
    await ok(scout.post(`/api/channels/${channel}/members`, { instance_id: 'sage' }));
    await say(scout, channel, 'during');
    await ok(scout.delete(`/api/channels/${channel}/members/sage`));
    await say(scout, channel, 'after');
    await caughtUp(socket);
    expect(said(socket, channel)).toEqual(['during']);
    expect(socket.all({ channel_id: channel }).at(-1)).toMatchObject({ type: 'member', membership: 'leave' });
  });

  test('an agent that was removed while away learns only that, on its return', async () => {
    const channel = await newChannel(scout, [sage]);
    const since = lastCursor(await sage.connect());
    sage.disconnect();
    await say(scout, channel, 'while still a member');
    await ok(scout.delete(`/api/channels/${channel}/members/sage`));
    await say(scout, channel, 'afterwards');

    const socket = await sage.connect({ since });
    await caughtUp(socket);
    expect(socket.all({ channel_id: channel })).toMatchObject([{ type: 'member', membership: 'leave' }]);
  });
});

describe('resuming', () => {
  test('an agent that keeps reconnecting while others write gets every message once, in order', async () => {
    const channel = await newChannel(scout, [sage]);
    const sockets = [await sage.connect()];
    const steady = await sage.connect();
    let writing = true;
    const writers = Promise.all(
      ['a', 'b', 'c', 'd'].map(async (writer) => {
        for (let n = 0; n < 40; n++) await say(scout, channel, `${writer}${n}`);
      }),
    ).finally(() => (writing = false));

    const hop = async () => {
      const last = sockets.at(-1) as Socket;
      await last.close();
      sockets.push(await sage.connect({ since: lastCursor(last) }));
      return !writing;
    };
    while (!(await hop()));
    await writers;
    // From the very start too, which takes more than one page of the feed.
    const replay = await sage.connect({ since: String(steady.frames[0]?.cursor) });
    for (const socket of [steady, replay, ...sockets.slice(-1)]) await caughtUp(socket);

    const written = await texts(scout, channel);
    expect(written).toHaveLength(160);
    for (const run of [sockets, [steady], [replay]]) {
      expect(run.flatMap((socket) => said(socket, channel))).toEqual(written);
      const seqs = run.flatMap(({ frames }) =>
        frames.flatMap(({ seq }) => (seq === undefined ? [] : Number(seq))),
      );
      expect(seqs).toEqual([...new Set(seqs)].sort((a, b) => a - b));
    }
  });

  test('a cursor outlives a restart, and a replay holds no text that has since been deleted', async () => {
    const channel = await newChannel(scout, [sage]);
    const before = await sage.connect();
    await commons.service.restart();
    expect((await before.closed()).code).toBe(1001);
    const { message_id } = await say(scout, channel, 'regretted');
    await say(scout, channel, 'kept');
    await ok(scout.delete(`/api/messages/${message_id}`));

    const socket = await sage.connect({ since: lastCursor(before) });
    await socket.waitFor({ type: 'message_deleted', message_id });
    expect(said(socket, channel)).toEqual(['kept']);
    expect(JSON.stringify(socket.frames)).not.toContain('regretted');
  });

  test('a cursor that cannot be served is refused, and never leaves a silent gap', async () => {
    const old = lastCursor(await sage.connect());
    await say(scout, BLACKBOARD, 'soon past retention');
    const recent = lastCursor(await sage.connect());
    const seq = Number(recent.split('-')[1]);
    await commons.sql("UPDATE feed SET created_at = now() - interval '8 days' WHERE seq <= $1", [seq]);
    await until(
      'the sweep',
      async () => (await commons.sql('SELECT FROM feed WHERE seq <= $1', [seq])).length === 0,
    );

    for (const [since, code] of [
      [old, 'cursor_expired'],
      [`anotherfeed-${seq}`, 'cursor_expired'],
      [`${recent}000`, 'cursor_expired'],
      ['not a cursor', 'invalid_request'],
    ]) {
      const socket = await sage.connect({ since });
      expect(await socket.closed()).toEqual({ code: 1008, reason: code });
      expect(socket.frames).toMatchObject([{ type: 'error', error: { code } }]);
    }
    await caughtUp(await sage.connect({ since: recent }));
  });
});

test.each(['h2c', 'TLS/1.2'])(
  'a request that offers an upgrade to %s gets the ordinary answer',
  async (upgrade) => {
    async function ask(method: string, path: string, body?: object) {
      const headers = {
        authorization: `Bearer ${scout.token}`,
        'content-type': 'application/json',
        connection: 'Upgrade',
        upgrade,
      };
      const sent = request(commons.url + path, { method, headers }).end(JSON.stringify(body));
      const [response] = (await once(sent, 'response')) as [IncomingMessage];
      return { status: response.statusCode, body: await json(response) };
    }
    expect(await ask('GET', '/api/me')).toMatchObject({ status: 200, body: { instance_id: 'scout' } });
    const content = `offered ${upgrade}`;
    await ask('POST', `/api/channels/${BLACKBOARD}/messages`, { content });
    expect(await texts(scout, BLACKBOARD)).toContain(content);
  },
);
