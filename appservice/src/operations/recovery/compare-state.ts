// Compares what a room's state says with the mirror.
import { isDeepStrictEqual } from 'node:util';
import { differingKeys } from '../../domain/differences.ts';
import { stateKeyOf } from '../../domain/facts.ts';
import { BLACKBOARD, isVirtual, SYSTEM } from '../../domain/ids.ts';
import type { Channel } from '../../domain/model.ts';
import { isJoined } from '../../domain/permissions.ts';
import type { NoteDifference } from '../../feature.ts';
import type { Ledger } from '../../ledger/ledger.ts';
import { encodeAspect } from '../../matrix/codec/encode-state.ts';
import { type RoomEvent, TYPE } from '../../matrix/codec/wire.ts';
import { decodeDescription } from '../../matrix/notes.ts';
import { factsOfState } from '../../matrix/reader.ts';
import { differences } from '../../matrix/room-state.ts';
import { getInstance } from '../../store/instances.ts';
import { allMembers } from '../../store/members.ts';

export async function compareRoom(
  ledger: Ledger,
  channel: Channel,
  state: RoomEvent[],
  note: NoteDifference,
): Promise<void> {
  const { db, names } = ledger;
  const members = await allMembers(db, channel.channel_id);
  for (const { fact } of differences(channel, members, state, names)) {
    const key = stateKeyOf(fact);
    if (fact.kind === 'channel_changed') {
      if (!channel.dm_pair || fact.aspect !== 'visibility') note(`its ${fact.aspect} differs`, key);
    } else if (fact.kind === 'member_changed' || fact.kind === 'role_changed') {
      const id = fact.instanceId;
      const member = members.find((one) => one.instance_id === id);
      const isNobody = isVirtual(id) && !(await getInstance(db, id));
      const [what, there, here] =
        fact.kind === 'role_changed'
          ? ['role', fact.role, member?.role ?? 'member']
          : ['membership', fact.membership, member?.membership ?? 'leave'];
      if (!isNobody || there === 'join')
        note(`the ${what} of ${id} is ${there} in Matrix and ${here} in the mirror`, key);
    }
  }

  if (channel.room_is_ours) {
    const read = (given: unknown) => decodeDescription(given, names) ?? {};
    const stated = read(
      state.find((event) => event.type === TYPE.channel && event.state_key === '')?.content,
    );
    const keys = differingKeys(stated, read(encodeAspect(channel, 'settings', names).content));
    if (keys) note(`its settings differ in ${keys}`, 'settings', 'archive');
  }

  if (channel.channel_id !== BLACKBOARD) return;
  const facts = Map.groupBy(factsOfState(state, channel.channel_id, ledger), (fact) => fact.by);
  for (const { instance_id: id } of members.filter(isJoined)) {
    const instance = isVirtual(id) && id !== SYSTEM && (await getInstance(db, id));
    if (!instance) continue;
    const profile = facts.get(id)?.find((fact) => fact.kind === 'profile_changed');
    const { name: instance_name, instanceType: instance_type, metadata } = profile ?? {};
    const keys = differingKeys(instance, { instance_name, instance_type, metadata });
    if (keys) note(`the profile of ${id} differs in ${keys}`, `profile:${id}`);
    const reported = facts.get(id)?.find((fact) => fact.kind === 'state_reported')?.state;
    if (!isDeepStrictEqual(reported ?? {}, instance.consciousness_state ?? {}))
      note(`the consciousness state of ${id} differs`, `state:${id}`);
  }
}
