import {
  chownSync,
  closeSync,
  existsSync,
  mkdirSync,
  openSync,
  readFileSync,
  renameSync,
  rmSync,
} from 'node:fs';
import { join } from 'node:path';
import { ToolError } from '../../../bin/launcher/tool-error.js';
import { Child, type Program } from './child.ts';
import { administer, DATABASE_USER, type DatabaseServer, databaseUrl } from './databases.ts';
import { findPostgres, postgresUser } from './find-postgres.ts';
import type { Home } from './home.ts';
import { writePrivateFile } from './private-file.ts';

export interface PostgresSetup {
  bin: string;
  server: DatabaseServer;
  /** Further settings of postgresql.conf. */
  settings?: Record<string, string | number>;
}

/** The major version that wrote a data folder's cluster, if it has one. */
export function clusterVersion(home: Home): number | undefined {
  const file = join(home.postgres, 'data/PG_VERSION');
  return existsSync(file) ? Number.parseInt(readFileSync(file, 'utf8')) : undefined;
}

/** Starts the data folder's PostgreSQL, making its cluster first if need be. */
export async function startPostgres(home: Home, setup: PostgresSetup, signal?: AbortSignal): Promise<Child> {
  const { bin, server } = setup;
  if (clusterVersion(home) === undefined) await makeCluster(home, setup, signal);

  const settings = {
    listen_addresses: server.host,
    port: server.port,
    unix_socket_directories: '',
    // These two keep users' text out of the log: an error's detail quotes the row, and Synapse's statements
    // hold values.
    log_error_verbosity: 'terse',
    log_min_error_statement: 'panic',
    ...setup.settings,
  };
  const child = spawnInCluster(home, (folder) => ({
    command: join(bin, 'postgres'),
    args: [
      '-D',
      `${folder}/data`,
      ...Object.entries(settings).flatMap(([key, value]) => ['-c', `${key}=${value}`]),
    ],
    pidFile: join(home.postgres, 'data/postmaster.pid'),
  }));
  return child.ready(() => administer(databaseUrl(server, 'postgres'), 'SELECT').then(() => true), signal);
}

/** The cluster is made under a temporary name, so that an interrupted start never leaves half of one in use. */
async function makeCluster(home: Home, { bin, server, settings }: PostgresSetup, signal?: AbortSignal) {
  const draft = join(home.postgres, 'draft');
  const passwordFile = join(home.postgres, 'password');
  rmSync(draft, { recursive: true, force: true });
  mkdirSync(home.postgres, { recursive: true, mode: 0o700 });
  writePrivateFile(passwordFile, server.password);
  if (postgresUser) {
    for (const path of [home.postgres, passwordFile]) chownSync(path, postgresUser.uid, postgresUser.gid);
  }

  const initdb = spawnInCluster(home, (folder) => ({
    command: join(bin, 'initdb'),
    args: [
      `--pgdata=${folder}/draft`,
      `--username=${DATABASE_USER}`,
      `--pwfile=${folder}/password`,
      '--auth=scram-sha-256',
      '--encoding=UTF8',
      '--locale=C',
      ...(settings?.fsync === 'off' ? ['--no-sync'] : []),
    ],
  }));
  await initdb.ready(() => Promise.resolve(initdb.succeeded), signal);
  rmSync(passwordFile);
  renameSync(draft, join(home.postgres, 'data'));
}

/**
 * `nobody` cannot follow a path through /root or any other private folder. So root opens the
 * cluster's folder, and PostgreSQL reaches it through that descriptor: no permission is widened.
 */
function spawnInCluster(
  home: Home,
  describe: (folder: string) => Pick<Program, 'command' | 'args' | 'pidFile'>,
) {
  const descriptor = postgresUser && openSync(home.postgres, 'r');
  try {
    return new Child(home, {
      ...describe(descriptor === undefined ? home.postgres : '/proc/self/fd/3'),
      part: 'postgres',
      title: 'PostgreSQL',
      // SIGINT is PostgreSQL's fast shutdown. SIGTERM would wait for every client to leave.
      stopSignal: 'SIGINT',
      env: { PATH: process.env.PATH, LC_ALL: 'C', TZ: 'UTC' },
      user: postgresUser,
      descriptor,
    });
  } finally {
    if (descriptor !== undefined) closeSync(descriptor);
  }
}

/** Finds the programs for a data folder's cluster, which only the major version that wrote it can open. */
export function postgresOf(home: Home, signal?: AbortSignal): Promise<string> {
  const major = clusterVersion(home);
  return findPostgres(major, signal).catch((error: unknown) => {
    if (major === undefined || !(error instanceof ToolError)) throw error;
    throw new ToolError(
      `${home.root} was written by PostgreSQL ${major}, and no other version can open it. ${error.message}. ` +
        `To move to a newer one, run \`commons backup\` where ${major} is, and then \`commons restore\``,
    );
  });
}
