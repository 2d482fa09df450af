// A file goes with the last message that names it.
import { beforeAll, expect, test } from '@jest/globals';
import { PNG } from 'pngjs';
import * as migration from '../../../schema/migrations/010_files.ts';
import type { Sent } from '../../src/domain/schemas/views.ts';
import type { ErasureView } from '../../src/features/privacy/schemas.ts';
import { closeDatabase, openDatabase } from '../../src/store/database.ts';
import { dumpOf } from '../support/alone.ts';
import {
  type Agent,
  type Api,
  type Commons,
  type Fields,
  ok,
  type Person,
  startCommons,
  until,
} from '../support/index.ts';
import { bringIn, history, newChannel, read, refusal, roomOf, texts } from '../support/message-steps.ts';

const TEXT = { 'content-type': 'text/plain' };

let commons: Commons;
let scout: Agent;
let ada: Person;
let bob: Person;

beforeAll(async () => {
  commons = await startCommons({
    faults: true,
    config: {
      retention: { sweep_seconds: 0.3, archived_channel_hours: 0.1 / 3600, direct_message_hours: 1 },
      announcements: { emergence: false, welcome: false },
      encryption: { key: 'a key that is long enough for this test' },
    },
  });
  [scout, ada, bob] = await Promise.all([
    commons.agent('scout'),
    commons.person('ada'),
    commons.person('bob'),
  ]);
});

interface Place {
  channel: string;
  room: string;
}

async function team(people: Person[], fields: Fields = {}): Promise<Place> {
  const channel = await newChannel(scout, [], fields);
  for (const person of people) await bringIn(scout, channel, person, 'moderator');
  return { channel, room: await roomOf(scout, channel) };
}

async function directChat(person: Person): Promise<Place> {
  const { channel_id: channel } = await ok(
    scout.post<Sent>('/api/dm', { to_instance_id: person.id, content: 'Hello' }),
  );
  await commons.relayed();
  return { channel, room: await person.join(await roomOf(scout, channel)) };
}

const upload = async (who: Api, query = '') =>
  (
    await ok(
      who.post<{ content_uri: string }>(`/_matrix/media/v3/upload${query}`, Buffer.from('bytes'), TEXT),
    )
  ).content_uri;

/** Sends an event, and gives its id once the mirror has it. */
async function send(
  person: Person,
  { channel, room }: Place,
  content: Fields,
  type = 'm.room.message',
): Promise<string> {
  const eventId = await person.send(room, type, { body: 'a file', ...content });
  await until('the message', async () =>
    (await history(scout, channel)).some((one) => one.event_id === eventId),
  );
  return eventId;
}

/** As Element sends a picture: with a thumbnail that is an upload of its own. */
async function sendPicture(person: Person, place: Place) {
  const [url, thumbnail_url] = [await upload(person.http), await upload(person.http)];
  const content = { msgtype: 'm.image', url, info: { thumbnail_url } };
  return { eventId: await send(person, place, content), content, files: [url, thumbnail_url] };
}

async function sendFile(agent: Agent, channel: string, headers = {}) {
  const path = `/api/channels/${channel}/files?name=notes.txt`;
  const sent = await ok(agent.post<Sent>(path, Buffer.from('notes'), { ...TEXT, ...headers }));
  return { path: `/api/messages/${sent.message_id}`, mxc: String((await read(agent, sent)).attachment?.mxc) };
}

async function redact(person: Person, { channel, room }: Place, eventId: string): Promise<void> {
  await person.client.redactEvent(room, eventId);
  await until('the deletion', async () =>
    (await history(scout, channel)).every((one) => one.event_id !== eventId),
  );
}

const download = async (mxc: string) =>
  (await commons.bot.get(`/_matrix/client/v1/media/download/${mxc.slice('mxc://'.length)}`)).status;

/** Whether each file can still be downloaded, once all that is due has been done. */
async function present(...files: string[]): Promise<boolean[]> {
  await commons.relayed();
  const statuses = await Promise.all(files.map(download));
  expect(statuses.filter((status) => status !== 200 && status !== 404)).toEqual([]);
  return statuses.map((status) => status === 200);
}

