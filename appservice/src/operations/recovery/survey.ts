// Finds the Commons in Matrix with no help from the mirror: its users, their rooms, and the channel that each is.
import { z } from 'zod';
import type { ProfileChanged } from '../../domain/facts.ts';
import { BLACKBOARD, type InstanceId, isVirtual, type RoomId, SYSTEM } from '../../domain/ids.ts';
import type { Channel, Instance } from '../../domain/model.ts';
import type { Names } from '../../domain/names.ts';
import { newChannelId } from '../../ledger/channels.ts';
import { decodeState } from '../../matrix/codec/decode-state.ts';
import { type RoomEvent, TYPE } from '../../matrix/codec/wire.ts';
import { nullOn } from '../../matrix/faults.ts';
import { type Homeserver, path } from '../../matrix/homeserver.ts';
import { decodeDescription, type Description, readNote } from '../../matrix/notes.ts';
import { readState } from '../../matrix/reader.ts';

const joinedRooms = z.object({ joined_rooms: z.array(z.string()) }).nullable();
const aliased = z.object({ room_id: z.string() }).nullable();

export type Profile = Pick<Instance, 'instance_id' | 'instance_name' | 'instance_type' | 'metadata'>;

export interface FoundRoom {
  channel: Description &
    Pick<Channel, 'name' | 'dm_pair' | 'encrypted' | 'room_is_ours' | 'foreign_maker' | 'peer_owned'> & {
      room_id: RoomId;
      steward_id: InstanceId;
    };
  /** Nothing in Matrix says which id it had. */
  hasNewId: boolean;
}

export interface Survey {
  rooms: FoundRoom[];
  /** Our users. One who is in no room has left them all. */
  profiles: Map<InstanceId, Profile>;
  present: Set<InstanceId>;
}

const factsOf = (state: RoomEvent[], names: Names) =>
  state.flatMap((event) => decodeState(event, { channelId: '', by: names.instanceId(event.sender) }, names));

/** A direct conversation stays one until a third is asked in. */
function pairIn(state: RoomEvent[], described: Description | undefined, names: Names): InstanceId[] | null {
  const members = factsOf(state, names).filter((fact) => fact.kind === 'member_changed');
  const everyone = members.map((member) => member.instanceId);
  const looksDirect = !everyone.includes(SYSTEM) && !state.some((event) => event.type === 'm.room.name');
  if (described ? described.channel_type !== 'dm' || described.archived_at : !looksDirect) return null;
  const pair = described?.dm_pair ?? everyone;
  const hasThird = members.some(
    ({ instanceId, membership }) => !pair.includes(instanceId) && ['join', 'invite'].includes(membership),
  );
  return pair.length === 2 && !hasThird ? pair.toSorted() : null;
}

