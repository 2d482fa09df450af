import { execFile } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { beforeAll, expect, test } from '@jest/globals';
import { PNG } from 'pngjs';
import type { MessageView } from '../../../src/domain/schemas/views.ts';
import type { PatternView } from '../../../src/features/patterns/schemas.ts';
import { mediaStatus } from '../../features/privacy/steps.ts';
import { command, inThread, taskAbout } from '../../features/tasks/chat.ts';
import { configOf, run } from '../../operations/recovery/picture.ts';
import { take } from '../../support/agent-steps.ts';
import { dumpOf, query } from '../../support/alone.ts';
import * as steps from '../../support/channel-steps.ts';
import {
  contents,
  eventOf,
  heard,
  historyOf,
  type Place,
  read,
  say,
  shownTo,
  statusOf,
} from '../../support/channel-steps.ts';
import { findPythonWithNio } from '../../support/find-tools.ts';
import {
  type Agent,
  type Api,
  type Commons,
  commonsCommand,
  emptyDatabase,
  eventually,
  ok,
  type Person,
  scratchFolder,
  startCommons,
  until,
} from '../../support/index.ts';
import { patternOf, propose, react } from '../../support/message-steps.ts';
import { downloadEncrypted, everythingKept, fileOf, sendFile, uploadEncrypted } from './files.ts';
import { forge } from './forgery.ts';
import { inElement, knowsDevice, QUIET, textsIn } from './steps.ts';

/** Everything private has this word in it. */
const SECRET = 'quokkaquay';
const CONTROL = 'wombatwharf';

let commons: Commons;
let scout: Agent, sage: Agent, weaver: Agent, ada: Person;

beforeAll(async () => {
  commons = await startCommons({
    faults: true,
    config: {
      ...QUIET,
      people: { invite_operator_to_teams: false },
      retention: { sweep_seconds: 1 },
    },
  });
  [scout, sage, weaver, ada] = await Promise.all([
    commons.agent('scout'),
    commons.agent('sage'),
    commons.agent('weaver'),
    inElement(commons, 'ada'),
  ]);
});

const openEncrypted = (guests: (Agent | Person)[]) =>
  steps.openChannel(scout, guests, { encrypted: true, pattern_threshold: 2 });

const shown = (place: Place, body: RegExp) =>
  ada.waitFor({ room_id: place.room, encrypted: true, content: { body } });

const found = async (reader: Api, words: string) =>
  contents((await ok(reader.get<{ results: MessageView[] }>(`/api/search/messages?q=${words}`))).results);

const patternsFound = async (reader: Api, filters: string) =>
  (await ok(reader.get<{ patterns: PatternView[] }>(`/api/patterns?${filters}`))).patterns.map(
    ({ name }) => name,
  );

async function answeringIn(agent: Agent, { id }: Place): Promise<Api> {
  return commons.as(
    (await ok(agent.post<{ token: string }>('/api/audience-tokens', { channel_id: id }))).token,
  );
}

async function talk(place: Place): Promise<void> {
  const question = await heard(scout, ada, place, `@sage where is the ${SECRET} kept?`);
  expect((await take(sage, 'peek=true')).map(({ message }) => message.content)).toContain(question.content);
  const answer = await say(sage, place, `The ${SECRET} is in the shed.`, {
    parent_message_id: question.message_id,
    metadata: { tags: [SECRET] },
  });
  expect(await shownTo(ada, sage, answer)).toMatchObject({
    encrypted: true,
    content: { 'm.mentions': { user_ids: [ada.id] } },
  });
  const reply = await heard(
    scout,
    ada,
    place,
    `Which ${SECRET} shed?`,
    inThread(await eventOf(sage, answer)),
  );
  expect(reply.parent_message_id).toBe(answer);

  await ok(sage.patch(`/api/messages/${answer}`, { content: `The ${SECRET} is in the loft.` }));
  await shown(place, /^\* .*in the loft/);
  await ada.send(place.room, 'm.room.message', steps.editOf(String(reply.event_id), `Which ${SECRET} loft?`));
  await eventually(async () => {
    expect((await read(scout, reply.message_id)).content).toBe(`Which ${SECRET} loft?`);
  });

  const stream = await say(scout, place, `A ${SECRET} `, { stream: true });
  await ok(scout.post(`/api/messages/${stream}/stream`, { text: `in ${SECRET} pieces`, done: true }));
  await shown(place, /A \w+ in \w+ pieces/);

  // The largest message that is accepted has to fit once it is encrypted.
  await shownTo(ada, scout, await say(scout, place, `${SECRET} ${'x'.repeat(41_000)}`));
  expect(await statusOf(scout.post(`${place.path}/messages`, { content: 'x'.repeat(45_000) }))).toBe(413);

  // Sage is the channel's third member, and no side of a direct chat.
  await eventually(async () => {
    expect(await found(sage, 'loft')).toHaveLength(2);
  });
  expect(await found(weaver, 'loft')).toEqual([]);
  expect(await historyOf(sage, place, `q=loft&tag=${SECRET}`)).toMatchObject([{ message_id: answer }]);
  expect((await command(ada, place.room, '!commons search loft')).answer).toContain(SECRET);
}

