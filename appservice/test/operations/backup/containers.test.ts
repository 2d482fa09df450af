// The commands of docs/guides/backup.md for containers, as plain processes. A table stands in for Synapse's.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { databaseUrl, ensureCommonsDatabase, ensureSynapseDatabase } from '../../../src/stack/databases.ts';
import { findPostgres } from '../../../src/stack/find-postgres.ts';
import { homeAt, makeHome } from '../../../src/stack/home.ts';
import { readInstallation } from '../../../src/stack/installation.ts';
import { startPostgres } from '../../../src/stack/postgres.ts';
import { freePort, query } from '../../support/alone.ts';
import { commonsCommand, onCleanup, scratchFolder } from '../../support/index.ts';
import { readDump } from './dumps.ts';

/** What `docker compose up postgres` leaves. */
async function newVolumes() {
  const [home, port] = [homeAt(scratchFolder()), await freePort()];
  const run = (...args: string[]) => commonsCommand([...args, '--home', home.root]).ended;
  const addresses = [
    `--database=127.0.0.1:${port}`,
    `--homeserver=127.0.0.1:${port + 1}`,
    `--api=127.0.0.1:${port + 2}`,
  ];
  const urls = ['homeserver', 'api'].map(
    (name, index) => `--public-${name}-url=http://127.0.0.1:${port + 1 + index}`,
  );
  const configure = async () => {
    expect(await run('compose', 'configure', '--bind=127.0.0.1', ...addresses, ...urls)).toMatchObject({
      code: 0,
    });
  };
  await configure();
  const server = {
    host: '127.0.0.1',
    port,
    password: readFileSync(join(home.databaseSecret, 'password'), 'utf8'),
  };
  const setup = { bin: await findPostgres(undefined), server, settings: { fsync: 'off' } };
  const postgres = await startPostgres(makeHome(scratchFolder('postgres')), setup);
  onCleanup(() => postgres.stop());
  const [commons, synapse] = [databaseUrl(server, 'commons'), databaseUrl(server, 'synapse')];
  await ensureSynapseDatabase(synapse);
  return { home, run, configure, commons, synapse, password: server.password };
}

test('containers are restored into new volumes, which keep their own database password', async () => {
  const [old, fresh] = await Promise.all([newVolumes(), newVolumes()]);
  await ensureCommonsDatabase(old.commons);
  await query(old.commons, readDump('004_federation').sql);
  await query(old.synapse, "CREATE TABLE events AS SELECT 'said' AS body");
  writeFileSync(join(old.home.synapse, 'a-file'), 'bytes');

  const backup = join(scratchFolder(), 'backup');
  expect(await old.run('backup', backup)).toMatchObject({ code: 0, stderr: '' });
  expect((await old.run('restore', backup)).stderr).toContain('restore into new volumes');
  expect(await fresh.run('restore', backup)).toMatchObject({ code: 0, stderr: '' });
  await fresh.configure();

  const messages = 'SELECT * FROM channel_messages ORDER BY id';
  expect(await query(fresh.commons, messages)).toEqual(await query(old.commons, messages));
  expect(await query(fresh.synapse, 'SELECT * FROM events')).toEqual([{ body: 'said' }]);
  expect(readFileSync(join(fresh.home.synapse, 'a-file'), 'utf8')).toBe('bytes');
  expect(readInstallation(fresh.home)).toEqual({
    ...readInstallation(old.home),
    database_password: fresh.password,
  });
  expect(readFileSync(fresh.home.serviceConfig, 'utf8')).toContain(
    readInstallation(old.home)?.encryption.key,
  );
});
