// Whom an event is encrypted for. The homeserver is asked each time, since the mirror may not know of a removal yet.
import { z } from 'zod';
import { type InstanceId, isVirtual, type MatrixId, type RoomId } from '../../domain/ids.ts';
import type { Channel } from '../../domain/model.ts';
import { content, lenient, parseEvent } from '../codec/wire.ts';
import { path } from '../homeserver.ts';
import type { CryptoParts } from './copies.ts';

const members = z.object({ chunk: z.array(z.object({ state_key: z.string(), content })) });

const byUser = z.record(z.string(), z.unknown()).default({});
const publicKeys = z.looseObject({ device_keys: byUser, master_keys: byUser, self_signing_keys: byUser });

/** The homeserver's answer to a query for some users' devices. */
export type PublicKeys = z.infer<typeof publicKeys>;

const period = lenient(z.int().positive());
const rotation = z.object({ rotation_period_ms: period, rotation_period_msgs: period });

/** How soon a room wants a session to be replaced. */
export type Rotation = z.infer<typeof rotation>;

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

/** Those who may read what is sent now. Our own users are left out, because they share every room key anyway. */
export async function readersOf(
  { homeserver, names }: CryptoParts,
  as: InstanceId,
  room: RoomId,
  visibility: Channel['history_visibility'],
): Promise<MatrixId[]> {
  const reads: unknown[] = visibility === 'joined' ? ['join'] : ['join', 'invite'];
  const answer = await homeserver.call(as, 'GET', path`/v3/rooms/${room}/members`, null, {
    not_membership: 'leave',
  });
  return members
    .parse(answer)
    .chunk.filter((member) => reads.includes(member.content.membership))
    .map((member) => member.state_key)
    .filter((user) => !isVirtual(names.instanceId(user)) && user !== names.serviceUser);
}

/** Undefined while the event that turns encryption on is still in the outbox. */
export async function rotationIn(
  { homeserver }: CryptoParts,
  as: InstanceId,
  room: RoomId,
): Promise<Rotation | undefined> {
  return rotation.safeParse(parseEvent(await homeserver.getState(as, room, 'm.room.encryption'))?.content)
    .data;
}
