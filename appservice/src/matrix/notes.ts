// The bot's private notes on rooms, as its account data. They hold what a rebuild cannot read in the room itself.
import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import { type RoomId, SYSTEM } from '../domain/ids.ts';
import type { Channel } from '../domain/model.ts';
import type { Names } from '../domain/names.ts';
import { channelSettings } from './codec/decode-state.ts';
import { encodeAspect } from './codec/encode-state.ts';
import { type Content, date, TYPE, userId } from './codec/wire.ts';
import { nullOn } from './faults.ts';
import { type Homeserver, path } from './homeserver.ts';

const noteOn = (room: RoomId, names: Names): string =>
  path`/v3/user/${names.matrixId(SYSTEM)}/rooms/${room}/account_data/${TYPE.channel}`;

const read = (homeserver: Homeserver, names: Names, room: RoomId): Promise<unknown> =>
  homeserver.call(SYSTEM, 'GET', noteOn(room, names)).catch(nullOn('M_NOT_FOUND'));

/** A room that the bot made needs no note, because its state describes the channel fully. */
export async function keepNote(homeserver: Homeserver, names: Names, channel: Channel): Promise<void> {
  const { room_id: room, room_is_ours, dm_pair } = channel;
  if (room === null || (room_is_ours && !dm_pair)) return;
  const note = encodeNote(channel, names);
  if (!isDeepStrictEqual(await read(homeserver, names, room), note))
    await homeserver.call(SYSTEM, 'PUT', noteOn(room, names), note);
}

export const readNote = async (
  homeserver: Homeserver,
  names: Names,
  room: RoomId,
): Promise<Description | undefined> => decodeDescription(await read(homeserver, names, room), names);

export const user = (names: Names) => userId.transform((id) => names.instanceId(id));

/** The channel's state event, with what a room that is not plainly ours cannot tell. */
const encodeNote = (of: Channel, names: Names): Content => ({
  ...encodeAspect(of, 'settings', names).content,
  name: of.name,
  dm_pair: of.dm_pair?.map((id) => names.matrixId(id)) ?? null,
  linked_at: of.linked_at?.getTime() ?? null,
  room_is_ours: of.room_is_ours,
});

/** Reads a note, or the channel's state event. */
export const decodeDescription = (given: unknown, names: Names): Description | undefined =>
  channelSettings
    .extend({
      created_by: user(names),
      created_at: date,
      archived_at: date.nullable(),
      name: z.string().optional(),
      dm_pair: z.array(user(names)).nullish(),
      linked_at: date.nullish(),
      room_is_ours: z.boolean().optional(),
    })
    .safeParse(given).data;

/** A channel, as far as its room's name, topic and join rule do not say it. */
export type Description = Pick<
  Channel,
  | 'channel_id'
  | 'channel_type'
  | 'is_persistent'
  | 'metadata'
  | 'pattern_threshold'
  | 'pattern_human_votes'
  | 'thread_replies'
  | 'matrix_mode'
  | 'created_by'
  | 'created_at'
  | 'archived_at'
> &
  Partial<Pick<Channel, 'name' | 'dm_pair' | 'linked_at' | 'room_is_ours'>>;
