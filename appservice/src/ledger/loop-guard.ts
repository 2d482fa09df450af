// The loop guard, whose holds are pauses that end.
import { loopStopped, naming } from '../domain/announcements.ts';
import { type InstanceId, isVirtual, isWebhook, SYSTEM } from '../domain/ids.ts';
import { takeTurn } from '../domain/loops.ts';
import type { Channel, Message } from '../domain/model.ts';
import { isJoined, LEVEL } from '../domain/permissions.ts';
import { saveLoopState } from '../store/channels.ts';
import { getInstances } from '../store/instances.ts';
import { currentMembers } from '../store/members.ts';
import { holdsIn } from '../store/pauses.ts';
import type { Addressees } from './inbox.ts';
import { announce } from './messages.ts';
import { addressedTo, hasBot, nameForOperator, tellOperator } from './operator.ts';
import { impose, lift } from './pauses.ts';
import type { Tx } from './tx.ts';

/** A person has spoken, or a step is done, so whatever went before was no loop. */
export async function resetLoopGuard(tx: Tx, { channel_id, loop_state }: Channel): Promise<void> {
  if (loop_state) await saveLoopState(tx.db, channel_id, null);
  for (const hold of await holdsIn(tx.db, channel_id)) await lift(tx, hold);
}

/** Counts an agent's message. The one that reaches the limit is the last to be taken. */
export async function guardAgainstLoops(
  tx: Tx,
  channel: Channel,
  message: Message,
  addressees: Addressees,
  concurrent: boolean,
): Promise<void> {
  const { channel_id } = channel;
  const { sender_id: by, sender_type, parent_message_id } = message;
  const limit = channel.loop_limit ?? tx.config.agents.loop_limit;
  // A webhook answers nobody, so a run of alerts with their answers is no loop.
  if (by === SYSTEM || isWebhook(by)) return;
  if (sender_type === 'human') return resetLoopGuard(tx, channel);
  if (limit === 0) return;

  const agents = (await getInstances(tx.db, [...addressees.keys()])).filter(
    (one) => one.instance_type !== 'human',
  );
  // Two who write to each other at the same moment are not answering, unless they say so.
  const addresses =
    concurrent && channel.dm_pair && parent_message_id === null ? [] : agents.map((one) => one.instance_id);
  const { state, looping } = takeTurn(
    channel.loop_state,
    { by, at: tx.now.getTime(), addresses, concurrent },
    limit,
  );
  await saveLoopState(tx.db, channel_id, state);
  if (looping.some(isVirtual)) await hold(tx, channel, looping);
}

async function hold(tx: Tx, channel: Channel, looping: InstanceId[]): Promise<void> {
  const { channel_id } = channel;
  const minutes = tx.config.agents.loop_hold_minutes;
  const held = await holdsIn(tx.db, channel_id);
  const ends_at = held[0]?.ends_at ?? new Date(tx.now.getTime() + minutes * 60_000);
  const reason = 'agents kept answering each other with no person speaking';
  for (const instance_id of looping.filter(
    (id) => isVirtual(id) && !held.some((one) => one.instance_id === id),
  )) {
    await impose(tx, { channel_id, instance_id, paused_by: SYSTEM, reason, created_at: tx.now, ends_at });
  }
  if (held.length > 0) return;

  const names = (await getInstances(tx.db, looping)).map((one) => one.instance_name);
  const people = (await currentMembers(tx.db, channel_id)).filter(
    (one) => one.instance_type === 'human' && isJoined(one),
  );
  const moderators = people.filter((one) => LEVEL[one.role] >= LEVEL.moderator);
  const toWake = (moderators.length > 0 ? moderators : people).map((one) => one.instance_id);
  const speaks = await hasBot(tx, channel_id);
  if (speaks)
    await announce(tx, channel_id, addressedTo(toWake, naming(looping, loopStopped(names, minutes, null))));
  if (!speaks || people.length === 0) {
    await tellOperator(tx, naming(looping, loopStopped(names, minutes, await nameForOperator(tx, channel))));
  }
}
