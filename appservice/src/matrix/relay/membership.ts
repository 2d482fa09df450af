// These operations mean "reach this state", so each reads what Matrix holds before it acts.
import { setTimeout as sleep } from 'node:timers/promises';
import { NOT_ALLOWED, restrictsRooms } from '../../domain/allowed-people.ts';
import { memberKey } from '../../domain/facts.ts';
import { BLACKBOARD, type InstanceId, isVirtual, SYSTEM } from '../../domain/ids.ts';
import { isRemoteLane, type OutboxEntry } from '../../domain/outbox.ts';
import { isJoined } from '../../domain/permissions.ts';
import type { Membership } from '../../domain/vocabulary.ts';
import type { Ledger } from '../../ledger/ledger.ts';
import { channelOf, defaultName } from '../../ledger/lookups.ts';
import { rename } from '../../ledger/names.ts';
import { followUpgrade } from '../../ledger/upgrades.ts';
import { channelOfRoom } from '../../store/channels.ts';
import { getInstance } from '../../store/instances.ts';
import { getMember } from '../../store/members.ts';
import { findEntry, pendingFor } from '../../store/outbox.ts';
import { predecessorIn } from '../codec/decode-state.ts';
import { rolesIn, withRole } from '../codec/power.ts';
import { type Content, KEY, parseEvent } from '../codec/wire.ts';
import { Impossible, isRefusal, nullOn } from '../faults.ts';
import { path } from '../homeserver.ts';
import { profileOf } from '../profiles.ts';
import { actorOf, mainUserOf, type RelayParts, type RoomJob } from './job.ts';

/** With the relay's pauses these span a minute, for an operation that it does not give up sooner. */
const EARLY_JOINS = 7;

/** Tells other servers that the sender of a member event is no person. */
async function typeOf({ db }: Ledger, id: InstanceId): Promise<Content> {
  return { [KEY.instanceType]: (await getInstance(db, id))?.instance_type };
}

async function join({ homeserver, room, channel, ledger }: RoomJob, id: InstanceId): Promise<void> {
  const via = ledger.names.serverOf(channel.created_by);
  await homeserver.call(id, 'POST', path`/v3/join/${room}`, await typeOf(ledger, id), { via });
}

/**
 * For `catch`. Another server stores its invitation only after ours has signed it and told us, so acting on it
 * at once can be refused. An error that is no refusal has the relay try again.
 */
const unlessEarly =
  ({ entry, channel }: RoomJob) =>
  (error: unknown): never => {
    const mayBeEarly = channel.foreign_maker !== null && entry.attempts < EARLY_JOINS;
    throw mayBeEarly && isRefusal(error, 'M_FORBIDDEN')
      ? new Error('the invitation is not in the room')
      : error;
  };

/** Joins a room that a person made. Synapse never pushes what was said there before the join. */
export async function enterRoom(job: RoomJob): Promise<void> {
  await join(job, job.entry.sender_id).catch(unlessEarly(job));
}

export async function decline({ homeserver }: RelayParts, entry: OutboxEntry<'decline'>): Promise<void> {
  await homeserver
    .call(entry.sender_id, 'POST', path`/v3/rooms/${entry.operation.roomId}/leave`, {
      reason: entry.operation.reason ?? NOT_ALLOWED,
    })
    .catch(nullOn('M_FORBIDDEN', 'M_NOT_FOUND'));
}

/** The channel is ahead of its room while a change of visibility waits further down the lane. */
async function isOpen(job: RoomJob): Promise<boolean> {
  const { homeserver, ledger, channel, room } = job;
  const isSettled = (await pendingFor(ledger.db, channel.channel_id, 'visibility')).length === 0;
  if (isSettled && !restrictsRooms(ledger.config)) return channel.is_public;
  const rules = parseEvent(await homeserver.getState(mainUserOf(job), room, 'm.room.join_rules'));
  return rules?.content.join_rule === 'public';
}

export async function readProfile(parts: RelayParts, entry: OutboxEntry<'read_profile'>): Promise<void> {
  const { ledger } = parts;
  const { instanceId: id } = entry.operation;
  const found = await profileOf(parts.homeserver, entry.sender_id, ledger.names.matrixId(id));
  if (!found) return;
  const name = found.name ?? defaultName(id);
  if (name !== (await getInstance(ledger.db, id))?.instance_name)
    await ledger.write((tx) => rename(tx, id, name));
}

/** How long a direct message waits to hear whether its recipient exists. Their server may be away. */
const LOOKUP_MS = 2_000;

/** Synapse takes an invitation for an account that does not exist, and a message for a room that nobody will enter. */
export async function assertRecipientExists(job: RoomJob): Promise<void> {
  const { ledger, channel, entry } = job;
  const other = channel.dm_pair?.find((side) => !isVirtual(side));
  if (other === undefined || isJoined(await getMember(ledger.db, channel.channel_id, other))) return;
  const lookup = profileOf(job.homeserver, entry.sender_id, ledger.names.matrixId(other)).catch(
    () => undefined,
  );
  if ((await Promise.race([lookup, sleep(LOOKUP_MS, undefined, { ref: false })])) === null)
    throw new Impossible(`nobody has come to read it, because there is no account ${other}`);
}

