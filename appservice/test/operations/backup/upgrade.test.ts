import { mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { backUpHomeAt } from '../../../src/operations/backup/take.ts';
import { makeHome } from '../../../src/stack/home.ts';
import {
  newInstallation,
  openInstallation,
  readInstallation,
  saveInstallation,
} from '../../../src/stack/installation.ts';
import { MIGRATION_NAMES } from '../../../src/store/migrations.ts';
import { localStack } from '../../stack/local-stack.ts';
import { dumpOf, freePort, query, refusedStart, serveAlone, settingsFor } from '../../support/alone.ts';
import type { Outcome } from '../../support/command.ts';
import { commonsCommand, emptyDatabase, eventually, ok, scratchFolder } from '../../support/index.ts';
import { databaseWith, DUMPS, expectWhole, readDump, settingsOf } from './dumps.ts';

const FIRST = '004_federation';

const migrationsOf = async (database: string) =>
  (await query(database, 'SELECT name FROM knex_migrations ORDER BY id')).map(({ name }) => name);

function expectRefusal({ code, stderr }: Outcome, reason: RegExp): void {
  expect(stderr).toMatch(/^commons: .*\n$/);
  expect(stderr).toMatch(reason);
  expect(code).toBe(1);
}

test.each(DUMPS)('a database that ended with %s opens whole, after a backup if it migrates', async (name) => {
  const dump = readDump(name);
  expect(dump.sql.includes('the pearl')).toBe(dump.key === undefined);
  const [database, backups] = [await databaseWith(dump), scratchFolder()];
  const commons = await serveAlone(database, { ...settingsOf(dump), COMMONS_BACKUP_FOLDER: backups });
  expect(await migrationsOf(database)).toEqual(MIGRATION_NAMES);
  expect(readdirSync(backups)).toEqual(
    name === MIGRATION_NAMES.at(-1) ? [] : [`before-upgrade-from-${name}`],
  );
  await eventually(async () => {
    expect(await dumpOf(database)).not.toContain('pearl');
  });
  await expectWhole(commons, dump);

  expect((await ok(commons.admin.get<{ pending: number }>('/api/relay'))).pending).toBeGreaterThan(0);
  const scout = commons.as('scout', String(dump.tokens.scout));
  await ok(scout.post('/api/dm', { to_instance_id: 'sage', content: 'Still here' }));
  await commons.stop();
});

test('a backup from before a migration restores the old schema, with its config and no old cursor', async () => {
  const dump = readDump(FIRST);
  const [database, backups] = [await databaseWith(dump), scratchFolder()];
  const unwritable = join(backups, 'a file');
  writeFileSync(unwritable, '');
  const required = { ...settingsOf(dump), COMMONS_BACKUP_BEFORE_MIGRATION: 'require' };
  expectRefusal(
    await refusedStart(database, { ...required, COMMONS_BACKUP_FOLDER: unwritable }),
    /no backup could be taken.*ENOTDIR|EEXIST/,
  );
  expect((await migrationsOf(database)).at(-1)).toBe(FIRST);

  const upgraded = await serveAlone(database, { ...required, COMMONS_BACKUP_FOLDER: backups });
  const { cursor } = await ok(
    upgraded.as('scout', String(dump.tokens.scout)).get<{ cursor: string }>('/api/events'),
  );
  await upgraded.stop();
  const backup = join(backups, `before-upgrade-from-${FIRST}`);
  expect(statSync(backup).mode & 0o777).toBe(0o700);
  expect(readFileSync(join(backup, 'config.yaml'), 'utf8')).toContain(
    settingsOf(dump).COMMONS_ENCRYPTION_KEY,
  );

  const restore = (into: string) =>
    commonsCommand(['restore', backup, '--config', join(backup, 'config.yaml')], {
      env: { COMMONS_DATABASE_URL: into },
    }).ended;
  expectRefusal(await restore(database), /the database is not empty/);
  const restored = await emptyDatabase();
  expect(await restore(restored)).toMatchObject({ code: 0, stderr: '' });
  expect((await migrationsOf(restored)).at(-1)).toBe(FIRST);

  const commons = await serveAlone(restored, {
    ...settingsOf(dump),
    COMMONS_BACKUP_BEFORE_MIGRATION: 'skip',
  });
  await expectWhole(commons, {
    ...dump,
    answers: dump.answers.filter(({ path }) => !path.startsWith('/api/events')),
  });
  for (const since of [cursor, cursor.split('-').at(-1)]) {
    const { body } = await commons
      .as('scout', String(dump.tokens.scout))
      .get(`/api/events?since=${String(since)}`);
    expect(body).toMatchObject({ error: { code: 'cursor_expired' } });
  }
  await commons.stop();
});

test('a database or a backup from a newer version, or a newer PostgreSQL, is refused with the way forward', async () => {
  const dump = readDump(FIRST);
  const database = await databaseWith(dump);
  const backup = join(scratchFolder(), 'backup');
  const run = async (url: string, ...args: string[]) =>
    commonsCommand(args, { env: settingsFor(url, await freePort()) }).ended;
  expect(await run(database, 'backup', backup)).toMatchObject({ code: 0, stderr: '' });
  expectRefusal(await run(database, 'backup', backup), /exists already/);
  expectRefusal(
    await run(database, 'backup', '--home', scratchFolder()),
    /holds no Commons; name its folder/,
  );

  await query(database, "INSERT INTO knex_migrations (name) VALUES ('999_future')");
  expectRefusal(await refusedStart(database), /from a newer Commons.*999_future.*commons restore/);

  const file = join(backup, 'backup.json');
  const manifest = JSON.parse(readFileSync(file, 'utf8')) as object;
  const empty = await emptyDatabase();
  for (const [change, reason] of [
    [{ migrations: ['999_future'] }, /from a newer Commons.*restore it with that version/],
    [{ postgres: 99 }, /from PostgreSQL 99 .* restore it into 99 or later/],
    [{ server_name: 'example.org' }, /belongs to the server name example.org/],
  ] as const) {
    writeFileSync(file, JSON.stringify({ ...manifest, ...change }));
    expectRefusal(await run(empty, 'restore', backup), reason);
  }
  expectRefusal(await run(empty, 'restore', scratchFolder()), /is not a backup/);
});

test('a data folder from a newer version, or from a PostgreSQL that cannot be had, is refused', async () => {
  const { up, home } = await localStack();
  saveInstallation(makeHome(home.root), newInstallation('localhost'));
  writeFileSync(home.versions, JSON.stringify({ format: 99, commons: '9.0.0', synapse: '1.0.0' }));
  expectRefusal(await up().ended, /from a newer Commons \(9\.0\.0\).*install that version/);
  writeFileSync(home.versions, JSON.stringify({ format: 1, commons: '9.0.0', synapse: '1.1000.0' }));
  expect(() => openInstallation(home, undefined)).toThrow('from a newer Commons');

  writeFileSync(home.versions, JSON.stringify({ format: 1, commons: '0.1.0', synapse: '1.99.0' }));
  mkdirSync(join(home.postgres, 'data'), { recursive: true });
  writeFileSync(join(home.postgres, 'data/PG_VERSION'), '99\n');
  const nothingToFetchWith = { PATH: scratchFolder(), MAMBA_EXE: undefined, CONDA_EXE: undefined };
  expectRefusal(
    await up([], nothingToFetchWith).ended,
    /written by PostgreSQL 99.*commons backup.*commons restore/,
  );
});

test('a backup before an upgrade is refused a place in the folder that it copies', async () => {
  const home = makeHome(scratchFolder());
  const server = { host: '127.0.0.1', port: await freePort(), password: '' };
  await expect(backUpHomeAt(home, server, join(home.root, 'safe/monday'))).rejects.toThrow(
    'cannot lie in what it copies',
  );
});

test('a data folder from before there were keys gets one, once', () => {
  const home = makeHome(scratchFolder());
  const { encryption, ...old } = newInstallation('localhost');
  writeFileSync(home.installation, JSON.stringify(old));
  const { key } = openInstallation(home, undefined).encryption;
  expect(key).toHaveLength(64);
  expect(readInstallation(home)).toEqual({ ...old, encryption: { key, other_keys: [] } });
  expect(openInstallation(home, undefined).encryption.key).toBe(key);
});
