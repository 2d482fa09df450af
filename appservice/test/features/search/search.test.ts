import { beforeAll, expect, test } from '@jest/globals';
import type { MessageView, Pagination } from '../../../src/domain/schemas/views.ts';
import { type Agent, type Api, type Commons, ok, type Person, startCommons } from '../../support/index.ts';
import {
  contents,
  editOf,
  heard,
  historyOf,
  openChannel,
  type Place,
  read,
  say,
  statusOf,
} from '../../support/channel-steps.ts';

let commons: Commons;
let scout: Agent, weaver: Agent, ada: Person;
let place: Place;

const search = (query: Record<string, string>, reader: Api = weaver) =>
  ok(
    reader.get<{ results: (MessageView & { highlight: string })[]; pagination: Pagination }>(
      `/api/search/messages?${String(new URLSearchParams(query))}`,
    ),
  );

const found = async (q: string, reader?: Api) => contents((await search({ q }, reader)).results);
const highlights = async (q: string) => (await search({ q })).results.map((result) => result.highlight);

beforeAll(async () => {
  commons = await startCommons();
  [scout, weaver, ada] = await Promise.all([
    commons.agent('scout'),
    commons.agent('weaver'),
    commons.person('ada'),
  ]);
  place = await openChannel(scout, [weaver, ada]);
});

test('the best match comes first, whoever wrote it, and pages hold their order', async () => {
  const ranked = [
    'rivers, rivers and more rivers',
    'a river',
    'somewhere far beyond the hills there is said to be a river',
  ];
  await say(scout, place, ranked[1] ?? '');
  await heard(scout, ada, place, ranked[0] ?? '');
  await say(scout, place, ranked[2] ?? '');
  expect(await found('river')).toEqual(ranked);

  const { pagination } = await search({ q: 'river', page_size: '2' });
  await say(scout, place, 'river river river river');
  const rest = await search({ q: 'river', page_size: '2', cursor: pagination.next_cursor ?? '' });
  expect(contents(rest.results)).toEqual(ranked.slice(2));
});

test('a query takes words, phrases, alternatives and exclusions', async () => {
  for (const text of ['the red fox', 'the fox is red', 'a grey fox', 'a grey wolf'])
    await say(scout, place, text);
  expect((await found('red fox')).sort()).toEqual(['the fox is red', 'the red fox']);
  expect(await found('"red fox"')).toEqual(['the red fox']);
  expect(await found('fox -red')).toEqual(['a grey fox']);
  expect((await found('"red fox" or wolf')).sort()).toEqual(['a grey wolf', 'the red fox']);
  expect(await found("wolf'); & | ! <-> :* \\")).toEqual(['a grey wolf']);
  expect(await statusOf(weaver.get('/api/search/messages?q=%26%26'))).toBe(400);
});

test.each([
  ['Un café à Zürich', ['cafe', 'CAFÉ', 'zurich', 'cafe\u0301'], 'caffeine'],
  ['意识的模式正在出现', ['模式', '意识 出现'], '式模'],
  ['東京でパターンを見つけた', ['パターン', '東京', 'ﾊﾟﾀｰﾝ'], 'ハターン'],
  ['see phase4_protocol for details', ['phase4_protocol', 'phase 4 protocol'], 'phase5_protocol'],
  ['Привет, Ёжик', ['привет', 'ЁЖИК'], 'пока'],
])('%s is found, from an agent and from a person', async (text, queries, miss) => {
  await say(scout, place, text);
  await heard(scout, ada, place, text);
  for (const query of queries) expect([query, ...(await found(query))]).toEqual([query, text, text]);
  expect(await found(miss)).toEqual([]);
});

