// Whom an event is encrypted for. The homeserver is asked each time, since the mirror may not know of a removal yet.
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import { type InstanceId, isVirtual, type MatrixId, type RoomId } from '../../domain/ids.ts';
import type { Channel } from '../../domain/model.ts';
import { queuedInvitations } from '../../store/outbox.ts';
import { content, lenient, parseEvent } from '../codec/wire.ts';
import { path } from '../homeserver.ts';
import type { CryptoParts } from './copies.ts';

const NEWCOMER_MS = 15_000;

export interface Destination {
  as: InstanceId;
  room: RoomId;
  channel: Pick<Channel, 'channel_id' | 'history_visibility'>;
}

const member = z.object({ state_key: z.string(), content, origin_server_ts: z.number().catch(0) });
const members = z.object({ chunk: z.array(member) });

const byUser = z.record(z.string(), z.unknown()).default({});
const publicKeys = z.looseObject({ device_keys: byUser, master_keys: byUser, self_signing_keys: byUser });

/** The homeserver's answer to a query for some users' devices. */
export type PublicKeys = z.infer<typeof publicKeys>;

const period = lenient(z.int().positive());
const rotation = z.object({ rotation_period_ms: period, rotation_period_msgs: period });

/** How soon a room wants a session to be replaced. */
type Rotation = z.infer<typeof rotation>;

export interface Recipients {
  users: MatrixId[];
  keys: PublicKeys;
  visibility: Channel['history_visibility'];
  rotation: Rotation | undefined;
}

export async function queryKeys(
  { homeserver }: CryptoParts,
  as: InstanceId,
  users: MatrixId[],
): Promise<PublicKeys> {
  const device_keys = Object.fromEntries(users.map((user) => [user, []]));
  return publicKeys.parse(
    users.length === 0 ? {} : await homeserver.call(as, 'POST', path`/v3/keys/query`, { device_keys }),
  );
}

/** Those who may read what is sent now, each with the time of their invitation or join. */
async function readersOf(
  { db, homeserver, names }: CryptoParts,
  { as, room, channel }: Destination,
): Promise<Map<MatrixId, number>> {
  const invitedRead = channel.history_visibility !== 'joined';
  // An invitation to another server has a lane of its own, so a message that was written after it can overtake it.
  const queued = invitedRead ? await queuedInvitations(db, channel.channel_id) : [];
  const readers = new Map(queued.map((one) => [names.matrixId(one.instance_id), one.created_at.getTime()]));
  const answer = await homeserver.call(as, 'GET', path`/v3/rooms/${room}/members`, null, {
    not_membership: 'leave',
  });
  for (const { state_key: user, content, origin_server_ts } of members.parse(answer).chunk) {
    const reads = content.membership === 'join' || (content.membership === 'invite' && invitedRead);
    // Our own users share every room key anyway.
    if (reads && !isVirtual(names.instanceId(user)) && user !== names.serviceUser)
      readers.set(user, origin_server_ts);
    else readers.delete(user);
  }
  return readers;
}

/**
 * The devices of those who are `expected` are asked for along with the members. Another Commons may make an agent's
 * device only when it is invited, so a newcomer without a device is waited for.
 */
export async function recipientsOf(
  parts: CryptoParts,
  to: Destination,
  expected?: Recipients,
): Promise<Recipients> {
  const { names } = parts;
  const rotation = expected?.rotation ?? (await rotationIn(parts, to));
  const visibility = to.channel.history_visibility;
  const deadline = Date.now() + NEWCOMER_MS;
  for (;;) {
    const [readers, early] = await Promise.all([
      readersOf(parts, to),
      queryKeys(parts, to.as, expected?.users ?? []),
    ]);
    const users = [...readers.keys()].sort();
    const keys = isDeepStrictEqual(users, expected?.users) ? early : await queryKeys(parts, to.as, users);
    const isAwaited = ([user, since]: [MatrixId, number]) =>
      Math.abs(Date.now() - since) < NEWCOMER_MS &&
      names.isForeign(names.instanceId(user)) &&
      Object.keys(keys.device_keys[user] ?? {}).length === 0;
    if (Date.now() > deadline || ![...readers].some(isAwaited)) return { users, keys, visibility, rotation };
    await sleep(500);
  }
}

/** Undefined while the event that turns encryption on is still in the outbox. */
async function rotationIn(
  { homeserver }: CryptoParts,
  { as, room }: Destination,
): Promise<Rotation | undefined> {
  return rotation.safeParse(parseEvent(await homeserver.getState(as, room, 'm.room.encryption'))?.content)
    .data;
}