/** Gives the address of the person's file. */
async function exchangeFiles(place: Place): Promise<string> {
  const image = Buffer.concat([PNG.sync.write(new PNG({ width: 3, height: 2 })), Buffer.from(SECRET)]);
  const sent = await sendFile(scout, place, `name=${SECRET}.png&caption=${SECRET}`, image, 'image/png');
  const { content } = await shownTo(ada, scout, sent);
  expect(content).toMatchObject({ msgtype: 'm.image', info: { w: 3, h: 2 } });
  expect(content).not.toHaveProperty('url');
  expect(await downloadEncrypted(ada, content.file)).toEqual(image);
  expect(await fileOf(sage, sent)).toEqual(image);

  const notes = Buffer.concat([Buffer.from(SECRET), randomBytes(2_500_000)]);
  const file = await uploadEncrypted(ada, notes);
  const theirs = await heard(scout, ada, place, `${SECRET}.bin`, { msgtype: 'm.file', file });
  expect((await fileOf(scout, theirs.message_id)).equals(notes)).toBe(true);

  // The hash is another file's, as if the homeserver had changed the bytes.
  const small = await uploadEncrypted(ada, Buffer.from(SECRET));
  const altered = await heard(scout, ada, place, 'small', {
    msgtype: 'm.file',
    file: { ...small, hashes: file.hashes },
  });
  await expect(fileOf(scout, altered.message_id)).rejects.toThrow('not the one that was sent');
  const long = await heard(scout, ada, place, 'long', {
    msgtype: 'm.file',
    file: { ...file, hashes: small.hashes },
  });
  await expect(fileOf(scout, long.message_id)).rejects.toThrow('terminated');
  return String(file.url);
}

async function approve(place: Place): Promise<void> {
  const request = { content: `May I move the ${SECRET}?`, approvers: [ada.id] };
  const { approval_id } = await ok(
    scout.post<{ approval_id: string }>('/api/approvals', { ...request, channel_id: place.id }),
  );
  const question = await shownTo(ada, scout, approval_id);
  expect(question.content.body).toContain('React with ✅ approve');
  await ada.react(place.room, question.event_id, '✅');
  await until(
    'the approval',
    async () => (await ok(scout.get(`/api/approvals/${approval_id}`))).status === 'approved',
  );

  const aside = await ok(
    (await answeringIn(sage, place)).post<{ channel_id: string }>('/api/approvals', request),
  );
  expect(await ok(sage.get(`/api/channels/${aside.channel_id}`))).toMatchObject({
    type: 'dm',
    encrypted: true,
  });
  await ok(sage.post('/api/dm', { to_instance_id: 'weaver', content: 'A plain chat' }));
  const passedOn = (await answeringIn(sage, place)).post('/api/dm', {
    to_instance_id: 'weaver',
    content: SECRET,
  });
  expect(await statusOf(passedOn)).toBe(403);
  const inPublic = (await answeringIn(sage, place)).post('/api/channels/blackboard_global/messages', {
    content: SECRET,
  });
  expect(await statusOf(inPublic)).toBe(403);
  const transition = {
    content: SECRET,
    metadata: { event_type: 'phase_transition', from_phase: 1, to_phase: 2 },
  };
  const declared = (await answeringIn(sage, place)).post(
    '/api/channels/broadcast_system/messages',
    transition,
  );
  expect(await statusOf(declared)).toBe(403);
}

async function work(place: Place): Promise<void> {
  await command(ada, place.room, `!commons task sage: Count the ${SECRET} stock`);
  const { task_id, channel_id, title, steps: plan } = await taskAbout(sage, `${SECRET} stock`);
  expect([title, plan[0]?.title]).toEqual([`Count the ${SECRET} stock`, `Count the ${SECRET} stock`]);
  expect(await ok(sage.get(`/api/channels/${channel_id}`))).toMatchObject({ encrypted: true });
  await ok(sage.post(`/api/tasks/${task_id}/claim`, {}));
  await ok(
    sage.post(`/api/tasks/${task_id}/steps/1/complete`, { result: `There are nine ${SECRET} crates.` }),
  );
  await shown(place, /There are nine/);
}

