// Moving a channel from one room to another.
import { isVirtual } from '../domain/ids.ts';
import type { Channel } from '../domain/model.ts';
import type { Operation } from '../domain/outbox.ts';
import { isJoined } from '../domain/permissions.ts';
import { updateChannel } from '../store/channels.ts';
import { allMembers } from '../store/members.ts';
import { takeEntries } from '../store/outbox.ts';
import type { Tx } from './tx.ts';

/** The operations that were about the old room itself, and mean nothing in the new one. */
const ROOM_OPERATIONS: Operation['op'][] = [
  'open_room',
  'enter_room',
  'follow_upgrade',
  'replace_plain',
  'member',
  'role',
];

/** `prepareRoom` queues what the new room needs. The channel's waiting entries are queued again after that. */
export async function moveChannel(
  tx: Tx,
  channel: Channel,
  home: Pick<Channel, 'room_id' | 'room_is_ours' | 'steward_id' | 'foreign_maker'> & Partial<Channel>,
  why: 'moved' | 'upgraded',
  prepareRoom: () => Promise<void>,
): Promise<void> {
  const { channel_id: channelId, room_id: roomId } = channel;
  const ours = (await allMembers(tx.db, channelId)).filter(
    (one) => isJoined(one) && isVirtual(one.instance_id),
  );
  const waiting = await takeEntries(tx.db, channelId);
  await updateChannel(tx.db, channelId, {
    peer_owned: false,
    linked_at: null,
    replacement_room: null,
    ...home,
    catch_up_position: 0,
    updated_at: tx.now,
  });
  tx.tellMembers(channelId, { type: 'channel', channel_id: channelId, event: 'changed' });
  await prepareRoom();
  for (const { sender_id: by, operation, state_key: stateKey, txn_id: txnId } of waiting) {
    if (!ROOM_OPERATIONS.includes(operation.op))
      await tx.enqueue({ channelId, by }, operation, { stateKey, txnId });
  }
  if (roomId === null) return;
  // Nothing is encrypted for a room that is no channel's, so an encrypted one is left without a notice.
  const explains = why === 'moved' && !channel.encrypted;
  for (const { instance_id: by } of ours) {
    await tx.enqueue(
      { channelId, by },
      { op: 'leave_room', roomId, why, explain: explains && by === channel.steward_id },
    );
  }
}
