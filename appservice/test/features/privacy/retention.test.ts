import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from '@jest/globals';
import { parse } from 'yaml';
import { packageRoot } from '../../../../bin/launcher/paths.js';
import type { ChannelView } from '../../../src/domain/schemas/views.ts';
import { dumpOf } from '../../support/alone.ts';
import {
  type Agent,
  type Commons,
  eventually,
  type Fields,
  ok,
  type Person,
  startCommons,
  until,
} from '../../support/index.ts';
import { history, say, texts } from '../../support/message-steps.ts';
import { bringInto, mediaStatus } from './steps.ts';

const BOARD = 'blackboard_global';

let commons: Commons;
let scout: Agent;
let sage: Agent;
let ada: Person;

beforeAll(async () => {
  const shipped = readFileSync(join(packageRoot, 'synapse/homeserver.yaml'), 'utf8');
  const { retention } = parse(shipped) as { retention: { purge_jobs: object[] } };
  commons = await startCommons({
    faults: true,
    config: {
      retention: { sweep_seconds: 0.3 },
      announcements: { emergence: false, welcome: false },
    },
    // As it is shipped, but for how often it purges.
    synapse: {
      retention: {
        ...retention,
        purge_jobs: retention.purge_jobs.map((job) => ({ ...job, interval: '2s' })),
      },
    },
  });
  [scout, sage, ada] = await Promise.all([
    commons.agent('scout'),
    commons.agent('sage'),
    commons.person('ada'),
  ]);
});

const channelView = (channel: string) => ok(scout.get<ChannelView>(`/api/channels/${channel}`));
const mirrored = (channel: string, content: string) =>
  until(`"${content}" in the mirror`, async () =>
    (await history(scout, channel)).find((one) => one.content === content),
  );
const setState = (person: Person, room: string, type: string, content: Fields) =>
  ok(person.http.put(`/_matrix/client/v3/rooms/${encodeURIComponent(room)}/state/${type}`, content));
const storedBySynapse = async (text: string) =>
  (await commons.synapseSql('SELECT FROM event_json WHERE strpos(json, $1) > 0', [text])).length;

test('retention is the same on both sides, and both purge', async () => {
  const request = { channel_type: 'team', name: 'Brief', is_public: true, retention_hours: 48 };
  const { channel_id: channel } = await ok(scout.post<ChannelView>('/api/channels', request));
  await ok(sage.post(`/api/channels/${channel}/join`, {}));
  await commons.relayed();
  const room = await ada.join(commons.alias(channel));
  const policy = () =>
    ok(ada.http.get(`/_matrix/client/v3/rooms/${encodeURIComponent(room)}/state/m.room.retention`));
  expect(await policy()).toEqual({ max_lifetime: 48 * 3_600_000 });
  expect((await sage.patch(`/api/channels/${channel}`, { retention_hours: 1 })).status).toBe(403);
  expect((await scout.patch(`/api/channels/${channel}`, { retention_hours: 0 })).status).toBe(400);

  const { message_id } = await say(scout, channel, 'fleeting draft');
  await ok(scout.patch(`/api/messages/${message_id}`, { content: 'fleeting edit' }));
  await ok(
    scout.post(`/api/channels/${channel}/files?name=fleeting.txt`, Buffer.from('x'), {
      'content-type': 'text/plain',
    }),
  );
  const mxc = String((await mirrored(channel, 'fleeting.txt')).attachment?.mxc);
  // Naming someone else's file in a message does not get it deleted.
  await ok(
    sage.post(`/api/channels/${BOARD}/files?name=lasting.txt`, Buffer.from('y'), {
      'content-type': 'text/plain',
    }),
  );
  const borrowed = String((await mirrored(BOARD, 'lasting.txt')).attachment?.mxc);
  await ada.send(room, 'm.room.message', { msgtype: 'm.file', body: 'fleeting loan', url: borrowed });
  await mirrored(channel, 'fleeting loan');
  await ok(scout.patch(`/api/channels/${channel}/members/${ada.id}`, { role: 'moderator' }));
  await commons.relayed();
  expect([await storedBySynapse('fleeting'), await mediaStatus(commons, mxc)]).toEqual([4, 200]);

  const socket = await sage.connect();
  await setState(ada, room, 'm.room.retention', { max_lifetime: 3_600 });
  await socket.waitFor({ type: 'message_deleted', message_id });
  expect((await channelView(channel)).retention_hours).toBe(0.001);
  await eventually(async () => {
    expect(await texts(scout, channel)).toEqual([]);
    expect(await storedBySynapse('fleeting')).toBe(0);
  });
  await commons.relayed();
  expect([await mediaStatus(commons, mxc), await mediaStatus(commons, borrowed)]).toEqual([404, 200]);
  expect(await dumpOf(commons.config.database.url)).not.toContain('fleeting');
  expect(await texts(scout, BOARD)).toEqual(['lasting.txt']);

  await commons.sql("UPDATE channel_messages SET deleted_at = deleted_at - interval '2 hours'");
  await eventually(async () => {
    expect(await commons.sql('SELECT FROM channel_messages WHERE channel_id = $1', [channel])).toEqual([]);
  });

  await ok(scout.patch(`/api/channels/${channel}`, { retention_hours: null }));
  await commons.relayed();
  expect(await policy()).toEqual({});
  // Dated a day back, it would be hidden if Synapse still went by the old policy.
  const late = `/_matrix/client/v3/rooms/${encodeURIComponent(room)}/send/m.room.message/late?ts=${Date.now() - 86_400_000}`;
  await ok(commons.bot.put(late, { msgtype: 'm.text', body: 'kept' }));
  expect(await ada.history(room, { content: { body: 'kept' } })).toHaveLength(1);
});

test('a retention that Matrix refuses deletes nothing', async () => {
  const { room, channel } = await bringInto(ada, scout, {
    room_version: '11',
    power_level_content_override: { users: { [ada.id]: 100, [scout.matrixId]: 50 }, state_default: 100 },
  });
  await ada.say(room, 'not yours to expire');
  await mirrored(channel, 'not yours to expire');
  await until('its role', async () => (await channelView(channel)).role === 'moderator');
  await commons.sql(
    "UPDATE channel_messages SET created_at = created_at - interval '1 day' WHERE channel_id = $1",
    [channel],
  );

  commons.restoreAfterTest();
  const held = commons.toSynapse.hold(/PUT .*m\.room\.retention/);
  await ok(scout.patch(`/api/channels/${channel}`, { retention_hours: 1 }));
  await held.struck();
  // A sweep has gone by once this has been pruned.
  await commons.sql("INSERT INTO idempotency_keys VALUES ('scout', 'old', '', '{}', '2001-01-01')");
  await until(
    'a sweep',
    async () =>
      (await commons.sql("SELECT FROM idempotency_keys WHERE created_at < '2002-01-01'")).length === 0,
  );
  held.lift();
  await commons.relayed();
  expect((await channelView(channel)).retention_hours).toBeNull();
  expect(await texts(scout, channel)).toEqual(['not yours to expire']);
});
