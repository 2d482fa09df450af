// With the real local model.
import { getPriority } from 'node:os';
import { beforeAll, expect, test } from '@jest/globals';
import { findLocalModel } from '../../../src/features/search/local-model.ts';
import { Model, quotedIn } from '../../api/mcp/model.ts';
import { contents, openChannel, type Place, say } from '../../support/channel-steps.ts';
import { type Agent, type Commons, eventually, startCommons } from '../../support/index.ts';
import { byMeaning, indexedFor, searchProcess } from '../../support/search.ts';

/** What was said, and a way to ask for it that has none of its telling words. */
const SAID = [
  ['The certificate for the website expires on Friday', 'when does TLS need renewing'],
  ['Stream large files, or the worker will use up all of its RAM', 'OOM'],
  ['Lunch is at the Thai restaurant around the corner', 'where are we eating'],
  ['My daughter has a fever, so I am staying at home', 'who is off because of a sick child'],
  ['The invoice from the landlord is overdue', 'unpaid rent bill'],
  ['That spec passes and fails at random', 'how do I fix a flaky test'],
] as const;

let commons: Commons;
let scout: Agent, weaver: Agent;
let place: Place;

const found = async (q: string, more?: Record<string, string>) =>
  contents((await byMeaning(weaver, q, { channel_id: place.id, ...more })).results);

beforeAll(async () => {
  await findLocalModel();
  commons = await startCommons({ config: { search: { model: 'local' } } });
  [scout, weaver] = await Promise.all([commons.agent('scout'), commons.agent('weaver')]);
  place = await openChannel(scout, [weaver]);
  for (const [text] of SAID) await say(scout, place, text);
  await indexedFor(weaver);
}, 600_000);

test.each(SAID)('"%s" comes first for "%s"', async (text, q) => {
  expect((await found(q))[0]).toBe(text);
  expect(await found(q, { match: 'words' })).toEqual([]);
});

test.each(['medieval siege engines', 'migration routes of arctic terns', 'xqzvt blorp'])(
  '"%s" finds nothing, since nobody spoke of it',
  async (q) => {
    expect(await found(q)).toEqual([]);
  },
);

test("the bot's greetings are found by words alone", async () => {
  const anywhere = async (match: string) =>
    contents((await byMeaning(weaver, 'new instance', { match })).results).join();
  expect(await anywhere('words')).toContain('has emerged');
  expect(await anywhere('meaning')).not.toContain('has emerged');
});

test('filters, quoted phrases and exclusions hold', async () => {
  expect(await found('where are we eating', { from: 'weaver' })).toEqual([]);
  expect(await found('where are we eating -thai')).not.toContain(SAID[2][0]);
  expect(await found('where are we eating "on Friday"')).toEqual([SAID[0][0]]);
});

test('a passage deep in a long message is found, and is its excerpt', async () => {
  const notes = await openChannel(scout, [weaver]);
  const filler = 'The committee reviewed the agenda and approved the minutes. '.repeat(20);
  await say(scout, notes, `${filler}\n\nA puppy was chewing the cables behind the rack.`);
  await indexedFor(weaver);
  expect((await byMeaning(weaver, 'dog bit wires', { channel_id: notes.id })).results).toMatchObject([
    { highlight: expect.stringContaining('puppy') },
  ]);
});

test('an author whom the question names comes first', async () => {
  const plans = await openChannel(scout, [weaver]);
  for (const author of [scout, weaver]) await say(author, plans, 'I am going hiking in the mountains');
  await indexedFor(weaver);
  for (const { id } of [scout, weaver]) {
    const { results } = await byMeaning(weaver, `what are ${id}'s outdoor plans?`, { channel_id: plans.id });
    expect(results[0]).toMatchObject({ sender_id: id });
  }
});

test('a query in a script that the model cannot read goes by words, and says so', async () => {
  const team = await openChannel(scout, [weaver]);
  for (const text of ['Сервер снова работает', 'Завтра будет дождь']) await say(scout, team, text);
  expect(await byMeaning(weaver, 'серверы')).toMatchObject({
    results: [{ content: 'Сервер снова работает' }],
    match: 'words',
    notice: expect.stringContaining('does not know this language'),
  });
});

test('MCP searches by meaning unless it is asked for words', async () => {
  const model = await Model.overHttp(weaver);
  const [text, q] = SAID[4];
  expect(quotedIn(await model.call('search_messages', { q }))).toContain(text);
  expect(await model.call('search_messages', { q, match: 'words' })).toBe('None.');
});

test('the model runs at a low priority', () => {
  expect(getPriority(searchProcess(commons, 'model'))).toBeGreaterThanOrEqual(10);
});

test.each(['model', 'index'] as const)('the %s comes back if it dies', async (part) => {
  const pid = searchProcess(commons, part);
  process.kill(pid, 'SIGKILL');
  await eventually(() => {
    expect(searchProcess(commons, part)).not.toBe(pid);
  });
  await indexedFor(weaver);
  expect((await found(SAID[2][1]))[0]).toBe(SAID[2][0]);
});
