import { execFile } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { takeLock } from '../../../bin/launcher/lock.js';
import { localAddresses } from '../../src/stack/addresses.ts';
import {
  administer,
  type DatabaseServer,
  databaseUrl,
  ensureCommonsDatabase,
  ensureSynapseDatabase,
} from '../../src/stack/databases.ts';
import { findPostgres } from '../../src/stack/find-postgres.ts';
import { findSynapse } from '../../src/stack/find-synapse.ts';
import { makeHome } from '../../src/stack/home.ts';
import { newInstallation } from '../../src/stack/installation.ts';
import { startPostgres } from '../../src/stack/postgres.ts';
import { newSecret, writePrivateFile } from '../../src/stack/private-file.ts';
import { scratchFolder } from './cleanup.ts';
import { reservePorts } from './ports.ts';
import { Server } from './server.ts';

/** A running PostgreSQL that many Commons share. Plain data, so that jest's workers can be told of it. */
export interface Cluster {
  folder: string;
  server: DatabaseServer;
  python: string;
}

export interface OwnCluster extends Cluster {
  postgres: Server;
  stop(): Promise<void>;
}

const TEMPLATE = 'synapse_template';

/** Where a cluster has its socket, whose name holds the port. On Linux it is abstract, and leaves no file behind. */
export const SOCKETS = process.platform === 'linux' ? '@commons-test' : '/tmp';

/** For databases that hold little and are dropped within minutes. */
const THROWAWAY = {
  fsync: 'off',
  synchronous_commit: 'off',
  full_page_writes: 'off',
  wal_level: 'minimal',
  max_wal_senders: 0,
  autovacuum: 'off',
  jit: 'off',
};

/** With `durable: false` commits do not wait for the disk, which suits tests and no benchmark. */
export async function startCluster({ durable }: { durable: boolean }): Promise<OwnCluster> {
  const bin = await findPostgres(undefined);
  const python = await findSynapse();
  const home = makeHome(scratchFolder('commons-postgres'));
  const ports = await reservePorts();
  const server = { ...localAddresses(ports.base).database, password: newSecret() };
  const settings = { max_connections: 300, unix_socket_directories: SOCKETS, ...(durable ? {} : THROWAWAY) };
  const postgres = new Server(() => startPostgres(home, { bin, server, settings }));
  await postgres.start();
  return {
    folder: home.root,
    server,
    python,
    postgres,
    async stop() {
      await postgres.stop();
      ports.release();
      rmSync(home.root, { recursive: true, force: true });
    },
  };
}

/** The cluster that jest's global set-up started. */
export function sharedCluster(): Cluster {
  const text = process.env.TEST_CLUSTER;
  if (!text) throw new Error('Outside jest, pass `cluster: await startCluster({ durable: true })`.');
  return JSON.parse(text) as Cluster;
}

const uniqueName = (kind: string) => `${kind}_${randomBytes(6).toString('hex')}`;

/** The URL of a new, empty database, for a test that needs no Synapse. It goes with the cluster. */
export async function emptyDatabase(cluster = sharedCluster()): Promise<string> {
  const url = databaseUrl(cluster.server, uniqueName('commons'));
  await ensureCommonsDatabase(url);
  return url;
}

/** The URL of a new database that already has Synapse's tables. */
export async function synapseDatabase(cluster: Cluster): Promise<string> {
  await ensureTemplate(cluster);
  const name = uniqueName('synapse');
  const url = databaseUrl(cluster.server, name);
  await administer(url, `CREATE DATABASE ${name} TEMPLATE ${TEMPLATE}`);
  return url;
}

export async function dropDatabase(url: string): Promise<void> {
  await administer(url, `DROP DATABASE IF EXISTS ${new URL(url).pathname.slice(1)} WITH (FORCE)`);
}

/** Made by whichever worker needs it first, so that a run without Synapse does not pay for it. */
async function ensureTemplate({ folder, server, python }: Cluster): Promise<void> {
  const lock = await takeLock(join(folder, 'template.lock'), 120_000);
  if ('heldBy' in lock)
    throw new Error(`Process ${lock.heldBy} is still making Synapse's template database.`);
  try {
    const draft = databaseUrl(server, 'synapse_draft');
    if ((await administer(draft, 'SELECT FROM pg_database WHERE datname = $1', [TEMPLATE])).rowCount) return;
    await ensureSynapseDatabase(draft);

    const configFile = join(folder, 'template.yaml');
    const config = {
      server_name: 'localhost',
      report_stats: false,
      trusted_key_servers: [],
      media_store_path: join(folder, 'media'),
      database: { name: 'psycopg2', args: { dsn: draft } },
      ...newInstallation('localhost').synapse,
    };
    writePrivateFile(configFile, JSON.stringify(config));
    // With the background updates done too, no test shares its Synapse with index building.
    const script = ['-I', '-m', 'synapse._scripts.update_synapse_database', '--run-background-updates'];
    await promisify(execFile)(python, [...script, '--database-config', configFile], { maxBuffer: Infinity });
    await administer(draft, `ALTER DATABASE synapse_draft RENAME TO ${TEMPLATE}`);
  } finally {
    lock.release();
  }
}
