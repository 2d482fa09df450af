// A channel's pauses across servers. Each Commons lists its own in its profile and obeys those of the others, so a
// pause is never lost to a change that another server made at the same time.
import { type ChannelId, type InstanceId, isVirtual, SYSTEM } from '../domain/ids.ts';
import type { Channel, Pause, Scope } from '../domain/model.ts';
import { sharedIdOf, speaksFor, type Unstopped } from '../domain/peers.ts';
import { isJoined, isPeerOwner, LEVEL } from '../domain/permissions.ts';
import { getChannel } from '../store/channels.ts';
import { getInstance, isActive } from '../store/instances.ts';
import { getMember } from '../store/members.ts';
import { findPauses } from '../store/pauses.ts';
import { getProfile, profilesIn, saveProfile } from '../store/peers.ts';
import { channelOf } from './lookups.ts';
import { impose, lift } from './pauses.ts';
import { canHoldProfile, publishProfile, type Reading, remoteAgents } from './peers.ts';
import type { Tx } from './tx.ts';

/**
 * Whether a Commons has a say over all the agents in a room: as its owner, as a moderator, or for one of its own agents
 * that is a moderator. Any account can claim to be a Commons, so nobody's word for a person's role is taken.
 */
async function hasSay({ db, names }: Reading, channel: Channel, bot: InstanceId, by?: InstanceId) {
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

/** The pauses of a channel that were made here, without the loop guard's holds. Those of all agents come first. */
export const ownPausesIn = async ({ db }: Reading, channel_id: ChannelId): Promise<Pause[]> =>
  (await findPauses(db, { channel_id, ends_at: null, peer_id: null })).sort(
    (a, b) => Number(a.instance_id !== null) - Number(b.instance_id !== null),
  );

/** Makes a channel's pauses agree with what the other Commons in its room have said. */
export async function followPeerPauses(tx: Tx, channel_id: ChannelId): Promise<void> {
  const { db, names } = tx;
  const profiles = await profilesIn(db, [channel_id]);
  const followed = (await findPauses(db, { channel_id })).filter(({ peer_id }) => peer_id !== null);
  for (const pause of followed) {
    const listed = profiles.find(({ bot_id }) => bot_id === pause.peer_id)?.profile.pauses;
    if (!listed?.some(({ id }) => id === pause.id_at_peer)) await lift(tx, pause);
  }
  if (profiles.length === 0) return;

  const channel = await channelOf(tx, { channelId: channel_id });
  for (const { bot_id: peer_id, profile, resumed_here } of profiles) {
    for (const { id, user_id, paused_by: by } of profile.pauses) {
      const isKnown = followed.some((one) => one.peer_id === peer_id && one.id_at_peer === id);
      if (isKnown || resumed_here.includes(id)) continue;
      const [instance_id, paused_by] = [
        user_id === null ? null : names.instanceId(user_id),
        names.instanceId(by),
      ];
      const exists = instance_id === null || (instance_id !== SYSTEM && (await isActive(db, instance_id)));
      if (!exists || !(await hasSay(tx, channel, peer_id, paused_by))) continue;
      const made = { channel_id, instance_id, paused_by, reason: null, created_at: tx.now, ends_at: null };
      await impose(tx, { ...made, peer_id, id_at_peer: id });
    }

    const ended = profile.resumed.filter(({ bot }) => bot === names.matrixId(SYSTEM)).map(({ id }) => id);
    if (ended.length === 0 || !(await hasSay(tx, channel, peer_id))) continue;
    // A pause that only this Commons obeys is its operator's own affair.
    for (const pause of await ownPausesIn(tx, channel_id))
      if (ended.includes(sharedIdOf(pause)) && (await hasSay(tx, channel, SYSTEM, pause.paused_by)))
        await lift(tx, pause);
  }
}

/** Records that another Commons' pause was ended here, so that it is not followed again before that one has heard. */
export async function noteResumed(tx: Tx, { channel_id, peer_id, id_at_peer }: Pause): Promise<void> {
  const stored = channel_id !== null && peer_id !== null && (await getProfile(tx.db, channel_id, peer_id));
  if (!stored || id_at_peer === null) return;
  await saveProfile(tx.db, { ...stored, resumed_here: [...stored.resumed_here, id_at_peer] });
  await publishProfile(tx, stored.channel_id);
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
