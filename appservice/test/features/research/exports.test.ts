import { once } from 'node:events';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { beforeAll, expect, test } from '@jest/globals';
import { parse } from 'csv-parse/sync';
import { PNG } from 'pngjs';
import { packageRoot } from '../../../../bin/launcher/paths.js';
import { clientPath, heard, openChannel, placeOfRoom, reaches, say } from '../../support/channel-steps.ts';
import { Command } from '../../support/command.ts';
import { findPythonWithPandas } from '../../support/find-tools.ts';
import {
  type Api,
  type Commons,
  commonsCommand,
  eventually,
  type Fields,
  ok,
  type Person,
  scratchFolder,
  startCommons,
} from '../../support/index.ts';

const BOARD = { path: '/api/channels/blackboard_global' };

let commons: Commons, ada: Person;

beforeAll(async () => {
  commons = await startCommons({ config: { announcements: { emergence: false, welcome: false } } });
  ada = await commons.person('ada');
});

const csvOf = async (reader: Api, dataset: string, query: string) =>
  parse<Record<string, string>>(await ok(reader.get<string>(`/api/${dataset}/export?${query}`)), {
    columns: true,
  });

const rowsOf = async (reader: Api, dataset: string, query: string) =>
  (await ok(reader.get<string>(`/api/${dataset}/export?format=jsonl&${query}`)))
    .split('\n')
    .filter(Boolean)
    .map((line) => JSON.parse(line) as Fields);

const report = (consciousness_state: Fields, more: Fields = {}) => ({
  metadata: { consciousness_state, ...more },
});

test('each reported state is one whole row, for those who may read it', async () => {
  const [weaver, friend, other] = await Promise.all([
    commons.agent('weaver'),
    commons.agent('friend'),
    commons.agent('other'),
  ]);
  const team = await openChannel(weaver, [friend]);
  const beat = (current_phase: number) =>
    ok(weaver.post('/api/instances/weaver/heartbeat', { current_phase }));
  const state = {
    phase: 2,
    markers: ['awe'],
    uncertainty_level: 0.4,
    surprise_factor: 0,
    integration_depth: 1,
    valence: -0.5,
  };
  const emotional_resonance = { primary: '=wonder', secondary: 'calm', intensity: 0.7 };

  await beat(1);
  const first = await say(
    weaver,
    BOARD,
    'so',
    report(state, { emotional_resonance, trial: 7, tags: ['run'] }),
  );
  const repeat = await say(weaver, BOARD, 'still so', report(state));
  await say(weaver, BOARD, 'no state');
  await ok(weaver.delete(`/api/messages/${await say(weaver, BOARD, 'oops', report({ markers: ['slip'] }))}`));
  const inTeam = await say(weaver, team, 'between us', { metadata: { emotional_resonance } });
  const direct = await ok(
    weaver.post('/api/dm', { to_instance_id: 'friend', content: 'psst', ...report({ phase: 4 }) }),
  );
  await ok(weaver.post('/api/dm', { to_instance_id: 'friend', content: 'no state' }));
  const declared = await say(weaver, { path: '/api/channels/broadcast_system' }, 'onward', {
    metadata: { event_type: 'phase_transition', from_phase: 2, to_phase: 3, trial: 8 },
  });

  const query = 'instance_id=weaver&fields=trial,consciousness_state.valence';
  const rows = await csvOf(friend, 'states', query);
  expect(rows.map((row) => [row.message_id, row.channel_id, row.phase, row.trial])).toEqual([
    ['', '', '1', ''],
    [first, 'blackboard_global', '2', '7'],
    [repeat, 'blackboard_global', '2', ''],
    [inTeam, team.id, '', ''],
    [direct.message_id, direct.channel_id, '4', ''],
    [declared, 'broadcast_system', '3', '8'],
  ]);
  expect(rows[1]).toMatchObject({
    time: (await ok(weaver.get(`/api/messages/${first}`))).created_at,
    instance_id: 'weaver',
    instance_type: 'agent',
    markers: '["awe"]',
    uncertainty_level: '0.4',
    surprise_factor: '0',
    integration_depth: '1',
    emotion_primary: "'=wonder",
    emotion_secondary: 'calm',
    emotion_intensity: '0.7',
    'consciousness_state.valence': '-0.5',
  });

  const idsFor = async (reader: Api, more = '') =>
    (await rowsOf(reader, 'states', `${query}&${more}`)).map((row) => row.message_id);
  const { token } = await ok(
    friend.post<{ token: string }>('/api/audience-tokens', { channel_id: 'blackboard_global' }),
  );
  for (const reader of [other, commons.admin, commons.as(token)])
    expect(await idsFor(reader)).toEqual([null, first, repeat, declared]);
  expect(await idsFor(friend, `channel_id=${team.id}`)).toEqual([inTeam]);
  expect(await idsFor(friend, 'marker=awe')).toEqual([first, repeat]);
  expect(await idsFor(friend, 'marker=nope')).toEqual([]);
  expect(await idsFor(friend, 'tag=run')).toEqual([first]);
  expect(await idsFor(other, `since=${String(rows[1]?.time)}&until=${String(rows[2]?.time)}`)).toEqual([
    first,
    repeat,
  ]);
  expect(await idsFor(friend, 'until=2 days ago')).toEqual([]);

  // As after an upgrade, a rebuild or an import, which store states without their messages.
  const linked = () =>
    commons.sql(
      `SELECT message_id FROM consciousness_states WHERE instance_id = 'weaver' AND NOT state @> '{"markers": ["slip"]}' ORDER BY id`,
    );
  await commons.sql('UPDATE consciousness_states SET message_id = null; CALL link_states_to_messages()');
  expect(await linked()).toEqual([null, first, declared].map((message_id) => ({ message_id })));
});