const age = ({ channel }: Place) =>
  commons.sql(
    "UPDATE channel_messages SET created_at = created_at - interval '2 hours' WHERE channel_id = $1",
    [channel],
  );

const emptied = ({ channel }: Place) =>
  until('the messages to expire', async () => (await texts(scout, channel)).length === 0);

async function erase(id: string): Promise<ErasureView> {
  const path = `/api/instances/${id}/erasure`;
  await ok(commons.admin.post(path));
  return until('the erasure', async () => {
    const erasure = await ok(commons.admin.get<ErasureView>(path));
    return erasure.stage === 'done' && erasure;
  });
}

test('a deleted message takes its file and its thumbnail along, whoever deletes it', async () => {
  const place = await team([ada]);
  const [picture, own, moderated] = [
    await sendPicture(ada, place),
    await sendFile(scout, place.channel),
    await sendPicture(ada, place),
  ];
  const all = [...picture.files, own.mxc, ...moderated.files];
  expect(await Promise.all(all.map(download))).toEqual([200, 200, 200, 200, 200]);

  await redact(ada, place, picture.eventId);
  await ok(scout.delete(own.path));
  expect(await present(...all)).toEqual([false, false, false, true, true]);
  const message = (await history(scout, place.channel)).find((one) => one.event_id === moderated.eventId);
  await ok(scout.delete(`/api/messages/${String(message?.message_id)}`));
  expect(await present(...moderated.files)).toEqual([false, false]);
});

test('a file stays while a forward or an inline image names it, and goes with the last of them', async () => {
  const [place, direct] = [await team([ada, bob]), await directChat(bob)];
  const { eventId, content, files } = await sendPicture(ada, place);
  const forward = await send(bob, direct, content);
  const inline = await send(bob, place, { msgtype: 'm.text', formatted_body: `<img src="${content.url}">` });
  await redact(ada, place, eventId);
  expect(await present(...files)).toEqual([true, true]);
  await redact(bob, direct, forward);
  expect(await present(...files)).toEqual([true, false]);
  await redact(bob, place, inline);
  expect(await present(...files)).toEqual([false, false]);
});

test("someone else's upload, a sticker and all kinds of avatar outlive a message that names them", async () => {
  const place = await team([ada, bob]);
  const [borrowed, sticker] = [await upload(bob.http), await upload(ada.http)];
  const [profile, ofRoom] = [await upload(ada.http), await upload(ada.http)];
  const events = [await send(ada, place, { url: sticker }, 'm.sticker')];
  for (const url of [borrowed, profile, ofRoom])
    events.push(await send(ada, place, { msgtype: 'm.image', url }));
  // He is in none of the rooms, so only his profile shows it.
  await (await commons.person('carl')).client.setAvatarUrl(profile);
  await ok(
    ada.http.put(`/_matrix/client/v3/rooms/${encodeURIComponent(place.room)}/state/m.room.avatar`, {
      url: ofRoom,
    }),
  );

  for (const eventId of events) await redact(ada, place, eventId);
  expect(await present(borrowed, sticker, profile, ofRoom)).toEqual([true, true, true, true]);
});

test("an edit's file goes when the edit is taken back, and every version's goes with the message", async () => {
  const place = await team([ada]);
  const { eventId, files } = await sendPicture(ada, place);
  async function replaceFile(body: string) {
    const content = { msgtype: 'm.file', body, url: await upload(ada.http) };
    const edit = await ada.send(place.room, 'm.room.message', {
      ...content,
      'm.new_content': content,
      'm.relates_to': { rel_type: 'm.replace', event_id: eventId },
    });
    await shows(body);
    return { edit, url: content.url };
  }
  const shows = (body: string) => until(body, async () => (await texts(scout, place.channel)).includes(body));
  const [second, third] = [await replaceFile('second'), await replaceFile('third')];

  await ada.client.redactEvent(place.room, third.edit);
  await shows('second');
  expect(await present(...files, second.url, third.url)).toEqual([true, true, true, false]);
  await redact(ada, place, eventId);
  expect(await present(...files, second.url)).toEqual([false, false, false]);
});

