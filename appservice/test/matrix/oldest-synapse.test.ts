// One story on the oldest Synapse that the Commons supports.
import { beforeAll, expect, test } from '@jest/globals';
import type { Sent } from '../../src/domain/schemas/views.ts';
import type { ErasureView } from '../../src/features/privacy/schemas.ts';
import { OLDEST_SYNAPSE, redactByForce, tooOld } from '../../src/matrix/synapse-admin.ts';
import { examineHomeserver } from '../../src/operations/doctor/homeserver.ts';
import { sharedCluster, synapseDatabase } from '../support/cluster.ts';
import { findOldestSynapse } from '../support/find-tools.ts';
import { type Commons, ok, startCommons, until } from '../support/index.ts';
import { history } from '../support/message-steps.ts';

let commons: Commons;

beforeAll(async () => {
  // The template database is made now, so that the older Synapse does not make it. That one starts from an empty one.
  await synapseDatabase(sharedCluster());
  commons = await startCommons({
    faults: true,
    cluster: { ...sharedCluster(), python: await findOldestSynapse() },
    synapse: { database: { name: 'sqlite3', args: { database: ':memory:' } } },
    config: { announcements: { emergence: false, welcome: false } },
  });
});

const doctorSays = async () =>
  (await examineHomeserver({ config: commons.config, restart: null })).homeserver;

test('a person talks with an agent and is erased with their file, in a room that they have left', async () => {
  expect(JSON.stringify(await doctorSays())).toContain(`Synapse ${OLDEST_SYNAPSE} answers`);
  const [scout, dora] = await Promise.all([commons.agent('scout'), commons.person('dora')]);
  const { channel_id } = await ok(scout.post<Sent>('/api/dm', { to_instance_id: dora.id, content: 'Hello' }));
  await commons.relayed();
  const { room_id } = await ok(scout.get<{ room_id: string }>(`/api/channels/${channel_id}`));
  await dora.join(room_id);
  await dora.waitFor({ content: { body: 'Hello' } });
  const { content_uri: url } = await ok(
    dora.http.post<{ content_uri: string }>('/_matrix/media/v3/upload', Buffer.from('bytes'), {
      'content-type': 'text/plain',
    }),
  );
  const eventId = await dora.send(room_id, 'm.room.message', { msgtype: 'm.file', body: 'notes.txt', url });
  await until('the file', async () =>
    (await history(scout, channel_id)).some((one) => one.event_id === eventId),
  );
  await dora.client.leave(room_id);
  const download = async () =>
    (await commons.bot.get(`/_matrix/client/v1/media/download/${url.slice('mxc://'.length)}`)).status;
  expect(await download()).toBe(200);

  const path = `/api/instances/${dora.id}/erasure`;
  await ok(commons.admin.post(path));
  const erasure = await until('the erasure', async () => {
    const now = await ok(commons.admin.get<ErasureView>(path));
    return now.stage === 'done' && now;
  });
  expect(erasure).toMatchObject({ files_kept: 0 });
  expect(await download()).toBe(404);
  const event = `/_matrix/client/v3/rooms/${encodeURIComponent(room_id)}/event/${encodeURIComponent(eventId)}`;
  expect((await ok(commons.bot.get(`${event}?user_id=${scout.matrixId}`))).content).toEqual({});
});

test('an older one is named by the doctor and in the log, and is not asked to redact by force', async () => {
  commons.restoreAfterTest();
  const body = { server_version: '1.99.0 (b=main,abc)' };
  commons.toSynapse.refuse(/server_version/, { status: 200, body });
  const problem = `Synapse 1.99.0 is older than ${OLDEST_SYNAPSE}`;
  const result = await doctorSays();
  expect(result?.status).toBe('wrong');
  expect(JSON.stringify(result)).toContain(problem);

  const forced = commons.toSynapse.refuse(/admin\/v1\/user\/.*\/redact/, { status: 400 });
  await redactByForce(commons.config.homeserver, '@dora:localhost', '!room:localhost', Date.now());
  expect(forced.hits).toEqual([]);

  const lost = commons.toSynapse.refuse(/whoami/, { times: 1 });
  await lost.struck();
  await until('the log to name it', () => commons.service.log().includes(problem));
});

test('versions are compared by their numbers', () => {
  const versions = ['1.9.0', '1.156.9', OLDEST_SYNAPSE, '1.200.0', '2.0.0', null];
  expect(versions.filter(tooOld)).toEqual(['1.9.0', '1.156.9']);
});
