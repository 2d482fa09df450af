// Reaches PostgreSQL for backups. pg_dump and pg_restore must have the server's major version, so that a dump
// can be restored there.
import { execFile, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { mkdtemp, rm } from 'node:fs/promises';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import pg from 'pg';
import { z } from 'zod';
import { onPath } from '../../../../bin/launcher/paths.js';
import { readConfigFile } from '../../config/read-file.ts';
import { StartError, unusableDatabase } from '../../config/start-error.ts';
import { LOOPBACK, occupy } from '../../stack/addresses.ts';
import type { DatabaseServer } from '../../stack/databases.ts';
import { findPostgres } from '../../stack/find-postgres.ts';
import { type Home, inContainers } from '../../stack/home.ts';
import { startPostgres } from '../../stack/postgres.ts';
import { refuseSharedSessions } from '../../store/pool.ts';
import { libpqEnvironment } from './libpq.ts';

/** A session with one database. */
export class Session {
  readonly #client: pg.Client;

  private constructor(client: pg.Client) {
    this.#client = client;
  }

  static async during<Result>(url: string, work: (session: Session) => Promise<Result>): Promise<Result> {
    await refuseSharedSessions(url);
    const client = await Promise.try(() =>
      // A query's own rejection reports a lost connection.
      new pg.Client({ connectionString: url, connectionTimeoutMillis: 10_000 })
        .on('error', () => undefined)
        .connect(),
    ).catch(unusableDatabase);
    try {
      return await work(new Session(client));
    } finally {
      await client.end();
    }
  }

  async rows<Row>(sql: string): Promise<Row[]> {
    return (await this.#client.query(sql)).rows as Row[];
  }

  /** The first column of each row. */
  async values<Value>(sql: string, parameters?: unknown[]): Promise<Value[]> {
    return (await this.#client.query<[Value]>({ text: sql, values: parameters, rowMode: 'array' })).rows.map(
      ([value]) => value,
    );
  }

  async major(): Promise<number> {
    return Number(await this.values("SELECT current_setting('server_version_num')::int / 10000"));
  }

  async isEmpty(): Promise<boolean> {
    return (
      (await this.values('SELECT 1 FROM pg_tables WHERE schemaname = ANY (current_schemas(false)) LIMIT 1'))
        .length === 0
    );
  }

  async migrations(): Promise<string[]> {
    const [exists] = await this.values<boolean>("SELECT to_regclass('knex_migrations') IS NOT NULL");
    return exists ? this.values('SELECT name FROM knex_migrations ORDER BY id') : [];
  }

  /**
   * Starts a snapshot that the session's later queries see. Returns a function that dumps that snapshot to
   * a file.
   */
  async snapshot(): Promise<(file: string, ...options: string[]) => Promise<void>> {
    await this.values('BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY');
    await this.values('SET LOCAL idle_in_transaction_session_timeout = 0');
    const [id] = await this.values<string>('SELECT pg_export_snapshot()');
    return (file, ...options) =>
      this.#run('pg_dump', ['--format=custom', `--snapshot=${String(id)}`, `--file=${file}`, ...options]);
  }

  /** Restores a dump in one transaction. */
  load(file: string): Promise<void> {
    return this.#run('pg_restore', ['--single-transaction', '--no-owner', '--no-privileges', file]);
  }

  async #run(program: string, args: string[]): Promise<void> {
    const bin = await findTools(await this.major());
    const folder = await mkdtemp(join(tmpdir(), 'commons-libpq-'));
    try {
      const env = libpqEnvironment(this.#client, folder);
      // pg_restore connects only if it is given a database. An empty URL leaves everything to the environment.
      const all = ['--no-password', '--dbname=postgresql://', ...args];
      await promisify(execFile)(join(bin, program), all, { env }).catch((error: unknown) => {
        const { stderr = '', code } = error as { stderr?: string; code?: unknown };
        throw new StartError(
          stderr.split('\n').find((line) => line.includes('error:')) ?? `${program} failed (${String(code)})`,
        );
      });
    } finally {
      await rm(folder, { recursive: true });
    }
  }
}

async function findTools(major: number): Promise<string> {
  const suits = (file: string) =>
    String(spawnSync(file, ['--version']).stdout).includes(`(PostgreSQL) ${major}.`);
  const found = onPath('pg_dump').find(suits);
  return found === undefined ? findPostgres(major) : dirname(found);
}

const located = z.object({ database: z.object({ url: z.url() }) });

/** Returns the address of a running data folder's PostgreSQL, from its service's config. */
export function runningServer(home: Home): DatabaseServer {
  // Without a connection file, the lock's holder has not started PostgreSQL at that address.
  const config =
    (inContainers(home) || existsSync(home.connection)) &&
    existsSync(home.serviceConfig) &&
    located.safeParse(readConfigFile(home.serviceConfig).toJS()).data;
  if (!config)
    throw new StartError(
      `the Commons in ${home.root} is still starting, or another command is using it; try again later`,
    );
  const { hostname, port, password } = new URL(config.database.url);
  return { host: hostname, port: Number(port), password };
}

/** Runs the folder's own cluster on a free port, making it if need be. The caller holds the folder's lock. */
export async function withOwnServer<Result>(
  home: Home,
  { bin, password }: { bin: string; password: string },
  work: (server: DatabaseServer) => Promise<Result>,
): Promise<Result> {
  const probe = await occupy(0);
  if (!probe) throw new StartError('no port is free for PostgreSQL');
  const server = { host: LOOPBACK, port: (probe.address() as AddressInfo).port, password };
  await once(probe.close(), 'close');
  const postgres = await startPostgres(home, { bin, server });
  try {
    return await work(server);
  } finally {
    await postgres.stop();
  }
}