async function learn(place: Place): Promise<void> {
  const name = `Dry ${SECRET}`;
  const card = await propose(scout, place.id, name, { description: `Keep the ${SECRET} away from damp.` });
  expect(
    await statusOf(sage.post('/api/patterns', { channel_id: place.id, name, description: 'Again' })),
  ).toBe(409);
  await react(sage, card);
  await ada.react(place.room, (await shownTo(ada, scout, card.message_id)).event_id, '🌀');
  await shown(place, /has entered the pattern library/);
  expect(await steps.stateOf(ada, place, `${steps.NS}.pattern`, card.pattern_id)).toMatchObject({
    status: 'promoted',
    resonance_count: 2,
  });
  for (const match of ['words', 'meaning'])
    expect(await patternsFound(sage, `q=damp&match=${match}`)).toEqual([name]);
  expect(await patternsFound(sage, 'q=drought')).toEqual([]);

  // The same members, so only encryption tells these two apart.
  const [plain, encrypted] = [await steps.openChannel(scout, [sage]), await openEncrypted([sage])];
  expect(await patternsFound(await answeringIn(sage, plain), 'q=damp')).toEqual([]);
  expect(await found(await answeringIn(sage, plain), 'loft')).toEqual([]);
  expect(await patternsFound(await answeringIn(sage, encrypted), 'q=damp')).toEqual([name]);

  await steps.appoint(scout, place, ada, 'moderator');
  await ada.say(place.room, `!commons retire ${name}: the ${SECRET} is sold`);
  await shown(place, /has been retired/);
  expect(await patternOf(sage, card)).toMatchObject({ name, closed_reason: `the ${SECRET} is sold` });

  const lesson = await heard(scout, ada, place, `Label every ${SECRET} crate.`);
  await ada.react(place.room, String(lesson.event_id), '🧩');
  await shown(place, /Pattern proposal.*Label every/);
}

async function moderate(place: Place): Promise<void> {
  await command(ada, place.room, `!commons pause sage here: the ${SECRET} is wet`);
  await ok(scout.post(`${place.path}/bans`, { instance_id: 'weaver', reason: `It sold the ${SECRET}` }));
}

/** A pattern's state has no words, so a rebuild takes them from its encrypted record. */
async function rebuildElsewhere(): Promise<void> {
  expect((await run(commons, 'verify').ended).stdout).toContain('Differences: none.');
  const url = await emptyDatabase();
  const env = { COMMONS_DATABASE_URL: url };
  expect(await commonsCommand(['rebuild', '--config', configOf(commons)], { env }).ended).toMatchObject({
    code: 0,
  });
  const patterns = 'SELECT pattern_id, status, voters, name_key FROM patterns ORDER BY proposed_at';
  expect(await query(url, patterns)).toEqual(await commons.sql(patterns));
  expect((await dumpOf(url)).includes(SECRET)).toBe(false);
  const refused = "SELECT event_id FROM matrix_events WHERE kind = 'refused' ORDER BY event_id";
  expect(await query(url, refused)).toEqual(await commons.sql(refused));
}

/** Gives the places that hold a word, each with the text around its first occurrence. */
const holding = (kept: Record<string, string>, word: string) =>
  Object.entries(kept).flatMap(([place, text]) => {
    const at = text.indexOf(word);
    return at < 0 ? [] : [[place, text.slice(Math.max(0, at - 300), at + 100)]];
  });

test("a digest channel's digests are encrypted, and go when one of their messages is deleted", async () => {
  const place = await steps.openChannel(scout, [ada], { encrypted: true, matrix_mode: 'digest' });
  const id = await say(scout, place, `Digested at ${SECRET}`);
  const { event_id } = await shown(place, /\nscout: Digested at/);
  expect(JSON.stringify(await ada.rawHistory(place.room))).not.toContain(SECRET);
  await ok(scout.delete(`/api/messages/${id}`));
  await eventually(async () => {
    expect((await ada.rawHistory(place.room, { event_id })).map(({ content }) => content)).toEqual([{}]);
  });
});

