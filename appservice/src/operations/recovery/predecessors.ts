// A channel that has followed its room through upgrades has its earlier history in the rooms that it left.
import { isVirtual, type RoomId } from '../../domain/ids.ts';
import type { Names } from '../../domain/names.ts';
import { predecessorIn } from '../../matrix/codec/decode-state.ts';
import type { RoomEvent } from '../../matrix/codec/wire.ts';
import { nullIfFinal } from '../../matrix/faults.ts';
import type { Homeserver } from '../../matrix/homeserver.ts';
import { readNote } from '../../matrix/notes.ts';
import { readState } from '../../matrix/reader.ts';
import type { FoundRoom } from './survey.ts';

type Place = FoundRoom['channel'];

export interface Predecessors {
  /** The channel as it was in each, oldest first. */
  places: Place[];
  /** The one before those, if none of our users can read it any more. */
  unreadable: RoomId | null;
}

/** Matrix lets a former member read a room up to their leaving. */
export async function predecessorsOf(
  homeserver: Homeserver,
  names: Names,
  channel: Place,
): Promise<Predecessors> {
  const places: Place[] = [];
  // Nobody can upgrade a room of ours.
  let state = channel.room_is_ours ? [] : await readState(homeserver, channel.steward_id, channel.room_id);
  for (;;) {
    const room_id = predecessorIn(state.find(({ type }) => type === 'm.room.create')?.content);
    if (room_id === null || [channel, ...places].some((one) => one.room_id === room_id)) break;
    // A room can name any predecessor, so the bot's note has to show that it was this channel.
    const note = await readNote(homeserver, names, room_id).catch(nullIfFinal);
    if (note?.channel_id !== channel.channel_id) break;

    const members = state.flatMap(({ type, state_key = '' }) =>
      type === 'm.room.member' ? [names.instanceId(state_key)] : [],
    );
    let earlier: RoomEvent[] | null = null;
    for (const steward_id of new Set([channel.steward_id, ...members.filter(isVirtual)])) {
      earlier = await readState(homeserver, steward_id, room_id).catch(nullIfFinal);
      if (!earlier) continue;
      places.unshift({ ...channel, room_id, steward_id });
      break;
    }
    if (!earlier) return { places, unreadable: room_id };
    state = earlier;
  }
  return { places, unreadable: null };
}
