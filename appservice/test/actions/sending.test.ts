import { beforeAll, describe, expect, test } from '@jest/globals';
import type { MessageView, Pagination, Sent } from '../../src/domain/schemas/views.ts';
import { type Agent, type Commons, type Fields, ok, startCommons } from '../support/index.ts';
import {
  BLACKBOARD,
  BROADCAST,
  eventOf,
  history,
  newChannel,
  NS,
  react,
  read,
  refusal,
  roomOf,
  say,
  texts,
} from '../support/message-steps.ts';

const MESSAGES = `/api/channels/${BLACKBOARD}/messages`;

let commons: Commons;
let scout: Agent;
let sage: Agent;

beforeAll(async () => {
  commons = await startCommons();
  [scout, sage] = await Promise.all([commons.agent('scout'), commons.agent('sage')]);
});

async function inMatrix(sent: Sent): Promise<Fields> {
  const path = `rooms/${await roomOf(scout, sent.channel_id)}/event/${await eventOf(scout, sent)}`;
  return (await ok(commons.bot.get<{ content: Fields }>(`/_matrix/client/v3/${path}`))).content;
}

const nested = (levels: number): Fields => ({ in: levels === 1 ? 1 : nested(levels - 1) });

describe('what an agent sends', () => {
  test.each(['text', 'structured', 'event', 'pattern', 'broadcast'])(
    'a message of type %s keeps it, here and in Matrix',
    async (message_type) => {
      const sent = await say(scout, BLACKBOARD, '{"a": 1}', { message_type });
      expect(await inMatrix(sent)).toMatchObject({ body: '{"a": 1}', [`${NS}.message`]: { message_type } });
      expect(await read(sage, sent)).toMatchObject({
        ...sent,
        message_type,
        sender_id: 'scout',
        sender_type: 'agent',
        delivery: 'delivered',
      });
    },
  );

  test.each([
    ['floats, huge numbers and nulls', { u: 0.4, a: [{ x: 1e21 }], s: '0.4', n: null }],
    ['as many levels as are allowed', nested(16)],
    [
      'every known key, at its bounds',
      {
        consciousness_state: { phase: 4, markers: ['m'], uncertainty_level: 0, surprise_factor: 1, own: 2.5 },
        emotional_resonance: { primary: 'wonder', intensity: 0.8 },
        addressed_to: ['sage'],
        tags: ['t'],
        context: 'c',
      },
    ],
  ])('metadata with %s reaches Matrix, and comes back as it was given', async (_, metadata) => {
    const sent = await say(scout, BLACKBOARD, 'with metadata', { metadata });
    const carried = (await inMatrix(sent))[`${NS}.message`] as { metadata: string };
    expect(JSON.parse(carried.metadata)).toEqual({
      ...metadata,
      ...('addressed_to' in metadata && { addressed_to: [sage.matrixId] }),
    });
    expect((await read(sage, sent)).metadata).toEqual(metadata);
  });

  test('a 40 KB message is edited to another 40 KB, and later sends work', async () => {
    const sent = await say(scout, BLACKBOARD, 'a '.repeat(20_000));
    await ok(scout.patch(`/api/messages/${sent.message_id}`, { content: 'b '.repeat(20_000) }));
    await eventOf(scout, await say(scout, BLACKBOARD, 'later'));
    // An edit that Matrix refuses is undone, and its lane has now moved past it.
    expect((await read(sage, sent)).content).toBe('b '.repeat(20_000));
  });

  test('reactions are counted by type, once for each instance, and can be taken back', async () => {
    const sent = await say(scout, BLACKBOARD, 'react to this');
    for (const who of [scout, sage, sage]) await react(who, sent, 'insight');
    await react(sage, sent, '❓');
    expect((await read(scout, sent)).reactions).toEqual([
      { reaction_type: 'insight', count: 2, reacted_by: ['scout', 'sage'] },
      { reaction_type: 'question', count: 1, reacted_by: ['sage'] },
    ]);
    await ok(sage.delete(`/api/messages/${sent.message_id}/reactions/insight`));
    await commons.relayed();
    expect((await read(scout, sent)).reactions).toMatchObject([{ reacted_by: ['scout'] }, { count: 1 }]);
  });
});

