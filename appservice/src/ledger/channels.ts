import { randomUUID } from 'node:crypto';
import { assertAllowed } from '../domain/allowed-people.ts';
import { removed } from '../domain/errors.ts';
import type { ChannelArchived, ChannelCreated } from '../domain/facts.ts';
import { type ChannelId, type InstanceId, isVirtual, SYSTEM } from '../domain/ids.ts';
import type { Channel } from '../domain/model.ts';
import { isJoined, isOpenToAll } from '../domain/permissions.ts';
import { clip } from '../domain/storable.ts';
import { assertAdmitted } from '../domain/trust.ts';
import {
  channelOfPair,
  deleteChannel,
  getChannel,
  insertChannel,
  pairOf,
  updateChannel,
} from '../store/channels.ts';
import { forgetRoom } from '../store/events.ts';
import { deleteRoomKeys } from '../store/room-keys.ts';
import { isRemoved } from '../store/instances.ts';
import { allMembers, saveMember } from '../store/members.ts';
import { takeEntries } from '../store/outbox.ts';
import { queueDigest } from './digests.ts';
import { queueFileDeletion } from './files.ts';
import { channelOf, ensureInstance } from './lookups.ts';
import { admit, dissolvePair } from './members.ts';
import type { Tx } from './tx.ts';

export const newChannelId = (): ChannelId => `channel_${randomUUID()}`;

/** The bot makes every room but a direct conversation's, which its virtual side makes. */
export async function createChannel(tx: Tx, fact: ChannelCreated): Promise<Channel> {
  const { channelId: channel_id, by, settings } = fact;
  const maker = settings.dm_pair ? [by, ...settings.dm_pair].find(isVirtual) : SYSTEM;
  if (maker === undefined) throw new Error('A direct conversation needs a virtual user to make its room.');
  const channel = await insertChannel(tx.db, {
    ...settings,
    channel_id,
    created_by: by,
    created_at: tx.now,
    steward_id: maker,
  });
  await saveMember(tx.db, channel_id, maker, { membership: 'join', role: 'owner' });
  await tx.enqueue({ channelId: channel_id, by: maker }, { op: 'open_room' });
  if (maker !== SYSTEM) {
    const joined = { membership: 'join', role: 'owner', by } as const;
    tx.tellInstance(channel_id, maker, { type: 'member', channel_id, instance_id: maker, ...joined });
  }
  for (const owner of settings.dm_pair ?? [by])
    await admit(tx, { channelId: channel_id, by: maker }, owner, 'owner');
  const news = { type: 'channel', channel_id, event: 'created' } as const;
  if (channel.is_public) tx.tellEveryone(channel_id, news);
  else tx.tellMembers(channel_id, news);
  return channel;
}

export async function directSettings(
  tx: Tx,
  one: InstanceId,
  other: InstanceId,
): Promise<ChannelCreated['settings']> {
  const names: string[] = [];
  for (const id of [one, other]) names.push(tx.names.shown(id, (await ensureInstance(tx, id)).instance_name));
  return { channel_type: 'dm', name: clip(names.join(' and '), 255), dm_pair: pairOf(one, other) };
}

/** The pair's one conversation, with a person who had left it invited back. `encrypted` applies only to a new one. */
export async function ensureConversation(
  tx: Tx,
  by: InstanceId,
  other: InstanceId,
  encrypted = false,
): Promise<Channel> {
  assertAdmitted(tx.names.serverOf(other), tx.trustOf(other));
  assertAllowed(tx, other);
  if (await isRemoved(tx.db, other)) throw removed(other);
  const existing = await channelOfPair(tx.db, pairOf(by, other));
  if (existing) {
    const channelId = existing.channel_id;
    const gone = (await allMembers(tx.db, channelId)).filter(
      (one) => one.membership === 'leave' && [by, other].includes(one.instance_id),
    );
    if (!gone.some((one) => isVirtual(one.instance_id))) {
      for (const { instance_id } of gone) await admit(tx, { channelId, by }, instance_id);
      return existing;
    }
    // An agent that was kicked does not let itself back in. It starts anew, with an invitation that can be declined.
    await dissolvePair(tx, existing);
  }
  const settings = {
    ...(await directSettings(tx, by, other)),
    encrypted: encrypted || existing?.encrypted === true,
  };
  return createChannel(tx, { kind: 'channel_created', channelId: newChannelId(), by, settings });
}

/** An upgrade makes the old room read-only by itself. */
export async function archiveChannel(tx: Tx, fact: ChannelArchived, isReadOnly = false): Promise<void> {
  const channel = await channelOf(tx, fact);
  const { channel_id } = channel;
  if (channel.archived_at) return;
  if (!isReadOnly) await tx.callHooks('channelArchiving', channel);
  if (channel.dm_pair) await dissolvePair(tx, channel);
  await updateChannel(tx.db, channel_id, {
    archived_at: tx.now,
    updated_at: tx.now,
    ...(isReadOnly && { archive_confirmed_at: tx.now }),
  });
  tx.tellMembers(channel_id, { type: 'channel', channel_id, event: 'archived' });
  if (isReadOnly) return;
  if (channel.matrix_mode === 'digest') await queueDigest(tx, channel_id);
  await tx.enqueue(fact, { op: 'archive' });
}

/** Removes a channel and all that was said in it. */
export async function purgeChannel(tx: Tx, channel_id: ChannelId): Promise<void> {
  const channel = await getChannel(tx.db, channel_id);
  if (!channel) return;
  const members = (await allMembers(tx.db, channel_id)).filter(isJoined).map((member) => member.instance_id);
  const readers = members.filter((id) => id !== SYSTEM);
  for (const reader of readers)
    tx.tellInstance(channel_id, reader, { type: 'channel', channel_id, event: 'purged' });
  await tx.callHooks('channelPurged', channel_id, isOpenToAll(channel) ? null : readers);
  await takeEntries(tx.db, channel_id);
  await deleteChannel(tx.db, channel_id);
  await queueFileDeletion(tx);
  if (channel.room_id === null) return;
  await forgetRoom(tx.db, channel.room_id);
  await deleteRoomKeys(tx.db, channel.room_id);
  await tx.enqueue(
    { channelId: channel_id, by: SYSTEM },
    {
      op: 'purge',
      roomId: channel.room_id,
      members: members.filter(isVirtual),
      roomIsOurs: channel.room_is_ours,
      listed: channel.is_public,
    },
  );
}
