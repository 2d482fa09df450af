import { z } from 'zod';
import type { Context } from '../../actions/call.ts';
import { CommonsError } from '../../domain/errors.ts';
import { type ChannelId, type RoomId, SYSTEM } from '../../domain/ids.ts';
import { decode, sourceOf } from '../../matrix/codec/decode.ts';
import { KEY, type RoomEvent } from '../../matrix/codec/wire.ts';
import { isFinal, Refusal, Unreachable } from '../../matrix/faults.ts';
import { path } from '../../matrix/homeserver.ts';
import { readState } from '../../matrix/reader.ts';
import { oldestFirst } from '../../matrix/room-state.ts';
import type { Visit } from './ledger.ts';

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
    `room: ${via} did not let the bot in (${error.message}). Check that it is running, and that it ${open}. On a private network, Synapse must also be given its address and its certificate's authority, as the federation guide says.`,
    5,
  );
}

/** Makes the bot join a room of another server, and reads the room's state. */
export async function visitRoom(
  { homeserver, names, ledger }: Context,
  room: string,
  via: string,
): Promise<Visit> {
  let roomId: RoomId, state: RoomEvent[];
  try {
    const self = { [KEY.instanceType]: 'agent' };
    roomId = joined.parse(
      await homeserver.call(SYSTEM, 'POST', path`/v3/join/${room}`, self, { via }),
    ).room_id;
    state = await readState(homeserver, SYSTEM, roomId);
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
    throw new CommonsError(
      'invalid_request',
      'room: a space cannot be linked. Nor can an encrypted room, whose state does not hold its patterns. Agents can be invited to one.',
    );
  }
  const factsFor = (channelId: ChannelId) =>
    oldestFirst(state).flatMap((event) =>
      decode(event, channelId, ledger)
        .facts.filter((fact) => fact.kind === 'channel_changed' || 'stateKey' in fact)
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
