// Matrix's side of the ledger. Events come twice, late and out of order, and our own come back.
import { type Fact, type Source, type StateFact, stateKeyOf } from '../domain/facts.ts';
import { type ChannelId, type InstanceId, isVirtual, messageIdOf } from '../domain/ids.ts';
import type { OutboxEntry } from '../domain/outbox.ts';
import { getChannel } from '../store/channels.ts';
import { claimEvent } from '../store/events.ts';
import { deleteMark, getMark, type Mark, setMark } from '../store/marks.ts';
import { getMessage } from '../store/messages.ts';
import { cancelPending, findEntry, pendingFor } from '../store/outbox.ts';
import { apply, featureFact, isAlias, releaseParked } from './apply.ts';
import { isInFuture } from './clock.ts';
import { confirm, confirmMessage } from './delivery.ts';
import { isIgnored, rejectsOutsider } from './outsiders.ts';
import type { Tx } from './tx.ts';

export interface Inbound {
  source: Source;
  sender: InstanceId;
  /** The outbox transaction id that it carries, which means something only from one of our users. */
  txnId: string | null;
  facts: Fact[];
}

/** The outbox entry whose echo it is, if that still waits. */
export async function echoedBy({ db }: Tx, { sender, txnId }: Inbound): Promise<OutboxEntry | null> {
  const entry = isVirtual(sender) && txnId !== null ? await findEntry(db, { txn_id: txnId }) : null;
  return entry?.sender_id === sender ? entry : null;
}

/** Returns whether the event was new. */
export async function receive(tx: Tx, inbound: Inbound): Promise<boolean> {
  const { source, sender, facts } = inbound;
  const ours = isVirtual(sender);
  const posted = facts.find((fact) => fact.kind === 'message_posted');
  const receipt = { ...source, threadRoot: posted?.threadRoot ?? null };

  const entry = await echoedBy(tx, inbound);
  if (entry) {
    await confirm(tx, entry, receipt);
    return true;
  }
  if (!(await claimEvent(tx.db, source, sender))) return false;

  const row =
    ours && posted?.nonce
      ? await getMessage(tx.db, messageIdOf(tx.names.matrixId(sender), posted.nonce))
      : null;
  if (row) {
    await confirmMessage(tx, row, receipt);
    return true;
  }
  let isTarget = posted !== undefined;
  for (const fact of facts) {
    if (isRemoteRemoval(tx, fact) || isIgnored(tx, fact)) continue;
    const key = stateKeyOf(fact);
    if (key !== null && ours) await featureFact(tx.features, fact)?.echoed?.(tx, fact, source);
    // The mirror is ahead of the echo of our own state, so only a fresh read of the room may correct it.
    if (key !== null && (ours || !(await takesEffect(tx, fact, key, source)))) continue;
    if (!(await rejectsOutsider(tx, fact))) await apply(tx, fact, source);
    isTarget ||= key === null && (await isAlias(tx, fact, source));
  }
  if (isTarget) await releaseParked(tx, source);
  return true;
}

/** It can arrive long after our user has joined again, so only a fresh read of the room may act on it. */
export const isRemoteRemoval = ({ names }: Tx, fact: Fact): boolean =>
  fact.kind === 'member_changed' &&
  isVirtual(fact.instanceId) &&
  names.isForeign(fact.by) &&
  (fact.membership === 'leave' || fact.membership === 'ban');

/** A mark that was made while the clock was ahead would keep out every change until its time has come, even a ban. */
async function markOf(tx: Tx, channelId: ChannelId, key: string): Promise<Mark | null> {
  const mark = await getMark(tx.db, channelId, key);
  if (!mark || !isInFuture(tx, Math.max(mark.event_time, mark.touched_at.getTime()))) return mark;
  await deleteMark(tx.db, channelId, key);
  return null;
}

/** An inbound change cancels what we had queued for the same key, so a queued join cannot undo a kick. */
async function takesEffect(tx: Tx, fact: Fact, key: string, source: Source): Promise<boolean> {
  const eventTime = Math.min(source.at, tx.now.getTime());
  if (eventTime < ((await markOf(tx, fact.channelId, key))?.event_time ?? 0)) return false;
  const queued = (await pendingFor(tx.db, fact.channelId, key)).at(-1);
  if (queued && outlasts(queued, fact)) return false;
  if (queued) await cancelPending(tx.db, fact.channelId, key);
  await setMark(tx.db, fact.channelId, key, { event_time: eventTime, touched_at: tx.now });
  return true;
}

/** Nobody escapes a queued removal by their own act, and an invitation only helps a queued join. */
function outlasts({ operation }: OutboxEntry, fact: Fact): boolean {
  if (fact.kind !== 'member_changed') return false;
  const wanted = operation.op === 'member' ? operation.membership : 'join';
  if (wanted === 'join') return fact.membership === 'invite';
  return wanted !== 'invite' && fact.by === fact.instanceId;
}

/** Takes a piece of state as the room held it at `readAt`, unless it has changed since or is about to. */
export async function adopt(tx: Tx, fact: StateFact, source: Source, readAt: Date): Promise<void> {
  if ((await getChannel(tx.db, fact.channelId))?.room_id !== source.roomId) return;
  const key = stateKeyOf(fact);
  const mark = await markOf(tx, fact.channelId, key);
  if ((mark && mark.touched_at >= readAt) || (await pendingFor(tx.db, fact.channelId, key)).length > 0)
    return;
  await setMark(tx.db, fact.channelId, key, {
    event_time: Math.min(source.at, tx.now.getTime()),
    touched_at: readAt,
  });
  await apply(tx, fact, source);
}
