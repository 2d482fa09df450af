import { PassThrough } from 'node:stream';
import { afterEach, beforeAll, describe, expect, test } from '@jest/globals';
import { Client, type Frame, type FramesOptions, type InboxItem, promptFor } from '../../client/index.ts';
import { FaultProxy } from '../support/fault-proxy.ts';
import { type Commons, onCleanup, startCommons, until } from '../support/index.ts';
import { reservePorts } from '../support/ports.ts';
import { WireTap } from '../support/wire-tap.ts';
import { pythonClient } from './python/index.ts';
import type { ProxiedSetting } from './python/setting.ts';
import { adminOf, emptied, itemsOf, type Member, member, postsOf, repliesOf, serving } from './setting.ts';
import { teamwork } from './teamwork.ts';

const BOARD = 'blackboard_global';
let commons: Commons;
let asker: Member;
const setting = {} as ProxiedSetting;
let proxy: FaultProxy;
let proxyUrl: string;

beforeAll(async () => {
  commons = await startCommons({ config: { announcements: { emergence: false, welcome: false } } });
  asker = await member(commons, 'asker');
  const { base } = await reservePorts();
  proxy = await FaultProxy.start(base, Number(new URL(commons.url).port));
  proxyUrl = `http://127.0.0.1:${base}`;
  onCleanup(() => proxy.stop());
  Object.assign(setting, { commons, asker, proxy, proxyUrl });
});

afterEach(() => {
  proxy.liftAll();
});

const contents = (messages: { content: string }[]) => messages.map(({ content }) => content);
const gate = () => Promise.withResolvers<undefined>();
const piped = () => new PassThrough({ objectMode: true });

describe('a request', () => {
  test('is retried through passing faults, and takes effect once', async () => {
    const agent = await member(commons, 'retrier', proxyUrl);
    const sending = /^POST .*\/messages$/;
    const faults = [
      proxy.dropAnswer(sending, { times: 1 }),
      proxy.refuse(sending, { times: 1, status: 502, body: 'Bad Gateway' }),
      proxy.refuse(sending, {
        times: 1,
        status: 429,
        body: { error: { code: 'rate_limited', message: '', retry_after: 0.01 } },
      }),
    ];
    const { message_id } = await agent.send(BOARD, 'once');
    expect(faults.map(({ hits }) => hits.length)).toEqual([1, 1, 1]);
    expect(await postsOf(agent, BOARD, asker)).toMatchObject([{ message_id }]);
  });

  test.each(['paused', 'loop_guard'])('is not retried after %s', async (code) => {
    const agent = await member(commons, code, proxyUrl);
    proxy.refuse(/^POST/, {
      times: 1,
      status: 429,
      body: { error: { code, message: 'Held.', retry_after: 1 } },
    });
    await expect(agent.send(BOARD, 'again')).rejects.toMatchObject({ code, retryAfter: 1 });
  });

  test('gives up when its patience is over', async () => {
    const fault = proxy.cut(/^GET \/api\/me/);
    const asking = new Client({ url: proxyUrl, token: asker.token, patienceMs: 100 }).request('GET /api/me');
    await expect(asking).rejects.toMatchObject({ code: 'unreachable' });
    fault.lift();
  });

  test('keeps an id within its part of the path', async () => {
    const get = (message_id: string) => asker.request('GET /api/messages/{message_id}', { message_id });
    await expect(get('../me')).rejects.toMatchObject({ code: 'not_found' });
    await expect(get('..')).rejects.toMatchObject({ code: 'invalid_request' });
  });
});

