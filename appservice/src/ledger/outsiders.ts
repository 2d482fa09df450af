// What becomes of the homeserver's other people, when `people.allowed` names only some.
import { isOutsider, NOT_ALLOWED } from '../domain/allowed-people.ts';
import { type Fact, memberKey } from '../domain/facts.ts';
import { isVirtual, SYSTEM } from '../domain/ids.ts';
import type { Channel } from '../domain/model.ts';
import { getChannel } from '../store/channels.ts';
import { isActive } from '../store/instances.ts';
import type { Tx } from './tx.ts';

/** What an outsider does to a room has happened, and the mirror must follow. What they say in it is left out. */
const FOLLOWED: Fact['kind'][] = [
  'member_changed',
  'role_changed',
  'channel_changed',
  'room_upgraded',
  'room_made',
  'event_redacted',
];

/** Facts from people outside `people.allowed` are dropped, so that nothing of theirs reaches an agent. */
export const isIgnored = (tx: Tx, fact: Fact): boolean =>
  isOutsider(tx, fact.by) && !FOLLOWED.includes(fact.kind);

/** Whether the bot may remove members. It may not in a direct conversation, or in a room that a person made. */
export const botGoverns = (channel: Channel | null): boolean =>
  channel?.room_is_ours === true && !channel.dm_pair;

/** Undoes an outsider's entry into a room of ours, or their invitation of an agent. Returns whether it was one. */
export async function rejectsOutsider(tx: Tx, fact: Fact): Promise<boolean> {
  if (fact.kind !== 'member_changed' || !['join', 'invite'].includes(fact.membership)) return false;
  const { channelId, instanceId } = fact;
  const declines = isVirtual(instanceId) && isOutsider(tx, fact.by) && (await isActive(tx.db, instanceId));
  if (!declines && !(isOutsider(tx, instanceId) && botGoverns(await getChannel(tx.db, channelId))))
    return false;
  await tx.enqueue(
    { channelId, by: declines ? instanceId : SYSTEM },
    { op: 'member', instanceId, membership: 'leave', reason: NOT_ALLOWED },
    { stateKey: memberKey(instanceId) },
  );
  return true;
}
