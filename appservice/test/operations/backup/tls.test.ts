// A PostgreSQL that takes only TLS. Whichever way the service reaches it, pg_dump and pg_restore do too.
import { chownSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from '@jest/globals';
import pg from 'pg';
import { generate } from 'selfsigned';
import { libpqEnvironment } from '../../../src/operations/backup/libpq.ts';
import { Session } from '../../../src/operations/backup/pg-tools.ts';
import { administer, databaseUrl } from '../../../src/stack/databases.ts';
import { postgresUser } from '../../../src/stack/find-postgres.ts';
import { homeAt } from '../../../src/stack/home.ts';
import { freePort, query, serveAlone, settingsFor } from '../../support/alone.ts';
import type { OwnCluster } from '../../support/cluster.ts';
import {
  commonsCommand,
  emptyDatabase,
  onCleanup,
  scratchFolder,
  startCluster,
  until,
} from '../../support/index.ts';

/** The first rule is for making databases. The user `certified` signs in with a certificate. */
const RULES = `host postgres all all scram-sha-256
hostssl all certified all cert
hostssl all all all scram-sha-256
`;

let cluster: OwnCluster;
let folder: string;

const certificateFor = (name: string) =>
  generate([{ name: 'commonName', value: name }], {
    keyType: 'ec',
    algorithm: 'sha256',
    extensions: [{ name: 'subjectAltName', altNames: [{ type: 2, value: name }] }],
  });

beforeAll(async () => {
  cluster = await startCluster({ durable: false });
  onCleanup(() => cluster.stop());
  const [server, client] = [await certificateFor('localhost'), await certificateFor('certified')];
  folder = scratchFolder();
  // Others can read this key, which the driver accepts and libpq does not.
  const ours = { 'root.crt': server.cert, 'client.crt': client.cert, 'client.key': client.private };
  for (const [name, text] of Object.entries(ours)) writeFileSync(join(folder, name), text, { mode: 0o644 });
  const theirs = {
    'server.crt': server.cert,
    'server.key': server.private,
    'clients.crt': client.cert,
    'pg_hba.conf': RULES,
  };
  for (const [name, text] of Object.entries(theirs)) {
    const file = join(homeAt(cluster.folder).postgres, 'data', name);
    writeFileSync(file, text, { mode: 0o600 });
    if (postgresUser) chownSync(file, postgresUser.uid, postgresUser.gid);
  }
  for (const statement of [
    'CREATE USER certified SUPERUSER',
    'ALTER SYSTEM SET ssl = on',
    "ALTER SYSTEM SET ssl_ca_file = 'clients.crt'",
    'SELECT pg_reload_conf()',
  ])
    await administer(databaseUrl(cluster.server, 'postgres'), statement);
  const plain = await emptyDatabase(cluster);
  await until('TLS', () => query(`${plain}?sslmode=no-verify`, 'SELECT').catch(() => false));
  await expect(query(plain, 'SELECT')).rejects.toThrow(/pg_hba/);
});

/** The server's certificate is for `localhost`, and not for its address. */
async function newDatabase(host: string, parameters: string): Promise<string> {
  const url = Object.assign(new URL(await emptyDatabase(cluster)), { hostname: host });
  return `${url.href}?${parameters.replaceAll('FOLDER', folder)}`;
}

test.each([
  ['127.0.0.1', 'sslmode=no-verify', 'require'],
  ['127.0.0.1', 'ssl=no-verify&statement_timeout=60000', 'require'],
  ['127.0.0.1', 'sslmode=no-verify&sslrootcert=FOLDER/client.crt', 'require'],
  ['127.0.0.1', 'uselibpqcompat=true&sslmode=require', 'require'],
  ['127.0.0.1', 'uselibpqcompat=true&sslmode=verify-ca&sslrootcert=FOLDER/root.crt', 'verify-ca'],
  ['localhost', 'sslmode=verify-full&sslrootcert=FOLDER/root.crt', 'verify-full'],
  ['localhost', 'ssl=true&sslrootcert=FOLDER/root.crt', 'verify-full'],
  [
    '127.0.0.1',
    'sslmode=no-verify&user=certified&sslcert=FOLDER/client.crt&sslkey=FOLDER/client.key',
    'require',
  ],
])('a dump is taken and loaded at %s with %s, which is %s to libpq', async (host, parameters, mode) => {
  const [from, to] = [await newDatabase(host, parameters), await newDatabase(host, parameters)];
  const file = join(scratchFolder(), 'dump');
  await query(from, "CREATE TABLE notes AS SELECT 'kept' AS note");
  await Session.during(from, async (session) => (await session.snapshot())(file));
  await Session.during(to, (session) => session.load(file));
  expect(await query(to, 'TABLE notes')).toEqual([{ note: 'kept' }]);
  expect(libpqEnvironment(new pg.Client(from), scratchFolder()).PGSSLMODE).toBe(mode);
});

test("a Commons that trusts the server through Node's own authorities is backed up and restored", async () => {
  const trust = { NODE_EXTRA_CA_CERTS: join(folder, 'root.crt') };
  const [from, to] = [await newDatabase('localhost', 'ssl=true'), await newDatabase('localhost', 'ssl=true')];
  await (await serveAlone(from, trust)).agent('scout');

  const [config, backup] = [join(folder, 'commons.yaml'), join(folder, 'backup')];
  writeFileSync(config, '{}\n');
  const run = async (command: string, database: string) => {
    const env = { ...settingsFor(database, await freePort()), ...trust };
    return commonsCommand([command, backup, '--config', config], { env }).ended;
  };
  expect(await run('backup', from)).toMatchObject({ code: 0 });
  expect(await run('restore', to)).toMatchObject({ code: 0 });
  const found = "SELECT FROM instance_presence WHERE instance_id = 'scout'";
  expect(await query(`${to}&sslmode=no-verify`, found)).toHaveLength(1);
});
