import { z } from 'zod';
import { CommonsError } from '../domain/errors.ts';
import { type ChannelId, SYSTEM, type RoomId } from '../domain/ids.ts';
import { Names } from '../domain/names.ts';
import type { Visit } from '../ledger/links.ts';
import { decodeState } from './codec/decode-state.ts';
import { sourceOf } from './codec/decode.ts';
import { eventList, KEY, type RoomEvent } from './codec/wire.ts';
import { isFinal, Refusal, Unreachable } from './faults.ts';
import { path, type Homeserver } from './homeserver.ts';
import { oldestFirst } from './room-state.ts';

const joined = z.object({ room_id: z.string() });

function explain(error: unknown, via: string): unknown {
  if (error instanceof Unreachable)
    return new CommonsError('unavailable', `Nothing was linked: ${error.message}.`, 5);
  if (!(error instanceof Refusal)) return error;
  if (error.status === 404)
    return new CommonsError('not_found', `room: ${via} knows no such room. Check the address.`);
  const open = 'allows this server (`commons federation allow`)';
  if (isFinal(error))
    return new CommonsError(
      'forbidden',
      `room: the bot may not join (${error.message}). Check that ${via} ${open}, has not banned the bot, and has invited the bot if the room is private.`,
    );
  return new CommonsError(
    'unavailable',
    `room: ${via} did not let the bot in (${error.message}). Check that it is running, and that it ${open}.`,
    5,
  );
}

/** Has the bot join a room of another server, and reads how it stands. */
export async function visitRoom(
  homeserver: Homeserver,
  names: Names,
  room: string,
  via: string,
): Promise<Visit> {
  let roomId: RoomId, state: RoomEvent[];
  try {
    const self = { [KEY.instanceType]: 'agent' };
    roomId = joined.parse(
      await homeserver.call(SYSTEM, 'POST', path`/v3/join/${room}`, self, { via }),
    ).room_id;
    state = eventList.parse(await homeserver.call(SYSTEM, 'GET', path`/v3/rooms/${roomId}/state`));
  } catch (error) {
    throw explain(error, via);
  }
  const create = state.find((event) => event.type === 'm.room.create');
  if (
    !create ||
    create.content.type === 'm.space' ||
    state.some((event) => event.type === 'm.room.encryption')
  ) {
    await homeserver.call(SYSTEM, 'POST', path`/v3/rooms/${roomId}/leave`, {});
    throw new CommonsError('invalid_request', 'room: a space or an encrypted room cannot be a channel.');
  }
  const factsFor = (channelId: ChannelId) =>
    oldestFirst(state).flatMap((event) =>
      decodeState(event, { channelId, by: names.instanceId(event.sender) }, names)
        .filter((fact) => ['channel_changed', 'peer_described', 'pattern_published'].includes(fact.kind))
        .map((fact) => ({ fact, source: sourceOf(event) })),
    );
  const described = factsFor('')
    .map(({ fact }) => fact)
    .find((fact) => fact.kind === 'peer_described');
  return {
    roomId,
    maker: names.instanceId(create.sender),
    peerChannelId: described?.peerChannelId ?? null,
    factsFor,
  };
}