test.each<[string, () => Promise<Place>, (place: Place) => Promise<unknown>]>([
  [
    'a purged channel',
    () => team([ada], { is_persistent: false }),
    async ({ channel }) => {
      await ok(scout.delete(`/api/channels/${channel}`));
      await until('the purge', async () => (await scout.get(`/api/channels/${channel}`)).status === 404);
    },
  ],
  [
    "a channel's retention",
    () => team([ada], { retention_hours: 1 }),
    (place) => age(place).then(() => emptied(place)),
  ],
  ['direct_message_hours', () => directChat(ada), (place) => age(place).then(() => emptied(place))],
])('files and thumbnails go with %s', async (_, open, end) => {
  const place = await open();
  const files = [...(await sendPicture(ada, place)).files, (await sendFile(scout, place.channel)).mxc];
  expect(await present(...files)).toEqual([true, true, true]);
  await end(place);
  expect(await present(...files)).toEqual([false, false, false]);
});

test("the address of a direct message's file is not readable in the database", async () => {
  const { files } = await sendPicture(bob, await directChat(bob));
  const dump = await dumpOf(commons.config.database.url);
  expect(files.filter((mxc) => dump.includes(mxc))).toEqual([]);
});

test('an upload is deleted if its message is refused, or is a repeat', async () => {
  const clerk = await commons.agent('clerk');
  const channel = await newChannel(clerk);
  const key = { 'idempotency-key': 'once' };
  const { mxc } = await sendFile(clerk, channel, key);
  expect((await sendFile(clerk, channel, key)).mxc).toBe(mxc);
  const orphan = `/api/channels/${channel}/files?name=reply.txt&parent_message_id=msg_none`;
  expect((await clerk.post(orphan, Buffer.from('reply'), TEXT)).status).toBe(404);

  await commons.relayed();
  const { media } = await ok(
    commons.synapseAdmin.get<{ media: Fields[] }>(`/_synapse/admin/v1/users/${clerk.matrixId}/media`),
  );
  const notes = media.filter((one) => one.media_type === 'text/plain');
  expect(notes.map((one) => `mxc://localhost/${String(one.media_id)}`)).toEqual([mxc]);
});