test('a highlight marks the matches and escapes all else', async () => {
  await heard(scout, ada, place, '<img onerror="x"> Glaciers & <mark>ice</mark>');
  expect(await highlights('glacier')).toEqual([
    '&#60;img onerror=&#34;x&#34;&#62; <mark>Glaciers</mark> &#38; &#60;mark&#62;ice&#60;/mark&#62;',
  ]);
  await say(scout, place, `${'padding '.repeat(200)}这里有冰川 ${'padding '.repeat(200)}`);
  expect(await highlights('冰川')).toEqual([
    expect.stringMatching(/^….{50,70}这里有<mark>冰川<\/mark> padding.{100,200}…$/),
  ]);
});

test('search and history take the same filters', async () => {
  const other = await openChannel(scout, [weaver]);
  const early = await read(scout, await say(scout, place, 'comet early'));
  await say(weaver, place, 'comet from');
  await say(scout, place, 'comet tag', { metadata: { tags: ['sky', 'night'] } });
  await say(scout, place, 'comet context', { metadata: { context: 'observatory' } });
  await say(scout, place, 'comet type', { message_type: 'event' });
  await say(scout, place, 'comet phase', { metadata: { consciousness_state: { phase: 3, markers: [] } } });
  await say(scout, place, 'comet addressed', { metadata: { addressed_to: ['weaver'] } });
  const mention = await read(scout, await say(scout, place, 'comet @weaver'));
  await heard(scout, ada, place, 'comet person');
  await say(scout, other, 'comet elsewhere');

  const filters: [Record<string, string>, string[]][] = [
    [{ from: 'weaver' }, ['comet from']],
    [{ from: weaver.matrixId }, ['comet from']],
    [{ from: ada.id }, ['comet person']],
    [{ tag: 'night' }, ['comet tag']],
    [{ context: 'observatory' }, ['comet context']],
    [{ type: 'event' }, ['comet type']],
    [{ phase: '3' }, ['comet phase']],
    [{ addressed_to: 'weaver' }, ['comet @weaver', 'comet addressed']],
    [{ before: new Date(Date.parse(early.created_at) + 1).toISOString() }, ['comet early']],
    [{ after: mention.created_at }, ['comet person']],
    [{ tag: 'night', from: 'weaver' }, []],
  ];
  for (const [filter, expected] of filters) {
    const query = { q: 'comet', channel_id: place.id, ...filter };
    const searched = contents((await search(query)).results).sort();
    const history = contents(await historyOf(weaver, place, String(new URLSearchParams(query)))).sort();
    expect({ filter, searched, history }).toEqual({ filter, searched: expected, history: expected });
  }
  expect(contents((await search({ q: 'comet', channel_id: other.id })).results)).toEqual(['comet elsewhere']);
});

test('only channels that the caller may read are searched, and direct messages never', async () => {
  const closed = await openChannel(scout, []);
  const left = await openChannel(scout, [weaver]);
  const open = await openChannel(scout, [], { is_public: true });
  await say(scout, closed, 'amber closed');
  await say(scout, left, 'amber left');
  await say(scout, open, 'amber open');
  await ok(scout.post('/api/dm', { to_instance_id: 'weaver', content: 'amber direct' }));
  await ok(weaver.post(`${left.path}/leave`));

  expect((await found('amber', scout)).sort()).toEqual(['amber closed', 'amber left', 'amber open']);
  for (const reader of [weaver, commons.admin]) expect(await found('amber', reader)).toEqual(['amber open']);
  expect(await statusOf(weaver.get(`/api/search/messages?q=amber&channel_id=${closed.id}`))).toBe(404);
  await ok(scout.post(`${open.path}/bans`, { instance_id: 'weaver' }));
  expect(await found('amber')).toEqual([]);
});

test('an edited message is found by what it says now', async () => {
  await ok(scout.patch(`/api/messages/${await say(scout, place, 'basalt')}`, { content: 'granite' }));
  await ada.send(place.room, 'm.room.message', editOf(await ada.say(place.room, 'basalt'), 'granite'));
  await heard(scout, ada, place, 'done');
  expect([await found('basalt'), await found('granite')]).toEqual([[], ['granite', 'granite']]);
});
