// What follows when an agent gives an item back unanswered. Whoever asked is told, and told again if it gives up.
import { event, setAside } from '../domain/announcements.ts';
import {
  ANSWER_FAILED,
  awaitsAnswer,
  gaveUp,
  isAnswerTo,
  isResponse,
  NEVER_FINISHED,
  wentSilent,
  willRetry,
} from '../domain/answers.ts';
import { isVirtual, SYSTEM } from '../domain/ids.ts';
import type { Channel, InboxItem, Message } from '../domain/model.ts';
import { mayPost } from '../domain/permissions.ts';
import type { ItemEnd } from '../domain/vocabulary.ts';
import { saveFailure } from '../store/failures.ts';
import { hasSpokenSince } from '../store/history.ts';
import { deleteItems, isLive, updateItem } from '../store/inbox.ts';
import { getMember } from '../store/members.ts';
import { getMessage } from '../store/messages.ts';
import { openStreamsIn } from '../store/streams.ts';
import { endItem, fillInboxes, passOn, sayAside, tellOfItem } from './inbox.ts';
import { channelOf, ensureInstance } from './lookups.ts';
import { newMessage, postMessage } from './messages.ts';
import { hasBot, tellOperator } from './operator.ts';
import { breakOff, closeStream } from './streams.ts';
import type { Tx } from './tx.ts';

export const isSpent = (tx: Tx, item: InboxItem): boolean => item.attempts >= tx.config.agents.attempts;

/** False for an item that was stopped, or whose message is gone. Nobody waits for its answer any more. */
const isWanted = (tx: Tx, item: InboxItem) => isLive(tx.db, item.instance_id, String(item.id));

const nameOf = async (tx: Tx, item: InboxItem) => (await ensureInstance(tx, item.instance_id)).instance_name;

/**
 * An agent sees no notice, and may be waiting on its inbox alone, so it gets a reply. The bot is not in a direct
 * conversation, and there the agent that failed brings the news. Returns null if there is to be no reply.
 */
async function replyToAgent(
  tx: Tx,
  channel: Channel,
  item: InboxItem,
  text: string,
): Promise<Message | null> {
  const { channel_id: channelId, message_id, instance_id } = item;
  const asked = await getMessage(tx.db, message_id);
  if (!asked || !isVirtual(asked.sender_id) || asked.sender_id === SYSTEM || isResponse(asked)) return null;
  // An agent is its own asker when it has posted for a person, who reads a notice.
  if (asked.sender_id === instance_id) return null;
  const by = (await hasBot(tx, channelId)) ? SYSTEM : instance_id;
  const member = await getMember(tx.db, channelId, by);
  if (by !== SYSTEM && !mayPost({ instanceId: by, channel, member })) return null;
  const isThreaded = !channel.dm_pair || asked.parent_message_id !== null;
  const news = { channelId, by, ...event(ANSWER_FAILED, text, { instance_id, message_id }) };
  const reply = await postMessage(
    tx,
    { ...newMessage(news, isThreaded ? message_id : null), scanned: true },
    null,
  );
  await fillInboxes(tx, reply, new Map([[asked.sender_id, channel.dm_pair ? 'direct' : 'reply']]));
  return reply;
}

/** Until the agent gives up, people get only a notice and agents a frame, since a message would pass for the answer. */
async function tellAsker(tx: Tx, item: InboxItem, text: string, final: boolean): Promise<void> {
  const { channel_id, message_id, instance_id } = item;
  await updateItem(tx.db, item.id, { failure_told: true });
  tx.tellMembers(channel_id, { type: 'answer_failed', channel_id, message_id, instance_id, final });
  const channel = await channelOf(tx, { channelId: channel_id });
  const reply = final && !channel.archived_at ? await replyToAgent(tx, channel, item, text) : null;
  if (final) await tx.callHooks('answerFailed', item, reply);
  if (!reply && !channel.archived_at) await sayAside(tx, item, text);
}

/** Shows the agent as failing until it next succeeds. `reason` is fit for people to read. */
export async function recordFailure(tx: Tx, item: InboxItem, reason: string, final: boolean): Promise<void> {
  if (!(await isWanted(tx, item))) return;
  const { instance_id, message_id } = item;
  await saveFailure(tx.db, { instance_id, message_id, reason, failed_at: tx.now });
  if (!awaitsAnswer(item)) return;
  for (const open of await openStreamsIn(tx.db, item.channel_id))
    if (isAnswerTo(item, open)) await (final ? closeStream(tx, open, 'abandoned') : breakOff(tx, open));
  if (item.failure_told && !final) return;
  await tellAsker(tx, item, (final ? gaveUp : willRetry)(await nameOf(tx, item), reason), final);
}

export async function dropItem(tx: Tx, item: InboxItem, how: ItemEnd): Promise<void> {
  await deleteItems(tx.db, item.instance_id, [String(item.id)]);
  await endItem(tx, item, how);
}

/** Frees an item that was not acknowledged, or sets it aside if it keeps coming back. */
export async function returnItem(tx: Tx, item: InboxItem): Promise<void> {
  if (item.stopped) return dropItem(tx, item, 'stopped');
  const set_aside = isSpent(tx, item);
  await updateItem(tx.db, item.id, {
    lease_id: null,
    leased_until: null,
    attempts: item.attempts,
    set_aside,
  });
  await passOn(tx, item);
  if (set_aside) await tellOperator(tx, setAside(item, await nameOf(tx, item)));
  else tellOfItem(tx, item);
}

/** For a turn that ended with no answer and no reason, as when the agent crashed or hung. */
export async function recordSilence(tx: Tx, item: InboxItem): Promise<void> {
  if (isSpent(tx, item)) return recordFailure(tx, item, NEVER_FINISHED, true);
  if (item.failure_told || !awaitsAnswer(item) || !(await isWanted(tx, item))) return;
  const asked = await getMessage(tx.db, item.message_id);
  // Some programs answer and then forget the item, and a notice about those would be untrue.
  if (asked && !isVirtual(asked.sender_id) && !(await hasSpokenSince(tx.db, item.instance_id, asked)))
    await tellAsker(tx, item, wentSilent(await nameOf(tx, item)), false);
}

/** An item without a lease id was only waiting for its next attempt. */
export async function endLease(tx: Tx, item: InboxItem): Promise<void> {
  if (item.lease_id !== null) await recordSilence(tx, item);
  await returnItem(tx, item);
}