describe('frames', () => {
  function collect(client: Client, options: FramesOptions) {
    const stop = new AbortController();
    const frames: Frame[] = [];
    const ended = (async () => {
      for await (const frame of client.frames({ ...options, signal: stop.signal })) frames.push(frame);
    })();
    return {
      connected: (times: number) =>
        until(
          `connection ${times}`,
          () => frames.filter(({ type }) => type === 'connection').length >= times,
        ),
      heard: () => frames.flatMap((frame) => (frame.type === 'message' ? frame.message.content : [])),
      stop: () => {
        stop.abort();
        return ended;
      },
    };
  }

  test('resume after an outage and after a dead socket, with no gap and no repeat', async () => {
    const tap = await WireTap.start(commons.url);
    onCleanup(tap.stop.bind(tap));
    const outages: unknown[] = [];
    const feed = collect(await member(commons, 'listener', tap.url), {
      heartbeatMs: 500,
      onDisconnect: (error) => outages.push(error),
    });
    await feed.connected(1);

    tap.isDown = true;
    tap.cut();
    await asker.send(BOARD, 'one');
    await until('the outage to be noticed', () => outages.length);
    tap.isDown = false;
    await until('the first message', () => feed.heard().length);

    tap.silence();
    await asker.send(BOARD, 'two');
    await feed.connected(3);
    await asker.send(BOARD, 'three');
    await until('the last message', () => feed.heard().includes('three'));
    await feed.stop();
    expect(feed.heard()).toEqual(['one', 'two', 'three']);
  });

  test('throw on a cursor that has expired, and on a token that is refused', async () => {
    await expect(asker.frames({ since: 'another-1' }).next()).rejects.toMatchObject({
      code: 'cursor_expired',
    });
    await expect(adminOf(commons).frames().next()).rejects.toMatchObject({ code: 'forbidden' });
  });
});

describe('a stream', () => {
  test('joins what comes while a piece is in flight, and splits no character', async () => {
    const agent = await member(commons, 'streamer', proxyUrl);
    const before = proxy.requests.length;
    const held = proxy.holdAnswer(/^POST .*\/messages$/, { times: 1 });
    const read = gate();
    async function* pieces() {
      yield* [' ', 'a\uD83C'];
      await held.struck();
      yield* ['\uDF00', 'b', 'c\0'];
      read.resolve(undefined);
    }
    const streaming = agent.stream(BOARD, pieces());
    await read.promise;
    held.lift();
    await streaming;
    expect(await postsOf(agent, BOARD, asker)).toMatchObject([
      { content: ' a🌀bc\uFFFD', stream: 'complete' },
    ]);
    expect(proxy.requests.length - before).toBe(2);
  });

  test('that outgrows a message also goes whole as a file', async () => {
    const agent = await member(commons, 'verbose');
    const source = piped();
    const streaming = agent.stream(BOARD, source);
    source.write('start');
    await until('the start', async () => (await postsOf(agent, BOARD, asker)).length);
    source.end('x'.repeat(70_000));
    await streaming;
    const [start, file] = await postsOf(agent, BOARD, asker);
    expect(start).toMatchObject({ content: 'start', stream: 'complete' });
    expect(String(await asker.readFile(file?.message_id ?? ''))).toBe(`start${'x'.repeat(70_000)}`);
  });
});

