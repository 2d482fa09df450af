import { isDeepStrictEqual } from 'node:util';
import { type Announcement, phaseTransition } from '../domain/announcements.ts';
import type { Origin, ProfileChanged, StateReported } from '../domain/facts.ts';
import { BLACKBOARD, BROADCAST, type ChannelId, type InstanceId, isVirtual, SYSTEM } from '../domain/ids.ts';
import type { Instance, Message } from '../domain/model.ts';
import { isMirror } from '../domain/permissions.ts';
import { presenceFrame } from '../domain/present.ts';
import { linkedBlackboards } from '../store/channels.ts';
import { updateInstance } from '../store/instances.ts';
import { cancelPending } from '../store/outbox.ts';
import { insertState, lastRecordedAt } from '../store/states.ts';
import { channelOf, ensureInstance } from './lookups.ts';
import { announce } from './messages.ts';
import { publishProfiles } from './peers.ts';
import type { Tx } from './tx.ts';

/** The relay sends what stands when it gets there, so one waiting entry serves for any number of changes. */
export async function publishIn(
  tx: Tx,
  channelId: ChannelId,
  by: InstanceId,
  op: 'profile' | 'state',
): Promise<void> {
  const stateKey = `${op}:${by}`;
  await cancelPending(tx.db, channelId, stateKey);
  await tx.enqueue({ channelId, by }, { op }, { stateKey });
}

export async function publishLatest(tx: Tx, by: InstanceId, op: 'profile' | 'state'): Promise<void> {
  for (const channelId of [BLACKBOARD, ...(await linkedBlackboards(tx.db, by))])
    await publishIn(tx, channelId, by, op);
}

/** From Matrix it counts only in a blackboard, ours or a linked one, since anyone can read it from then on. */
export async function describeInstance(
  tx: Tx,
  fact: ProfileChanged | StateReported,
  origin: Origin,
): Promise<void> {
  if (origin && fact.channelId !== BLACKBOARD) {
    const channel = await channelOf(tx, fact);
    if (!isMirror(channel) || channel.channel_type !== 'global') return;
  }
  await (fact.kind === 'profile_changed' ? changeProfile(tx, fact, origin) : reportState(tx, fact, origin));
}

async function changeProfile(tx: Tx, fact: ProfileChanged, origin: Origin): Promise<void> {
  const known = await ensureInstance(tx, fact.by);
  const instance_type = known.type_is_marked ? known.instance_type : fact.instanceType;
  const profile = { instance_name: fact.name, instance_type, metadata: fact.metadata };
  if (isDeepStrictEqual(known, { ...known, ...profile })) return;
  await updateInstance(tx.db, fact.by, profile);
  if (fact.name !== known.instance_name)
    tx.signals.push({ type: 'renamed', instance_id: fact.by, instance_name: fact.name });
  if (origin) return;
  await publishLatest(tx, fact.by, 'profile');
  await publishProfiles(tx, fact.by);
}

/** Makes it the instance's current state. Returns the instance as it was and as it is, or null if nothing has changed. */
export async function recordState(
  tx: Tx,
  fact: StateReported,
  origin: Origin,
): Promise<{ before: Instance; after: Instance } | null> {
  const before = await ensureInstance(tx, fact.by);
  const phase = fact.state.phase ?? before.current_phase;
  const state = phase === null ? fact.state : { ...fact.state, phase };
  if (fact.by === SYSTEM || isDeepStrictEqual(state, before.consciousness_state ?? {})) return null;

  // Another server's history arrives late and out of order, and must not replace what was reported since.
  const isRemote = origin !== null && tx.names.isForeign(fact.by);
  const recorded_at = isRemote ? new Date(Math.min(origin.at, tx.now.getTime())) : tx.now;
  if (isRemote && recorded_at < ((await lastRecordedAt(tx.db, fact.by)) ?? recorded_at)) return null;
  const after = await updateInstance(tx.db, fact.by, { consciousness_state: state, current_phase: phase });
  await insertState(tx.db, { instance_id: fact.by, state, recorded_at, message_id: fact.messageId });
  if (!origin && isVirtual(fact.by)) await publishLatest(tx, fact.by, 'state');
  if (phase !== before.current_phase) tx.signals.push(presenceFrame(after));
  return { before, after };
}

/** Records a state, and announces the phase transition if it is one. */
export async function reportState(tx: Tx, fact: StateReported, origin: Origin): Promise<void> {
  const change = await recordState(tx, fact, origin);
  if (!change) return;
  const [from_phase, to_phase] = [change.before.current_phase, change.after.current_phase];
  if (from_phase === null || to_phase === null || from_phase === to_phase) return;
  if (origin && tx.names.isForeign(fact.by) && (await channelOf(tx, fact)).foreign_maker !== null) return;
  const transition = { from_phase, to_phase, markers_observed: fact.state.markers };
  await announceTransition(tx, phaseTransition(shownAs(tx, change.after), transition));
}

/** An instance under the name by which the bot calls it. */
export const shownAs = (tx: Tx, instance: Instance): Instance => ({
  ...instance,
  instance_name: tx.names.shown(instance.instance_id, instance.instance_name),
});

export async function announceTransition(tx: Tx, announcement: Announcement): Promise<Message> {
  const message = await announce(tx, BROADCAST, announcement);
  await tx.enqueue({ channelId: BROADCAST, by: SYSTEM }, { op: 'transition', messageId: message.message_id });
  return message;
}
