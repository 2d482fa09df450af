import { type InstanceId, isVirtual } from '../../domain/ids.ts';
import type { Channel } from '../../domain/model.ts';
import type { ChatOperation, Operation, OutboxEntry, Receipt } from '../../domain/outbox.ts';
import type { Sender } from '../../feature.ts';
import { featureOperation } from '../../ledger/delivery.ts';
import { getChannel } from '../../store/channels.ts';
import { getMember } from '../../store/members.ts';
import { encodeAspect } from '../codec/encode-state.ts';
import { creatorsOf, permits, type PowerAction } from '../codec/power.ts';
import { parseEvent } from '../codec/wire.ts';
import { Impossible } from '../faults.ts';
import { sendDigest } from './digest.ts';
import { mainUserOf, type RelayParts, type RoomJob } from './job.ts';
import {
  decline,
  enterRoom,
  joinReplacement,
  reachMembership,
  reachRole,
  readProfile,
} from './membership.ts';
import { editNotice, reactToNotice, sendNotice } from './notices.ts';
import { replacePlainEvents } from './plain-events.ts';
import { deleteFiles, leaveRoom, purge, redact } from './removal.ts';
import { archive, describe, describeInstance, pointWidget, writeAcl } from './state.ts';
import { sendAside, sendEdit, sendMessage, sendReaction, sendStream, sendTransition } from './timeline.ts';

/** An agent that has left a direct conversation finishes its own operations there. Its other side may not be in the room yet. */
async function channelForSender(
  { ledger }: RelayParts,
  channel: Channel,
  { sender_id }: OutboxEntry,
): Promise<Channel> {
  if (channel.steward_id === sender_id || !isVirtual(sender_id) || !channel.dm_pair?.includes(sender_id))
    return channel;
  const hasLeft = (await getMember(ledger.db, channel.channel_id, sender_id))?.membership === 'leave';
  return hasLeft ? { ...channel, steward_id: sender_id } : channel;
}

function newcomerIn({ operation, sender_id }: OutboxEntry): InstanceId | null {
  if (operation.op === 'member') return operation.membership === 'join' ? operation.instanceId : null;
  return ['open_room', 'enter_room', 'follow_upgrade'].includes(operation.op) ? sender_id : null;
}

/** For an operation that needs its channel's room, which is made first if need be. */
export const inRoom =
  <Op extends Operation['op'], Result>(go: (job: RoomJob<Op>) => Promise<Result>) =>
  async (parts: RelayParts, entry: OutboxEntry<Op>): Promise<Result | null> => {
    const stored = await getChannel(parts.ledger.db, entry.channel_id);
    if (!stored) return null;
    const channel = await channelForSender(parts, stored, entry);
    // Clients encrypt for the devices that they find, so a user has one before it appears in the room.
    const newcomer = channel.encrypted && newcomerIn(entry);
    if (newcomer && isVirtual(newcomer)) await parts.devices.ensure(newcomer);
    const room = await parts.rooms.ensure(channel);
    // The homeserver may have encrypted a room that it has only just made.
    const made = channel.room_id === null ? await getChannel(parts.ledger.db, entry.channel_id) : null;
    const job = {
      ...parts,
      entry,
      channel: made?.encrypted ? { ...channel, encrypted: true } : channel,
      room,
    };
    await assertRequesterMay(job);
    return go(job);
  };

const SENDERS: { [Op in ChatOperation['op']]: Sender<Op> } = {
  open_room: inRoom(async ({ channel, rooms, room }) => channel.is_public && rooms.list(room, true)),
  enter_room: inRoom(enterRoom),
  read_room: inRoom(({ catchUp, channel }) => catchUp.readNow(channel.channel_id)),
  follow_upgrade: inRoom(joinReplacement),
  read_profile: readProfile,
  member: inRoom(reachMembership),
  role: inRoom(reachRole),
  describe: inRoom(describe),
  replace_plain: inRoom(replacePlainEvents),
  archive: inRoom(archive),
  widget: inRoom(pointWidget),
  acl: inRoom(writeAcl),

  profile: inRoom(describeInstance),
  state: inRoom(describeInstance),

  message: inRoom(sendMessage),
  edit: inRoom(sendEdit),
  stream: inRoom(sendStream),

  digest: inRoom(sendDigest),
  aside: inRoom(sendAside),
  notice: inRoom(sendNotice),
  notice_edit: inRoom(editNotice),
  notice_reaction: inRoom(reactToNotice),
  reaction: inRoom(sendReaction),

  transition: inRoom(sendTransition),
  redact,
  delete_files: deleteFiles,
  leave_room: leaveRoom,
  decline,
  purge,
};

const isReceipt = (result: unknown): result is Receipt =>
  typeof result === 'object' && result !== null && 'eventId' in result;

/** Does an operation. Doing it twice is safe. There is a receipt where it became an event that the ledger keeps track of. */
export async function sendEntry(parts: RelayParts, entry: OutboxEntry): Promise<Receipt | null> {
  if (isVirtual(entry.sender_id)) await parts.users.ensure(entry.sender_id);
  const { op } = entry.operation;
  const send = featureOperation(parts.ledger.features, op)?.send ?? SENDERS[op as ChatOperation['op']];
  const result = await (send as Sender<Operation['op']>)(parts, entry);
  return isReceipt(result) ? result : null;
}

const ACTIONS = { invite: 'invite', join: 'invite', leave: 'kick', ban: 'ban' } as const;

function actionOf({ entry, channel, ledger }: RoomJob): PowerAction | null {
  const { operation, sender_id } = entry;
  if (operation.op === 'member')
    return operation.instanceId === sender_id ? null : { membership: ACTIONS[operation.membership] };
  if (operation.op === 'role' || operation.op === 'archive') return { stateType: 'm.room.power_levels' };
  if (operation.op !== 'describe' || ['settings', 'encryption'].includes(operation.aspect)) return null;
  return { stateType: encodeAspect(channel, operation.aspect, ledger.names).type };
}

/** The room's main user acts for a person, so the homeserver checks only that user's power. This checks the person's. */
async function assertRequesterMay(job: RoomJob): Promise<void> {
  const { homeserver, ledger, entry, room } = job;
  const action = isVirtual(entry.sender_id) ? null : actionOf(job);
  if (!action) return;
  const user = ledger.names.matrixId(entry.sender_id);
  const read = async (type: string) => parseEvent(await homeserver.getState(mainUserOf(job), room, type));
  if (permits((await read('m.room.power_levels'))?.content ?? {}, user, action)) return;
  const create = await read('m.room.create');
  if (!create || !creatorsOf(create).includes(user))
    throw new Impossible(`the room's power levels do not let ${user} do that`);
}
