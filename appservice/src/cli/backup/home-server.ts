// The PostgreSQL server of a data folder, for a command that needs it without the rest of the stack.
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import type { AddressInfo } from 'node:net';
import { z } from 'zod';
import { readConfigFile } from '../../config/read-file.ts';
import { StartError } from '../../config/start-error.ts';
import { LOOPBACK, occupy } from '../stack/addresses.ts';
import type { DatabaseServer } from '../stack/databases.ts';
import type { Home } from '../stack/home.ts';
import { startPostgres } from '../stack/postgres.ts';

export const inContainers = (home: Home): boolean => existsSync(home.databaseSecret);

const located = z.object({ database: z.object({ url: z.url() }) });

/** Where the folder's service was last told that it is. */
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
