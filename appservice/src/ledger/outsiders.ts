// What becomes of the homeserver's other people, when `people.allowed` names only some.
import { isOutsider, NOT_ALLOWED } from '../domain/allowed-people.ts';
import { type Fact, memberKey } from '../domain/facts.ts';
import { BLACKBOARD, type InstanceId, isVirtual, SYSTEM } from '../domain/ids.ts';
import type { Channel } from '../domain/model.ts';
import { isJoined } from '../domain/permissions.ts';
import { getChannel } from '../store/channels.ts';
import { isActive } from '../store/instances.ts';
import { allMembers, allPeople, channelsOf } from '../store/members.ts';
import { ownProposals } from '../store/patterns.ts';
import { getSetting, putSetting } from '../store/settings.ts';
import { revokeTokens } from './departure.ts';
import { appointOperator, changeMember } from './members.ts';
import { operatorOf } from './people.ts';
import { recount } from './promotion.ts';
import type { Tx } from './tx.ts';

/** What an outsider does to a room has happened, and the mirror must follow. What they say in it is left out. */
const FOLLOWED: Fact['kind'][] = [
  'member_changed',
  'role_changed',
  'channel_changed',
  'channel_archived',
  'room_made',
  'room_encrypted',
  'event_redacted',
];

/** So no message, command, vote or verdict of theirs reaches an agent. */
export const isIgnored = (tx: Tx, fact: Fact): boolean =>
  isOutsider(tx, fact.by) && !FOLLOWED.includes(fact.kind);

/** In a room that a person made, or a direct conversation, who stays is not ours to say. */
const botGoverns = (channel: Channel | null): boolean => channel?.room_is_ours === true && !channel.dm_pair;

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

async function removeOutsider(tx: Tx, instanceId: InstanceId): Promise<void> {
  await revokeTokens(tx, instanceId);
  for (const channelId of await channelsOf(tx.db, instanceId)) {
    if (!botGoverns(await getChannel(tx.db, channelId))) continue;
    const removal = { channelId, by: SYSTEM, instanceId, membership: 'leave', reason: NOT_ALLOWED } as const;
    await changeMember(tx, { kind: 'member_changed', ...removal }, null);
  }
}

/** Brings tokens, rooms, tallies and the operator into line when the list has changed. It runs at every start. */
export async function followAllowedPeople(tx: Tx): Promise<void> {
  const { allowed, operator } = tx.config.people;
  const list = JSON.stringify({ allowed, operator });
  if ((await getSetting(tx.db, 'allowed_people')) === list) return;
  await putSetting(tx.db, 'allowed_people', list);
  for (const id of await allPeople(tx.db)) if (isOutsider(tx, id)) await removeOutsider(tx, id);
  for (const pattern of await ownProposals(tx.db)) await recount(tx, pattern);
  if (await operatorOf(tx)) return;
  const first = (await allMembers(tx.db, BLACKBOARD)).find(
    (one) => isJoined(one) && !isVirtual(one.instance_id) && !tx.names.isForeign(one.instance_id),
  );
  if (first) await appointOperator(tx, first.instance_id);
}
