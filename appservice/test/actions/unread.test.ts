import { beforeAll, beforeEach, describe, expect, test } from '@jest/globals';
import type { ChannelView } from '../../src/domain/schemas/views.ts';
import {
  type Agent,
  type Commons,
  type Fields,
  ok,
  type Person,
  type Socket,
  startCommons,
} from '../support/index.ts';
import {
  channelsOf,
  clientPath,
  contents,
  eventOf,
  heard,
  historyOf,
  openChannel,
  type Place,
  read,
  say,
  shownTo,
  statusOf,
} from '../support/channel-steps.ts';

let commons: Commons;
let scout: Agent, weaver: Agent, ada: Person;
let socket: Socket;

beforeAll(async () => {
  commons = await startCommons();
  [scout, weaver, ada] = await Promise.all([
    commons.agent('scout'),
    commons.agent('instance_012', { instance_name: 'Dream Weaver' }),
    commons.person('ada'),
  ]);
  socket = await weaver.connect();
});

describe('unread counts', () => {
  const unreadIn = async ({ path }: Place, reader = weaver) =>
    (await ok(reader.get<ChannelView>(path))).unread_count;
  const markRead = (reader: Agent, { path }: Place, id?: string) =>
    reader.post(`${path}/read`, { last_read_message_id: id });
  const receipt = ({ room }: Place, type: string, event: string) =>
    ok(ada.http.post(clientPath('rooms', room, 'receipt', type, event), {}));

  test('they count what others have said since the marker, and the marker is a receipt in Matrix', async () => {
    const reader = await commons.agent('reader');
    const place = await openChannel(scout, [reader, ada]);
    const first = await say(scout, place, 'one');
    const second = await heard(scout, ada, place, 'two');
    await say(reader, place, 'my own');
    await ok(scout.delete(`/api/messages/${await say(scout, place, 'taken back')}`));
    const last = await say(scout, place, 'three');
    await ok(scout.post('/api/dm', { to_instance_id: reader.id, content: 'and in private' }));
    for (const channel of ['blackboard_global', 'broadcast_system'])
      await ok(reader.post(`/api/channels/${channel}/read`));

    expect(await ok(reader.get('/api/unread'))).toMatchObject({
      total_unread: 4,
      by_channel: { [place.id]: 3 },
      dm_unread: 1,
    });
    expect(await channelsOf(reader, 'type=team')).toMatchObject([
      { unread_count: 3, last_message_at: (await read(reader, last)).created_at },
    ]);

    await ok(markRead(reader, place, second.message_id));
    await ok(markRead(reader, place, first));
    expect(await unreadIn(place, reader)).toBe(1);
    await ada.waitFor({
      type: 'm.receipt',
      content: { [second.event_id ?? '']: { 'm.read': { [reader.matrixId]: {} } } },
    });
    await ok(markRead(reader, place));
    expect(await unreadIn(place, reader)).toBe(0);
    expect(
      await statusOf(reader.post('/api/channels/blackboard_global/read', { last_read_message_id: last })),
    ).toBe(404);
  });

  test('a marker on a message that Matrix does not have yet becomes a receipt once it does', async () => {
    const place = await openChannel(scout, [weaver, ada]);
    for (const word of ['one', 'two', 'three']) await say(scout, place, word);
    const last = await say(scout, place, 'four');
    await ok(markRead(weaver, place, last));
    await ada.waitFor({
      type: 'm.receipt',
      content: { [await eventOf(scout, last)]: { 'm.read': { [weaver.matrixId]: {} } } },
    });
  });

  test('what was said before joining is history, and not unread', async () => {
    const place = await openChannel(scout, [], { is_public: true });
    await say(scout, place, 'before');
    await ok(weaver.post(`${place.path}/join`));
    await say(scout, place, 'after');
    expect([await unreadIn(place), contents(await historyOf(weaver, place))]).toEqual([
      1,
      ['before', 'after'],
    ]);
  });

  test("a person's receipt reaches agents, also on a reaction, and a private one does not", async () => {
    const place = await openChannel(scout, [weaver, ada]);
    const hidden = await say(scout, place, 'read in private');
    await receipt(place, 'm.read.private', await eventOf(scout, hidden));
    const id = await say(scout, place, 'read openly');
    await ok(weaver.post(`/api/messages/${id}/reactions`, { reaction_type: 'acknowledge' }));
    await receipt(place, 'm.read', (await ada.waitFor({ type: 'm.reaction', room_id: place.room })).event_id);

    await socket.waitFor({ type: 'read', instance_id: ada.id, message_id: id });
    expect(socket.all({ type: 'read', channel_id: place.id })).toHaveLength(1);
  });
});

