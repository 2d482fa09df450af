// Every event from the homeserver comes in through this file: pushes, catch-up, rebuilds and erasures.
// Those who need an encrypted event's content pass it through a `Decryptor`, which is slow enough to be worth sparing.
import { z } from 'zod';
import type { Fact } from '../domain/facts.ts';
import type { ChannelId, InstanceId, RoomId } from '../domain/ids.ts';
import { decode, type Decoding } from './codec/decode.ts';
import { parseEvent, type RoomEvent } from './codec/wire.ts';
import { type Homeserver, path } from './homeserver.ts';

/** Anything that is not a valid event is left out. */
export const readEvents = (raw: readonly unknown[]): RoomEvent[] =>
  raw.flatMap((one) => parseEvent(one) ?? []);

const list = z.array(z.looseObject({}));

export async function readState(homeserver: Homeserver, as: InstanceId, room: RoomId): Promise<RoomEvent[]> {
  return readEvents(list.parse(await homeserver.call(as, 'GET', path`/v3/rooms/${room}/state`)));
}

/** The facts that a room's state events give, in their order. */
export const factsOfState = (state: RoomEvent[], channelId: ChannelId, decoding: Decoding): Fact[] =>
  state.flatMap((event) => decode(event, channelId, decoding).facts);

const page = z.object({ chunk: list, start: z.string(), end: z.string().optional() });

interface PageQuery {
  dir: 'b' | 'f';
  limit: number;
  from: string | undefined;
  /** Asks for the events as servers exchange them, with their depth and parents. */
  withGraph?: true;
}

/** One page of a room's timeline. There is no `end` on the last. */
export async function readTimeline(
  homeserver: Homeserver,
  as: InstanceId,
  room_id: RoomId,
  { dir, limit, from, withGraph }: PageQuery,
): Promise<{ events: RoomEvent[]; start: string; end: string | undefined }> {
  const query = {
    dir,
    limit: String(limit),
    ...(from !== undefined && { from }),
    ...(withGraph && { filter: '{"event_format":"federation"}' }),
  };
  const { chunk, start, end } = page.parse(
    await homeserver.call(as, 'GET', path`/v3/rooms/${room_id}/messages`, null, query),
  );
  // In the servers' format, a create event of room version 12 does not name its room.
  return { events: readEvents(chunk.map((event) => ({ ...event, room_id }))), start, end };
}