test('all that a team does works in an encrypted channel, and none of its text is kept or sent in plain', async () => {
  const place = await openEncrypted([sage, ada]);
  for (const user of [commons.botId, scout.matrixId, sage.matrixId]) await knowsDevice(ada, user);
  await forge(commons, ada, scout, place);
  await talk(place);
  const mxc = await exchangeFiles(place);
  await approve(place);
  await work(place);
  await learn(place);
  await moderate(place);
  await sendFile(scout, { path: '/api/channels/blackboard_global' }, `name=${CONTROL}`, Buffer.from(CONTROL));
  await commons.relayed();

  const events = await ada.history(place.room);
  expect(events.filter(({ type }) => type === 'm.room.encrypted')).toEqual([]);
  for (const sender of [scout.matrixId, sage.matrixId, commons.botId]) {
    const event = events.findLast((one) => one.sender === sender && one.type === 'm.room.message');
    expect(await ada.shieldOf(place.room, String(event?.event_id))).toBeNull();
  }

  const kept = await everythingKept(commons);
  expect(holding(kept, SECRET)).toEqual([]);
  // The same search finds a plain channel's file wherever it is kept.
  expect(holding(kept, CONTROL).map(([where]) => where)).toEqual(
    Object.keys(kept).filter((where) => where !== 'the logs'),
  );
  expect(kept['the logs']).toContain('this replica leads');

  await rebuildElsewhere();

  const data = `/api/instances/${encodeURIComponent(ada.id)}`;
  const exported = await ok(commons.admin.get(`${data}/export`));
  expect(exported).toMatchObject({
    tasks: [{ title: `Count the ${SECRET} stock`, step_titles: [`Count the ${SECRET} stock`] }],
    patterns: [{ description: `Label every ${SECRET} crate.` }],
  });
  await ok(commons.admin.post(`${data}/erasure`, {}));
  await until('the erasure', async () => (await ok(commons.admin.get(`${data}/erasure`))).finished_at);
  await commons.relayed();
  expect((await historyOf(scout, place)).filter(({ sender_id }) => sender_id === ada.id)).toEqual([]);
  expect(await ada.history(place.room, { sender: ada.id, encrypted: true })).toEqual([]);
  expect(await mediaStatus(commons, mxc)).toBe(404);
  expect(JSON.stringify(await ok(sage.get('/api/tasks')))).not.toContain('stock');

  await ok(scout.patch(place.path, { retention_hours: 0.001 }));
  await until('every message to expire', async () => (await historyOf(scout, place)).length === 0);
});

test('what follows encryption is sealed, also where it changes what came before', async () => {
  const word = 'numbatnook';
  const place = await steps.openChannel(scout, [sage]);
  const [earlier, stream] = [
    await say(scout, place, 'A draft'),
    await say(scout, place, 'Half ', { stream: true }),
  ];
  const task = { description: 'Weigh it', agents: ['sage'], origin_message_id: earlier };
  const { task_id } = await ok(scout.post<{ task_id: string }>('/api/tasks', task));
  await commons.relayed();

  await ok(scout.patch(place.path, { encrypted: true }));
  await ok(scout.patch(`/api/messages/${earlier}`, { content: `An edited ${word}` }));
  await ok(scout.post(`/api/messages/${stream}/stream`, { text: word }));
  await ok(sage.post(`/api/tasks/${task_id}/claim`, {}));
  await ok(sage.post(`/api/tasks/${task_id}/steps/1/complete`, { result: `One ${word}` }));
  await commons.relayed();

  expect(contents(await historyOf(sage, place, `q=${word}`))).toEqual(
    expect.arrayContaining([`An edited ${word}`, `Half ${word}`]),
  );
  expect(holding(await everythingKept(commons), word)).toEqual([]);
  await ok(scout.post(`/api/messages/${stream}/stream`, { done: true }));
});

