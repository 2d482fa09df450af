// Which other servers take part, and how far they are believed.
import { quoted, CommonsError } from './errors.ts';

export interface ServerLists {
  allowed_servers: readonly string[];
  trusted_servers: readonly string[];
  denied_servers: readonly string[];
}

export const ANY_SERVER = '*';

/** This server is trusted. One that no list names is `closed`. */
export type Trust = 'trusted' | 'allowed' | 'closed' | 'denied';

export function trustIn(server: string, own: string, lists: ServerLists): Trust {
  if (server === own) return 'trusted';
  if (lists.denied_servers.includes(server)) return 'denied';
  if (lists.trusted_servers.includes(server)) return 'trusted';
  return [server, ANY_SERVER].some((name) => lists.allowed_servers.includes(name)) ? 'allowed' : 'closed';
}

export const isAdmitted = (trust: Trust): boolean => trust === 'trusted' || trust === 'allowed';

export function assertAdmitted(server: string, trust: Trust): void {
  if (isAdmitted(trust)) return;
  throw new CommonsError(
    'forbidden',
    `This Commons does not federate with ${quoted(server)}. Its operator can change that with \`commons federation allow\`.`,
  );
}

/** The other servers that take part. It may hold `ANY_SERVER`. */
export const admittedServers = (lists: ServerLists): string[] =>
  [...new Set([...lists.allowed_servers, ...lists.trusted_servers])].filter(
    (server) => !lists.denied_servers.includes(server),
  );

export const hostOf = (server: string): string => server.replace(/:\d+$/, '');
