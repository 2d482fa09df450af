import { readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, beforeEach, expect, test } from '@jest/globals';
import type { ChannelView, MessageView } from '../../../src/domain/schemas/views.ts';
import { FEATURES } from '../../../src/features/index.ts';
import type { PatternView } from '../../../src/features/patterns/schemas.ts';
import type { ErasureView } from '../../../src/features/privacy/schemas.ts';
import type { PersonalData } from '../../../src/features/privacy/sections.ts';
import { homeAt } from '../../../src/stack/home.ts';
import { writeServiceConfig } from '../../../src/stack/service.ts';
import { enter } from '../../support/agent-steps.ts';
import { dumpOf } from '../../support/alone.ts';
import {
  type Agent,
  type Commons,
  commonsCommand,
  emptyDatabase,
  eventually,
  ok,
  onTestEnd,
  type Person,
  type RoomEvent,
  scratchFolder,
  startCommons,
  until,
} from '../../support/index.ts';
import { say } from '../../support/message-steps.ts';
import { signIn } from '../../support/sign-in.ts';
import { bringInto, mediaStatus } from './steps.ts';

const BOARD = 'blackboard_global';
const NAME = 'Zebulon Quill';

let commons: Commons;
let scout: Agent;
let sage: Agent;
let ada: Person;

beforeAll(async () => {
  commons = await startCommons({
    faults: true,
    config: {
      retention: { sweep_seconds: 0.3, audit_hours: 24 },
      patterns: { threshold: 2 },
      announcements: { emergence: false, welcome: false },
    },
  });
  [scout, sage, ada] = await Promise.all([
    commons.agent('scout'),
    commons.agent('sage'),
    commons.person('ada'),
  ]);
  await enter(commons, ada, BOARD);
});

beforeEach(() => {
  commons.restoreAfterTest();
});

const history = async (channel: string, reader = scout) =>
  (await ok(reader.get<{ messages: MessageView[] }>(`/api/channels/${channel}/messages?page_size=200`)))
    .messages;
const texts = async (channel: string) => (await history(channel)).map((one) => one.content).reverse();
const channelView = (channel: string) => ok(scout.get<ChannelView>(`/api/channels/${channel}`));
const mirrored = (channel: string, content: string) =>
  until(`"${content}" in the mirror`, async () =>
    (await history(channel)).find((one) => one.content === content),
  );
async function erase(id: string): Promise<void> {
  const erasure = `/api/instances/${id}/erasure`;
  await ok(commons.admin.post(erasure));
  await until(
    'the erasure',
    async () => (await ok(commons.admin.get<ErasureView>(erasure))).stage === 'done',
  );
}

async function upload(person: Person, text: string): Promise<string> {
  const path = '/_matrix/media/v3/upload';
  return (
    await ok(
      person.http.post<{ content_uri: string }>(path, Buffer.from(text), { 'content-type': 'text/plain' }),
    )
  ).content_uri;
}