test('what an agent sends before it is known that a person has encrypted the room is replaced', async () => {
  const word = 'dunnartden';
  const place = await steps.openChannel(scout, [ada]);
  await steps.appoint(scout, place, ada, 'owner');
  const [kept, edited] = [await say(scout, place, 'In the open'), await say(scout, place, 'A draft')];
  const keptEvent = await eventOf(scout, kept);
  await commons.relayed();

  commons.restoreAfterTest();
  const pushes = commons.toService.hold(/^PUT .*\/transactions\//);
  await ada.say(place.room, 'Just before');
  await ok(
    ada.http.put(steps.clientPath('rooms', place.room, 'state', 'm.room.encryption', ''), steps.MEGOLM),
  );
  const late = await say(scout, place, `A late ${word}`);
  await ok(scout.patch(`/api/messages/${edited}`, { content: `An edited ${word}` }));
  await commons.relayed();
  const inPlain = async () => JSON.stringify(await ada.rawHistory(place.room));
  expect(await inPlain()).toMatch(new RegExp(`A late ${word}.*An edited ${word}`));
  pushes.lift();

  await shown(place, new RegExp(`An edited ${word}`));
  await commons.relayed();
  expect(await inPlain()).not.toContain(word);
  expect(await shownTo(ada, scout, late)).toMatchObject({
    encrypted: true,
    content: { body: `A late ${word}` },
  });
  expect(await eventOf(scout, kept)).toBe(keptEvent);
  await heard(scout, ada, place, 'Afterwards');
  expect(await textsIn(scout, place)).toEqual([
    'In the open',
    `An edited ${word}`,
    'Just before',
    `A late ${word}`,
    'Afterwards',
  ]);
  expect(JSON.stringify(await commons.sql('SELECT content FROM channel_messages'))).not.toContain(word);
  expect((await run(commons, 'verify').ended).stdout).toContain('Differences: none.');
});

test('a digest that leaves before it is known that a person has encrypted the room is replaced', async () => {
  const word = 'numbatnook';
  const place = await steps.openChannel(scout, [ada], { matrix_mode: 'digest' });
  await steps.appoint(scout, place, ada, 'owner');
  await commons.relayed();

  commons.restoreAfterTest();
  const pushes = commons.toService.hold(/^PUT .*\/transactions\//);
  await ok(
    ada.http.put(steps.clientPath('rooms', place.room, 'state', 'm.room.encryption', ''), steps.MEGOLM),
  );
  await say(scout, place, `A late ${word}`);
  const inPlain = async () => JSON.stringify(await ada.rawHistory(place.room)).includes(word);
  await until('the plain digest', inPlain);
  pushes.lift();

  await shown(place, new RegExp(`A late ${word}`));
  await commons.relayed();
  expect(await inPlain()).toBe(false);
  expect(JSON.stringify(await commons.sql('SELECT content FROM channel_messages'))).not.toContain(word);
});

test('an agent reads what was said in a room before it was encrypted, and nothing plain from after that', async () => {
  const { room_id: room } = await ada.client.createRoom({});
  const sayPlain = (body: string) =>
    ok(
      ada.http.put(steps.clientPath('rooms', room, 'send', 'm.room.message', body), {
        msgtype: 'm.text',
        body,
      }),
    );
  await sayPlain('Before');
  await ok(ada.http.put(steps.clientPath('rooms', room, 'state', 'm.room.encryption', ''), steps.MEGOLM));
  await sayPlain('After');
  await ada.client.invite(room, weaver.matrixId);
  await ada.waitFor({ room_id: room, content: { body: /it was not encrypted/ } });
  expect(await textsIn(weaver, await steps.placeOfRoom(weaver, room))).toEqual(['Before']);
});

test('the keys of a room that is no channel are pruned', async () => {
  const place = await openEncrypted([sage]);
  await eventOf(scout, await say(scout, place, 'Its key stays'));
  await commons.sql(
    `INSERT INTO room_keys (room_id, session_id, sender, first_index, session)
     SELECT unnest($1::text[]), 's', $2, 0, '{}'`,
    [['!old:localhost', '!new:localhost'], ada.id],
  );
  await commons.sql("UPDATE room_keys SET created_at = now() - interval '31 days' WHERE room_id = ANY ($1)", [
    ['!old:localhost', place.room],
  ]);
  const rooms = async () => (await commons.sql('SELECT room_id FROM room_keys')).map((key) => key.room_id);
  await until('the sweep', async () => !(await rooms()).includes('!old:localhost'));
  expect(await rooms()).toEqual(expect.arrayContaining([place.room, '!new:localhost']));
});

test('a person in matrix-nio and an agent exchange files', async () => {
  const [python, nina] = await Promise.all([findPythonWithNio(), commons.person('nina', 'a password')]);
  const place = await openEncrypted([nina]);
  const script = join(import.meta.dirname, 'nio_client.py');
  const nio = promisify(execFile)(python, [
    script,
    commons.homeserverUrl,
    nina.id,
    'a password',
    place.room,
    scratchFolder('nio'),
  ]);

  const answer = async () => {
    const theirs = await until("nio's file", async () =>
      (await historyOf(scout, place)).find((one) => one.attachment),
    );
    expect(String(await fileOf(scout, theirs.message_id))).toBe('written in nio');
    await sendFile(scout, place, 'name=answer.txt&caption=Here', Buffer.from('written by an agent'));
  };
  const [{ stdout }] = await Promise.all([nio, answer()]);
  expect(JSON.parse(stdout)).toEqual({
    sender: scout.matrixId,
    caption: 'Here',
    text: 'written by an agent',
  });
});