/** Null for a room that is no channel: the space, or one of ours that was replaced. */
async function identify(
  homeserver: Homeserver,
  names: Names,
  room_id: RoomId,
  state: RoomEvent[],
): Promise<FoundRoom | null> {
  const piece = (type: string) => state.find((event) => event.type === type && event.state_key === '');
  const create = piece('m.room.create');
  if (!create || create.content.type === 'm.space') return null;
  const maker = names.instanceId(create.sender);
  const settings = piece(TYPE.channel);
  const stated = settings?.sender === create.sender ? decodeDescription(settings.content, names) : undefined;
  if (isVirtual(maker)) {
    if (!stated) return null;
    const alias = path`/v3/directory/room/${names.roomAlias(stated.channel_id)}`;
    const holder = aliased.parse(await homeserver.call(SYSTEM, 'GET', alias).catch(nullOn('M_NOT_FOUND')));
    if (holder && holder.room_id !== room_id) return null;
  }

  const note = maker === SYSTEM ? undefined : await readNote(homeserver, names, room_id);
  const described =
    isVirtual(maker) && note?.room_is_ours !== false ? stated && { ...note, ...stated } : note;
  const dm_pair = pairIn(state, described, names);
  const wasDirect = described?.channel_type === 'dm';
  // The user who joined first can read the most history.
  const joined = state
    .filter((event) => event.type === 'm.room.member' && event.content.membership === 'join')
    .sort((a, b) => a.origin_server_ts - b.origin_server_ts)
    .map((event) => names.instanceId(event.sender))
    .filter(isVirtual);
  const steward_id = joined.find((id) => id === maker || (id === SYSTEM && note?.linked_at)) ?? joined[0];
  if (steward_id === undefined) return null;
  const upgrade = piece('m.room.tombstone');
  const channel = {
    channel_id: newChannelId(),
    name: dm_pair?.join(' and ') ?? room_id,
    is_persistent: true,
    metadata: {},
    pattern_threshold: null,
    pattern_human_votes: null,
    thread_replies: false,
    matrix_mode: 'full',
    created_by: maker,
    created_at: new Date(create.origin_server_ts),
    ...described,
    archived_at:
      described?.archived_at ??
      (upgrade?.content.replacement_room ? new Date(upgrade.origin_server_ts) : null),
    channel_type: dm_pair ? 'dm' : described && !wasDirect ? described.channel_type : 'team',
    dm_pair,
    encrypted: piece('m.room.encryption') !== undefined,
    room_id,
    steward_id,
    room_is_ours: maker === SYSTEM || (isVirtual(maker) && dm_pair !== null),
    foreign_maker: names.isForeign(maker) ? maker : null,
    peer_owned: names.isForeign(maker) && stated !== undefined,
  } as const;
  return { channel, hasNewId: !described };
}

/** Anyone can invite a name in our namespace, so only what a user has done itself shows that it exists. */
function learnOfUsers(survey: Survey, state: RoomEvent[], isBlackboard: boolean, names: Names): void {
  const own = factsOf(state, names).filter((fact) => isVirtual(fact.by));
  for (const fact of own) {
    if (fact.kind !== 'member_changed' || fact.instanceId !== fact.by || survey.profiles.has(fact.by))
      continue;
    const { by: instance_id, displayName: instance_name = instance_id, senderType = 'agent' } = fact;
    survey.profiles.set(instance_id, { instance_id, instance_name, instance_type: senderType, metadata: {} });
  }
  const profiles = own.filter(
    (fact): fact is ProfileChanged => isBlackboard && fact.kind === 'profile_changed',
  );
  for (const { by: instance_id, name: instance_name, instanceType: instance_type, metadata } of profiles)
    survey.profiles.set(instance_id, { instance_id, instance_name, instance_type, metadata });
}

/** Every instance has been in the blackboard, so from the bot's rooms it reaches those that the bot is not in. */
export async function surveyMatrix(homeserver: Homeserver, names: Names): Promise<Survey> {
  const bot: Profile = {
    instance_id: SYSTEM,
    instance_name: 'Commons',
    instance_type: 'agent',
    metadata: {},
  };
  const survey: Survey = { rooms: [], profiles: new Map([[SYSTEM, bot]]), present: new Set() };
  const seen = new Set<RoomId>();
  // The map grows as it is walked.
  for (const user of survey.profiles.keys()) {
    const answer = await homeserver.call(user, 'GET', path`/v3/joined_rooms`).catch((error: unknown) => {
      if (user === SYSTEM) throw error;
      return nullOn('M_FORBIDDEN', 'M_USER_DEACTIVATED')(error);
    });
    for (const room of joinedRooms.parse(answer)?.joined_rooms ?? []) {
      survey.present.add(user);
      if (seen.has(room)) continue;
      seen.add(room);
      const state = await readState(homeserver, user, room);
      const found = await identify(homeserver, names, room, state);
      if (!found) continue;
      survey.rooms.push(found);
      learnOfUsers(survey, state, found.channel.channel_id === BLACKBOARD, names);
    }
  }
  survey.rooms.sort((a, b) => a.channel.created_at.getTime() - b.channel.created_at.getTime());
  return survey;
}