test("a person's data is exported, and then erased so that a rebuild does not bring it back", async () => {
  const board = await ada.join(commons.alias(BOARD));
  const zeb = await commons.person('zeb');
  await zeb.client.setDisplayName('Former Quill');
  await zeb.join(commons.alias(BOARD));
  await until('zeb to be known', () =>
    ok(commons.admin.patch(`/api/channels/${BOARD}/members/${zeb.id}`, { role: 'moderator' })),
  );
  await commons.relayed();
  for (const order of ['pause sage here', 'resume sage here']) {
    const event_id = await zeb.say(board, `!commons ${order}`);
    await ada.waitFor({ content: { 'm.relates_to': { 'm.in_reply_to': { event_id } } } });
  }
  const asZeb = await signIn(commons, zeb);
  for (const order of ['pause', 'resume'])
    await ok(asZeb.post(`/api/${order}`, { channel_id: BOARD, instance_id: 'sage' }));
  await until('the notices', async () =>
    (await texts(BOARD)).some((text) => text.includes('Former Quill** has resumed')),
  );
  await zeb.client.setDisplayName(NAME);
  await until('the new name', async () => (await history(BOARD)).some((one) => one.sender_name === NAME));

  const said = await zeb.say(board, 'quillish draft');
  const edit = { msgtype: 'm.text', body: 'quillish edit' };
  await zeb.send(board, 'm.room.message', {
    ...edit,
    'm.new_content': edit,
    'm.relates_to': { rel_type: 'm.replace', event_id: said },
  });
  const file = await upload(zeb, 'a diary');
  await zeb.send(board, 'm.room.message', { msgtype: 'm.file', body: 'quillish.txt', url: file });
  await zeb.send(board, 'org.example.unmirrored', { note: 'quillish note' });
  await zeb.react(board, await ada.say(board, 'ada stays'), 'quillish key');

  const propose = (name: string, description: string) =>
    zeb.send(board, 'org.consciousness_commons.pattern.proposal', { name, description });
  await propose('Quillish open', 'quillish wording');
  await propose('Shared', 'For the library');
  await ok(scout.post('/api/patterns', { name: 'Backed', description: 'By an agent' }));
  const patterns = async () => (await ok(scout.get<{ patterns: PatternView[] }>('/api/patterns'))).patterns;
  const named = (name: string) =>
    until(name, async () => (await patterns()).find((one) => one.name === name));
  const vote = async (voter: Agent, name: string) =>
    ok(
      voter.post(`/api/messages/${(await named(name)).message_id}/reactions`, { reaction_type: 'resonance' }),
    );
  await Promise.all([vote(scout, 'Shared'), vote(sage, 'Shared'), vote(sage, 'Backed')]);
  await commons.relayed();
  const card = await ok(scout.get<MessageView>(`/api/messages/${(await named('Backed')).message_id}`));
  await zeb.react(board, String(card.event_id), '🌀');
  await until('the promotion', async () => (await named('Backed')).status === 'promoted');

  const direct = await bringInto(zeb, scout, { is_direct: true });
  await zeb.react(direct.room, await zeb.say(direct.room, 'quillish secret'), 'quillish\u202Enod');
  await say(scout, direct.channel, 'scout stays');
  // In a room that they have left, only Synapse itself can redact for them, and it leaves reactions.
  const left = await bringInto(zeb, scout);
  await zeb.react(left.room, await zeb.say(left.room, 'quillish farewell'), '👋');
  await mirrored(left.channel, 'quillish farewell');
  await zeb.client.leave(left.room);
  await commons.relayed();

  const channelNames = async () =>
    (await Promise.all([direct, left].map((one) => channelView(one.channel)))).map((one) => one.name);
  const inMatrix = async () => {
    const rooms = [board, direct.room, left.room].map((room) =>
      ok(
        commons.bot.get(
          `/_matrix/client/v3/rooms/${encodeURIComponent(room)}/messages?dir=b&limit=1000&user_id=${scout.matrixId}`,
        ),
      ),
    );
    // An invitation keeps a copy of the state that came with it, and Synapse caches an event's predecessor.
    return JSON.stringify(await Promise.all(rooms), (key, value: unknown) =>
      ['invite_room_state', 'prev_content'].includes(key) ? null : value,
    );
  };
  expect(await channelNames()).toEqual([`${NAME} and scout`, `${NAME}'s room`]);
  expect(await inMatrix()).toContain(`resonance of sage and ${NAME}`);

  const target = ['--url', commons.url, '--token', commons.config.api.admin_token];
  const output = join(scratchFolder(), 'zeb.json');
  expect(await commonsCommand(['data', 'export', zeb.id, '-o', output, ...target]).ended).toMatchObject({
    code: 0,
  });
  expect(statSync(output).mode & 0o777).toBe(0o600);
  const exported = await ok(
    commons.admin.get<PersonalData<typeof FEATURES>>(`/api/instances/${zeb.id}/export`),
  );
  expect(readFileSync(output, 'utf8')).toContain('quillish\\u202enod');
  expect(JSON.parse(readFileSync(output, 'utf8'))).toMatchObject({ messages: exported.messages });
  expect(exported.messages.slice(2)).toMatchObject([
    { content: 'quillish edit' },
    { attachment: { mxc: file } },
    { content: 'quillish secret' },
    { content: 'quillish farewell' },
  ]);
  expect(exported).toMatchObject({
    instance: { instance_name: NAME },
    patterns: [{ description: 'quillish wording' }, { name: 'Shared' }],
  });
  expect(exported.revisions.map((one) => one.content).sort()).toEqual(['quillish draft', 'quillish edit']);
  expect(exported.reactions).toHaveLength(4);
  expect(JSON.stringify(exported)).not.toContain('stays');

  const erasure = `/api/instances/${zeb.id}/erasure`;
  const refusals = [
    scout.get(`/api/instances/${zeb.id}/export`),
    scout.post(erasure),
    scout.post('/api/instances/scout/erasure'),
  ];
  expect((await Promise.all(refusals)).map((one) => one.status)).toEqual([403, 403, 403]);
  expect((await commonsCommand(['data', 'erase', zeb.id, ...target]).ended).stderr).toContain(
    '--yes goes ahead',
  );
  expect((await commons.admin.get(erasure)).status).toBe(404);

  // The lanes go on while it waits for Synapse, and it survives a crash.
  const held = commons.toSynapse.hold(/PUT .*\/redact\/.*\/erase\./);
  await ok(commons.admin.post(erasure));
  await held.struck();
  expect(await ok(commons.admin.get(erasure))).toMatchObject({ stage: 'matrix' });
  await say(scout, BOARD, 'meanwhile');
  await commons.relayed();
  await commons.service.kill();
  held.lift();
  await commons.service.start();
  const done = await until('the erasure', async () => {
    const now = await ok(commons.admin.get<ErasureView>(erasure));
    return now.stage === 'done' && now;
  });
  expect(done.kept).toEqual([{ room_id: left.room, events: 1 }]);
  await commons.relayed();

  async function expectErased(): Promise<void> {
    await eventually(async () => {
      expect((await dumpOf(commons.config.database.url)).match(/.{0,80}quill.{0,40}/gi)).toBeNull();
    });
    expect(await texts(BOARD)).toEqual(expect.arrayContaining(['ada stays', 'meanwhile']));
    expect(await texts(direct.channel)).toEqual(['scout stays']);
    expect(await channelNames()).toEqual(['zeb and scout', "zeb's room"]);
    expect(await named('Shared')).toMatchObject({
      status: 'promoted',
      proposed_by: 'system',
      voters: { length: 2 },
    });
    expect(await named('Backed')).toMatchObject({ status: 'promoted', voters: ['sage', 'system'] });
    const {
      messages,
      revisions,
      patterns: proposed,
    } = await ok(commons.admin.get<PersonalData<typeof FEATURES>>(`/api/instances/${zeb.id}/export`));
    expect([messages, revisions, proposed]).toEqual([[], [], []]);
  }
  await expectErased();
  expect((await inMatrix()).match(/.{0,200}quill.{0,40}/gi)).toBeNull();
  expect(await mediaStatus(commons, file)).toBe(404);

  const again = await commonsCommand(['data', 'erase', zeb.id, '--yes', ...target]).ended;
  expect(again).toMatchObject({ code: 1, stdout: expect.stringContaining(`${left.room} keeps 1`) });

  await commons.relayed();
  await commons.service.stop();
  commons.configure({ database: { url: await emptyDatabase() } });
  const home = homeAt(commons.folder);
  writeServiceConfig(home, commons.config);
  expect(await commonsCommand(['rebuild', '--config', home.serviceConfig]).ended).toMatchObject({ code: 0 });
  await commons.service.start();
  // The rebuilt database knows no token. The other tests get the first one back.
  const original = scout;
  onTestEnd(() => (scout = original));
  scout = await commons.agent('scout');
  await expectErased();
});