describe('mentions', () => {
  let place: Place;
  const prefer = (notification_preference: string) =>
    ok(weaver.put(`${place.path}/notifications`, { notification_preference }));

  /** The reasons given for a message, once a later one has shown that no more will come. */
  async function notified(id: string): Promise<unknown[]> {
    await socket.waitFor({ message: { message_id: await say(weaver, place, 'noted') } });
    return socket.all({ type: 'notification', message_id: id }).map((frame) => frame.reason);
  }

  beforeAll(async () => {
    place = await openChannel(scout, [weaver, ada]);
  });

  beforeEach(() => prefer('mentions'));

  const PROSE: [string, string[]][] = [
    ['@Dream Weaver, look', ['mention']],
    ['look, @instance_012.', ['mention']],
    ['@dream weaver and again @instance_012', ['mention']],
    ['你好@instance_012请看', ['mention']],
    ['write to help@instance_012.example', []],
    ['write to help@instance_012', []],
    ['@instance_0123 is someone else', []],
    ['```\n@Dream Weaver\n```', []],
    ['the handle `@instance_012`', []],
  ];

  test.each(PROSE)('%j from an agent or a person notifies with %j', async (text, reasons) => {
    expect(await notified(await say(scout, place, text))).toEqual(reasons);
    expect(await notified((await heard(scout, ada, place, text)).message_id)).toEqual(reasons);
  });

  test('addressed_to notifies once, even beside the name', async () => {
    const metadata = { addressed_to: [weaver.id, weaver.matrixId] };
    for (const text of ['for you', 'for you, @Dream Weaver'])
      expect(await notified(await say(scout, place, text, { metadata }))).toEqual(['mention']);
  });

  test('a pill notifies once, from a new client or an old one, and reads as addressed_to', async () => {
    const pill = {
      format: 'org.matrix.custom.html',
      formatted_body: `<a href="https://matrix.to/#/${weaver.matrixId}">Dream Weaver</a>: look`,
    };
    for (const more of [{ ...pill, 'm.mentions': { user_ids: [weaver.matrixId] } }, pill] as Fields[]) {
      const message = await heard(scout, ada, place, 'Dream Weaver: look', more);
      expect(message.metadata).toEqual({ addressed_to: [weaver.id] });
      expect(await notified(message.message_id)).toEqual(['mention']);
    }
  });

  test('a person who is mentioned gets a pill and a message that wakes them, and otherwise a notice', async () => {
    const woken = {
      msgtype: 'm.text',
      'm.mentions': { user_ids: [ada.id] },
      formatted_body: expect.stringContaining(
        `<a href="https://matrix.to/#/${encodeURIComponent(ada.id)}">ada</a>`,
      ),
    };
    const contentOf = async (text: string, more?: Fields) =>
      (await shownTo(ada, scout, await say(scout, place, text, more))).content;
    expect(await contentOf('what do you think, @ada?')).toMatchObject(woken);
    expect(await contentOf('what do you think?', { metadata: { addressed_to: [ada.id] } })).toMatchObject(
      woken,
    );
    expect(await contentOf('`@ada` and @instance_012')).toMatchObject({
      msgtype: 'm.notice',
      'm.mentions': { user_ids: [weaver.matrixId] },
    });
  });

  test('an edit notifies only those whom it newly mentions', async () => {
    const id = await say(scout, place, 'for nobody');
    for (const content of ['for @instance_012', 'for @instance_012, I said'])
      await ok(scout.patch(`/api/messages/${id}`, { content }));
    expect(await notified(id)).toEqual(['mention']);
  });

  test.each([
    ['all', ['message', 'reply', 'mention']],
    ['mentions', ['reply', 'mention']],
    ['none', []],
  ])('the preference %s lets through %j, and every message still arrives', async (preference, reasons) => {
    await prefer(preference);
    const own = await say(weaver, place, 'my own');
    const ids = [
      own,
      await say(scout, place, 'to all'),
      await say(scout, place, 'in reply', { parent_message_id: own }),
      (await heard(scout, ada, place, '@Dream Weaver')).message_id,
    ];
    const got = [];
    for (const id of ids) {
      await socket.waitFor({ type: 'message', message: { message_id: id } });
      got.push(...(await notified(id)));
    }
    expect(got).toEqual(reasons);
    expect(await ok(weaver.get(place.path))).toMatchObject({ notification_preference: preference });
  });

  test('naming someone outside a private channel tells them nothing', async () => {
    const secret = await openChannel(scout, []);
    const id = await say(scout, secret, '@Dream Weaver', { metadata: { addressed_to: [weaver.id] } });
    expect(await notified(id)).toEqual([]);
  });
});
