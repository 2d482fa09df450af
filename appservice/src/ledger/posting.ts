// What follows from an instance's message: hooks, inbox items, chat commands and the loop guard.
import {
  COMMAND_NOT_RUN_AGAIN,
  EDIT_NOT_ANSWERED,
  missedName,
  type MissedName,
} from '../domain/addressing-notices.ts';
import { isCommand } from '../domain/commands.ts';
import type { MessagePosted, Origin, Source } from '../domain/facts.ts';
import { isVirtual } from '../domain/ids.ts';
import type { Channel, Message } from '../domain/model.ts';
import { isPeerOwner, isSaidInPublic } from '../domain/permissions.ts';
import type { Sent } from '../domain/schemas/views.ts';
import { NO_CALLS, sentAsOf } from '../domain/sent-as.ts';
import { insertCommand, wasCarriedOut } from '../store/commands.ts';
import { hasSpokenSince } from '../store/history.ts';
import { hasWaitingItem } from '../store/inbox.ts';
import { saveStream } from '../store/streams.ts';
import { addresseesOf, isChatWithBot, type Named, NOBODY, partnerIn, readNames } from './addressing.ts';
import { answersFor, readsCommands } from './answering.ts';
import { explainReply } from './digests.ts';
import { fillInboxes, sayAside } from './inbox.ts';
import { reportState } from './instances.ts';
import { channelOf } from './lookups.ts';
import { guardAgainstLoops } from './loop-guard.ts';
import { postMessage } from './messages.ts';
import { Tx } from './tx.ts';
import { absentAddressees, type Unreached, unreachedElsewhere } from './unreached.ts';

/** Posts an instance's message, with all that follows from it. Returns it with what features add to its receipt. */
export async function post(
  tx: Tx,
  fact: MessagePosted,
  origin: Origin,
): Promise<{ message: Message; added: Partial<Sent> }> {
  const named = fact.streamed ? NOBODY : await readNames(tx, fact, fact);
  const message = await postMessage(tx, fact, origin, named);
  const unsure = named.missed
    .flatMap(({ why, who }) => (why === 'shared' ? who : []))
    .filter((one) => !one.absent);
  const added: Partial<Sent> = unsure.length > 0 ? { ambiguous: unsure.map((one) => one.instanceId) } : {};
  Object.assign(added, ...(await tx.callHooks('messagePosted', message, origin)));
  const channel = await channelOf(tx, fact);
  if (fact.streamed) await saveStream(tx.db, { message_id: message.message_id, heard_at: tx.now });
  else if (origin && !isVirtual(fact.by) && !fact.automated && isCommand(fact.content))
    await takeCommand(tx, channel, message, origin);
  else {
    const unreached = await reachAddressees(tx, channel, message, {
      named,
      origin,
      concurrent: fact.concurrent,
    });
    const namesAnyone = named.namesBot || named.mentions.length + named.missed.length > 0;
    if (origin && fact.parent && message.parent_message_id === null && !namesAnyone)
      await explainReply(tx, message, fact.parent, origin);
    if (!origin) unreached.push(...(await absentAddressees(tx, message)));
    if (unreached.length > 0) added.unreached = unreached;
  }

  const state = fact.metadata.consciousness_state;
  // A state given in a private channel stays there.
  if (state && isSaidInPublic(channel, message)) {
    const { channel_id: channelId, message_id: messageId } = message;
    await reportState(tx, { kind: 'state_reported', channelId, by: fact.by, state, messageId }, origin);
  }
  return { message, added };
}

/** What was written this shortly before a room became a channel still gets an answer. */
const RECENT_MS = 60_000;

const isLongBefore = (at: number, { linked_at, created_at }: Channel): boolean =>
  at < (linked_at ?? created_at).getTime() - RECENT_MS;

/** A command that was typed long before the room became a channel is not run. */
async function takeCommand(tx: Tx, channel: Channel, message: Message, { at }: Source): Promise<void> {
  if (isLongBefore(at, channel) || !(await readsCommands(tx, channel))) return;
  await insertCommand(tx.db, message.message_id);
  tx.hasCommand = true;
}

const isByPerson = ({ sender_id, sender_type }: Message): boolean =>
  sender_type === 'human' && !isVirtual(sender_id);

/** Whether a person speaks to the bot and to nobody else, by its name or in a chat that has no one else in it. */
async function isForBot(tx: Tx, channel: Channel, message: Message, named: Named): Promise<boolean> {
  if (!isByPerson(message) || message.attachment || message.mentions.length + named.missed.length > 0)
    return false;
  return named.namesBot ? !channel.dm_pair : isChatWithBot(tx.db, channel);
}

