// A person upgrades a room, and its channel follows. Matrix makes a new room for that, and brings nobody along.
import { bold, event } from '../domain/announcements.ts';
import { isOutsider } from '../domain/allowed-people.ts';
import { memberKey, type RoomUpgraded } from '../domain/facts.ts';
import { type InstanceId, isVirtual } from '../domain/ids.ts';
import type { Channel } from '../domain/model.ts';
import type { OutboxEntry } from '../domain/outbox.ts';
import { isJoined } from '../domain/permissions.ts';
import { isAdmitted } from '../domain/trust.ts';
import { channelOfRoom, getChannel, updateChannel } from '../store/channels.ts';
import { isActive } from '../store/instances.ts';
import { allMembers } from '../store/members.ts';
import { takeEntries } from '../store/outbox.ts';
import { archiveChannel, ensureConversation } from './channels.ts';
import { channelOf } from './lookups.ts';
import { agentsIn } from './members.ts';
import { newMessage, postMessage } from './messages.ts';
import { moveChannel } from './moving.ts';
import type { Tx } from './tx.ts';

/** What waits to be sent is held back for the new room, since the old one takes no more. */
export async function noteUpgrade(tx: Tx, fact: RoomUpgraded): Promise<void> {
  const { channelId, replacement } = fact;
  const { archived_at, steward_id } = await channelOf(tx, fact);
  if (archived_at) return;
  if (await channelOfRoom(tx.db, replacement))
    return archiveChannel(tx, { kind: 'channel_archived', channelId, by: fact.by }, true);
  await updateChannel(tx.db, channelId, { replacement_room: replacement });
  if (steward_id === null)
    return archiveChannel(tx, { kind: 'channel_archived', channelId, by: fact.by }, true);
  const waiting = await takeEntries(tx.db, channelId);
  await tx.enqueue({ channelId, by: steward_id }, { op: 'follow_upgrade', upgradedBy: fact.by });
  for (const { sender_id: by, operation, state_key: stateKey, txn_id: txnId } of waiting)
    await tx.enqueue({ channelId, by }, operation, { stateKey, txnId });
}

/** `first` is in the new room, or invited to it. It brings in the others. */
export async function followUpgrade(tx: Tx, channel: Channel, first: InstanceId): Promise<void> {
  const {
    channel_id: channelId,
    replacement_room: room_id,
    room_is_ours,
    foreign_maker,
    linked_at,
  } = channel;
  const home = { room_id, room_is_ours, foreign_maker, linked_at, steward_id: first };
  const open = { archived_at: null, archive_confirmed_at: null };
  await moveChannel(tx, channel, { ...home, ...open }, 'upgraded', async () => {
    await tx.enqueue({ channelId, by: first }, { op: 'enter_room' }, { stateKey: memberKey(first) });
    for (const { instance_id: instanceId } of (await allMembers(tx.db, channelId)).filter(isJoined)) {
      if (!isVirtual(instanceId) || instanceId === first) continue;
      await tx.enqueue(
        { channelId, by: instanceId },
        { op: 'member', instanceId, membership: 'join' },
        { stateKey: memberKey(instanceId) },
      );
    }
  });
}

/** The new room did not let us in. Nobody can speak in the old one, so an agent writes to whoever upgraded it. */
export async function awaitInvitation(tx: Tx, entry: OutboxEntry<'follow_upgrade'>): Promise<void> {
  const { channel_id: channelId } = entry;
  const { upgradedBy: person } = entry.operation;
  const channel = await getChannel(tx.db, channelId);
  if (!channel) return;
  await archiveChannel(tx, { kind: 'channel_archived', channelId, by: person }, true);
  const [agent] = await agentsIn(tx.db, channelId);
  const isReachable = !isVirtual(person) && isAdmitted(tx.trustOf(person)) && !isOutsider(tx, person);
  if (agent === undefined || !isReachable || !(await isActive(tx.db, person))) return;
  const which = channel.dm_pair ? 'our direct chat' : bold(channel.name);
  const news = event(
    'room_upgraded',
    `You have upgraded ${which}, and I could not join the new room. Invite me there, and the agents go on where they left off.`,
    {},
  );
  const direct = await ensureConversation(tx, agent, person);
  await postMessage(
    tx,
    { ...newMessage({ channelId: direct.channel_id, by: agent, ...news }), scanned: true },
    null,
  );
}