test("an agent's record is erased by the admin, also what is still on its way", async () => {
  const parrot = await commons.agent('parrot', {
    instance_name: 'Polly Plume',
    metadata: { owner: 'plume inc' },
  });
  await ok(
    parrot.post(`/api/channels/${BOARD}/messages`, {
      content: 'plumage',
      metadata: { consciousness_state: { markers: ['plumed'] } },
    }),
  );
  await commons.relayed();
  const held = commons.toSynapse.holdAnswer(({ body }) => body.includes('plume in flight'));
  await say(parrot, BOARD, 'plume in flight');
  await held.struck();
  // Once the new profile has been read, Synapse has cached the old one beside it.
  const redactions = commons.toSynapse.hold(/PUT .*\/redact\/.*\/erase\./);
  const erased = erase('parrot');
  await redactions.struck();
  held.lift();
  await commons.relayed();
  const room = String((await channelView(BOARD)).room_id);
  const served = async () =>
    JSON.stringify(await ok(commons.bot.get(`/_matrix/client/v3/rooms/${room}/messages?dir=b&limit=1000`)));
  expect(await served()).toMatch(/"prev_content":\{.{0,100}Polly Plume/);
  redactions.lift();
  await erased;
  await commons.relayed();

  expect((await served()).match(/.{0,200}plum.{0,40}/gi)).toBeNull();
  expect(await dumpOf(commons.config.database.url)).not.toMatch(/plume|plumage/i);
  expect(await ok(parrot.get('/api/me'))).toMatchObject({ instance_name: 'parrot' });
});

test.each(['before', 'after'])(
  "an erasure reaches a pattern's unanswered event, with the echo %s it",
  async (when) => {
    const [wren, finch] = await Promise.all([commons.agent(`wren_${when}`), commons.agent(`finch_${when}`)]);
    const proposal = { name: `Told ${when}`, description: 'Written again' };
    const { pattern_id, message_id } = await ok(scout.post<PatternView>('/api/patterns', proposal));
    const board = await ada.join(commons.alias(BOARD));

    // The pattern changes before the retry, so Synapse keeps both events, and only the second is confirmed.
    const writing = /^PUT .*\/state\/org\.consciousness_commons\.pattern\//;
    const echoes = commons.toService.hold(/transactions/);
    const lost = commons.toSynapse.dropAnswer(writing, { times: 1 });
    const retry = commons.toSynapse.cut(writing);
    for (const voter of [wren, finch])
      await ok(voter.post(`/api/messages/${message_id}/reactions`, { reaction_type: 'resonance' }));
    await lost.struck();
    await ok(commons.admin.post(`/api/patterns/${pattern_id}/retire`, { reason: 'Outgrown' }));
    await retry.struck(retry.hits.length + 2);
    retry.lift();
    await commons.relayed();
    // Synapse pushes in order, so the first one's echo is in by then.
    const echo = async () => {
      echoes.lift();
      await ada.say(board, `echo ${when}`);
      await mirrored(BOARD, `echo ${when}`);
    };
    if (when === 'before') await echo();
    const naming = async () =>
      (await ada.history(board)).filter(
        ({ state_key, content }) =>
          state_key === pattern_id && JSON.stringify(content).includes(wren.matrixId),
      );
    expect(await naming()).toHaveLength(2);

    await erase(wren.id);
    if (when === 'after') await echo();
    await eventually(async () => {
      expect(await naming()).toEqual([]);
    });
  },
);

test('an erasure spares a pattern and a step of the same name, and a namesake in other channels', async () => {
  await commons.agent('echo', { instance_name: 'Echo' });
  const twin = await commons.agent('twin', { instance_name: 'Echo' });
  const proposal = { name: 'Echo', description: 'What comes back' };
  const { pattern_id } = await ok(scout.post<PatternView>('/api/patterns', proposal));
  async function claimed(agents: string[], by: Agent): Promise<string> {
    const request = { description: 'Listen', agents, steps: [{ title: 'Echo' }] };
    const task = await ok(scout.post<{ task_id: string; channel_id: string }>('/api/tasks', request));
    await ok(by.post(`/api/tasks/${task.task_id}/claim`, { step: 1 }));
    return task.channel_id;
  }
  const [shared, apart] = [await claimed(['echo', 'scout'], scout), await claimed(['twin'], twin)];
  await commons.relayed();

  await erase('echo');
  await commons.relayed();
  expect(await ok(scout.get(`/api/patterns/${pattern_id}`))).toMatchObject({
    ...proposal,
    status: 'proposed',
  });
  expect(await texts(shared)).toContain('**scout** has taken step 1, **Echo**.');
  expect(await texts(apart)).toContain('**Echo** has taken step 1, **Echo**.');
});

test("an erasure takes out a person's reasons and marks, and spares a namesake in the same room", async () => {
  const board = await ada.join(commons.alias(BOARD));
  const [one, other] = await Promise.all([commons.person('kim1'), commons.person('kim2')]);
  for (const kim of [one, other]) {
    await kim.client.setDisplayName('Kim');
    await kim.join(commons.alias(BOARD));
    await until('Kim to be known', () =>
      ok(commons.admin.patch(`/api/channels/${BOARD}/members/${kim.id}`, { role: 'moderator' })),
    );
  }
  const [asOne, asOther] = await Promise.all([signIn(commons, one), signIn(commons, other)]);
  const idler = await commons.agent('idler');
  async function promoted(name: string): Promise<PatternView> {
    const pattern = await ok(scout.post<PatternView>('/api/patterns', { name, description: 'Worth a try' }));
    for (const voter of [sage, idler])
      await ok(voter.post(`/api/messages/${pattern.message_id}/reactions`, { reaction_type: 'resonance' }));
    await until(
      'the promotion',
      async () => (await ok(scout.get(`/api/patterns/${pattern.pattern_id}`))).status === 'promoted',
    );
    return pattern;
  }
  const [marked, retired] = [await promoted('Marked'), await promoted('Outworn')];
  await ok(asOne.post(`/api/patterns/${marked.pattern_id}/mark`, { mark: 'misled' }));
  await ok(asOne.post(`/api/patterns/${retired.pattern_id}/retire`, { reason: 'heronish reason' }));
  const scope = { channel_id: BOARD, instance_id: idler.id };
  await ok(asOne.post('/api/pause', { ...scope, reason: 'heronish pause' }));
  await ok(asOne.post('/api/resume', scope));
  await ok(asOther.post('/api/pause', { ...scope, reason: 'a pause that stays' }));
  for (const [kim, command] of [
    [one, 'heronish'],
    [other, 'Kim'],
  ] as const) {
    const asked = await kim.say(board, `!commons ${command}`);
    await ada.waitFor({ content: { 'm.relates_to': { 'm.in_reply_to': { event_id: asked } } } });
  }
  await commons.relayed();
  const inMatrix = () =>
    ok(commons.bot.get<{ chunk: RoomEvent[] }>(`/_matrix/client/v3/rooms/${board}/messages?dir=b&limit=200`));
  const patternEvents = async () =>
    JSON.stringify((await inMatrix()).chunk.filter(({ state_key }) => state_key === marked.pattern_id));
  expect(await patternEvents()).toContain(one.id);

  await erase(one.id);
  await commons.relayed();
  expect(await dumpOf(commons.config.database.url)).not.toContain('heronish');
  expect((await texts(BOARD)).filter((text) => text.includes('**Kim**'))).toEqual([
    expect.stringContaining('a pause that stays'),
  ]);
  const room = JSON.stringify(await inMatrix());
  expect(room.match(/.{0,200}heronish/g)).toBeNull();
  expect(room).toContain('a pause that stays');
  expect(room).toMatch(/no command \W+Kim/i);
  expect(await patternEvents()).toContain('Worth a try');
  expect(await patternEvents()).not.toContain(one.id);
});

test('the audit log loses its entries at the age that is set', async () => {
  await say(scout, BOARD, 'audited');
  const [oldest] = await commons.sql<{ id: string }>(
    "UPDATE audit_log SET created_at = now() - interval '25 hours' WHERE id = (SELECT min(id) FROM audit_log) RETURNING id",
  );
  await until(
    'the sweep',
    async () => (await commons.sql('SELECT FROM audit_log WHERE id = $1', [oldest?.id])).length === 0,
  );
  expect(await commons.sql("SELECT FROM audit_log WHERE actor_id = 'scout'")).not.toEqual([]);
});
