// The bot's private notes on rooms, as its account data. They hold what a rebuild cannot read in the room itself.
import { isDeepStrictEqual } from 'node:util';
import { type RoomId, SYSTEM } from '../domain/ids.ts';
import type { Channel } from '../domain/model.ts';
import type { Names } from '../domain/names.ts';
import type { Description } from '../domain/stored-event.ts';
import { decodeDescription, encodeNote } from './codec/decode-stored.ts';
import { TYPE } from './codec/wire.ts';
import { nullOn } from './faults.ts';
import { type Homeserver, path } from './homeserver.ts';

const noteOn = (room: RoomId, names: Names): string =>
  path`/v3/user/${names.matrixId(SYSTEM)}/rooms/${room}/account_data/${TYPE.channel}`;

const read = (homeserver: Homeserver, names: Names, room: RoomId): Promise<unknown> =>
  homeserver.call(SYSTEM, 'GET', noteOn(room, names)).catch(nullOn('M_NOT_FOUND'));

/** A room that the bot made needs none: its state says it all. */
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
