import { existsSync, mkdirSync, readFileSync, renameSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from '@jest/globals';
import { parse } from 'yaml';
import { packageRoot } from '../../../../bin/launcher/paths.js';
import { localAddresses } from '../../../src/stack/addresses.ts';
import { configureContainers } from '../../../src/stack/containers.ts';
import { databaseUrl, ensureCommonsDatabase, ensureSynapseDatabase } from '../../../src/stack/databases.ts';
import { findPostgres } from '../../../src/stack/find-postgres.ts';
import { makeHome } from '../../../src/stack/home.ts';
import { newInstallation, saveInstallation } from '../../../src/stack/installation.ts';
import { startPostgres } from '../../../src/stack/postgres.ts';
import { MIGRATION_NAMES } from '../../../src/store/migrations.ts';
import { freePort, query, refusedStart, serveAlone } from '../../support/alone.ts';
import { commonsCommand, onCleanup, scratchFolder } from '../../support/index.ts';
import { databaseWith, readDump, settingsOf } from './dumps.ts';

const dump = readDump('004_federation');
const installation = { ...newInstallation('localhost'), prefix: 'commons' };
let addresses: ReturnType<typeof localAddresses>;

beforeAll(async () => {
  addresses = localAddresses(await freePort());
  const server = { ...addresses.database, password: installation.database_password };
  const setup = { bin: await findPostgres(undefined), server, settings: { fsync: 'off' } };
  const postgres = await startPostgres(makeHome(scratchFolder('postgres')), setup);
  onCleanup(() => postgres.stop());
  await ensureSynapseDatabase(databaseUrl(server, 'synapse'));
  await ensureCommonsDatabase(databaseUrl(server, 'commons'));
  await query(databaseUrl(server, 'commons'), dump.sql);
});

/** The volumes as `compose configure` leaves them. */
async function volumes(extra_settings: object = {}) {
  const home = makeHome(scratchFolder());
  saveInstallation(home, installation);
  writeFileSync(home.config, JSON.stringify({ synapse: { extra_settings } }));
  await configureContainers({ ...addresses, home: home.root });
  const backup = join(scratchFolder(), 'backup');
  const run = (command: string) => commonsCommand([command, backup, '--home', home.root]).ended;
  const expectRefused = async (command: string, reason: RegExp) => {
    expect(await run(command)).toMatchObject({ code: 1, stderr: expect.stringMatching(reason) });
  };
  return { home, backup, run, expectRefused };
}

test("the Commons' container has Synapse's volume", () => {
  const { services } = parse(readFileSync(join(packageRoot, 'docker-compose.yml'), 'utf8')) as {
    services: { commons: { volumes: string[] } };
  };
  expect(services.commons.volumes).toContain('synapse:/data/synapse:ro');
});

test('a container without that volume neither backs up nor restores', async () => {
  const { home, backup, run, expectRefused } = await volumes();
  expect(await run('backup')).toMatchObject({ code: 0 });
  renameSync(home.synapse, join(scratchFolder(), 'volume'));
  mkdirSync(home.synapse);
  const reason = /Synapse's files and media are not in .*docker compose run/;
  await expectRefused('restore', reason);
  renameSync(backup, `${backup}-earlier`);
  await expectRefused('backup', reason);
  expect(existsSync(backup)).toBe(false);
});

test('media behind a link to a disk that is not mounted are not left out', async () => {
  const { home, backup, expectRefused } = await volumes();
  symlinkSync(join(scratchFolder(), 'unmounted'), join(home.synapse, 'media'));
  await expectRefused('backup', /ENOENT.*synapse\/media/);
  expect(existsSync(backup)).toBe(false);
});

test('media that a setting keeps elsewhere are in the backup, or it is refused', async () => {
  const media = join(scratchFolder(), 'media');
  const { backup, run, expectRefused } = await volumes({ media_store_path: media });
  await expectRefused('backup', /media are not in .*media_store_path/);
  mkdirSync(media);
  writeFileSync(join(media, 'picture'), 'bytes');
  expect(await run('backup')).toMatchObject({ code: 0 });
  expect(readFileSync(join(backup, 'media/picture'), 'utf8')).toBe('bytes');
});

test("a backup is refused if a setting keeps Synapse's database elsewhere", async () => {
  const { expectRefused } = await volumes({ database: { name: 'sqlite3' } });
  await expectRefused('backup', /database outside the data folder/);
});

test('a migration whose backup fails does not begin, unless the operator chose `skip`', async () => {
  const database = await databaseWith(dump);
  const lastMigration = async () =>
    (await query(database, 'SELECT max(name) AS name FROM knex_migrations'))[0]?.name;
  const unwritable = join(scratchFolder(), 'a file');
  writeFileSync(unwritable, '');
  const env = { ...settingsOf(dump), COMMONS_BACKUP_FOLDER: unwritable };
  // An empty variable leaves the default, and released config files say `try`.
  for (const policy of ['', 'try']) {
    expect(await refusedStart(database, { ...env, COMMONS_BACKUP_BEFORE_MIGRATION: policy })).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/no backup could be taken.*a file.*before_migration to skip/),
    });
    expect(await lastMigration()).toBe('004_federation');
  }
  await (await serveAlone(database, { ...env, COMMONS_BACKUP_BEFORE_MIGRATION: 'skip' })).stop();
  expect(await lastMigration()).toBe(MIGRATION_NAMES.at(-1));
});
