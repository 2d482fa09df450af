// Where a room's state and the mirror differ.
import { isDeepStrictEqual } from 'node:util';
import type { Source, StateFact } from '../domain/facts.ts';
import { SYSTEM } from '../domain/ids.ts';
import type { Channel, Member } from '../domain/model.ts';
import type { Names } from '../domain/names.ts';
import { decodeRoles, decodeState } from './codec/decode-state.ts';
import { sourceOf } from './codec/decode.ts';
import { creatorsOf } from './codec/power.ts';
import type { RoomEvent } from './codec/wire.ts';

export interface Difference {
  fact: StateFact;
  source: Source;
}

/** The facts of membership, roles, name, topic and visibility that would make the mirror say what `state` does. */
export function differences(
  channel: Channel,
  members: Member[],
  state: RoomEvent[],
  names: Names,
): Difference[] {
  const { channel_id: channelId } = channel;
  const create = state.find((event) => event.type === 'm.room.create');
  if (!create) return [];
  const creators = creatorsOf(create).map((user) => names.instanceId(user));
  const known = new Map(members.map((member) => [member.instance_id, member]));

  const stated = state.flatMap((event) => {
    const who = { channelId, by: names.instanceId(event.sender) };
    const everyone = () => [...known.keys(), ...creators].map((id) => names.matrixId(id));
    const facts: StateFact[] =
      event.type === 'm.room.power_levels' && event.state_key === ''
        ? decodeRoles(event, who, names, everyone()).map((fact) =>
            creators.includes(fact.instanceId) ? { ...fact, role: 'owner' } : fact,
          )
        : decodeState(event, who, names);
    return facts.map((fact) => ({ fact, source: sourceOf(event) }));
  });

  const heardOf = new Set(
    stated.flatMap(({ fact }) => (fact.kind === 'member_changed' ? [fact.instanceId] : [])),
  );
  const neverCame = [...known.keys()]
    .filter((id) => !heardOf.has(id))
    .map((instanceId): Difference => ({
      fact: { kind: 'member_changed', channelId, by: SYSTEM, instanceId, membership: 'leave' },
      source: sourceOf(create),
    }));

  return [...stated, ...neverCame].filter(({ fact }) => {
    if (fact.kind === 'member_changed')
      return fact.membership !== (known.get(fact.instanceId)?.membership ?? 'leave');
    if (fact.kind === 'role_changed') return fact.role !== (known.get(fact.instanceId)?.role ?? 'member');
    return fact.kind === 'channel_changed' && !isDeepStrictEqual(channel, { ...channel, ...fact.change });
  });
}

/** A room's first events can share a millisecond, and all the others are judged by who made it. */
export function oldestFirst(state: RoomEvent[]): RoomEvent[] {
  const time = (event: RoomEvent) => (event.type === 'm.room.create' ? -1 : event.origin_server_ts);
  return state.toSorted((a, b) => time(a) - time(b));
}
