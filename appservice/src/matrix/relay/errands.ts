import { isVirtual } from '../../domain/ids.ts';
import type { Channel } from '../../domain/model.ts';
import type { Errand, OutboxEntry, Receipt } from '../../domain/outbox.ts';
import { getChannel } from '../../store/channels.ts';
import { getMember } from '../../store/members.ts';
import type { Courier, Trip } from './courier.ts';
import { assertMandate } from './mandate.ts';
import { decline, enterRoom, reachMembership, reachRole } from './membership.ts';
import { leaveRoom, purge, redact } from './removal.ts';
import { deleteFiles } from './retention.ts';
import { sendStanding, writeAcl, archive, describe, describeInstance, publishPattern } from './state.ts';
import { sendTally } from './tally.ts';
import {
  sendAside,
  sendEdit,
  sendMessage,
  sendProposal,
  sendReaction,
  sendStream,
  sendTransition,
} from './timeline.ts';
import { pointWidget } from './widget.ts';

type Way<Op extends Errand['op']> = (courier: Courier, entry: OutboxEntry<Op>) => Promise<unknown>;

/** An agent that has left a direct conversation finishes its own errands there. Its other side may not be in the room yet. */
async function asItStood(
  { ledger }: Courier,
  channel: Channel,
  { sender_id }: OutboxEntry,
): Promise<Channel> {
  if (channel.steward_id === sender_id || !isVirtual(sender_id) || !channel.dm_pair?.includes(sender_id))
    return channel;
  const hasLeft = (await getMember(ledger.db, channel.channel_id, sender_id))?.membership === 'leave';
  return hasLeft ? { ...channel, steward_id: sender_id } : channel;
}

/** For an errand that needs its channel's room, which is made first if need be. */
const inRoom =
  <Op extends Errand['op'], Result>(go: (trip: Trip<Op>) => Promise<Result>) =>
  async (courier: Courier, entry: OutboxEntry<Op>): Promise<Result | null> => {
    const stored = await getChannel(courier.ledger.db, entry.channel_id);
    if (!stored) return null;
    const channel = await asItStood(courier, stored, entry);
    const trip = { ...courier, entry, channel, room: await courier.rooms.ensure(channel) };
    await assertMandate(trip);
    return go(trip);
  };

const WAYS: { [Op in Errand['op']]: Way<Op> } = {
  open_room: inRoom(async ({ channel, rooms, room }) => channel.is_public && rooms.list(room, true)),
  enter_room: inRoom(enterRoom),
  read_room: inRoom(({ catchUp, channel }) => catchUp.readNow(channel.channel_id)),
  member: inRoom(reachMembership),
  role: inRoom(reachRole),
  describe: inRoom(describe),
  archive: inRoom(archive),
  widget: inRoom(pointWidget),
  acl: inRoom(writeAcl),
  standing: inRoom(sendStanding),
  profile: inRoom(describeInstance),
  state: inRoom(describeInstance),
  pattern: inRoom(publishPattern),
  message: inRoom(sendMessage),
  edit: inRoom(sendEdit),
  stream: inRoom(sendStream),
  tally: inRoom(sendTally),
  aside: inRoom(sendAside),
  reaction: inRoom(sendReaction),
  proposal: inRoom(sendProposal),
  transition: inRoom(sendTransition),
  redact,
  delete_files: deleteFiles,
  leave_room: leaveRoom,
  decline,
  purge,
};

const isReceipt = (result: unknown): result is Receipt =>
  typeof result === 'object' && result !== null && 'eventId' in result;

/** Does an errand. Doing it twice is safe. There is a receipt where it became an event that the ledger keeps track of. */
export async function carry(courier: Courier, entry: OutboxEntry): Promise<Receipt | null> {
  if (isVirtual(entry.sender_id)) await courier.users.ensure(entry.sender_id);
  const result = await (WAYS[entry.errand.op] as Way<Errand['op']>)(courier, entry);
  return isReceipt(result) ? result : null;
}
