// These operations mean "reach this state", so each reads what Matrix holds before it acts.
import { NOT_ALLOWED } from '../../domain/allowed-people.ts';
import { memberKey } from '../../domain/facts.ts';
import { type InstanceId, isVirtual, type MatrixId, SYSTEM } from '../../domain/ids.ts';
import { isRemoteLane, type OutboxEntry } from '../../domain/outbox.ts';
import type { Membership } from '../../domain/vocabulary.ts';
import type { Ledger } from '../../ledger/ledger.ts';
import { getInstance } from '../../store/instances.ts';
import { findEntry, pendingFor } from '../../store/outbox.ts';
import { rolesIn, withRole } from '../codec/power.ts';
import { type Content, KEY, parseEvent } from '../codec/wire.ts';
import { Impossible, isRefusal, nullOn, Refusal } from '../faults.ts';
import { path } from '../homeserver.ts';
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
    .call(entry.sender_id, 'POST', path`/v3/rooms/${entry.operation.roomId}/leave`, { reason: NOT_ALLOWED })
    .catch(nullOn('M_FORBIDDEN', 'M_NOT_FOUND'));
}

/** The channel is ahead of its room while a change of visibility waits further down the lane. */
async function isOpen(job: RoomJob): Promise<boolean> {
  const { homeserver, ledger, channel, room } = job;
  if ((await pendingFor(ledger.db, channel.channel_id, 'visibility')).length === 0) return channel.is_public;
  const rules = parseEvent(await homeserver.getState(mainUserOf(job), room, 'm.room.join_rules'));
  return rules?.content.join_rule === 'public';
}

/** Synapse would invite a user of its own who does not exist. */
async function assertHasAccount({ homeserver }: RoomJob, user: MatrixId): Promise<void> {
  await homeserver.call(SYSTEM, 'GET', path`/v3/profile/${user}`).catch((error: unknown) => {
    if (error instanceof Refusal && error.status === 404) throw new Impossible(`there is no account ${user}`);
    if (!isRefusal(error, 'M_FORBIDDEN')) throw error;
  });
}

export async function reachMembership(job: RoomJob<'member'>): Promise<void> {
  const { homeserver, ledger, intake, entry, channel, room } = job;
  const { instanceId: id, membership: wanted, reason } = entry.operation;
  const user = ledger.names.matrixId(id);
  const mainUser = mainUserOf(job);
  if (isVirtual(id)) await job.users.ensure(id);
  // An invitation that still waits for its server is not sent once it has been taken back.
  const latest =
    isRemoteLane(entry.lane) && (await pendingFor(ledger.db, channel.channel_id, memberKey(id))).at(-1);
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
  if (wanted === 'invite' && !ledger.names.isForeign(id)) await assertHasAccount(job, user);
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