test('a file that Synapse would not delete is deleted later', async () => {
  const { path, mxc } = await sendFile(scout, (await team([])).channel);
  const fault = commons.toSynapse.refuse(/^DELETE .*\/media\//, { status: 403 });
  await ok(scout.delete(path));
  await fault.struck();
  expect(await download(mxc)).toBe(200);
  fault.lift();
  await until('the file to go', async () => (await download(mxc)) === 404);
});

test('an erasure is done only when the files are gone, also those whose messages the mirror does not know', async () => {
  const dora = await commons.person('dora');
  const place = await team([dora, bob]);
  const [picture, forwarded] = [await sendPicture(dora, place), await sendPicture(dora, place)];
  const forward = await send(bob, place, { msgtype: 'm.file', url: forwarded.content.url });
  const [unknown, avatar] = [await upload(dora.http), await upload(dora.http)];
  await ok(
    dora.http.put(`/_matrix/client/v3/rooms/${encodeURIComponent(place.room)}/state/m.room.avatar`, {
      url: avatar,
    }),
  );

  expect(await erase(dora.id)).toMatchObject({ files_kept: 1 });
  const files = [...picture.files, unknown, ...forwarded.files, avatar];
  expect(await Promise.all(files.map(download))).toEqual([404, 404, 404, 200, 404, 200]);
  await redact(bob, place, forward);
  expect(await present(forwarded.content.url)).toEqual([false]);

  const parrot = await commons.agent('parrot');
  await commons.relayed();
  const stray = await upload(commons.bot, `?user_id=${parrot.matrixId}`);
  const { avatar_url } = await ok(commons.bot.get(`/_matrix/client/v3/profile/${parrot.matrixId}`));
  expect(await erase(parrot.id)).toMatchObject({ files_kept: 0 });
  expect(await Promise.all([stray, String(avatar_url)].map(download))).toEqual([404, 200]);
});

test('an erasure leaves and counts a file that may belong to a room outside the Commons', async () => {
  const emil = await commons.person('emil');
  const { files } = await sendPicture(emil, await team([emil]));
  const { room_id } = await emil.client.createRoom({});
  const url = await upload(emil.http);
  await emil.send(room_id, 'm.room.message', { msgtype: 'm.file', body: 'elsewhere', url });

  expect(await erase(emil.id)).toMatchObject({ files_kept: 1 });
  expect(await Promise.all([...files, url].map(download))).toEqual([404, 404, 200]);
});

test('files from before they were recorded go in the same way, as does one that waited in the outbox', async () => {
  const [place, direct] = [await team([ada]), await directChat(ada)];
  const [picture, secret] = [await sendPicture(ada, place), await sendPicture(ada, direct)];
  const forward = await send(ada, direct, picture.content);
  const waiting = await upload(ada.http);
  await commons.relayed();
  await commons.service.stop();
  // Puts the database back to where the release with migration 009 left it, as far as files go.
  await commons.sql("DROP TABLE message_files; DELETE FROM settings WHERE name = 'files_recorded'");
  await commons.sql(
    "INSERT INTO outbox (lane, channel_id, sender_id, payer_id, txn_id, errand) VALUES (':files', ':files', 'system', 'system', 'old', $1)",
    [{ op: 'delete_file', mxc: waiting, of: ada.id, sentAt: Date.now() }],
  );
  const db = openDatabase(commons.config.database.url, commons.config.encryption, () => undefined);
  await migration.up(db.shared.knex).finally(() => closeDatabase(db));
  await commons.service.start();
  expect(await present(waiting)).toEqual([false]);

  await redact(ada, place, picture.eventId);
  await redact(ada, direct, secret.eventId);
  expect(await present(...picture.files, ...secret.files)).toEqual([true, true, false, false]);
  await redact(ada, direct, forward);
  expect(await present(...picture.files)).toEqual([false, false]);
});

test('an image goes to Matrix with its width and height', async () => {
  const { channel, room } = await team([ada]);
  const png = PNG.sync.write(new PNG({ width: 30, height: 20 }));
  const post = (name: string, bytes: Buffer) =>
    ok(
      scout.post<Sent>(`/api/channels/${channel}/files?name=${name}`, bytes, { 'content-type': 'image/png' }),
    );
  expect((await read(scout, await post('plot.png', png))).attachment).toMatchObject({
    width: 30,
    height: 20,
  });
  await ada.waitFor({
    room_id: room,
    content: { body: 'plot.png', info: { w: 30, h: 20, size: png.length } },
  });
  expect((await read(scout, await post('broken.png', png.subarray(0, 10)))).attachment).not.toHaveProperty(
    'width',
  );
});

test('a file that the homeserver refuses is refused with the cause', async () => {
  commons.restoreAfterTest();
  const channel = await newChannel(scout);
  const post = () =>
    scout.post<Sent>(`/api/channels/${channel}/files?name=a.txt`, Buffer.from('bytes'), TEXT);
  const { message_id } = await ok(post());
  await commons.relayed();
  commons.toSynapse.refuse(/media\/v3\/upload/, {
    status: 403,
    body: { errcode: 'M_USER_LIMIT_EXCEEDED', error: 'Media upload limit exceeded' },
  });
  expect(await post()).toMatchObject(refusal(403, 'forbidden', /upload limit exceeded/));
  commons.toSynapse.refuse(/media\/download/, {
    status: 502,
    body: { errcode: 'M_TOO_LARGE', error: 'Requested file is too large > 10 bytes' },
  });
  expect(await scout.get(`/api/messages/${message_id}/file`)).toMatchObject(refusal(413, 'too_large'));
});
