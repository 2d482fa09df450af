// A channel's pauses across servers. Each Commons lists its own in its profile and obeys those of the others, so a
// pause is never lost to a change that another server made at the same time.
import type { Origin, PeerProfiled } from '../domain/facts.ts';
import { type ChannelId, isVirtual, SYSTEM } from '../domain/ids.ts';
import type { Member, Pause } from '../domain/model.ts';
import { localpartOf, sharedIdOf, speaksFor } from '../domain/peers.ts';
import { isPeerOwner } from '../domain/permissions.ts';
import { getInstance, isActive } from '../store/instances.ts';
import { findPauses } from '../store/pauses.ts';
import { getProfile, profilesIn, saveProfile } from '../store/peers.ts';
import { channelOf, noteType } from './lookups.ts';
import { hasSay } from './pause-reach.ts';
import { impose, lift } from './pauses.ts';
import { federates, publishProfile, type Reading, sharedChannelIds, storeProfile } from './peers.ts';
import type { Tx } from './tx.ts';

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

/** A member's coming, going or new role can change who is listed, and whose pauses count. */
export async function followMemberAcrossServers(tx: Tx, { channel_id, instance_id }: Member): Promise<void> {
  // The members of a server that has just been denied still have to take their pauses with them.
  if (!federates(tx) && !tx.names.isForeign(instance_id)) return;
  if ((await getInstance(tx.db, instance_id))?.instance_type === 'human') return;
  await followPeerPauses(tx, channel_id);
  await publishProfile(tx, channel_id);
}

/** Any account can write a profile, and `@ann` must not turn her colleague `@ann_lee` into an agent. */
async function isSurelyCommons(tx: Tx, { channelId, by }: PeerProfiled): Promise<boolean> {
  if (localpartOf(tx.names.matrixId(by)) === tx.names.prefix) return true;
  const channel = await channelOf(tx, { channelId });
  return channel.linked_at !== null && isPeerOwner(channel, by);
}

export async function takeProfile(tx: Tx, fact: PeerProfiled, origin: Origin): Promise<void> {
  const { channelId, by } = fact;
  const resumedBefore = (await getProfile(tx.db, channelId, by))?.resumed_here.length ?? 0;
  const isFirst = await storeProfile(tx, fact, origin?.at ?? Infinity);
  // A change of name replaces a member event, and with it the key that said that the member is an agent.
  for (const { user_id } of (await isSurelyCommons(tx, fact)) ? fact.profile.agents : []) {
    const id = tx.names.instanceId(user_id);
    const isTakenForPerson = !isVirtual(id) && (await getInstance(tx.db, id))?.instance_type === 'human';
    if (isTakenForPerson && speaksFor(tx.names.matrixId(by), user_id)) await noteType(tx, id, 'agent');
  }
  await followPeerPauses(tx, channelId);
  if (isFirst || resumedBefore > 0) await publishProfile(tx, channelId);
}

/** For a start, where a new release may have more to say, or a rebuild may have dropped the pauses. */
export async function followSharedRooms(tx: Tx): Promise<void> {
  for (const channelId of await sharedChannelIds(tx)) {
    await followPeerPauses(tx, channelId);
    await publishProfile(tx, channelId);
  }
}
