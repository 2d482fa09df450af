import { expect, test } from '@jest/globals';
import { heard, openChannel } from '../../support/channel-steps.ts';
import { type Commons, startCommons, until } from '../../support/index.ts';
import {
  ABOUT_KEYS,
  converse,
  encryptedPlace,
  encryptedRoom,
  inElement,
  knowsDevice,
  QUIET,
} from './steps.ts';

/** The requests about keys while three probes of the homeserver go by, which are a second apart. */
async function whileIdle({ toSynapse: { requests } }: Commons): Promise<string[]> {
  const start = requests.length;
  const since = () => requests.slice(start).map(({ path }) => path);
  await until('three probes', () => since().filter((path) => path.includes('/whoami')).length >= 3);
  return since().filter((path) => ABOUT_KEYS.test(path));
}

test('an installation with the registration file of release 0.1 reads encrypted rooms, and pays nothing before it has a device', async () => {
  // The sweep prunes keys, and would be seen waiting for the lock below.
  const config = { ...QUIET, retention: { sweep_seconds: 3600 } };
  const commons = await startCommons({ faults: true, config, releasedRegistration: true });
  const [scout, bystander, ada] = await Promise.all([
    commons.agent('scout'),
    commons.agent('bystander'),
    inElement(commons, 'ada'),
  ]);
  await heard(scout, ada, await openChannel(scout, [ada]), 'In a plain room.');
  // A job that looked for keys would be seen waiting for this lock.
  const session = await commons.pool.connect();
  await session.query('BEGIN; LOCK parked_events, room_keys');
  await whileIdle(commons);
  const waiting = await session.query(
    `SELECT FROM pg_locks JOIN pg_database d ON d.oid = database
     WHERE NOT granted AND datname = current_database() AND relation IN ('parked_events'::regclass, 'room_keys'::regclass)`,
  );
  await session.query('ROLLBACK');
  session.release();
  expect(waiting.rows).toEqual([]);
  expect(commons.toSynapse.requests.filter(({ path }) => ABOUT_KEYS.test(path))).toEqual([]);

  // Element encrypts a new direct chat if it finds a device, so there is one before any channel is encrypted.
  await commons.reconfigure({ encryption: { devices_in_advance: true } });
  for (const { matrixId } of [bystander, await commons.agent('newcomer')]) await knowsDevice(ada, matrixId);
  await converse(ada, scout, await encryptedPlace(ada, scout), 'Encrypted');

  // This bot cannot sync, so it reads with an agent's keys, or else with those of a user whom it invites.
  const answersIn = async (room: string) => {
    await ada.say(room, '!commons help');
    const answer = await ada.waitFor({ room_id: room, sender: commons.botId, content: { body: /!commons/ } });
    expect(await ada.shieldOf(room, answer.event_id)).toBeNull();
  };
  await answersIn(await encryptedRoom(ada, [scout.matrixId, commons.botId]));
  const alone = await encryptedRoom(ada, [commons.botId]);
  const standIn = '@commons_system:localhost';
  await until('the invitation', () => ada.client.getRoom(alone)?.getMember(standIn)?.membership === 'invite');
  await answersIn(alone);
  expect(await commons.sql('SELECT FROM channel_members WHERE instance_id = $1', [standIn])).toEqual([]);

  // Anyone can send an agent a key for a room id that the homeserver refuses.
  await commons.sql(
    "INSERT INTO room_keys (room_id, session_id, sender, first_index, session) VALUES ('nonsense', 's', $1, 0, '{}')",
    [ada.id],
  );
  await until('the copies of the keys', async () => {
    return (await commons.sql("SELECT FROM room_keys WHERE backup_key_id = ''")).length === 0;
  });
  expect(await whileIdle(commons)).toEqual([]);
  expect(commons.toSynapse.requests.filter(({ status = 0 }) => status >= 500)).toEqual([]);
});
