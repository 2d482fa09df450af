// Which people of this server may use the Commons. The lists of servers decide about everyone elsewhere.
import { CommonsError } from './errors.ts';
import { type InstanceId, isVirtual } from './ids.ts';
import type { Names } from './names.ts';
import { admittedServers, type ServerLists } from './trust.ts';

export const EVERYONE = '*';

/** What they read in their client. */
export const NOT_ALLOWED = 'You are not on the list of people who may use this Commons. Ask its operator.';

interface Rules {
  names: Names;
  config: { people: { allowed: readonly string[]; operator: string | null } };
}

/** Case is ignored, as it is when they log in. A homeserver makes no two accounts that differ only in it. */
export function isOutsider({ names, config }: Rules, id: InstanceId): boolean {
  const { allowed, operator } = config.people;
  if (allowed.includes(EVERYONE) || isVirtual(id) || names.isForeign(id) || id === operator) return false;
  const lowered = id.toLowerCase();
  return !allowed.some((entry) => entry.toLowerCase() === lowered);
}

/**
 * Whether public rooms are closed to those who are not on the list. Matrix has no join rule that lets in other servers'
 * users and keeps out one's own, so they stay open in a Commons that federates.
 */
export const restrictsRooms = (config: Rules['config'] & { federation: ServerLists }): boolean =>
  !config.people.allowed.includes(EVERYONE) && admittedServers(config.federation).length === 0;

export function assertAllowed(rules: Rules, id: InstanceId): void {
  if (!isOutsider(rules, id)) return;
  throw new CommonsError(
    'forbidden',
    `${id} may not use this Commons. Its operator can add them to people.allowed in the config.`,
  ).inChat('They are not on the list of people who may use this Commons. Ask its operator.');
}