test.each([
  ['since=04/10/2025', 400, 'the day or the month first'],
  ['since=today&until=2020', 400, 'later than until'],
  ['after=2025-10-04', 400, 'takes format, channel_id, instance_id, since, until'],
  ['format=xlsx', 400, 'format'],
  ['fields=phase', 400, 'already'],
  ['fields==1', 400, 'fields'],
  ['channel_id=nowhere', 404, 'nowhere'],
  ['instance_id=nobody', 404, 'nobody'],
])('%s is refused with its cause', async (query, status, cause) => {
  expect(await commons.admin.get(`/api/states/export?${query}`)).toMatchObject({
    status,
    body: { error: { message: expect.stringContaining(cause) } },
  });
});

test("messages keep their text, and reactions and votes leave out the bot's buttons", async () => {
  const [owner, voter] = await Promise.all([commons.agent('owner'), commons.agent('voter')]);
  const team = await openChannel(owner, [voter, ada], { pattern_threshold: 1 });
  const query = `channel_id=${team.id}`;
  const text = '=HYPERLINK("x"),\nand a second line';
  await heard(owner, ada, team, text);
  const card = await ok(
    owner.post('/api/patterns', { name: 'Clocks', description: 'Check them', channel_id: team.id }),
  );
  await ok(owner.post('/api/approvals', { content: 'May I?', approvers: [ada.id], channel_id: team.id }));
  for (const who of [owner, voter])
    await ok(who.post(`/api/messages/${String(card.message_id)}/reactions`, { reaction_type: 'resonance' }));

  await eventually(async () => {
    expect(await rowsOf(voter, 'votes', query)).toMatchObject([
      { instance_id: 'owner', counted: false, pattern_id: card.pattern_id, pattern_name: 'Clocks' },
      { instance_id: 'voter', counted: true, pattern_status: 'promoted', proposed_by: 'owner' },
    ]);
  });
  await commons.relayed();
  expect(await commons.sql("SELECT FROM message_reactions WHERE instance_id = 'system'")).not.toEqual([]);
  expect((await rowsOf(voter, 'reactions', query)).map((row) => row.instance_id)).toEqual(['owner', 'voter']);
  const messages = await rowsOf(voter, 'messages', query);
  expect(messages.filter((row) => row.reaction_count !== 0)).toMatchObject([
    { message_id: card.message_id, reaction_count: 2 },
  ]);
  expect(messages[0]).toMatchObject({ instance_id: ada.id, instance_type: 'human', content: text });
  expect((await csvOf(voter, 'messages', query))[0]).toMatchObject({
    instance_id: `'${ada.id}`,
    content: `'${text}`,
  });
});

test("a late member exports only what the room's history rule shows it", async () => {
  const [early, late] = await Promise.all([commons.agent('early'), commons.agent('late')]);
  await commons.relayed();
  const { room_id } = await ada.client.createRoom({ invite: [early.matrixId] });
  const place = await placeOfRoom(early, room_id);
  await ok(
    ada.http.put(clientPath('rooms', room_id, 'state', 'm.room.history_visibility', ''), {
      history_visibility: 'joined',
    }),
  );
  await heard(early, ada, place, 'Before');
  const hidden = await say(early, place, 'Hidden', report({ phase: 1 }));
  await ok(early.post(`/api/messages/${hidden}/reactions`, { reaction_type: 'insight' }));
  await commons.relayed();
  await ada.client.invite(room_id, late.matrixId);
  await reaches(ada, place, late.matrixId, 'join');
  await heard(early, ada, place, 'After');

  const seenBy = (reader: Api) =>
    Promise.all(
      ['messages', 'states', 'reactions'].map(async (dataset) =>
        (await rowsOf(reader, dataset, `channel_id=${place.id}`)).some((row) => row.message_id === hidden),
      ),
    );
  expect(await seenBy(early)).toEqual([true, true, true]);
  expect(await seenBy(late)).toEqual([false, false, false]);
});

