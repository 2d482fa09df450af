// What a person waits for goes first. A channel's messages keep their order, so either its whole lane is hurried or,
// if that is long, a notice goes ahead in a lane of its own.
import { memberKey } from '../domain/facts.ts';
import { type ChannelId, type InstanceId, isVirtual, type MessageId, SYSTEM } from '../domain/ids.ts';
import { jsonBytes } from '../domain/limits.ts';
import type { Channel, Member, Message } from '../domain/model.ts';
import { laneAhead, type Operation } from '../domain/outbox.ts';
import { isJoined } from '../domain/permissions.ts';
import { getChannel } from '../store/channels.ts';
import { noticeOfMessage } from '../store/events.ts';
import { getMember, peopleAmong } from '../store/members.ts';
import { getMessage } from '../store/messages.ts';
import {
  hurryLane,
  isQueued,
  markNoticed,
  noticesIn,
  pendingFor,
  readersAreChanging,
} from '../store/outbox.ts';
import { openRoom } from './deferred-rooms.ts';
import type { Tx } from './tx.ts';

/** A person has notices of at most this many messages that still wait in a channel, and of as many questions. */
const MOST_NOTICES = 5;
/** Nobody should decide on part of a question, so a notice repeats all of it, or nothing if it is longer than this. */
const QUESTION_BYTES = 12_000;

/** Serves a lane first, up to its latest entry. Returns false if it is too long for that to help. */
export const hurry = (tx: Tx, lane: string): Promise<boolean> =>
  hurryLane(tx.db, lane, tx.config.relay.notice_after_entries);

/** The members whom a message notifies in Matrix. */
export async function peopleAwaiting(
  { db }: Tx,
  channel: Channel,
  message: Message,
  parent: Message | null,
): Promise<Member[]> {
  const meant = [...message.mentions, ...(channel.dm_pair ?? []), ...(parent ? [parent.sender_id] : [])];
  const accounts = meant.filter((id) => !isVirtual(id));
  if (accounts.length === 0 || message.metadata.silent === true) return [];
  return peopleAmong(db, channel.channel_id, accounts);
}

/** For a message whose entry has just been queued, under `txnId`. */
export async function serveFirst(
  tx: Tx,
  channel: Channel,
  message: Message,
  parent: Message | null,
  txnId: string,
): Promise<void> {
  const meant = await peopleAwaiting(tx, channel, message, parent);
  if (meant.length === 0) return;
  await openRoom(tx, channel.channel_id);
  // The bot tells of each task's end in its room. Whoever has not entered that room is not waiting there.
  const people = message.sender_id === SYSTEM ? meant.filter(isJoined) : meant;
  if (people.length === 0 || (await hurry(tx, channel.channel_id))) return;
  // A stream notifies when it is whole.
  if (message.stream !== 'open') await sendNotice(tx, channel, message, people, txnId);
}

async function sendNotice(
  tx: Tx,
  channel: Channel,
  message: Message,
  people: Member[],
  txnId: string,
): Promise<void> {
  const { channel_id: channelId } = channel;
  const isQuestion = tx.features.some((feature) => feature.isQuestion?.(message));
  const earlier = (await noticesIn(tx.db, channelId)).filter((one) => one.isQuestion === isQuestion);
  const countFor = (id: InstanceId) => earlier.filter((one) => one.to.includes(id)).length;
  const to: InstanceId[] = [];
  for (const member of people) {
    if (countFor(member.instance_id) < MOST_NOTICES && (await letIn(tx, channel, member)))
      to.push(member.instance_id);
  }
  if (to.length === 0) return;
  await markNoticed(tx.db, txnId, { to, isQuestion });
  const fits = !isQuestion || jsonBytes(message.content) <= QUESTION_BYTES;
  const repeats = fits && !(await readersAreChanging(tx.db, channelId));
  await sendAhead(tx, channelId, {
    op: 'notice',
    messageId: message.message_id,
    aheadOf: txnId,
    to,
    isQuestion,
    repeats,
    isLast: !isQuestion && to.some((id) => countFor(id) === MOST_NOTICES - 1),
  });
}

/** A person's invitation may be far back too. It goes ahead, unless they could then read or do more than is meant. */
async function letIn(tx: Tx, channel: Channel, { instance_id: instanceId, role }: Member): Promise<boolean> {
  const { channel_id: channelId, room_is_ours, history_visibility } = channel;
  const waiting = await pendingFor(tx.db, channelId, memberKey(instanceId));
  if (waiting.length === 0) return true;
  const isHarmless = room_is_ours && history_visibility === 'shared' && role !== 'observer';
  if (!isHarmless || waiting.length > 1 || tx.names.isForeign(instanceId)) return false;
  await sendAhead(tx, channelId, { op: 'member', instanceId, membership: 'invite' });
  return true;
}

/** Where the bot is not, as in a direct conversation, an agent that is a member sends it. */
export async function sendAhead(tx: Tx, channelId: ChannelId, operation: Operation): Promise<void> {
  const hasBot = isJoined(await getMember(tx.db, channelId, SYSTEM));
  const by = hasBot ? SYSTEM : ((await getChannel(tx.db, channelId))?.steward_id ?? SYSTEM);
  await tx.enqueue({ channelId, by }, operation, { lane: laneAhead(channelId), awaited: true, isFree: true });
}

/** Brings the notice that repeats a question up to date, if there is one. */
export async function updateNotice(tx: Tx, { channel_id, message_id: messageId }: Message): Promise<void> {
  // The outbox is asked first, since an entry leaves it when its event is recorded.
  const hasNotice =
    (await isQueued(tx.db, laneAhead(channel_id), { op: 'notice', messageId })) ||
    (await noticeOfMessage(tx.db, messageId)) !== null;
  if (hasNotice) await sendAhead(tx, channel_id, { op: 'notice_edit', messageId });
}

async function concernsPerson({ db }: Tx, id: MessageId | null): Promise<boolean> {
  const about = id === null ? null : await getMessage(db, id);
  return about !== null && (about.sender_type === 'human' || about.mentions.some((who) => !isVirtual(who)));
}

/** An aside is no message and has no place in their order, so one for a person can itself go ahead. */
export async function queueAside(
  tx: Tx,
  channelId: ChannelId,
  aside: Operation & { op: 'aside' },
): Promise<void> {
  const isAwaited = await concernsPerson(tx, aside.messageId);
  const isNear = isAwaited && (await hurry(tx, channelId));
  const goesAhead =
    isAwaited &&
    !isNear &&
    !(await readersAreChanging(tx.db, channelId)) &&
    // It must not come before the message that it is about, unless a notice stands for that.
    (aside.messageId === null ||
      (await getMessage(tx.db, aside.messageId))?.delivery !== 'pending' ||
      (await noticeOfMessage(tx.db, aside.messageId)) !== null);
  const lane = goesAhead ? laneAhead(channelId) : channelId;
  await tx.enqueue({ channelId, by: SYSTEM }, aside, { lane, awaited: isNear || goesAhead });
}
