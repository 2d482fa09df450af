// What follows from an instance's message: hooks, inbox items, chat commands and the loop guard.
import { isCommand } from '../domain/commands.ts';
import type { MessagePosted, Origin, Source } from '../domain/facts.ts';
import { isVirtual } from '../domain/ids.ts';
import type { Channel, Message } from '../domain/model.ts';
import { isPeerOwner } from '../domain/permissions.ts';
import type { Sent } from '../domain/schemas/views.ts';
import { insertCommand } from '../store/commands.ts';
import { saveStream } from '../store/streams.ts';
import { addresseesOf, fillInboxes } from './inbox.ts';
import { reportState } from './instances.ts';
import { channelOf } from './lookups.ts';
import { postMessage } from './messages.ts';
import { hasBot } from './operator.ts';
import { guardAgainstLoops } from './pauses.ts';
import { Tx } from './tx.ts';

/** Posts an instance's message, with all that follows from it. Returns it with what features add to its receipt. */
export async function post(
  tx: Tx,
  fact: MessagePosted,
  origin: Origin,
): Promise<{ message: Message; added: Partial<Sent> }> {
  const message = await postMessage(tx, fact, origin);
  const added: Partial<Sent> = {};
  Object.assign(added, ...(await tx.callHooks('messagePosted', message, origin)));
  const channel = await channelOf(tx, fact);
  if (fact.streamed) await saveStream(tx.db, { message_id: message.message_id, heard_at: tx.now });
  else if (origin && !isVirtual(fact.by) && isCommand(fact.content))
    await takeCommand(tx, channel, message, origin);
  else await reachAddressees(tx, channel, message, fact.concurrent ?? false);

  const state = fact.metadata.consciousness_state;
  // A state given in a private channel stays there.
  if (state && channel.is_public) {
    await reportState(tx, { kind: 'state_reported', channelId: fact.channelId, by: fact.by, state }, origin);
  }
  return { message, added };
}

/** One Commons answers in a room: that on the server where it was made, or else one that was asked in. */
async function answersIn(tx: Tx, channel: Channel): Promise<boolean> {
  if (channel.foreign_maker === null) return true;
  return !channel.peer_owned && (channel.dm_pair !== null || (await hasBot(tx, channel.channel_id)));
}

/** A command that was typed long before the room became a channel is not run. */
async function takeCommand(tx: Tx, channel: Channel, message: Message, { at }: Source): Promise<void> {
  if (at < channel.created_at.getTime() - 60_000 || !(await answersIn(tx, channel))) return;
  await insertCommand(tx.db, message.message_id);
  tx.hasCommand = true;
}

/** For a message whose text is whole. */
export async function reachAddressees(
  tx: Tx,
  channel: Channel,
  message: Message,
  concurrent: boolean,
): Promise<void> {
  const addressees = await addresseesOf(tx, channel, message);
  if (!(await tx.callHooks('takesMessage', channel, message)).includes(true))
    await fillInboxes(tx, message, addressees);
  const isHistory = channel.linked_at !== null && message.created_at < channel.linked_at;
  if (!isHistory && !isPeerOwner(channel, message.sender_id))
    await guardAgainstLoops(tx, channel, message, addressees, concurrent);
}
