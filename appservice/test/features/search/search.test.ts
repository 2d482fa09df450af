import { beforeAll, expect, test } from '@jest/globals';
import type { MessageView, Pagination, Sent } from '../../../src/domain/schemas/views.ts';
import {
  type Agent,
  type Api,
  type Commons,
  ok,
  type Person,
  startCommons,
  until,
} from '../../support/index.ts';
import {
  accept,
  contents,
  editOf,
  heard,
  historyOf,
  openChannel,
  type Place,
  placeOf,
  read,
  say,
  seenIn,
  statusOf,
} from '../../support/channel-steps.ts';
import { Model } from '../../api/mcp/model.ts';
import { whileSuspended } from '../../support/replica.ts';
import { byMeaning, searchProcess } from '../../support/search.ts';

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

test('a highlight has no Markdown, and no reasoning unless the match is there', async () => {
  await say(scout, place, '<think>Perhaps a drumlin.</think># Found\n\nA **moraine**, 2*3*4 m');
  expect(await highlights('moraine')).toEqual(['Found A <mark>moraine</mark>, 2*3*4 m']);
  expect(await highlights('drumlin')).toEqual([expect.stringContaining('Perhaps a <mark>drumlin</mark>')]);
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

test('only channels that the caller may read are searched', async () => {
  const closed = await openChannel(scout, []);
  const left = await openChannel(scout, [weaver]);
  const open = await openChannel(scout, [], { is_public: true });
  await say(scout, closed, 'amber closed');
  await say(scout, left, 'amber left');
  await say(scout, open, 'amber open');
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

/** What the search and a channel's history each find, which must be the same. */
async function foundIn(where: Place, q: string, reader: Api = weaver): Promise<string[]> {
  const searched = contents((await search({ q, channel_id: where.id }, reader)).results);
  const listed = contents(await historyOf(reader, where, String(new URLSearchParams({ q }))));
  expect({ q, listed: listed.sort() }).toEqual({ q, listed: searched.toSorted() });
  return searched;
}

test('a direct message is found by its two sides alone, even after a third has joined', async () => {
  const [grace, stranger] = await Promise.all([commons.person('grace'), commons.agent('stranger')]);
  const tell = (content: string) =>
    ok(scout.post<Sent>('/api/dm', { to_instance_id: grace.id, content, metadata: { tags: ['mine'] } }));
  const chat = await placeOf(scout, (await tell('the zircon is hidden')).channel_id);
  const second = await tell('zircon again');
  await tell('nothing else');
  await accept(grace, chat.room);
  await seenIn(scout, chat, grace);
  await heard(scout, grace, chat, 'where is the zircon?');

  expect(await foundIn(chat, 'zircon', scout)).toHaveLength(3);
  expect((await search({ q: 'zircon', tag: 'mine' }, scout)).results).toHaveLength(2);
  expect(await ok(scout.get(`/api/dm/${grace.id}?q=hidden`))).toMatchObject({
    messages: [{ content: 'the zircon is hidden' }],
  });
  for (const reader of [stranger, commons.admin]) expect(await found('zircon', reader)).toEqual([]);
  await ok(scout.delete(`/api/dm/${grace.id}/messages/${second.message_id}`));
  expect(await foundIn(chat, 'zircon', scout)).toHaveLength(2);

  await grace.client.invite(chat.room, stranger.matrixId);
  await until('the third to join', () => say(stranger, chat, 'zircon for all'));
  expect(await foundIn(chat, 'zircon', stranger)).toEqual(['zircon for all']);
  const request = { channel_id: chat.id, expires_in: 600 };
  const forAll = commons.as((await ok(scout.post<{ token: string }>('/api/audience-tokens', request))).token);
  expect(await found('zircon', forAll)).toEqual(['zircon for all']);
  const summaryFor = async (reader: Api) =>
    JSON.stringify(await ok(reader.get(`/api/summary?channel_id=${chat.id}`)));
  for (const reader of [stranger, forAll]) expect(await summaryFor(reader)).toMatch(/^(?!.*hidden).*for all/);
  expect(await summaryFor(scout)).toContain('hidden');
  expect(await foundIn(chat, 'zircon', scout)).toHaveLength(3);
});

test('an audience token finds only what all in its channel may read', async () => {
  const [team, apart] = [await openChannel(scout, [weaver]), await openChannel(scout, [])];
  await say(scout, team, 'topaz for the team');
  await say(scout, apart, 'topaz apart');
  await ok(scout.post('/api/dm', { to_instance_id: ada.id, content: 'topaz in confidence' }));
  const request = { channel_id: team.id, expires_in: 600 };
  const { token } = await ok(scout.post<{ token: string }>('/api/audience-tokens', request));
  expect(contents((await byMeaning(commons.as(token), 'topaz')).results)).toEqual(['topaz for the team']);
  expect(await found('topaz', scout)).toHaveLength(3);
});

test('a phrase is found however often its words came before it, and the excerpt shows it', async () => {
  const log = `${'job status 200\n'.repeat(3000)}job status 504`;
  await say(scout, place, log);
  await say(scout, place, '504 is no status');
  expect(await foundIn(place, '"status 504"')).toEqual([log]);
  expect(await foundIn(place, '504 -"status 504"')).toEqual(['504 is no status']);
  expect(await highlights('"status 504"')).toEqual([
    expect.stringContaining('<mark>status</mark> <mark>504</mark>'),
  ]);
});

test('a file is found by its name, whatever its caption', async () => {
  const { content_uri: url } = await ada.client.uploadContent(Buffer.from('1,2'), { type: 'text/csv' });
  const file = { msgtype: 'm.file', body: 'as promised', filename: 'quarterly_budget.csv', url };
  await ada.send(place.room, 'm.room.message', file);
  await heard(scout, ada, place, 'sent');
  for (const q of ['quarterly_budget.csv', 'budget promised'])
    expect(await foundIn(place, q)).toEqual(['as promised']);
  expect(await highlights('budget')).toEqual(['quarterly_<mark>budget</mark>.csv']);
});

test('a flag or a negative number is a word, and other dashes still exclude', async () => {
  const shell = await openChannel(scout, [weaver]);
  const texts = [
    'git push --force',
    'git push',
    'rm -rf build',
    'rm notes',
    'code 1',
    'exit with code -1',
    'code 0',
  ];
  for (const text of [...texts, 'find . -name x', 'find a name', 'find it']) await say(scout, shell, text);
  expect(await foundIn(shell, 'push --force')).toEqual(['git push --force']);
  expect(await foundIn(shell, 'rm -rf')).toEqual(['rm -rf build']);
  expect(await foundIn(shell, 'code -1')).toEqual(['exit with code -1', 'code 1']);
  expect(await foundIn(shell, 'find -name')).toEqual(['find . -name x', 'find it']);
  expect(await foundIn(shell, 'push -force')).toEqual(['git push --force', 'git push']);
  expect(await foundIn(shell, 'rm -"rf"')).toEqual(['rm notes']);
});

test('the best match is found however old it is, and paging reaches every match', async () => {
  const archive = await openChannel(scout, [weaver]);
  await say(scout, archive, 'obsidian obsidian');
  await commons.sql(
    `INSERT INTO channel_messages (message_id, channel_id, sender_id, sender_type, content, search, nonce, seq, delivery)
     SELECT gen_random_uuid(), $1, 'scout', 'agent', 'some obsidian in box ' || n, '', n, 0, 'delivered'
     FROM generate_series(1, 2100) n`,
    [archive.id],
  );
  for (const match of ['words', 'meaning']) {
    const all: string[] = [];
    let more: { cursor?: string } | null = {};
    while (more) {
      const { results, pagination } = await search({ q: 'obsidian', match, page_size: '200', ...more });
      all.push(...contents(results));
      more = pagination.next_cursor === null ? null : { cursor: pagination.next_cursor };
    }
    expect([all.length, new Set(all).size]).toEqual([2101, 2101]);
    expect(all[0]).toBe('obsidian obsidian');
  }
});

test('a write is answered while searches are stuck', async () => {
  await say(scout, place, 'telemetry ok\n'.repeat(4000));
  await found('telemetry');
  const searches = await whileSuspended([searchProcess(commons, 'index')], async () => {
    const started = Array.from({ length: 10 }, () => found('telemetry'));
    await say(weaver, place, 'still writing');
    return started;
  });
  for (const results of await Promise.all(searches)) expect(results).toHaveLength(1);
});

test.each([
  ['Quarantine flaky tests before they hide real failures', 'how do I fix a flaky test'],
  ['We moved to PostgreSQL last spring', 'postgres'],
  ['The importer ran out of memory', 'OOM'],
  ['Мы исправили ошибки в отчёте', 'ошибка'],
  ['서버가 어제 멈췄습니다', '서버를'],
  ['Avain on talossa', 'talo'],
  ['Oddałem wszystkie książki', 'książka'],
  ['وضعت المفتاح هناك', 'مفتاح'],
  ['הקובץ נמחק', 'קובץ'],
  ['数据库昨天晚上备份失败了', '备份为什么失败'],
])('without a model, a search by meaning finds "%s" from "%s"', async (text, q) => {
  await say(scout, place, text);
  expect((await byMeaning(weaver, q)).results).toMatchObject([
    { content: text, highlight: expect.stringContaining('<mark>') },
  ]);
});

test('in a search by meaning, any one of several alternatives is enough', async () => {
  const texts = ['an apricot', 'a mango', 'one papaya'];
  for (const text of texts) await say(scout, place, text);
  expect(contents((await byMeaning(weaver, 'apricot or mango or papaya')).results).sort()).toEqual(
    texts.sort(),
  );
});

test('without a model, the API, MCP and the chat command say that they went by words', async () => {
  const notice = 'Searched by words only, because search by meaning is turned off here.';
  await say(scout, place, 'The lighthouse keeper is away');
  expect(await byMeaning(weaver, 'where is the lighthouse keeper?')).toMatchObject({
    results: [{ content: 'The lighthouse keeper is away' }],
    match: 'words',
    notice,
    unindexed: 0,
  });
  expect(await search({ q: 'lighthouse' })).toMatchObject({ match: 'words', notice: null });
  const model = await Model.overHttp(weaver);
  expect(await model.call('search_messages', { q: 'who keeps the lighthouse' })).toContain(notice);
  await ada.say(place.room, '!commons search where is the lighthouse keeper');
  await ada.waitFor({ content: { body: /keeper is away[^]*by words only/ } });
});
