// Channels that the operator has tied to rooms of other servers.

import { isDeepStrictEqual } from 'node:util';
import { CommonsError } from '../../domain/errors.ts';
import { type Fact, memberKey, type Origin, type Source } from '../../domain/facts.ts';
import {
  type ChannelId,
  DEFAULT_CHANNELS,
  type InstanceId,
  LOCAL_ID,
  type RoomId,
  SYSTEM,
} from '../../domain/ids.ts';
import type { Channel } from '../../domain/model.ts';
import { hostOf } from '../../domain/trust.ts';
import { apply } from '../../ledger/apply.ts';
import { archiveChannel, newChannelId, purgeChannel } from '../../ledger/channels.ts';
import { channelOf, noteType } from '../../ledger/lookups.ts';
import { admit, agentsIn, changeMember } from '../../ledger/members.ts';
import { publishProfile } from '../../ledger/peers.ts';
import { followPeerPauses } from '../../ledger/shared-pauses.ts';
import type { Tx } from '../../ledger/tx.ts';
import {
  channelOfRoom,
  deleteChannel,
  getChannel,
  insertChannel,
  updateChannel,
} from '../../store/channels.ts';
import type { Db } from '../../store/database.ts';
import { forgetRoom } from '../../store/events.ts';
import { disownFiles } from '../../store/files.ts';
import { saveMember } from '../../store/members.ts';
import { takeEntries } from '../../store/outbox.ts';
import { deleteProfilesIn } from '../../store/peers.ts';
import type { PeerDescribed } from './schemas.ts';
import { hasMessages } from './store.ts';

/** A room of another server, as the bot found it on joining. */
export interface Visit {
  roomId: RoomId;
  maker: InstanceId;
  /** Its channel's id in the Commons that made it, if one did. */
  peerChannelId: string | null;
  /** Its description and its patterns, as facts of the channel that it becomes. */
  factsFor(channelId: ChannelId): { fact: Fact; source: Source }[];
}

/** Two histories cannot be made one, so a channel can trade its room for another only while it is empty. */
export async function assertLinkable(db: Db, channel: Channel): Promise<void> {
  const { channel_id } = channel;
  if (
    !DEFAULT_CHANNELS.includes(channel_id) &&
    !channel.dm_pair &&
    channel.room_is_ours &&
    !(await hasMessages(db, channel_id))
  )
    return;
  throw new CommonsError(
    'conflict',
    `channel_id: ${channel_id} is in use, and only an empty channel can be linked. Give a new id, or leave it out.`,
  );
}

/** Such as `example.org.blackboard_global`. */
async function freeIdFor(tx: Tx, { maker, peerChannelId }: Visit): Promise<ChannelId> {
  const id = `${hostOf(tx.names.serverOf(maker))}.${peerChannelId ?? ''}`;
  return peerChannelId !== null && LOCAL_ID.test(id) && !(await getChannel(tx.db, id)) ? id : newChannelId();
}

/** Makes the room a channel, if it is none yet under that id. Returns it with the agents that it is to take over. */
async function ensureChannel(
  tx: Tx,
  visit: Visit,
  wanted: ChannelId | null,
): Promise<[ChannelId, InstanceId[]]> {
  const present = await channelOfRoom(tx.db, visit.roomId);
  if (present?.dm_pair) throw new CommonsError('conflict', 'room: a direct conversation cannot be linked.');
  if (present && (wanted ?? present.channel_id) === present.channel_id) return [present.channel_id, []];
  if (present) {
    // An invitation to the bot has made it a channel, whose id matters to nobody while no agent is in it.
    if (present.linked_at || present.archived_at || (await agentsIn(tx.db, present.channel_id)).length > 0)
      throw new CommonsError(
        'conflict',
        `channel_id: that room is already the channel ${present.channel_id}.`,
      );
    await takeEntries(tx.db, present.channel_id);
    // Its messages are still in the room, and come back under the new id.
    await disownFiles(tx.db, present.channel_id);
    await deleteChannel(tx.db, present.channel_id);
    await forgetRoom(tx.db, visit.roomId);
  }
  const channel_id = wanted ?? (await freeIdFor(tx, visit));
  const replaced = await getChannel(tx.db, channel_id);
  if (replaced) await assertLinkable(tx.db, replaced);
  const agents = await agentsIn(tx.db, channel_id);
  await purgeChannel(tx, channel_id);
  await insertChannel(tx.db, {
    channel_id,
    channel_type: 'team',
    name: channel_id,
    created_by: visit.maker,
    created_at: tx.now,
    room_id: visit.roomId,
    room_is_ours: false,
  });
  return [channel_id, agents];
}

