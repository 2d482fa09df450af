import { assertAllowed, isOutsider } from '../domain/allowed-people.ts';
import { type MemberChanged, memberKey, type Origin, type RoleChanged, stateKeyOf } from '../domain/facts.ts';
import {
  BLACKBOARD,
  type ChannelId,
  DEFAULT_CHANNELS,
  type InstanceId,
  isVirtual,
  isWebhook,
  SYSTEM,
} from '../domain/ids.ts';
import type { Channel, Member } from '../domain/model.ts';
import { isJoined, LEVEL } from '../domain/permissions.ts';
import { assertAdmitted } from '../domain/trust.ts';
import type { Role } from '../domain/vocabulary.ts';
import { updateChannel } from '../store/channels.ts';
import type { Db } from '../store/database.ts';
import { getInstance } from '../store/instances.ts';
import { allMembers, currentMembers, getMember, saveMember } from '../store/members.ts';
import { getSetting, putSetting } from '../store/settings.ts';
import { tellOfCompany } from './addressing.ts';
import { endDigestsForRemoteAgent } from './channel-changes.ts';
import { openRoom } from './deferred-rooms.ts';
import { channelOf, ensureInstance, noteType, operatorOf } from './lookups.ts';
import { takeDisplayName } from './names.ts';
import { followMemberAcrossServers } from './shared-pauses.ts';
import type { Tx } from './tx.ts';

interface Who {
  channelId: ChannelId;
  by: InstanceId;
}

export const isCurrent = (member: Member | null): boolean =>
  isJoined(member) || member?.membership === 'invite';

export const agentsIn = async (db: Db, channelId: ChannelId): Promise<InstanceId[]> =>
  (await allMembers(db, channelId))
    .filter((one) => isJoined(one) && isVirtual(one.instance_id) && one.instance_id !== SYSTEM)
    .map((one) => one.instance_id);

/** A virtual user joins at once, and a person is invited. The role comes first, so an observer never has more. */
export async function admit(tx: Tx, who: Who, instanceId: InstanceId, role?: Role): Promise<void> {
  if (!isVirtual(instanceId)) await openRoom(tx, who.channelId);
  await admitWithoutRoom(tx, who, instanceId, role);
}

/** Leaves a deferred room unmade. The invitation then reaches Matrix only if the room is opened. */
export async function admitWithoutRoom(
  tx: Tx,
  { channelId, by }: Who,
  instanceId: InstanceId,
  role?: Role,
): Promise<void> {
  if (role) await changeRole(tx, { kind: 'role_changed', channelId, by, instanceId, role }, null);
  if (isCurrent(await getMember(tx.db, channelId, instanceId))) return;
  const membership = isVirtual(instanceId) ? 'join' : 'invite';
  await changeMember(tx, { kind: 'member_changed', channelId, by, instanceId, membership }, null);
}

export async function changeMember(tx: Tx, fact: MemberChanged, origin: Origin): Promise<void> {
  const { channelId, instanceId, by } = fact;
  // Anyone can invite a name in our namespace, which must not bring an instance into being.
  const known = isVirtual(instanceId) ? await getInstance(tx.db, instanceId) : undefined;
  if (known === null) return;
  // Nor does it bring a removed one back.
  if (known?.removed_at && ['invite', 'join'].includes(fact.membership)) return;
  if (fact.membership === 'invite' && tx.requester !== null) {
    assertAdmitted(tx.names.serverOf(instanceId), tx.trustOf(instanceId));
    assertAllowed(tx, instanceId);
  }
  if (fact.membership === 'invite' && !origin && isOutsider(tx, instanceId)) return;
  await noteType(tx, by, fact.senderType);
  const instance = await ensureInstance(tx, instanceId);
  const channel = await channelOf(tx, fact);
  if (fact.displayName) await takeDisplayName(tx, channel, instance, fact.displayName);

  // Our users accept every invitation.
  const accepts = origin !== null && fact.membership === 'invite' && isVirtual(instanceId);
  const membership = accepts ? 'join' : fact.membership;
  const before = await getMember(tx.db, channelId, instanceId);
  const changed = membership !== (before?.membership ?? 'leave');
  // Before the leaving is queued, since an agent may have to hand over with its own power.
  if (isJoined(before) && before?.role === 'owner' && (membership === 'leave' || membership === 'ban'))
    await passOwnership(tx, channel, instanceId, origin);
  const stateKey = memberKey(instanceId);
  const tellsMatrix = accepts || (changed && !origin);
  if (tellsMatrix && membership === 'join' && channel.steward_id === null) {
    // None of our users is in the room to look at it first, and nothing was pushed while they were away.
    await tx.enqueue({ channelId, by: instanceId }, { op: 'enter_room' }, { stateKey });
  } else if (tellsMatrix) {
    const operation = {
      op: 'member',
      instanceId,
      membership,
      // Matrix does not encrypt a member event.
      ...(fact.reason && !channel.encrypted && { reason: fact.reason }),
    } as const;
    await tx.enqueue({ channelId, by: accepts ? instanceId : by }, operation, { stateKey });
  }
  if (!changed) return;

  // What was said before a join is history, not unread. After an invitation, it is unread.
  const arrives = !isCurrent(before) && (membership === 'join' || membership === 'invite');
  const member = await saveMember(tx.db, channelId, instanceId, {
    membership,
    ...(arrives && { last_read_seq: tx.seq, notification_preference: 'all' }),
    ...((arrives || membership === 'join') && { joined_at: tx.now }),
    ...((arrives || (membership === 'join' && channel.history_visibility === 'joined')) && {
      member_since: new Date(Math.min(origin?.at ?? Infinity, tx.now.getTime())),
    }),
  });
  publishMember(tx, member, by);
  await followMembership(tx, channel, member);
  const isRemoteAgent = tx.names.isForeign(instanceId) && instance.instance_type !== 'human';
  if (channel.matrix_mode === 'digest' && isJoined(member) && isRemoteAgent)
    await endDigestsForRemoteAgent(tx, channelId);
  await tellOfCompany(tx, member, isJoined(before));
  await followMemberAcrossServers(tx, member);
  await tx.callHooks('memberChanged', member);
}

