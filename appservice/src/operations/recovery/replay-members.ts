// Who was where, and how a room stands once its history has been replayed.
import { isDeepStrictEqual } from 'node:util';
import type { MemberChanged, ProfileChanged, StateFact } from '../../domain/facts.ts';
import {
  BLACKBOARD,
  type ChannelId,
  type InstanceId,
  isVirtual,
  isWebhook,
  SYSTEM,
} from '../../domain/ids.ts';
import type { Channel } from '../../domain/model.ts';
import { isJoined, LEVEL } from '../../domain/permissions.ts';
import type { ConsciousnessState } from '../../domain/schemas/metadata.ts';
import { defaultName, ensureInstance, noteType } from '../../ledger/lookups.ts';
import type { Tx } from '../../ledger/tx.ts';
import { updateChannel } from '../../store/channels.ts';
import { getInstance, insertInstance, updateInstance } from '../../store/instances.ts';
import { allMembers, getMember, saveMember } from '../../store/members.ts';
import { getSetting, putSetting } from '../../store/settings.ts';
import { insertState, lastRecordedAt } from '../../store/states.ts';

/** Returns false for a name in our namespace that someone has invited, but that belongs to no instance. */
async function ensureKnown(tx: Tx, id: InstanceId): Promise<boolean> {
  return (isVirtual(id) ? await getInstance(tx.db, id) : await ensureInstance(tx, id)) !== null;
}

export async function replayMember(tx: Tx, fact: MemberChanged, at: Date): Promise<void> {
  const { channelId, instanceId: id, membership, displayName } = fact;
  await noteType(tx, fact.by, fact.senderType);
  // A webhook has no profile on the blackboard, so it is known only from its join.
  if (isWebhook(id) && membership === 'join' && !(await getInstance(tx.db, id)))
    await insertInstance(tx.db, {
      instance_id: id,
      instance_name: displayName ?? id,
      instance_type: 'agent',
    });
  // Our users accept every invitation. One that is still open stays a difference, which catch-up acts on.
  if (!(await ensureKnown(tx, id)) || (isVirtual(id) && membership === 'invite')) return;
  const instance = await ensureInstance(tx, id);
  // Which names are only nicknames is settled at the end, by the profiles.
  if (displayName && !isVirtual(id)) {
    await saveMember(tx.db, channelId, id, { nickname: displayName });
    if (instance.instance_name === defaultName(id))
      await updateInstance(tx.db, id, { instance_name: displayName });
  }
  if (at < instance.created_at) await updateInstance(tx.db, id, { created_at: at });
  const before = await getMember(tx.db, channelId, id);
  const isEarlier = before?.member_since && at < before.member_since;
  if (membership === (before?.membership ?? 'leave') && !isEarlier) return;
  const arrives = membership === 'join' || membership === 'invite';
  await saveMember(tx.db, channelId, id, { membership, ...(arrives && { joined_at: at, member_since: at }) });
}

/** An upgrade brings nobody along, so the new room's own events say who is in it. */
export async function replayUpgrade(tx: Tx, channelId: ChannelId): Promise<void> {
  for (const { instance_id } of await allMembers(tx.db, channelId))
    await saveMember(tx.db, channelId, instance_id, { membership: 'leave' });
}

/** Our own users have had theirs from the start. */
export async function replayProfile(
  tx: Tx,
  { by, name, instanceType, metadata }: ProfileChanged,
): Promise<void> {
  if (isVirtual(by)) return;
  await ensureInstance(tx, by);
  await updateInstance(tx.db, by, { instance_name: name, instance_type: instanceType, metadata });
}

export async function replayState(
  tx: Tx,
  by: InstanceId,
  given: ConsciousnessState,
  at: Date,
): Promise<void> {
  const before = await ensureInstance(tx, by);
  const last = await lastRecordedAt(tx.db, by);
  const phase = given.phase ?? (last && before.current_phase);
  const state = phase === null ? given : { ...given, phase };
  if (by === SYSTEM || (last && (at < last || isDeepStrictEqual(state, before.consciousness_state)))) return;
  await updateInstance(tx.db, by, { consciousness_state: state, current_phase: phase });
  await insertState(tx.db, { instance_id: by, state, recorded_at: at });
}

/** Takes a piece of a room's present state in which the mirror differs. */
export async function adoptState(tx: Tx, channel: Channel, fact: StateFact): Promise<void> {
  if (fact.kind === 'member_changed') await replayMember(tx, fact, tx.now);
  else if (fact.kind === 'role_changed' && (await ensureKnown(tx, fact.instanceId)))
    await saveMember(tx.db, fact.channelId, fact.instanceId, { role: fact.role });
  else if (fact.kind === 'channel_changed' && !(channel.dm_pair && fact.aspect === 'visibility'))
    await updateChannel(tx.db, fact.channelId, fact.change);
}

/** Without one, the next person to join would be made the operator. */
export async function restoreOperator(tx: Tx): Promise<void> {
  const people = (await allMembers(tx.db, BLACKBOARD)).filter(
    ({ instance_id: id }) => !isVirtual(id) && !tx.names.isForeign(id),
  );
  const first = people.find((one) => LEVEL[one.role] >= LEVEL.moderator) ?? people.find(isJoined);
  if (first && (await getSetting(tx.db, 'operator')) === null)
    await putSetting(tx.db, 'operator', first.instance_id);
}
