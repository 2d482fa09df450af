import { randomUUID } from 'node:crypto';
import type { Announcement } from '../domain/announcements.ts';
import { needsOwnEvent } from '../domain/digests.ts';
import type { MessagePosted, Origin, ReplyLinked, Source } from '../domain/facts.ts';
import {
  BROADCAST,
  type ChannelId,
  type InstanceId,
  isVirtual,
  type MessageId,
  messageIdOf,
  SYSTEM,
} from '../domain/ids.ts';
import { assertFitsInEvent } from '../domain/limits.ts';
import type { Channel, Instance, KnownEvent, Message } from '../domain/model.ts';
import { laneAhead } from '../domain/outbox.ts';
import { isPeerOwner, privacyOf } from '../domain/permissions.ts';
import { queueForDigest } from '../store/digests.ts';
import { describeEvent } from '../store/events.ts';
import { readersUnder } from '../store/history-rules.ts';
import { freeItemsOf } from '../store/inbox.ts';
import { getMessage, insertMessage, updateMessage } from '../store/messages.ts';
import { type Named, readNames } from './addressing.ts';
import { staysAhead } from './clock.ts';
import { queueDigest } from './digests.ts';
import { fillInboxes, tellOfItem } from './inbox.ts';
import { aliasKinds, channelOf, ensureInstance, noteBot, resolve } from './lookups.ts';
import { serveFirst } from './people-first.ts';
import { describePollEvent } from './polls.ts';
import type { Tx } from './tx.ts';

const replyTargets = (tx: Tx): KnownEvent['kind'][] => ['message', 'edit', 'digest', ...aliasKinds(tx)];

/** A nonce that was used before gives way to the event id, so no message can take another's place. */
async function nonceOf(tx: Tx, fact: MessagePosted, origin: Origin): Promise<string> {
  if (!origin) return fact.nonce ?? randomUUID();
  const free = fact.nonce && !(await getMessage(tx.db, messageIdOf(tx.names.matrixId(fact.by), fact.nonce)));
  return free && fact.nonce ? fact.nonce : origin.eventId;
}

const placeBelow = (parent: Message | null) => ({
  parent_message_id: parent?.message_id ?? null,
  thread_id: parent && (parent.thread_id ?? parent.message_id),
});

/** A Commons dates its agents' messages when it takes them. Anyone else could use that to put one in the past. */
function dateOf(
  tx: Tx,
  channel: Channel,
  sender: Instance,
  { sentAt, by }: MessagePosted,
  origin: Source,
): Date {
  const isFromCommons =
    isVirtual(by) ||
    (tx.names.isForeign(by) && (sender.instance_type !== 'human' || isPeerOwner(channel, by)));
  return new Date(Math.min((isFromCommons ? sentAt : null) ?? origin.at, tx.now.getTime()));
}

async function historyRuleFor(
  { db }: Tx,
  channel: Channel,
  by: InstanceId,
  at: Date | null,
): Promise<Pick<Message, 'readers' | 'world_readable'>> {
  // The rule before the present one is unknown. What a room shows when we first read it was shared, and whatever else
  // comes that late is kept to those who were there.
  const earlier = channel.catch_up_position === 0 ? 'shared' : 'invited';
  const rule =
    at && channel.history_since && at < channel.history_since ? earlier : channel.history_visibility;
  const present = await readersUnder(db, channel.channel_id, rule, at);
  return { readers: present && [...new Set([...present, by])], world_readable: rule === 'world_readable' };
}

