import { type InstanceId, serverOf, SYSTEM } from './ids.ts';
import type { Instance } from './model.ts';
import type { Names } from './names.ts';
import { trustIn, type ServerLists } from './trust.ts';

/** With no list of its own, an instance hears from this server and the trusted ones. */
export function mayReach(recipient: Instance, sender: InstanceId, names: Names, lists: ServerLists): boolean {
  if (sender === SYSTEM) return true;
  const server = names.serverOf(sender);
  const listed = recipient.inbox_senders;
  if (listed === null) return trustIn(server, names.server, lists) === 'trusted';
  return [sender, `*:${server}`, '*'].some((entry) => listed.includes(entry));
}

/** Whether anyone on a server may reach an instance's inbox. */
export function isOpenTo(recipient: Instance, server: string, names: Names, lists: ServerLists): boolean {
  const listed = recipient.inbox_senders;
  if (listed === null) return trustIn(server, names.server, lists) === 'trusted';
  return listed.some((entry) => entry === '*' || serverOf(entry) === server);
}
