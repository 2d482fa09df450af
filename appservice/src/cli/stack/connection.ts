import { z } from 'zod';
import { StartError } from '../../config/start-error.ts';
import { writePrivateFile } from '../private-file.ts';
import { type Home, homeAt, readJson } from './home.ts';
import { ownerWasKilled, refuseCopy } from './owner.ts';

const connectionSchema = z.object({
  api_url: z.string(),
  homeserver_url: z.string(),
  public_url: z.string().optional(),
  element_url: z.string().optional(),
  server_name: z.string(),
  admin_token: z.string(),
  human: z.object({ user_id: z.string(), password: z.string() }),
});

/** How to reach a running stack. */
export type Connection = z.output<typeof connectionSchema>;

export function writeConnection(home: Home, connection: Connection): void {
  writePrivateFile(home.connection, `${JSON.stringify(connection, null, 2)}\n`);
}

export const connectionOf = (home: Home): Connection | undefined =>
  readJson(home.connection, connectionSchema);

/** Reads the `connection.json` of a data folder. Throws a `StartError` if its stack is not running. */
export function readConnection(folder: string): Connection {
  const home = homeAt(folder);
  refuseCopy(home);
  const connection = connectionOf(home);
  if (!connection || ownerWasKilled(home)) throw notRunning(home);
  return connection;
}

export const notRunning = (home: Home) =>
  new StartError(
    `no Commons is running in ${home.root}; start it with \`commons up\`, or name another --home`,
  );