/** The bot is in the room by now. Catch-up brings the history. */
export async function link(
  tx: Tx,
  visit: Visit,
  wanted: ChannelId | null,
  members: InstanceId[],
): Promise<ChannelId> {
  const [channelId, agents] = await ensureChannel(tx, visit, wanted);
  const { linked_at, unlinked_agents } = await channelOf(tx, { channelId });
  if (!linked_at) {
    await updateChannel(tx.db, channelId, {
      foreign_maker: visit.maker,
      linked_at: tx.now,
      unlinked_agents: null,
      archived_at: null,
      steward_id: SYSTEM,
      catch_up_position: 0,
    });
    await saveMember(tx.db, channelId, SYSTEM, { membership: 'join' });
    await tx.enqueue({ channelId, by: SYSTEM }, { op: 'enter_room' }, { stateKey: memberKey(SYSTEM) });
    for (const { fact, source } of visit.factsFor(channelId)) await apply(tx, fact, source);
    if ((await channelOf(tx, { channelId })).is_public)
      tx.tellEveryone(channelId, { type: 'channel', channel_id: channelId, event: 'created' });
  }
  for (const id of [...agents, ...(unlinked_agents ?? []), ...members])
    await admit(tx, { channelId, by: SYSTEM }, id);
  return channelId;
}

export async function followPeer(tx: Tx, fact: PeerDescribed, origin: Origin): Promise<void> {
  const { channelId, by, settings, defaults } = fact;
  const channel = await channelOf(tx, fact);
  if (channel.foreign_maker !== by) return;
  // Whoever invites an agent can write this event, so only a link lets it make the channel a blackboard.
  const follows = channel.linked_at !== null && settings.channel_type !== 'dm';
  const terms = {
    pattern_threshold: settings.pattern_threshold ?? defaults?.threshold ?? null,
    pattern_human_votes: settings.pattern_human_votes ?? defaults?.human_votes ?? null,
  };
  const change = { peer_owned: true, ...(follows && { ...settings, ...terms }) };
  if (!isDeepStrictEqual(channel, { ...channel, ...change })) {
    await updateChannel(tx.db, channelId, { ...change, updated_at: tx.now });
    tx.tellMembers(channelId, { type: 'channel', channel_id: channelId, event: 'changed' });
  }
  if (settings.channel_type !== 'dm') await noteType(tx, by, 'agent');
  if (!channel.peer_owned) await followPeerPauses(tx, channelId);
  await publishProfile(tx, channelId);
  if (fact.archived) await archiveChannel(tx, { kind: 'channel_archived', channelId, by }, origin !== null);
}

/** Our users leave the room, and the channel stays as an archive of what was mirrored. */
export async function unlink(tx: Tx, channelId: ChannelId): Promise<void> {
  const agents = await agentsIn(tx.db, channelId);
  await updateChannel(tx.db, channelId, {
    linked_at: null,
    link_cut: null,
    unlinked_agents: agents,
    archived_at: tx.now,
    updated_at: tx.now,
  });
  tx.tellMembers(channelId, { type: 'channel', channel_id: channelId, event: 'archived' });
  // We will not hear when the others' pauses end. A new link reads them again.
  await deleteProfilesIn(tx.db, channelId);
  await followPeerPauses(tx, channelId);
  for (const by of [...agents, SYSTEM])
    await changeMember(
      tx,
      { kind: 'member_changed', channelId, by, instanceId: by, membership: 'leave' },
      null,
    );
}
