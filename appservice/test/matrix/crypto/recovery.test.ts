import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { expect, test } from '@jest/globals';
import { homeAt } from '../../../src/stack/home.ts';
import { keyIdOf } from '../../../src/store/keyring.ts';
import { query } from '../../support/alone.ts';
import {
  commonsCommand,
  emptyDatabase,
  eventually,
  scratchFolder,
  startCommons,
  until,
} from '../../support/index.ts';
import { converse, encryptedPlace, inElement, knowsDevice, publishedKeys, QUIET, textsIn } from './steps.ts';

const NEW_KEY = 'n3w'.repeat(12);

test('an encrypted conversation outlasts a restore, a rollback, a new data key and the loss of the database', async () => {
  const commons = await startCommons({ config: QUIET });
  let scout = await commons.agent('scout');
  const ada = await inElement(commons, 'ada');
  const place = await encryptedPlace(ada, scout);
  const said: string[] = [];
  const talk = async (topic: string) => {
    await converse(ada, scout, place, topic);
    said.push(`${topic}?`, `${topic}!`);
    await eventually(async () => {
      expect((await textsIn(scout, place)).toSorted()).toEqual(said.toSorted());
    });
  };
  const run = (args: string[], env: NodeJS.ProcessEnv = {}) =>
    commonsCommand([...args, '--config', homeAt(commons.folder).serviceConfig], { env }).ended;
  const sql = (text: string) => query(commons.config.database.url, text);
  const stopOnceKeysAreCopied = async () => {
    const lagging = `SELECT FROM room_keys WHERE backup_key_id <> '${keyIdOf(commons.config.encryption.key ?? '')}'`;
    await until('the copies of the keys', async () => (await sql(lagging)).length === 0);
    await commons.service.stop();
  };
  let published = await publishedKeys(ada, scout.matrixId);
  /** Element warns people if the agent's identity changes along with its device. */
  const startWithNewDevice = async (url: string) => {
    commons.configure({ database: { url } });
    await commons.service.start();
    await until(
      'a new device',
      async () => !(await publishedKeys(ada, scout.matrixId)).devices.includes(published.devices[0] ?? ''),
    );
    await knowsDevice(ada, scout.matrixId);
    const now = await publishedKeys(ada, scout.matrixId);
    const keptIdentity = isDeepStrictEqual(now.identity, published.identity);
    published = now;
    return { keptIdentity };
  };
  await talk('Before the backup');

  const backup = join(scratchFolder(), 'backup');
  expect(await run(['backup', backup])).toMatchObject({ code: 0 });
  await talk('After the backup');
  await stopOnceKeysAreCopied();
  await ada.crypto.forceDiscardSession(place.room);
  await ada.say(place.room, 'While it was down');
  said.push('While it was down');
  const restored = await emptyDatabase();
  expect(await run(['restore', backup], { COMMONS_DATABASE_URL: restored })).toMatchObject({ code: 0 });
  expect(await query(restored, 'SELECT DISTINCT usable FROM devices')).toEqual([{ usable: false }]);
  expect((await startWithNewDevice(restored)).keptIdentity).toBe(true);
  await talk('After the restore');

  // A database that goes back in time by other means carries no mark of it.
  await sql('CREATE TABLE earlier AS TABLE devices');
  await talk('Before the rollback');
  await stopOnceKeysAreCopied();
  await sql('TRUNCATE devices; INSERT INTO devices TABLE earlier; DROP TABLE earlier');
  expect((await startWithNewDevice(restored)).keptIdentity).toBe(true);
  await talk('After the rollback');

  const oldKey = commons.config.encryption.key ?? '';
  commons.configure({ encryption: { key: NEW_KEY, other_keys: [oldKey] } });
  await commons.service.restart();
  await eventually(async () => {
    expect((await commons.admin.get('/api/encryption')).body.keys).toMatchObject([
      { key_id: keyIdOf(NEW_KEY) },
    ]);
  });
  await until('the device to be noted under the new key', async () => {
    const [note] = await commons.synapseSql(
      "SELECT content FROM account_data WHERE user_id LIKE '%scout%' AND account_data_type LIKE '%.device'",
    );
    const { sealed } = JSON.parse(String(note?.content)) as { sealed: string };
    return Buffer.from(sealed, 'base64').toString('hex').startsWith(keyIdOf(NEW_KEY));
  });
  await stopOnceKeysAreCopied();
  commons.configure({ encryption: { other_keys: [] } });
  await commons.service.start();
  await talk('Under the new key');
  expect(await publishedKeys(ada, scout.matrixId)).toEqual(published);
  expect(
    await sql("SELECT FROM devices WHERE store <> '' UNION ALL SELECT FROM room_keys WHERE session <> ''"),
  ).toEqual([]);
  await stopOnceKeysAreCopied();

  const rebuilt = { COMMONS_DATABASE_URL: await emptyDatabase(), COMMONS_ENCRYPTION_KEY: NEW_KEY };
  expect(await run(['rebuild'], rebuilt)).toMatchObject({
    code: 0,
    stdout: expect.not.stringContaining('lacks'),
  });
  expect((await run(['verify'], rebuilt)).stdout).toMatch(/^Compared .* Differences: none\.\n$/);
  expect((await startWithNewDevice(rebuilt.COMMONS_DATABASE_URL)).keptIdentity).toBe(true);
  expect(await sql("SELECT FROM channel_messages WHERE content LIKE '%the backup%'")).toEqual([]);
  scout = await commons.agent('scout');
  await talk('After the rebuild');
  expect(await ada.history(place.room, { type: 'm.room.encrypted' })).toEqual([]);

  // Without the data key nothing of the conversation comes back. Both commands say so, and it can go on.
  await commons.service.stop();
  const keyless = { ...rebuilt, COMMONS_ENCRYPTION_KEY: oldKey };
  expect((await run(['rebuild', '--replace'], keyless)).stdout).toContain(
    `${place.id} lacks ${said.length} encrypted events`,
  );
  expect(await run(['verify'], keyless)).toMatchObject({
    code: 0,
    stdout: expect.stringContaining(`${place.id} has ${said.length} encrypted events without a key`),
  });
  said.length = 0;
  commons.configure({ encryption: { key: oldKey } });
  expect((await startWithNewDevice(rebuilt.COMMONS_DATABASE_URL)).keptIdentity).toBe(false);
  await talk('After the loss of the key');
});
