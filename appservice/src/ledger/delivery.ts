// What becomes of an outbox entry: Matrix confirms it, or refuses it and it is undone.
import { CommonsError } from '../domain/errors.ts';
import type { PatternPublished, Source } from '../domain/facts.ts';
import { type ChannelId, type InstanceId, SYSTEM } from '../domain/ids.ts';
import type { KnownEvent, Message } from '../domain/model.ts';
import type { OutboxEntry, Receipt } from '../domain/outbox.ts';
import type { PlainFrame } from '../domain/schemas/frames.ts';
import { updateChannel } from '../store/channels.ts';
import { getErasure } from '../store/erasures.ts';
import { describeEvent, getEvent } from '../store/events.ts';
import { setMark } from '../store/marks.ts';
import { getMessage, updateMessage } from '../store/messages.ts';
import { removeEntry } from '../store/outbox.ts';
import { deletePattern, findPattern } from '../store/patterns.ts';
import { getReaction, saveReaction } from '../store/reactions.ts';
import { deleteRevisions, getRevision, updateRevision } from '../store/revisions.ts';
import { releaseParked } from './apply.ts';
import { tallyNoticeOf } from './cards.ts';
import { showLatestRevision } from './edits.ts';
import { republish } from './messages.ts';
import { withdraw } from './patterns.ts';
import { proposeFromCard } from './posting.ts';
import { dropReaction, recountVotes } from './reactions.ts';
import { undo } from './removals.ts';
import { redact } from './targets.ts';
import type { Tx } from './tx.ts';

/** The answer or the echo, whichever is first. Returns whether the entry was still pending. */
export async function confirm(tx: Tx, entry: OutboxEntry, receipt: Receipt | null): Promise<boolean> {
  if (!(await removeEntry(tx.db, entry.id))) return false;
  tx.relayed.push({ entry, outcome: 'delivered' });
  const { channel_id: channelId, operation } = entry;
  if (entry.state_key !== null)
    await setMark(tx.db, channelId, entry.state_key, { event_time: 0, touched_at: tx.now });
  if (operation.op === 'archive') await updateChannel(tx.db, channelId, { archive_confirmed_at: tx.now });
  if (receipt) await recordEvent(tx, entry, receipt);
  return true;
}

async function recordEvent(tx: Tx, entry: OutboxEntry, receipt: Receipt): Promise<void> {
  const { channel_id: channelId, sender_id: by, operation } = entry;
  const became = async (what: Pick<KnownEvent, 'kind'> & Partial<KnownEvent>, stillWanted: boolean) => {
    await recordOurEvent(tx, { channelId, by }, receipt, what, stillWanted);
  };
  if (operation.op === 'message') {
    const message = await getMessage(tx.db, operation.messageId);
    if (message) await confirmMessage(tx, message, receipt);
  } else if (operation.op === 'edit') {
    const wanted = (await getRevision(tx.db, operation.revisionId)) !== null;
    await updateRevision(tx.db, operation.revisionId, { event_id: receipt.eventId });
    await became({ kind: 'edit', message_id: operation.messageId }, wanted);
  } else if (operation.op === 'stream') {
    const wanted = !(await getMessage(tx.db, operation.messageId))?.deleted_at;
    await became({ kind: 'edit', message_id: operation.messageId }, wanted);
  } else if (operation.op === 'tally') {
    const card = await getMessage(tx.db, operation.messageId);
    const isNotice = card && by !== card.sender_id && !(await tallyNoticeOf(tx.db, card));
    await became(
      { kind: isNotice ? 'tally_notice' : 'tally', message_id: operation.messageId },
      !card?.deleted_at,
    );
  } else if (operation.op === 'reaction') {
    const { messageId: message_id, reactionType: reaction_type } = operation;
    const key = { message_id, instance_id: by, reaction_type };
    const wanted = (await getReaction(tx.db, key)) !== null;
    if (wanted) await saveReaction(tx.db, key, true);
    await became({ kind: 'reaction', message_id, reaction_type }, wanted);
    await recountVotes(tx, key);
  } else if (operation.op === 'proposal' || operation.op === 'pattern') {
    const pattern = await findPattern(tx.db, { pattern_id: operation.patternId });
    if (pattern)
      await became({ kind: operation.op, message_id: pattern.message_id }, pattern.status !== 'withdrawn');
  } else if (operation.op === 'standing') {
    const pattern = await findPattern(tx.db, { pattern_id: operation.patternId });
    const card = pattern && (await getMessage(tx.db, pattern.message_id));
    await became({ kind: 'standing', message_id: card?.message_id ?? null }, card?.deleted_at === null);
  } else {
    await became({ kind: 'other' }, true);
  }
}

/** State has no transaction id. When its answer is lost, only the echo says that there is an event to erase. */
export async function notePublished(tx: Tx, fact: PatternPublished, source: Source): Promise<void> {
  const pattern = await findPattern(tx.db, { pattern_id: fact.patternId });
  if (pattern?.channel_id !== fact.channelId) return;
  const kind = fact.outcome.promoted_at ? 'pattern' : 'standing';
  const isGone = kind === 'standing' && Boolean((await getMessage(tx.db, pattern.message_id))?.deleted_at);
  const stillWanted = !isGone && !(await namesErased(tx, fact, source));
  const who = { channelId: fact.channelId, by: SYSTEM };
  await recordOurEvent(tx, who, source, { kind, message_id: pattern.message_id }, stillWanted);
}

async function namesErased(tx: Tx, { outcome, wording }: PatternPublished, { at }: Source): Promise<boolean> {
  for (const id of [...outcome.voters, outcome.closed_by, wording?.proposed_by]) {
    const erasure = id ? await getErasure(tx.db, id) : null;
    if (erasure && at <= erasure.progress.until) return true;
  }
  return false;
}

