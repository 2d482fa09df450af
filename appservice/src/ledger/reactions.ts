import { isStopReaction } from '../domain/answers.ts';
import type { Origin, ReactionChanged } from '../domain/facts.ts';
import { type ChannelId, isVirtual, SYSTEM } from '../domain/ids.ts';
import type { Message } from '../domain/model.ts';
import { isPeerOwner } from '../domain/permissions.ts';
import { describeEvent, liveEventsOf } from '../store/events.ts';
import { deleteReactions, getReaction, type ReactionKey, saveReaction } from '../store/reactions.ts';
import { explainReaction } from './digests.ts';
import { aliasKinds, channelOf, ensureInstance, redact, resolve } from './lookups.ts';
import { stopByReaction } from './stops.ts';
import type { Tx } from './tx.ts';

/** One row stands for any number of events: on a message and on its alias, or under two spellings. */
export const eventsBehind = (tx: Tx, { message_id, instance_id, reaction_type }: ReactionKey) =>
  liveEventsOf(tx.db, message_id, { kind: 'reaction', sender_id: instance_id, reaction_type });

async function targetOf(tx: Tx, fact: ReactionChanged, origin: Origin): Promise<Message | null> {
  const message = await resolve(tx, fact.target, ['message', ...aliasKinds(tx)], [fact, origin]);
  return message?.deleted_at ? null : message;
}

const keyOf = ({ message_id }: Message, fact: ReactionChanged): ReactionKey => ({
  message_id,
  instance_id: fact.by,
  reaction_type: fact.reactionType,
});

export async function addReaction(tx: Tx, fact: ReactionChanged, origin: Origin): Promise<void> {
  // Another Commons' bot places reactions for people to click, as ours does. They say nothing.
  if (origin && tx.names.isForeign(fact.by) && isPeerOwner(await channelOf(tx, fact), fact.by)) return;
  const message = await targetOf(tx, fact, origin);
  if (!message) return origin ? explainReaction(tx, fact, origin) : undefined;
  const key = keyOf(message, fact);
  const { message_id, reaction_type } = key;
  const existing = await getReaction(tx.db, key);
  if (origin) {
    await ensureInstance(tx, fact.by);
    await describeEvent(tx.db, origin, { kind: 'reaction', message_id, reaction_type });
  } else if (existing) {
    return;
  } else if (message.delivery !== 'digested' || !isVirtual(fact.by)) {
    await tx.enqueue(fact, { op: 'reaction', messageId: message_id, reactionType: reaction_type });
  }
  await saveReaction(tx.db, key, origin !== null);
  if (!existing && fact.by !== SYSTEM) {
    tx.tellMembers(fact.channelId, { type: 'reaction', channel_id: fact.channelId, ...key });
  }
  if (!existing && isStopReaction(reaction_type)) await stopByReaction(tx, fact.by, message_id);
  await tx.callHooks('reactionChanged', key, 'added');
}

/** A reaction still on its way to Matrix is redacted when it is confirmed. */
export async function removeReaction(tx: Tx, fact: ReactionChanged): Promise<void> {
  const message = await targetOf(tx, fact, null);
  if (!message) return;
  const key = keyOf(message, fact);
  for (const event of await eventsBehind(tx, key)) await redact(tx, event, fact);
  await dropReaction(tx, fact.channelId, key);
}

export async function dropReaction(tx: Tx, channelId: ChannelId, key: ReactionKey): Promise<void> {
  if (!(await deleteReactions(tx.db, key)) || key.instance_id === SYSTEM) return;
  tx.tellMembers(channelId, { type: 'reaction_removed', channel_id: channelId, ...key });
  await tx.callHooks('reactionChanged', key, 'removed');
}
