import { isDeepStrictEqual } from 'node:util';
import { phaseTransition } from '../domain/announcements.ts';
import { type Origin, type ProfileChanged, stateKeyOf, type StateReported } from '../domain/facts.ts';
import { BLACKBOARD, BROADCAST, isVirtual, SYSTEM } from '../domain/ids.ts';
import type { Instance, Message } from '../domain/model.ts';
import { presenceFrame } from '../domain/present.ts';
import type { Transition } from '../domain/schemas/metadata.ts';
import { updateInstance } from '../store/instances.ts';
import { cancelPending } from '../store/outbox.ts';
import { insertState } from '../store/states.ts';
import { announce } from './messages.ts';
import { ensureInstance } from './people.ts';
import type { Tx } from './tx.ts';

/** The relay sends what stands when it gets there, so one waiting entry serves for any number of changes. */
export async function publishLatest(
  tx: Tx,
  fact: ProfileChanged | StateReported,
  op: 'profile' | 'state',
): Promise<void> {
  const stateKey = stateKeyOf(fact);
  await cancelPending(tx.db, BLACKBOARD, stateKey);
  await tx.enqueue({ channelId: BLACKBOARD, by: fact.by }, { op }, { stateKey });
}

export async function changeProfile(tx: Tx, fact: ProfileChanged, origin: Origin): Promise<void> {
  const profile = { instance_name: fact.name, instance_type: fact.instanceType, metadata: fact.metadata };
  const known = await ensureInstance(tx, fact.by);
  if (isDeepStrictEqual(known, { ...known, ...profile })) return;
  await updateInstance(tx.db, fact.by, profile);
  if (!origin) await publishLatest(tx, fact, 'profile');
}

/** Returns the announcement of the phase transition, if it was one. */
export async function reportState(
  tx: Tx,
  fact: StateReported,
  origin: Origin,
  stated?: Transition,
): Promise<Message | null> {
  const before = await ensureInstance(tx, fact.by);
  const phase = fact.state.phase ?? before.current_phase;
  const state = phase === null ? fact.state : { ...fact.state, phase };
  if (fact.by === SYSTEM || (!stated && isDeepStrictEqual(state, before.consciousness_state ?? {})))
    return null;

  const instance = await updateInstance(tx.db, fact.by, { consciousness_state: state, current_phase: phase });
  await insertState(tx.db, { instance_id: fact.by, state, recorded_at: tx.now });
  if (!origin && isVirtual(fact.by)) await publishLatest(tx, fact, 'state');
  if (phase !== before.current_phase) tx.signals.push(presenceFrame(instance));

  if (stated) return announceTransition(tx, instance, stated);
  if (phase === null || before.current_phase === null || phase === before.current_phase) return null;
  return announceTransition(tx, instance, {
    from_phase: before.current_phase,
    to_phase: phase,
    markers_observed: state.markers,
  });
}

async function announceTransition(tx: Tx, instance: Instance, change: Transition): Promise<Message> {
  const message = await announce(tx, BROADCAST, phaseTransition(instance, change));
  await tx.enqueue({ channelId: BROADCAST, by: SYSTEM }, { op: 'transition', messageId: message.message_id });
  return message;
}
