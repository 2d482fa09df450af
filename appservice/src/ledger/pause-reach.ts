// Whose pauses bind the agents of other servers in a shared room.
import { type ChannelId, type InstanceId, isVirtual, SYSTEM } from '../domain/ids.ts';
import type { Channel, Pause, Scope } from '../domain/model.ts';
import { type RemoteAgent, speaksFor, type Unstopped } from '../domain/peers.ts';
import { isJoined, isPeerOwner, LEVEL } from '../domain/permissions.ts';
import { getChannel } from '../store/channels.ts';
import { getInstance } from '../store/instances.ts';
import { getMember } from '../store/members.ts';
import { findPauses } from '../store/pauses.ts';
import { profilesIn } from '../store/peers.ts';
import { channelOf } from './lookups.ts';
import { canHoldProfile, type Reading, remoteAgents } from './peers.ts';
import type { Tx } from './tx.ts';

/**
 * Whether a Commons has a say over all the agents in a room: as its owner, as a moderator, or for one of its own agents
 * that is a moderator. Any account can claim to be a Commons, so nobody's word for a person's role is taken.
 */
export async function hasSay({ db, names }: Reading, channel: Channel, bot: InstanceId, by?: InstanceId) {
  const moderates = async (id: InstanceId) => {
    const member = await getMember(db, channel.channel_id, id);
    return isJoined(member) && LEVEL[member?.role ?? 'member'] >= LEVEL.moderator;
  };
  if ((bot === SYSTEM ? channel.room_is_ours : isPeerOwner(channel, bot)) || (await moderates(bot)))
    return true;
  return (
    by !== undefined &&
    speaksFor(names.matrixId(bot), names.matrixId(by)) &&
    (await getInstance(db, by))?.instance_type !== 'human' &&
    moderates(by)
  );
}

/** Whether the other Commons in a room will follow a pause that `by` makes here. With no `by`, the end of one of theirs. */
export const reachesPeers = async (reading: Reading, channel: Channel, by?: InstanceId): Promise<boolean> =>
  (await canHoldProfile(reading.db, channel)) && hasSay(reading, channel, SYSTEM, by);

/** Whether a pause is this server's own affair, which nobody on another can end. */
export async function bindsOnlyUs(
  tx: Tx,
  { channel_id: channelId, peer_id, paused_by }: Pause,
): Promise<boolean> {
  if (channelId === null) return true;
  const channel = await channelOf(tx, { channelId });
  return peer_id === null && channel.peer_owned && !(await hasSay(tx, channel, SYSTEM, paused_by));
}

/** The agents of other servers that a pause of a channel does not stop. */
export async function unstoppedBy(reading: Reading, scope: Scope, by: InstanceId): Promise<Unstopped[]> {
  const { channel_id, instance_id } = scope;
  if (channel_id === null || (instance_id !== null && isVirtual(instance_id))) return [];
  const channel = await getChannel(reading.db, channel_id);
  const reaches = channel !== null && (await reachesPeers(reading, channel, by));
  return (await remoteAgents(reading, [channel_id]))
    .filter((agent) => (instance_id ?? agent.instance_id) === agent.instance_id)
    .flatMap((agent): Unstopped[] => {
      if (!agent.abilities.includes('pauses')) return [{ agent, reason: 'unsupported' }];
      if (!reaches) return [{ agent, reason: 'no_say' }];
      return agent.cut === null ? [] : [{ agent, reason: 'away' }];
    });
}

/** The agents in a channel that their own Commons has paused, by a pause that binds no other server. */
export async function pausedAtHome(reading: Reading, channel_id: ChannelId): Promise<RemoteAgent[]> {
  const { db, names } = reading;
  const followed = await findPauses(db, { channel_id });
  const paused = (await profilesIn(db, [channel_id])).flatMap(({ bot_id, profile, resumed_here }) => {
    const own = profile.pauses.filter(
      ({ id }) =>
        !resumed_here.includes(id) &&
        !followed.some((one) => one.peer_id === bot_id && one.id_at_peer === id),
    );
    return profile.agents
      .filter(({ user_id }) => own.some((pause) => (pause.user_id ?? user_id) === user_id))
      .map(({ user_id }) => names.instanceId(user_id));
  });
  if (paused.length === 0) return [];
  return (await remoteAgents(reading, [channel_id])).filter(({ instance_id }) =>
    paused.includes(instance_id),
  );
}