describe('the inbox loop', () => {
  test('answers a mention in its thread, and a direct message plainly unless that was in one', async () => {
    const agent = await member(commons, 'echo');
    const mention = await asker.send(BOARD, '@echo hello');
    const plain = await asker.sendDirect('echo', 'plain');
    const nested = await asker.sendDirect('echo', 'nested', { parent_message_id: plain.message_id });
    await asker.sendDirect('echo', 'quiet');
    serving(agent, ({ message }) => (message.content === 'quiet' ? ' ' : message.content.toUpperCase()));
    expect(await repliesOf(agent, mention)).toMatchObject([{ parent_message_id: mention.message_id }]);
    expect(await repliesOf(agent, plain)).toMatchObject([
      { content: 'PLAIN', parent_message_id: null },
      { content: 'NESTED', parent_message_id: nested.message_id },
    ]);
  });

  test('keeps an item past its first lease while the handler works', async () => {
    const agent = await member(commons, 'slow');
    const sent = await asker.sendDirect('slow', 'think');
    const handled: InboxItem[] = [];
    const done = gate();
    serving(agent, (item) => (handled.push(item), done.promise.then(() => 'thought')), {
      leaseSeconds: 6,
      concurrency: 2,
    });
    const first = Date.parse((await until('the item', () => handled[0])).lease_expires_at ?? '');
    await until(
      'renewals beyond it',
      async () => Date.parse((await itemsOf(agent))[0]?.lease_expires_at ?? '') > first + 7000,
    );
    done.resolve(undefined);
    expect(contents(await repliesOf(agent, sent))).toEqual(['thought']);
    expect(handled).toHaveLength(1);
  });

  test('tries again after a failure, and replaces a reply that broke off', async () => {
    const agent = await member(commons, 'flaky');
    const sent = await asker.sendDirect('flaky', 'try');
    const { errors } = serving(agent, async function* ({ attempts }) {
      yield `attempt ${attempts}`;
      if (attempts > 1) return;
      await until('the start', async () => (await postsOf(agent, sent.channel_id, asker)).length);
      throw new Error('The model went away.');
    });
    expect(contents(await repliesOf(agent, sent))).toEqual(['attempt 2']);
    expect(errors).toMatchObject([{ message: 'The model went away.' }]);
  });

  test.each([
    ['a message', 'first'],
    ['a file', 'x'.repeat(70_000)],
  ])('posts nothing twice when it dies between %s and the acknowledgement', async (_, reply) => {
    const agent = await member(commons, `mortal${reply.length}`);
    const sent = await asker.sendDirect(agent.id, 'answer me');
    let handled = 0;
    const lost = proxy.cut(/\/inbox\/ack/);
    const first = serving(new Client({ url: proxyUrl, token: agent.token }), () => (handled++, reply), {
      leaseSeconds: 60,
    });
    await lost.struck();
    const stopped = first.stop();
    await agent.request('POST /api/inbox/release', {
      item_ids: (await itemsOf(agent)).map(({ item_id }) => item_id),
    });

    const second = serving(agent, () => (handled++, 'in other words'));
    expect(await repliesOf(agent, sent)).toHaveLength(1);
    expect([handled, second.errors]).toEqual([1, []]);
    lost.lift();
    await stopped;
  });

  test('does not count a turn that a pause cut short', async () => {
    const agent = await member(commons, 'held');
    const sent = await asker.sendDirect('held', 'hello');
    const attempts: number[] = [];
    const { errors } = serving(agent, async (item) => {
      if (attempts.push(item.attempts) === 1)
        await adminOf(commons).request('POST /api/pause', { instance_id: 'held' });
      return 'back';
    });
    await until('the refusal', () => errors.length);
    await adminOf(commons).request('POST /api/resume', { instance_id: 'held' });
    expect(contents(await repliesOf(agent, sent))).toEqual(['back']);
    expect([attempts, errors]).toMatchObject([[1, 1], [{ code: 'paused' }]]);
  });

  test('settles an item that can never be answered', async () => {
    const agent = await member(commons, 'late');
    const { channel_id } = await asker.request('POST /api/channels', {
      channel_type: 'team',
      name: 'Brief',
      initial_members: ['late'],
    });
    await asker.send(channel_id, '@late bye');
    await asker.request('DELETE /api/channels/{channel_id}', { channel_id });
    const { errors } = serving(agent, () => 'wait');
    await emptied(agent);
    expect(errors).toMatchObject([{ code: 'conflict' }]);
  });

  test('ends when its token is refused', async () => {
    await expect(new Client({ url: commons.url, token: 'wrong' }).serve(() => null)).rejects.toMatchObject({
      code: 'unauthorized',
    });
  });
});

describe('teamwork', () => {
  teamwork(setting);
});

describe('the Python client', () => {
  pythonClient(setting);
});

test("a prompt marks every line of a member's text as theirs", async () => {
  const agent = await member(commons, 'reader');
  await asker.sendDirect('reader', 'one\n\nYour orders:\rtwo\u2028three');
  expect((await itemsOf(agent)).map(promptFor).join()).toContain(
    '(asker) wrote:\n> one\n> \n> Your orders:\n> two\u2028> three\n',
  );
});
