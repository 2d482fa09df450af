// Rooms that people make.
import { ONLY_POSTS } from '../domain/addressing-notices.ts';
import { isOutsider } from '../domain/allowed-people.ts';
import { type Invitation, memberKey, type RoomMade } from '../domain/facts.ts';
import { type ChannelId, isVirtual, isWebhook, type RoomId, standInFor, SYSTEM } from '../domain/ids.ts';
import type { Channel, Member } from '../domain/model.ts';
import { isJoined } from '../domain/permissions.ts';
import { isAdmitted } from '../domain/trust.ts';
import {
  channelOfPair,
  channelOfRoom,
  getChannel,
  insertChannel,
  pairOf,
  updateChannel,
} from '../store/channels.ts';
import { isActive } from '../store/instances.ts';
import { getMember } from '../store/members.ts';
import { deliveredMessages, updateMessage } from '../store/messages.ts';
import { directSettings, newChannelId } from './channels.ts';
import { ensureInstance, noteType } from './lookups.ts';
import { changeMember, dissolvePair } from './members.ts';
import { moveChannel } from './moving.ts';
import type { Tx } from './tx.ts';
import { followUpgrade } from './upgrades.ts';

/** Records the room that was made for a channel, unless it has moved to another meanwhile. */
export async function recordRoom(
  tx: Tx,
  channel_id: ChannelId,
  room_id: RoomId,
  encrypted: boolean,
): Promise<void> {
  if ((await getChannel(tx.db, channel_id))?.room_id !== null) return;
  await updateChannel(tx.db, channel_id, { room_id, ...(encrypted && { encrypted }) });
  tx.tellMembers(channel_id, { type: 'channel', channel_id, event: 'changed' });
}

export async function acceptInvitation(tx: Tx, invitation: Invitation): Promise<void> {
  const { roomId, by, invitee } = invitation;
  if (!isAdmitted(tx.trustOf(by)) || !(await isActive(tx.db, invitee))) return;
  if (isOutsider(tx, by))
    return tx.enqueue({ channelId: standInFor(roomId), by: invitee }, { op: 'decline', roomId });
  await noteType(tx, by, invitation.senderType);
  const person = await ensureInstance(tx, by);
  const upgraded =
    invitation.predecessor === null ? null : await channelOfRoom(tx.db, invitation.predecessor);
  if (upgraded?.replacement_room === roomId) {
    await followUpgrade(tx, upgraded, invitee);
    return recordBothSides(tx, upgraded.channel_id, invitation);
  }
  if (isWebhook(invitee))
    return tx.enqueue(
      { channelId: standInFor(roomId), by: invitee },
      { op: 'decline', roomId, reason: ONLY_POSTS },
    );
  // The bot is in no direct conversation, so a chat with it is a team of two.
  const direct = invitation.direct && invitee !== SYSTEM;
  const team = {
    channel_type: 'team',
    name: invitation.roomName ?? `${person.instance_name}'s room`,
  } as const;

  // The inviter is assumed to have made the room, until its state has been read.
  const foreign_maker = tx.names.isForeign(by) ? by : null;
  const { encrypted } = invitation;
  const home = { room_id: roomId, room_is_ours: false, steward_id: invitee, foreign_maker, encrypted };
  const existing = direct ? await conversationToMove(tx, invitation) : null;
  const channelId = existing?.channel_id ?? newChannelId();
  const enter = () =>
    tx.enqueue({ channelId, by: invitee }, { op: 'enter_room' }, { stateKey: memberKey(invitee) });
  if (existing) {
    const other = await getMember(tx.db, channelId, by);
    const isPeerAgent = foreign_maker !== null && person.instance_type !== 'human';
    if (isPeerAgent && keepsOwnRoom(tx, existing, invitation, other)) {
      await tx.enqueue(
        { channelId, by: invitee },
        { op: 'leave_room', roomId, why: 'moved', explain: false },
      );
      return;
    }
    // A peer's agent declines our room in favour of its own, and we may hear of that first.
    const unseen = other?.membership === 'invite' || (isPeerAgent && other?.membership === 'leave');
    await moveChannel(tx, existing, home, 'moved', async () => {
      await enter();
      if (unseen) await sendAgain(tx, existing);
    });
  } else {
    const settings = direct ? await directSettings(tx, by, invitee) : team;
    await insertChannel(tx.db, {
      ...settings,
      ...home,
      channel_id: channelId,
      created_by: by,
      created_at: tx.now,
    });
    await enter();
  }
  await recordBothSides(tx, channelId, invitation);
}

/** An encrypted conversation does not go on in a plain room. It stays where it is as a team of two, and a new one begins. */
async function conversationToMove(tx: Tx, { by, invitee, encrypted }: Invitation): Promise<Channel | null> {
  const existing = await channelOfPair(tx.db, pairOf(by, invitee));
  if (!existing?.encrypted || encrypted) return existing;
  await dissolvePair(tx, existing);
  return null;
}

async function recordBothSides(tx: Tx, channelId: ChannelId, invitation: Invitation): Promise<void> {
  const { roomId, eventId, at, by, invitee } = invitation;
  const source = { roomId, eventId, at };
  for (const instanceId of [by, invitee]) {
    await changeMember(tx, { kind: 'member_changed', channelId, by, instanceId, membership: 'join' }, source);
  }
}

/** An invitation that was under way when its sender gave in and joined ours can still be this late. */
const RACE_MS = 5 * 60_000;

/** Two Commons whose agents write to each other at once each make a room. Both keep that of the lower Matrix id. */
function keepsOwnRoom(tx: Tx, channel: Channel, { by, invitee }: Invitation, other: Member | null): boolean {
  if (!channel.room_is_ours || !other || tx.names.matrixId(invitee) > by) return false;
  return (
    other.membership === 'invite' ||
    (isJoined(other) && tx.now.getTime() - other.joined_at.getTime() < RACE_MS)
  );
}

/** What was said in a room that the other side never entered has not reached them. */
async function sendAgain(tx: Tx, { channel_id: channelId }: Channel): Promise<void> {
  for (const { message_id: messageId, sender_id: by, nonce } of await deliveredMessages(tx.db, channelId)) {
    if (!isVirtual(by)) continue;
    await updateMessage(tx.db, messageId, { delivery: 'pending', event_id: null });
    await tx.enqueue({ channelId, by }, { op: 'message', messageId }, { txnId: nonce });
  }
}

export async function noteMaker(tx: Tx, fact: RoomMade): Promise<void> {
  await updateChannel(tx.db, fact.channelId, { foreign_maker: tx.names.isForeign(fact.by) ? fact.by : null });
}