/** When the last owner goes, the member of the highest role takes over: a person before an agent, and then the oldest. */
async function passOwnership(tx: Tx, channel: Channel, owner: InstanceId, origin: Origin): Promise<void> {
  const { channel_id: channelId, room_is_ours } = channel;
  // In a person's room we have only the power of an agent that is still there.
  const canAppoint = room_is_ours || (!origin && isVirtual(owner));
  if (!canAppoint || channel.dm_pair || channel.archived_at || channel.created_by === SYSTEM) return;
  const others = (await currentMembers(tx.db, channelId)).filter(
    (one) => isJoined(one) && one.instance_id !== owner,
  );
  if (others.some((one) => one.role === 'owner')) return;
  const rank = (one: Member) => LEVEL[one.role] + (isVirtual(one.instance_id) ? 0 : 0.5);
  const [next] = others
    .filter(
      (one) => one.role !== 'observer' && !isWebhook(one.instance_id) && !tx.names.isForeign(one.instance_id),
    )
    .sort((a, b) => rank(b) - rank(a));
  if (!next) return;
  const by = room_is_ours ? SYSTEM : owner;
  await changeRole(
    tx,
    { kind: 'role_changed', channelId, by, instanceId: next.instance_id, role: 'owner' },
    null,
  );
}

/** Takes back the invitations that nobody has accepted, but for those of the people who `stay`. */
export async function withdrawInvitations(tx: Tx, channelId: ChannelId, stay: InstanceId[]): Promise<void> {
  for (const { instance_id: instanceId, membership } of await allMembers(tx.db, channelId)) {
    if (membership !== 'invite' || stay.includes(instanceId)) continue;
    const withdrawal = { channelId, by: SYSTEM, instanceId, reason: 'The room has closed.' };
    await changeMember(tx, { kind: 'member_changed', ...withdrawal, membership: 'leave' }, null);
  }
}

/** Makes a direct conversation a team. The bot is not there, so from now on the room is its members' own. */
export async function dissolvePair(tx: Tx, { channel_id }: Channel): Promise<void> {
  await updateChannel(tx.db, channel_id, { channel_type: 'team', dm_pair: null, room_is_ours: false });
  tx.tellMembers(channel_id, { type: 'channel', channel_id, event: 'changed' });
}

async function followMembership(tx: Tx, channel: Channel, member: Member): Promise<void> {
  const { channel_id, instance_id: id } = member;
  if (isCurrent(member) && channel.dm_pair && !channel.dm_pair.includes(id)) await dissolvePair(tx, channel);
  if (isVirtual(id) && (isJoined(member) ? channel.steward_id === null : channel.steward_id === id)) {
    const ours = (await allMembers(tx.db, channel_id)).filter(
      (one) => isJoined(one) && isVirtual(one.instance_id),
    );
    await updateChannel(tx.db, channel_id, { steward_id: ours[0]?.instance_id ?? null });
  }

  if (channel_id === BLACKBOARD && isJoined(member) && !isVirtual(id) && !tx.names.isForeign(id)) {
    if (!isOutsider(tx, id) && !(await operatorOf(tx))) await appointOperator(tx, id);
  }
}

export async function appointOperator(tx: Tx, instanceId: InstanceId): Promise<void> {
  if ((await getSetting(tx.db, 'operator')) === instanceId) return;
  await putSetting(tx.db, 'operator', instanceId);
  for (const channelId of DEFAULT_CHANNELS) {
    await changeRole(
      tx,
      { kind: 'role_changed', channelId, by: SYSTEM, instanceId, role: 'moderator' },
      null,
    );
  }
}

export async function changeRole(tx: Tx, fact: RoleChanged, origin: Origin): Promise<void> {
  const { channelId, instanceId, role } = fact;
  if (isVirtual(instanceId) && !(await getInstance(tx.db, instanceId))) return;
  const before = await getMember(tx.db, channelId, instanceId);
  if (role === (before?.role ?? 'member')) return;
  if (isJoined(before) && before?.role === 'owner' && (fact.by === instanceId || !origin))
    await passOwnership(tx, await channelOf(tx, fact), instanceId, origin);
  await ensureInstance(tx, instanceId);
  const member = await saveMember(tx.db, channelId, instanceId, { role });
  if (!origin) await tx.enqueue(fact, { op: 'role', instanceId, role }, { stateKey: stateKeyOf(fact) });
  if (member.membership !== 'leave') publishMember(tx, member, fact.by);
  await followMemberAcrossServers(tx, member);
  await tx.callHooks('memberChanged', member);
}

function publishMember(tx: Tx, member: Member, by: InstanceId): void {
  const { channel_id, instance_id, membership, role } = member;
  if (instance_id === SYSTEM) return;
  tx.tellMembers(channel_id, { type: 'member', channel_id, instance_id, membership, role, by }, instance_id);
}
