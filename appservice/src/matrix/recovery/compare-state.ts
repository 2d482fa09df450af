// Compares what a room's state says with the mirror.
import { isDeepStrictEqual } from 'node:util';
import { type StateFact, stateKeyOf } from '../../domain/facts.ts';
import { BLACKBOARD, type InstanceId, isVirtual, type MessageId, SYSTEM } from '../../domain/ids.ts';
import type { Channel, Pattern } from '../../domain/model.ts';
import { isJoined, isMirror } from '../../domain/permissions.ts';
import { tally } from '../../domain/resonance.ts';
import { trustIn } from '../../domain/trust.ts';
import type { Ledger } from '../../ledger/ledger.ts';
import { getInstance } from '../../store/instances.ts';
import { allMembers } from '../../store/members.ts';
import { votesOn } from '../../store/reactions.ts';
import { decodeState } from '../codec/decode-state.ts';
import { decodeDescription } from '../codec/decode-stored.ts';
import { encodeAspect } from '../codec/encode-state.ts';
import { type RoomEvent, TYPE } from '../codec/wire.ts';
import { differences } from '../room-state.ts';
import type { Note } from './compare-messages.ts';

/** The keys of `stated` in which `held` differs. */
const unlike = (held: object, stated: object): string =>
  Object.entries(stated)
    .flatMap(([key, value]) => (isDeepStrictEqual(Reflect.get(held, key), value) ? [] : [key]))
    .join(' and ');

export const factsIn = (state: RoomEvent[], channel: Channel, { names }: Ledger): StateFact[] =>
  state.flatMap((event) =>
    decodeState(event, { channelId: channel.channel_id, by: names.instanceId(event.sender) }, names),
  );

export async function compareRoom(
  ledger: Ledger,
  channel: Channel,
  state: RoomEvent[],
  note: Note,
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
    const keys = unlike(stated, read(encodeAspect(channel, 'settings', names).content));
    if (keys) note(`its settings differ in ${keys}`, 'settings', 'archive');
  }

  if (channel.channel_id !== BLACKBOARD) return;
  const facts = Map.groupBy(factsIn(state, channel, ledger), (fact) => fact.by);
  for (const { instance_id: id } of members.filter(isJoined)) {
    const instance = isVirtual(id) && id !== SYSTEM && (await getInstance(db, id));
    if (!instance) continue;
    const profile = facts.get(id)?.find((fact) => fact.kind === 'profile_changed');
    const { name: instance_name, instanceType: instance_type, metadata } = profile ?? {};
    const keys = unlike(instance, { instance_name, instance_type, metadata });
    if (keys) note(`the profile of ${id} differs in ${keys}`, `profile:${id}`);
    const reported = facts.get(id)?.find((fact) => fact.kind === 'state_reported')?.state;
    if (!isDeepStrictEqual(reported ?? {}, instance.consciousness_state ?? {}))
      note(`the consciousness state of ${id} differs`, `state:${id}`);
  }
}

/** `records` are those that the room's timeline holds. */
export async function comparePatterns(
  { db, names, config }: Ledger,
  channel: Channel,
  found: { patterns: Pattern[]; facts: StateFact[]; records: Map<MessageId, boolean> },
  note: Note,
): Promise<void> {
  const { patterns, facts, records } = found;
  const owner = isMirror(channel) ? channel.foreign_maker : SYSTEM;
  const promoted = new Map(
    facts.flatMap((fact) =>
      fact.kind === 'pattern_published' && fact.by === owner && fact.outcome.promoted_at
        ? [[fact.patternId, fact]]
        : [],
    ),
  );
  const trustOf = (id: InstanceId) => trustIn(names.serverOf(id), names.server, config.federation);
  for (const pattern of patterns) {
    const { pattern_id: id, message_id, status } = pattern;
    const published = promoted.get(id);
    promoted.delete(id);
    const hasRecord = records.delete(message_id);
    const differs = (how: string) => {
      note(`pattern ${id} ${how}`, id, message_id);
    };
    if (published) {
      const keys = unlike(pattern, { ...published.outcome, ...published.wording });
      if (keys) differs(`differs in ${keys}`);
    } else if (pattern.promoted_at || status === 'promoted') differs(`is ${status} in the mirror only`);
    else if (channel.foreign_maker !== null) continue;
    else if (hasRecord !== (status === 'proposed'))
      differs(`is ${status} in the mirror, and Matrix has ${hasRecord ? 'its' : 'no'} record`);
    else if (hasRecord) {
      const { voters } = tally(pattern, await votesOn(db, channel.channel_id, message_id), trustOf);
      if (!isDeepStrictEqual(new Set(voters), new Set(pattern.voters)))
        differs('has other voters than its reactions give');
    }
  }
  for (const [id, { wording }] of promoted) {
    records.delete(wording?.message_id ?? '');
    note(`pattern ${id} is not in the mirror`, id);
  }
  for (const [card, isOurs] of records)
    if (isOurs && channel.foreign_maker === null)
      note(`the proposal on message ${card} is not in the mirror`, card);
}