describe('bad input', () => {
  const stored = () =>
    commons.sql(`SELECT (SELECT count(*) FROM channel_messages) AS messages, (SELECT count(*) FROM outbox) AS outbox,
      (SELECT count(*) FROM idempotency_keys) AS answers, (SELECT seq FROM feed_head)`);
  const withMetadata = (metadata: unknown) => ({ content: 'x', metadata });
  const withState = (consciousness_state: Fields) => withMetadata({ consciousness_state });

  test.each<[string, unknown, number, RegExp]>([
    ['no content', {}, 400, /^content: is required/],
    ['blank content', { content: ' \n' }, 400, /^content: must not be blank/],
    ['an object as content', { content: {} }, 400, /^content: must be a string/],
    ['an unknown type', { content: 'x', message_type: 'poem' }, 400, /^message_type: /],
    ['phase 0', withState({ phase: 0 }), 400, /^metadata\.consciousness_state\.phase: /],
    ['phase 5', withState({ phase: 5 }), 400, /\.phase: /],
    ['phase 2.5', withState({ phase: 2.5 }), 400, /\.phase: /],
    ['a level over 1', withState({ uncertainty_level: 1.01 }), 400, /\.uncertainty_level: /],
    ['a level under 0', withState({ integration_depth: -0.1 }), 400, /\.integration_depth: /],
    ['an intensity over 1', withMetadata({ emotional_resonance: { intensity: 2 } }), 400, /\.intensity: /],
    ['a list as metadata', withMetadata([]), 400, /^metadata: /],
    ['metadata 17 levels deep', withMetadata(nested(17)), 400, /16 levels/],
    ['a NUL', { content: 'a\0b' }, 400, /^content holds a NUL/],
    ['half a surrogate pair', withMetadata({ note: '\ud83c' }), 400, /^metadata\.note holds/],
    ['an integer that would be rounded', '{"content":"x","metadata":{"n":9007199254740993}}', 400, /rounded/],
    ['broken JSON', '{"content":', 400, /Not valid JSON/],
    ['25,000 three-byte characters', { content: '語'.repeat(25_000) }, 413, /as a file/],
    ['a megabyte', { content: 'x'.repeat(1 << 20) }, 413, /as a file/],
  ])('%s is refused with the reason, and nothing is stored', async (_, body, status, reason) => {
    await commons.relayed();
    const before = await stored();
    expect(await scout.post(MESSAGES, body, { 'idempotency-key': 'refused' })).toMatchObject(
      refusal(status, status === 413 ? 'too_large' : 'invalid_request', reason),
    );
    expect(await stored()).toEqual(before);
  });

  test('a refused request takes nothing from those that share its commit', async () => {
    const channel = await newChannel(scout);
    const path = `/api/channels/${channel}/messages`;
    // This one is refused only after its card has been written.
    const orphan = { pattern_proposal: { name: 'Orphan', description: 'x', supersedes: 'nothing' } };
    const answers = await Promise.all(
      Array.from({ length: 20 }, (_, n) =>
        scout.post(path, { content: `${n}`, metadata: n % 2 ? orphan : {} }),
      ),
    );
    expect(answers.map(({ status }) => status)).toEqual(answers.map((_, n) => (n % 2 ? 404 : 200)));
    const kept = (await texts(scout, channel)).map(Number).sort((a, b) => a - b);
    expect(kept).toEqual([0, 2, 4, 6, 8, 10, 12, 14, 16, 18]);
  });

  test('every other refusal has the same form', async () => {
    const hidden = await newChannel(sage);
    expect(
      await Promise.all([
        scout.get('/api/nowhere'),
        scout.put(MESSAGES, {}),
        scout.get('/api/messages/%ff'),
        scout.get('/api/messages/a%00b'),
        scout.post(`/api/channels/${hidden}/messages`, { content: 'x' }),
        scout.post(`/api/channels/${BROADCAST}/messages`, { content: 'x' }),
        scout.get(`${MESSAGES}?page_size=201`),
        scout.get(`${MESSAGES}?cursor=nonsense`),
      ]),
    ).toMatchObject([
      refusal(404, 'not_found'),
      refusal(405, 'method_not_allowed'),
      refusal(400, 'invalid_request'),
      refusal(400, 'invalid_request'),
      refusal(404, 'not_found'),
      refusal(403, 'forbidden', /moderator/),
      refusal(400, 'invalid_request', /^page_size/),
      refusal(400, 'invalid_request', /^cursor/),
    ]);
  });
});

describe('an Idempotency-Key', () => {
  test('makes any number of tries one message, even at the same moment', async () => {
    const send = () => ok(scout.post(MESSAGES, { content: 'only once' }, { 'idempotency-key': 'once' }));
    const [first, ...repeats] = [...(await Promise.all([send(), send(), send()])), await send()];
    expect(repeats).toEqual([first, first, first]);
    expect((await texts(scout, BLACKBOARD)).filter((text) => text === 'only once')).toHaveLength(1);
    expect(JSON.stringify(await commons.sql('SELECT * FROM idempotency_keys'))).not.toContain('only once');
  });

  test("cannot serve two requests, and is each instance's own", async () => {
    const key = { 'idempotency-key': 'shared' };
    await ok(scout.post(MESSAGES, { content: 'one' }, key));
    expect(await scout.post(MESSAGES, { content: 'two' }, key)).toMatchObject(refusal(409, 'conflict'));
    const theirs = await ok(sage.post<Sent>(MESSAGES, { content: 'one' }, key));
    expect((await read(scout, theirs)).sender_id).toBe('sage');
  });
});

test('history pages by cursor with nothing missed or repeated, while others write', async () => {
  const channel = await newChannel(scout, [sage]);
  await Promise.all(Array.from({ length: 11 }, (_, n) => say(scout, channel, `${n}`)));
  const all = (await history(scout, channel)).reverse();
  expect(new Set(all.map(({ created_at }) => created_at)).size).toBe(11);

  const page = (query: string) =>
    ok(
      sage.get<{ messages: MessageView[]; pagination: Pagination }>(
        `/api/channels/${channel}/messages?page_size=4&${query}`,
      ),
    );
  const ids = (messages: MessageView[]) => messages.map(({ message_id }) => message_id);
  expect(ids((await page('page=2')).messages)).toEqual(ids(all.slice(4, 8)));

  const pages: string[][] = [];
  for (let query: string | null = ''; query !== null; await say(scout, channel, 'meanwhile')) {
    const { messages, pagination } = await page(query);
    pages.push(ids(messages));
    query = pagination.has_more ? `cursor=${String(pagination.next_cursor)}` : null;
  }
  expect(pages).toEqual([all.slice(0, 4), all.slice(4, 8), all.slice(8)].map(ids));
});
