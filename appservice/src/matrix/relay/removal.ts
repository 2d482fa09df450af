// Operations that take something out of Matrix. They name their room, which may no longer be a channel's.
import { z } from 'zod';
import { type InstanceId, type RoomId, SYSTEM } from '../../domain/ids.ts';
import type { OutboxEntry } from '../../domain/outbox.ts';
import { getChannel } from '../../store/channels.ts';
import { getEvent } from '../../store/events.ts';
import { encodeNotice } from '../codec/encode.ts';
import type { Content } from '../codec/wire.ts';
import { isRefusal, nullOn } from '../faults.ts';
import { deleteUnnamedFiles } from '../files.ts';
import { DEVICE, path } from '../homeserver.ts';
import { admin, adminRequest } from '../synapse-admin.ts';
import type { RelayParts } from './job.ts';

export async function redact(
  { homeserver, ledger }: RelayParts,
  entry: OutboxEntry<'redact'>,
): Promise<void> {
  const { operation, sender_id: by, txn_id } = entry;
  const endpoint = path`/v3/rooms/${operation.roomId}/redact/${operation.eventId}/${txn_id}`;
  const mainUser = (await getChannel(ledger.db, entry.channel_id))?.steward_id ?? SYSTEM;
  const event = await getEvent(ledger.db, operation);
  const content: Content = {};
  for (const feature of event ? ledger.features : [])
    Object.assign(content, event && (await feature.redactionContent?.(ledger, event)));
  try {
    await homeserver.call(by, 'PUT', endpoint, content, DEVICE);
  } catch (error) {
    // It is gone from the mirror, so it must go from Matrix, even if its author has since lost the right.
    const entitled = by === SYSTEM || event?.sender_id === by;
    if (!isRefusal(error, 'M_FORBIDDEN') || mainUser === by || !entitled) throw error;
    await homeserver.call(mainUser, 'PUT', endpoint, content, DEVICE);
  }
}

const MOVED = 'This conversation goes on in the newer room that you started.';

const leave = ({ homeserver }: RelayParts, as: InstanceId, room: RoomId): Promise<unknown> =>
  homeserver.call(as, 'POST', path`/v3/rooms/${room}/leave`, {}).catch(nullOn('M_FORBIDDEN', 'M_NOT_FOUND'));

const invitations = z.object({ chunk: z.array(z.object({ state_key: z.string() })) }).nullable();

/** An invitation to a room that everyone has left can never be accepted. */
async function withdrawInvitations({ homeserver }: RelayParts, as: InstanceId, room: RoomId): Promise<void> {
  const answer = await homeserver
    .call(as, 'GET', path`/v3/rooms/${room}/members`, null, { membership: 'invite' })
    .catch(nullOn('M_FORBIDDEN'));
  for (const { state_key: user_id } of invitations.parse(answer)?.chunk ?? []) {
    await homeserver.call(as, 'POST', path`/v3/rooms/${room}/kick`, { user_id }).catch(nullOn('M_FORBIDDEN'));
  }
}

export async function leaveRoom(parts: RelayParts, entry: OutboxEntry<'leave_room'>): Promise<void> {
  const { operation, sender_id: by, txn_id } = entry;
  if (operation.explain) {
    const { type, content } = encodeNotice(MOVED);
    await parts.homeserver
      .call(by, 'POST', path`/v3/join/${operation.roomId}`, {})
      .then(() => parts.homeserver.send(by, operation.roomId, type, txn_id, content))
      .catch(nullOn('M_FORBIDDEN'));
  }
  if (operation.why === 'moved') await withdrawInvitations(parts, by, operation.roomId);
  await leave(parts, by, operation.roomId);
}

/** A room that a person made is theirs, so it is only left. So is ours, without an admin token that works. */
export async function purge(parts: RelayParts, entry: OutboxEntry<'purge'>): Promise<void> {
  const { homeserver, ledger, rooms } = parts;
  const { roomId, members, roomIsOurs, listed } = entry.operation;
  if (roomIsOurs) {
    if (listed) await rooms.list(roomId, false);
    await withdrawInvitations(parts, SYSTEM, roomId);
    if (await deleteFromSynapse(parts, roomId)) return;
    const alias = ledger.names.roomAlias(entry.channel_id);
    await homeserver.call(SYSTEM, 'DELETE', path`/v3/directory/room/${alias}`).catch(nullOn('M_NOT_FOUND'));
  }
  for (const member of members) await leave(parts, member, roomId);
}

async function deleteFromSynapse({ ledger, log }: RelayParts, roomId: RoomId): Promise<boolean> {
  const { homeserver } = ledger.config;
  if (homeserver.admin_token === null) return false;
  const { refused } = await adminRequest(homeserver, 'DELETE', admin`/v2/rooms/${roomId}`, {
    body: { purge: true },
  });
  if (refused)
    log.warn(
      { room_id: roomId, status: refused.status },
      'Synapse would not purge a room; check homeserver.admin_token',
    );
  return !refused;
}

export async function deleteFiles({ ledger, log }: RelayParts): Promise<void> {
  if (!(await deleteUnnamedFiles(ledger)))
    log.warn('Synapse would not delete the files of deleted messages; check homeserver.admin_token');
}