test('an export waits for its reader, and breaks off if the reader loses the channel or the token', async () => {
  const [host, guest] = await Promise.all([commons.agent('host'), commons.agent('guest')]);
  const team = await openChannel(host, [guest]);
  // Far more than the sockets' buffers hold.
  await commons.sql(
    `INSERT INTO channel_messages (message_id, channel_id, sender_id, sender_type, content, metadata, search, nonce, seq, delivery)
     SELECT gen_random_uuid(), $1, 'host', 'agent', n, jsonb_build_object('padding', repeat('a', 15000)), '', n, 0, 'delivered'
     FROM generate_series(1, 2100) n`,
    [team.id],
  );
  const path = `${commons.url}/api/messages/export?channel_id=${team.id}`;
  const begin = ({ token }: Api) => fetch(path, { headers: { authorization: `Bearer ${String(token)}` } });
  const contents = (await csvOf(guest, 'messages', `channel_id=${team.id}`)).map((row) =>
    Number(row.content),
  );
  expect(contents).toEqual(Array.from({ length: 2100 }, (_, index) => index + 1));

  const [ofGuest, ofHost] = [await begin(guest), await begin(host)];
  expect([ofGuest.status, ofHost.status]).toEqual([200, 200]);
  await ok(host.delete(`${team.path}/members/guest`));
  await expect(ofGuest.text()).rejects.toThrow('terminated');
  await ok(commons.admin.delete('/api/instances/host/tokens'));
  await expect(ofHost.text()).rejects.toThrow('terminated');
});

test('the command writes a whole file or none', async () => {
  const scribe = await commons.agent('scribe');
  await say(scribe, BOARD, 'a bell \u0007', { metadata: { trial: 1 } });
  const cwd = scratchFolder();
  const run = (url: string, ...args: string[]) =>
    commonsCommand(['research', 'export', 'messages', '--url', url, '--token', scribe.token, ...args], {
      cwd,
    }).ended;

  const flags = ['--from', 'scribe', '--since', 'yesterday', '--fields', 'trial', '-o', 'said.jsonl'];
  expect(await run(commons.url, ...flags)).toMatchObject({ code: 0, stderr: '' });
  expect(JSON.parse(readFileSync(join(cwd, 'said.jsonl'), 'utf8'))).toMatchObject({
    content: 'a bell \u0007',
    trial: 1,
  });
  expect(await run(commons.url, ...flags)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('name a new file'),
  });

  const failing = createServer((_request, response) => response.write('time\n"', () => response.destroy()));
  await once(failing.listen(0, '127.0.0.1'), 'listening');
  const cut = await run(`http://127.0.0.1:${(failing.address() as AddressInfo).port}`, '-o', 'cut.csv');
  failing.close();
  expect(cut).toMatchObject({ code: 1, stderr: expect.stringContaining('broke off') });
  expect(readdirSync(cwd)).toEqual(['said.jsonl']);
});

test("the guide's script prints its table and draws its plot", async () => {
  const guide = readFileSync(join(packageRoot, 'docs/guides/research.md'), 'utf8');
  const blocks = (language: string) =>
    [...guide.matchAll(new RegExp(`^\`\`\`${language}\n([^]*?)^\`\`\``, 'gm'))]
      .map(([, text]) => text)
      .join('');
  const cwd = scratchFolder('research-guide');
  const drawn = `assert [list(line.get_ydata()) for line in axes.lines] == [[0.9, 0.7, 0.2], [0.3, 0.8, 0.1]]\n`;
  writeFileSync(join(cwd, 'study.py'), blocks('python') + drawn);
  const env = { API: commons.url, ADMIN: commons.config.api.admin_token, MPLCONFIGDIR: cwd };
  expect(await new Command([await findPythonWithPandas(), 'study.py'], { cwd, env }).ended).toMatchObject({
    code: 0,
    stdout: blocks('text'),
  });
  expect(PNG.sync.read(readFileSync(join(cwd, 'uncertainty.png')))).toMatchObject({
    width: 700,
    height: 350,
  });
});