/** `named` is for a caller that has read the message's names already. */
export async function postMessage(
  tx: Tx,
  fact: MessagePosted,
  origin: Origin,
  named?: Named,
): Promise<Message> {
  const channel = await channelOf(tx, fact);
  const account = await ensureInstance(tx, fact.by);
  const sender = fact.automated ? await noteBot(tx, account) : account;
  const nonce = await nonceOf(tx, fact, origin);
  const messageId = messageIdOf(tx.names.matrixId(fact.by), nonce);
  const { mentions, excludesParent } = named ?? (await readNames(tx, fact, fact));
  if (!origin)
    assertFitsInEvent(
      fact.content,
      fact.metadata,
      mentions.map((id) => tx.names.matrixId(id)),
      channel,
    );

  const { channelId, by, parent: target } = fact;
  const found =
    target &&
    (await resolve(tx, target, replyTargets(tx), [
      { kind: 'reply_linked', channelId, by, messageId, target },
      origin,
    ]));
  // An event may name a digested parent by its id, but only one that its sender can read in the same channel.
  const isMisnamed =
    origin &&
    target &&
    'messageId' in target &&
    (found?.channel_id !== channelId || found.readers?.includes(by) === false);
  const parent = isMisnamed ? null : found;
  const hasDigests = !origin && channel.matrix_mode === 'digest';
  const isDigested =
    hasDigests &&
    !needsOwnEvent(
      { ...fact, sender_id: by, message_type: fact.messageType, mentions },
      parent?.sender_id ?? null,
    );
  const at = origin && dateOf(tx, channel, sender, fact, origin);
  const message = await insertMessage(
    tx.db,
    {
      message_id: messageId,
      channel_id: channelId,
      sender_id: by,
      sender_type: sender.instance_type,
      content: (origin && parent && (await describePollEvent(tx, fact, parent))) ?? fact.content,
      ...(await historyRuleFor(tx, channel, by, at)),
      message_type: fact.messageType,
      ...placeBelow(parent),
      stream: fact.streamed ? 'open' : null,
      // A chat client has mentions where an agent has `addressed_to`.
      metadata:
        origin && !fact.nonce && mentions.length > 0
          ? { addressed_to: mentions, ...fact.metadata }
          : fact.metadata,
      mentions,
      attachment: fact.attachment,
      nonce,
      seq: tx.seq + 1,
      delivery: origin ? 'delivered' : isDigested ? 'digested' : 'pending',
      event_id: origin?.eventId ?? null,
    },
    {
      at: (await staysAhead(tx, channelId)) ? null : at,
      now: tx.now,
      privacy: privacyOf(channel),
      files: fact.files,
    },
  );
  publish(tx, channel, message, excludesParent ? null : parent);

  if (origin) {
    await describeEvent(tx.db, origin, {
      kind: 'message',
      message_id: messageId,
      thread_root: fact.threadRoot,
    });
  } else if (isDigested) {
    // A stream joins a digest when it ends.
    if (!fact.streamed) await queueForDigest(tx.db, message, message.seq);
  } else {
    // What was said before it goes first, so that people read it in its context.
    if (hasDigests) await queueDigest(tx, channelId);
    const ahead = fact.goesAhead && { lane: laneAhead(channelId), awaited: true };
    await tx.enqueue(fact, { op: 'message', messageId }, { txnId: nonce, ...ahead });
    if (!ahead) await serveFirst(tx, channel, message, parent, nonce);
  }
  return message;
}

function publish(tx: Tx, channel: Channel, message: Message, parent: Message | null): void {
  const { channel_id: channelId, message_id } = message;
  const open = message.stream === 'open';
  tx.tellMembers(channelId, { type: 'message', message_id, ...(open && { length: message.content.length }) });
  if (channelId === BROADCAST) tx.tellEveryone(channelId, { type: 'broadcast', message_id });
  else if (channel.channel_type === 'broadcast') tx.tellMembers(channelId, { type: 'broadcast', message_id });
  if (!open) notify(tx, channel, message, parent);
}

export function notify(tx: Tx, channel: Channel, message: Message, parent: Message | null): void {
  tx.tellMembers(channel.channel_id, {
    type: 'notification',
    message_id: message.message_id,
    direct: channel.channel_type === 'dm',
    mentioned: message.mentions,
    replied_to: parent?.sender_id ?? null,
    mentioned_only: false,
  });
}

/** Shows a failed message to its channel again, as new. Its inbox items were hidden meanwhile, and are back. */
export async function republish(tx: Tx, message: Message): Promise<void> {
  await updateMessage(tx.db, message.message_id, { delivery: 'pending', failure: null, seq: tx.seq + 1 });
  const parent =
    message.parent_message_id === null ? null : await getMessage(tx.db, message.parent_message_id);
  publish(tx, await channelOf(tx, { channelId: message.channel_id }), message, parent);
  for (const item of await freeItemsOf(tx.db, message.message_id)) tellOfItem(tx, item);
}

export async function linkReply(tx: Tx, fact: ReplyLinked, origin: Origin): Promise<void> {
  const parent = await resolve(tx, fact.target, replyTargets(tx), [fact, origin]);
  if (!parent || parent.message_id === fact.messageId) return;
  await updateMessage(tx.db, fact.messageId, placeBelow(parent));
  tx.tellMembers(fact.channelId, { type: 'message_edited', message_id: fact.messageId });
  const reply = await getMessage(tx.db, fact.messageId);
  const told = reply && [reply.sender_id, ...reply.mentions, ...((await channelOf(tx, fact)).dm_pair ?? [])];
  const isForOthers = reply?.sender_type === 'human' && reply.mentions.length > 0;
  if (reply && !isForOthers && !told?.includes(parent.sender_id))
    await fillInboxes(tx, reply, new Map([[parent.sender_id, 'reply']]));
}

/** A message that begins here. */
export const newMessage = (
  said: Pick<MessagePosted, 'channelId' | 'by' | 'content' | 'messageType' | 'metadata'>,
  parentId: MessageId | null = null,
): MessagePosted => ({
  kind: 'message_posted',
  ...said,
  nonce: null,
  sentAt: null,
  mentions: [],
  parent: parentId === null ? null : { messageId: parentId },
  threadRoot: null,
  attachment: null,
});

/** The bot says something. */
export const announce = (
  tx: Tx,
  channelId: ChannelId,
  what: Announcement,
  parentId: MessageId | null = null,
): Promise<Message> => postMessage(tx, newMessage({ channelId, by: SYSTEM, ...what }, parentId), null);