/** Only those on trusted servers are told which agents there are outside the room. */
async function tellOfMissed(tx: Tx, channel: Channel, message: Message, all: MissedName[]): Promise<void> {
  const isTrusted = tx.trustOf(message.sender_id) === 'trusted';
  const missed = all.filter(({ who }) => isTrusted || !who.some((one) => one.absent));
  if (missed.length === 0 || !isByPerson(message) || isLongBefore(message.created_at.getTime(), channel))
    return;
  if (!(await answersFor(tx, channel, message.sender_id))) return;
  await sayAside(tx, message, missed.map((one) => missedName(one, channel.dm_pair !== null)).join('\n\n'));
}

const isTakenByFeature = async (tx: Tx, channel: Channel, message: Message): Promise<boolean> =>
  (await tx.callHooks('takesMessage', channel, message)).includes(true);

/**
 * Acts on a person's edit: a corrected command is run, and a corrected question in a direct chat is answered.
 * Returns true if the edit is a command, which reaches no inbox.
 */
export async function takeCorrection(
  tx: Tx,
  before: Message,
  message: Message,
  edit: Source,
): Promise<boolean> {
  // A live location is edited with each new position, and corrects nothing.
  if (!isByPerson(message) || sentAsOf(message.metadata)?.type === 'live_location') return false;
  const { channel_id: channelId, message_id, sender_id: by } = message;
  const channel = await channelOf(tx, { channelId });
  const named = isCommand(message.content) ? null : await readNames(tx, { channelId, by }, message);
  if (!named || (await isForBot(tx, channel, message, named))) {
    if (await wasCarriedOut(tx.db, message_id)) await sayAside(tx, message, COMMAND_NOT_RUN_AGAIN);
    else await takeCommand(tx, channel, message, edit);
    return true;
  }
  const told = named.missed.length > 0 ? (await readNames(tx, { channelId, by }, before)).missed : [];
  await tellOfMissed(
    tx,
    channel,
    message,
    named.missed.filter(({ typed }) => !told.some((one) => one.typed === typed)),
  );

  const partner = await partnerIn(tx.db, channel);
  // An item that still waits will bring the new text.
  if (partner === undefined || (await hasWaitingItem(tx.db, partner, message_id))) return false;
  if (await hasSpokenSince(tx.db, by, message)) await sayAside(tx, message, EDIT_NOT_ANSWERED);
  else if (!(await isTakenByFeature(tx, channel, message)))
    await fillInboxes(tx, message, new Map([[partner, channel.dm_pair ? 'direct' : 'mention']]));
  return false;
}

/** For a message whose text is whole. Returns those whom it is known not to reach. */
export async function reachAddressees(
  tx: Tx,
  channel: Channel,
  message: Message,
  {
    named = NOBODY,
    origin = null,
    concurrent = false,
  }: { named?: Named; origin?: Origin; concurrent?: boolean } = {},
): Promise<Unreached> {
  const sentAs = sentAsOf(message.metadata)?.type;
  if (sentAs === 'call' && channel.dm_pair) await sayAside(tx, message, NO_CALLS);
  // A vote asks nothing of anyone, unless its poll is in a direct conversation.
  if (sentAs === 'call' || (sentAs === 'poll_vote' && !channel.dm_pair)) return [];
  // What was said in another server's room long before the link was not said to our agents.
  if (channel.linked_at && isLongBefore(message.created_at.getTime(), channel)) return [];
  const addressees = await addresseesOf(tx, channel, message, named);
  const unreached: Unreached = [];
  const agents = [...addressees.keys()].filter(isVirtual);
  if (await isTakenByFeature(tx, channel, message)) {
    await tx.callHooks('inboxSkipped', message, agents, 'handled');
  } else {
    if (origin && (await isForBot(tx, channel, message, named))) {
      await tx.callHooks('inboxSkipped', message, agents, 'command');
      await takeCommand(tx, channel, message, origin);
    } else {
      for (const instance_id of await fillInboxes(tx, message, addressees))
        unreached.push({ instance_id, reason: 'not_listening' });
      unreached.push(...(await unreachedElsewhere(tx, message, [...addressees.keys()])));
    }
    for (const { why, who } of named.missed) {
      const ids = who.flatMap(({ absent, instanceId: id }) => (absent || addressees.has(id) ? [] : [id]));
      await tx.callHooks('inboxSkipped', message, ids, why === 'shared' ? 'ambiguous_name' : 'misspelt_name');
    }
    await tellOfMissed(tx, channel, message, named.missed);
  }
  const isHistory = channel.linked_at !== null && message.created_at < channel.linked_at;
  if (!isHistory && !isPeerOwner(channel, message.sender_id))
    await guardAgainstLoops(tx, channel, message, addressees, concurrent);
  return unreached;
}
