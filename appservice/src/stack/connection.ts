import { z } from 'zod';
import { isPassing } from '../../client/errors.ts';
import { StartError } from '../config/start-error.ts';
import { type Home, homeAt, inContainers, readJson } from './home.ts';
import { type Installation, readInstallation, saveInstallation } from './installation.ts';
import { ownerWasKilled, refuseCopy } from './owner.ts';
import { writePrivateFile } from './private-file.ts';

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

/** Returns the API's address and the admin token. Containers have no connection file, so their config is read. */
export async function accessTo(folder: string): Promise<Pick<Connection, 'api_url' | 'admin_token'>> {
  const home = homeAt(folder);
  const installation = inContainers(home) ? readInstallation(home) : undefined;
  if (!installation) return readConnection(folder);
  const { loadConfig } = await import('../config/load.ts');
  const { appservice } = loadConfig({ file: home.serviceConfig, env: {} });
  return { api_url: appservice.url, admin_token: installation.admin_token };
}

function updateInstallation(home: Home, change: (installation: Installation) => void): void {
  const installation = readInstallation(home);
  if (!installation) throw new StartError(`${home.installation} is missing; restore it`);
  change(installation);
  saveInstallation(home, installation);
}

/** Writes the connection file again, with the secrets that the installation has now. */
export function refreshConnection(home: Home, connection = connectionOf(home)): void {
  const installation = readInstallation(home);
  if (!connection || !installation) return;
  const { admin_token, first_person } = installation;
  writeConnection(home, {
    ...connection,
    admin_token,
    human: { ...connection.human, password: first_person.password },
  });
}

/** Saves the new token before the service is told of it, so that the next start accepts it whatever happens. */
export async function saveAdminToken(home: Home, token: string, rotate: () => Promise<void>): Promise<void> {
  let before = '';
  updateInstallation(home, (installation) => {
    before = installation.admin_token;
    installation.admin_token = token;
  });
  try {
    await rotate();
  } catch (error) {
    // If no answer came, the service may hold either token, so the new one is kept.
    if (!isPassing(error)) updateInstallation(home, (installation) => (installation.admin_token = before));
    throw error;
  }
  refreshConnection(home);
}

/** Saves a new password of the first account, because each start prints it. */
export function saveFirstPassword(home: Home, login: { user_id: string; password: string }): void {
  if (connectionOf(home)?.human.user_id !== login.user_id) return;
  updateInstallation(home, (installation) => (installation.first_person.password = login.password));
  refreshConnection(home);
}