/** Records our event, and catches up with what happened while it was on its way. */
async function recordOurEvent(
  tx: Tx,
  who: { channelId: ChannelId; by: InstanceId },
  receipt: Receipt,
  what: Pick<KnownEvent, 'kind'> & Partial<KnownEvent>,
  stillWanted: boolean,
): Promise<void> {
  const redacted = (await getEvent(tx.db, receipt))?.redacted ?? false;
  await describeEvent(tx.db, receipt, { ...what, sender_id: who.by, redacted });
  const unwanted = (redacted || !stillWanted) && (await getEvent(tx.db, receipt));
  if (unwanted) await (redacted ? undo(tx, unwanted, { ...who, by: SYSTEM }) : redact(tx, unwanted, who));
  else if (['message', 'proposal', 'tally_notice'].includes(what.kind)) await releaseParked(tx, receipt);
}

/** Also for a message given up as failed or deleted, whose echo shows that Matrix took it after all. */
export async function confirmMessage(tx: Tx, message: Message, receipt: Receipt): Promise<void> {
  const { channel_id, message_id, sender_id } = message;
  if (message.delivery === 'failed' && !message.deleted_at) {
    await republish(tx, message);
    // Its proposal's name may have been taken meanwhile, and Matrix has the message all the same.
    await reopenProposal(tx, message).catch((error: unknown) => {
      if (!(error instanceof CommonsError)) throw error;
    });
  }
  if (message.delivery !== 'delivered') {
    await updateMessage(tx.db, message_id, { delivery: 'delivered', event_id: receipt.eventId });
    if (sender_id !== SYSTEM) {
      tx.tellInstance(channel_id, sender_id, {
        type: 'delivered',
        channel_id,
        message_id,
        event_id: receipt.eventId,
      });
    }
  }
  const what = { kind: 'message', message_id, thread_root: receipt.threadRoot ?? null } as const;
  await recordOurEvent(tx, { channelId: channel_id, by: sender_id }, receipt, what, !message.deleted_at);
}

type Failure = Extract<PlainFrame, { type: 'delivery_failed' }>;

/** Frees the lane and undoes the entry. Membership and state are put right by reading the room afterwards. */
export async function fail(tx: Tx, entry: OutboxEntry, reason: string): Promise<void> {
  if (!(await removeEntry(tx.db, entry.id))) return;
  tx.relayed.push({ entry, outcome: 'failed' });
  const { channel_id, sender_id, operation } = entry;
  const tell = (what: Failure['what'], message_id: Failure['message_id'] = null, instance_id = sender_id) => {
    tx.tellMembers(
      channel_id,
      { type: 'delivery_failed', channel_id, instance_id, what, message_id, reason },
      sender_id,
    );
  };

  if (operation.op === 'message') {
    const { messageId: message_id } = operation;
    await updateMessage(tx.db, message_id, { delivery: 'failed', failure: reason });
    // A proposal that nobody can see gives up its name. A retry makes it again from the card.
    const pattern = await findPattern(tx.db, { message_id });
    if (pattern?.status === 'proposed') await deletePattern(tx.db, pattern.pattern_id);
    tell('message', message_id);
  } else if (operation.op === 'edit') {
    await deleteRevisions(tx.db, { id: operation.revisionId });
    const message = await getMessage(tx.db, operation.messageId);
    if (message) await showLatestRevision(tx, message);
    tell('edit', operation.messageId);
  } else if (operation.op === 'stream' && operation.last) {
    tell('edit', operation.messageId);
  } else if (operation.op === 'reaction') {
    const key = {
      message_id: operation.messageId,
      instance_id: sender_id,
      reaction_type: operation.reactionType,
    };
    await dropReaction(tx, channel_id, key);
    if (sender_id !== SYSTEM) tell('reaction', operation.messageId);
  } else if (operation.op === 'proposal') {
    const pattern = await findPattern(tx.db, { pattern_id: operation.patternId });
    if (pattern) await withdraw(tx, pattern, SYSTEM, reason);
    tell('proposal', pattern?.message_id);
  } else if (operation.op === 'redact') {
    // The text is gone here and cannot be brought back, so all that is left is to say that Matrix keeps it.
    tell('deletion', (await getEvent(tx.db, operation))?.message_id);
  } else if (operation.op === 'member' || operation.op === 'role') {
    tell(operation.op === 'member' ? 'membership' : 'role', null, operation.instanceId);
  } else if (operation.op === 'archive') {
    await updateChannel(tx.db, channel_id, { archived_at: null });
    tx.tellMembers(channel_id, { type: 'channel', channel_id, event: 'changed' });
    tell('channel');
  } else if (operation.op === 'open_room' || operation.op === 'enter_room' || operation.op === 'describe') {
    // At once, or the mirror would delete by a policy that Matrix has refused.
    if (operation.op === 'describe' && operation.aspect === 'retention')
      await updateChannel(tx.db, channel_id, { retention_hours: null });
    tell('channel');
  }
}

/** Queues a failed message again, under the transaction id that it had. */
export async function retryMessage(tx: Tx, message: Message): Promise<void> {
  const { channel_id: channelId, sender_id: by, message_id: messageId } = message;
  await republish(tx, message);
  await tx.enqueue({ channelId, by }, { op: 'message', messageId }, { txnId: message.nonce });
  await reopenProposal(tx, message);
}

/** Makes a failed card's proposal again. A card of the bot's stood for someone else's, which is theirs to make. */
async function reopenProposal(tx: Tx, card: Message): Promise<void> {
  if (card.sender_id === SYSTEM || (await findPattern(tx.db, { message_id: card.message_id }))) return;
  await proposeFromCard(tx, card);
}