/** Joins the room to which the channel's own was upgraded. Its invitation may be on its way, so a refusal is tried again. */
export async function joinReplacement(job: RoomJob<'follow_upgrade'>): Promise<void> {
  const { homeserver, ledger, entry, channel } = job;
  const { replacement_room: room } = channel;
  if (room === null) return;
  const as = mainUserOf(job);
  const via = ledger.names.serverOf(entry.operation.upgradedBy);
  await homeserver
    .call(as, 'POST', path`/v3/join/${room}`, await typeOf(ledger, as), { via })
    .catch((error: unknown) => {
      throw isRefusal(error, 'M_FORBIDDEN') ? new Error('the new room has not invited us') : error;
    });
  // A tombstone can name any room, so the new one has to agree.
  const create = parseEvent(await homeserver.getState(as, room, 'm.room.create'));
  const isSuccessor = predecessorIn(create?.content) === job.room;
  const isTaken = await ledger.write(async (tx) => {
    if (await channelOfRoom(tx.db, room)) return true;
    if (isSuccessor) await followUpgrade(tx, await channelOf(tx, { channelId: channel.channel_id }), as);
    return false;
  });
  if (!isSuccessor && !isTaken) await homeserver.call(as, 'POST', path`/v3/rooms/${room}/leave`, {});
  if (!isSuccessor || isTaken) throw new Impossible('the channel cannot move to that room');
}

export async function reachMembership(job: RoomJob<'member'>): Promise<void> {
  const { homeserver, ledger, intake, entry, channel, room } = job;
  const { instanceId: id, membership: wanted, reason } = entry.operation;
  const user = ledger.names.matrixId(id);
  const mainUser = mainUserOf(job);
  if (isVirtual(id)) await job.users.ensure(id);
  // An invitation that has been taken back is not sent to a server that it has waited for, or for a room that has closed.
  const isLate = isRemoteLane(entry.lane) || channel.archived_at !== null;
  const latest = isLate && (await pendingFor(ledger.db, channel.channel_id, memberKey(id))).at(-1);
  if (latest && wanted === 'invite' && latest.id !== entry.id) return;

  const held = parseEvent(
    await homeserver.getState(mainUser, room, 'm.room.member', user).catch(nullOn('M_FORBIDDEN')),
  );
  if (held && !isVirtual(ledger.names.instanceId(held.sender))) {
    // A person's kick may not have been pushed yet. Taking it in cancels this entry.
    await intake.take([held]);
    if (!(await findEntry(ledger.db, { id: entry.id }))) return;
  }
  const present = held?.content.membership ?? 'leave';
  if (present === wanted || (present === 'join' && wanted === 'invite')) return;

  const set = async (as: InstanceId, membership: Membership) => {
    const direct = membership === 'invite' && channel.dm_pair !== null;
    return homeserver.setState(as, room, 'm.room.member', user, {
      membership,
      ...(direct && { is_direct: true, ...(await typeOf(ledger, as)) }),
      ...(reason && { reason }),
    });
  };
  // An invitation to another server has a lane of its own, so its sender may not be in the room yet.
  const actor = ledger.names.isForeign(id) && wanted === 'invite' ? mainUser : actorOf(job);
  // Someone on the list of people may get their account later, and then finds the invitation.
  const mayComeLater =
    channel.channel_id === BLACKBOARD && entry.sender_id === SYSTEM && restrictsRooms(ledger.config);
  if (
    wanted === 'invite' &&
    !ledger.names.isForeign(id) &&
    !mayComeLater &&
    (await profileOf(homeserver, SYSTEM, user)) === null
  )
    throw new Impossible(`there is no account ${user}`);
  if (wanted !== 'join') {
    await set(actor, wanted);
    return;
  }
  if (present === 'ban') throw new Impossible(`${id} is banned from the room`);
  if (present !== 'invite' && !(await isOpen(job)))
    await (actor === id ? set(mainUser, 'invite').catch(unlessEarly(job)) : set(actor, 'invite'));
  await join(job, id);
}

/** Changes the power levels as they are now, so that people's own changes are kept. */
export async function changePower(
  job: RoomJob,
  as: InstanceId,
  change: (levels: Content) => Content | null,
): Promise<void> {
  const { homeserver, room } = job;
  const held = parseEvent(await homeserver.getState(mainUserOf(job), room, 'm.room.power_levels'));
  const changed = change(held?.content ?? {});
  if (changed) await homeserver.setState(as, room, 'm.room.power_levels', '', changed);
}

export function reachRole(job: RoomJob<'role'>): Promise<void> {
  const { instanceId, role } = job.entry.operation;
  const user = job.ledger.names.matrixId(instanceId);
  return changePower(job, actorOf(job), (levels) =>
    rolesIn(levels).roleOf(user) === role ? null : withRole(levels, user, role),
  );
}
