import { once } from 'node:events';
import { createServer, type Server } from 'node:net';
import { StartError } from '../config/start-error.ts';

export interface Address {
  host: string;
  port: number;
}

/** Where the parts of a stack reach each other. */
export interface Addresses {
  database: Address;
  homeserver: Address;
  api: Address;
  /** Where Synapse itself serves TLS, if the server is named after that port of this machine. */
  federation?: Address;
  /** What Synapse and the Commons listen on. */
  bind: string;
  publicHomeserverUrl: string;
  publicApiUrl: string;
}

export const DEFAULT_BASE_PORT = 8000;

export const LOOPBACK = '127.0.0.1';

export const httpUrl = ({ host, port }: Address) => `http://${host}:${port}`;

export const LOOPBACK_HOSTS = ['localhost', LOOPBACK];

/** The base port itself is Element's. */
export function localAddresses(basePort: number, serverName = ''): Addresses {
  const at = (offset: number) => ({ host: LOOPBACK, port: basePort + offset });
  const isHere = LOOPBACK_HOSTS.some((host) => serverName === `${host}:${basePort + 9}`);
  return {
    ...(isHere && { federation: at(9) }),
    api: at(1),
    database: at(2),
    homeserver: at(8),
    bind: LOOPBACK,
    publicHomeserverUrl: httpUrl(at(8)),
    publicApiUrl: httpUrl(at(1)),
  };
}

export const localModelAddress = (basePort: number): Address => ({ host: LOOPBACK, port: basePort + 3 });

/** Listens on a loopback port, or gives undefined if it is taken. */
export async function occupy(port: number): Promise<Server | undefined> {
  const server = createServer((socket) => socket.destroy()).listen(port, LOOPBACK);
  return once(server, 'listening').then(
    () => server,
    () => undefined,
  );
}

export async function isFree(port: number): Promise<boolean> {
  const server = await occupy(port);
  if (server) await once(server.close(), 'close');
  return server !== undefined;
}

export const portInUse = (port: number, user: string) =>
  new StartError(`port ${port}, for ${user}, is in use; free it, or choose other ports with --base-port`);

export async function refuseTakenPorts({ api, database, homeserver, federation }: Addresses): Promise<void> {
  for (const [user, { port }] of Object.entries({
    'the API': api,
    PostgreSQL: database,
    Synapse: homeserver,
    ...(federation && { federation }),
  })) {
    if (!(await isFree(port))) throw portInUse(port, user);
  }
}
