// Finds our users' open invitations. No room of ours holds one, so reading rooms does not make up for its lost push.
import { hash } from 'node:crypto';
import { z } from 'zod';
import type { Config } from '../config/schema.ts';
import { type InstanceId, isVirtual, SYSTEM } from '../domain/ids.ts';
import type { Names } from '../domain/names.ts';
import { admittedServers } from '../domain/trust.ts';
import { type Content, content, type RoomEvent } from './codec/wire.ts';
import { type Homeserver, path } from './homeserver.ts';
import { readEvents } from './reader.ts';
import { roomsInviting } from './synapse-admin.ts';

const NOTHING = { types: [] };
const ONLY_INVITATIONS = JSON.stringify({
  presence: NOTHING,
  account_data: NOTHING,
  room: { timeline: { ...NOTHING, limit: 1 }, state: NOTHING, ephemeral: NOTHING, account_data: NOTHING },
});

const invited = z.record(z.string(), z.object({ invite_state: z.object({ events: z.array(content) }) }));
const synced = z.object({ rooms: z.object({ invite: invited.optional() }).optional() });

/** A sync strips its events of their ids. This one is the same in each round, so that intake acts on it once. */
const standInId = ({ type, sender, state_key }: Content): string =>
  `$${hash('sha256', JSON.stringify([type, sender, state_key]), 'base64url')}`;

/** For each room, what an invitation shows of its state. The invitation itself is among that. */
async function bySync(homeserver: Homeserver, id: InstanceId): Promise<unknown[][]> {
  const query = { filter: ONLY_INVITATIONS, set_presence: 'offline', timeout: '0' };
  const { rooms } = synced.parse(await homeserver.call(id, 'GET', path`/v3/sync`, null, query));
  return Object.entries(rooms?.invite ?? {}).map(([room_id, { invite_state }]) =>
    invite_state.events.map((event) => ({ event_id: standInId(event), ...event, room_id })),
  );
}

/**
 * The invitations as they would have been pushed. The admin API is the cheaper way, and the only one for the bot, which
 * Synapse does not let sync. But it does not know the rooms of other servers.
 */
export async function invitationsOf(
  { config, names }: { config: Config; names: Names },
  homeserver: Homeserver,
  id: InstanceId,
): Promise<RoomEvent[]> {
  const user = names.matrixId(id);
  const prefersSync = id !== SYSTEM && admittedServers(config.federation).length > 0;
  const known = prefersSync ? null : await roomsInviting(config.homeserver, user);
  const states = known ?? (id === SYSTEM ? [] : await bySync(homeserver, id));
  return states.flatMap((state) =>
    readEvents(state)
      .filter((event) => event.type === 'm.room.member' && event.state_key === user)
      .filter((event) => event.content.membership === 'invite' && !isVirtual(names.instanceId(event.sender)))
      .flatMap((event) => readEvents([{ ...event, unsigned: { invite_room_state: state } }])),
  );
}
