// What becomes of an outbox entry: Matrix confirms it, or refuses it and it is undone.
import { CommonsError } from '../domain/errors.ts';
import { SYSTEM } from '../domain/ids.ts';
import type { KnownEvent, Message } from '../domain/model.ts';
import type { ChatOperation, Operation, OutboxEntry, Receipt } from '../domain/outbox.ts';
import type { PlainFrame } from '../domain/schemas/frames.ts';
import type { Features, Outcomes } from '../feature.ts';
import { updateChannel } from '../store/channels.ts';
import { claimCiphertext, describeEvent, getEvent } from '../store/events.ts';
import { messagesInFull } from '../store/history.ts';
import { setMark } from '../store/marks.ts';
import { getMessage, updateMessage } from '../store/messages.ts';
import { removeEntry } from '../store/outbox.ts';
import { getReaction, saveReaction } from '../store/reactions.ts';
import { deleteRevisions, getRevision, updateRevision } from '../store/revisions.ts';
import { releaseParked } from './apply.ts';
import { recordDigest } from './digests.ts';
import { showLatestRevision } from './edits.ts';
import { aliasKinds, redact } from './lookups.ts';
import { republish } from './messages.ts';
import { dropReaction } from './reactions.ts';
import { undo } from './removals.ts';
import type { Tx } from './tx.ts';
import { awaitInvitation } from './upgrades.ts';

type AnyOutcomes = Outcomes<Operation['op']>;

/** The handlers of a feature's operation. There are none for the chat's own. */
export const featureOperation = (features: Features, op: Operation['op']) =>
  features
    .map(
      ({ operations }) =>
        (operations as Partial<Record<string, AnyOutcomes & { send: unknown }>> | undefined)?.[op],
    )
    .find(Boolean);

const outcomesOf = ({ features }: Tx, { op }: Operation): AnyOutcomes =>
  featureOperation(features, op) ?? (CHAT_OUTCOMES[op as ChatOperation['op']] as AnyOutcomes);

/** Called for Synapse's answer and for the event's echo. Returns whether the entry was still pending. */
export async function confirm(tx: Tx, entry: OutboxEntry, receipt: Receipt | null): Promise<boolean> {
  if (!(await removeEntry(tx.db, entry.id))) return false;
  tx.relayed.push({ entry, outcome: 'delivered' });
  if (entry.state_key !== null)
    await setMark(tx.db, entry.channel_id, entry.state_key, { event_time: 0, touched_at: tx.now });
  if (receipt?.signature) await claimCiphertext(tx.db, receipt, receipt.signature);
  await outcomesOf(tx, entry.operation).confirm?.(tx, entry, receipt);
  return true;
}

/** Frees the lane and undoes the entry. Membership and state are put right by reading the room afterwards. */
export async function fail(tx: Tx, entry: OutboxEntry, reason: string): Promise<void> {
  if (!(await removeEntry(tx.db, entry.id))) return;
  tx.relayed.push({ entry, outcome: 'failed' });
  await outcomesOf(tx, entry.operation).fail?.(tx, entry, reason);
}

type Failure = Extract<PlainFrame, { type: 'delivery_failed' }>;

export function tellOfFailure(
  tx: Tx,
  { channel_id, sender_id }: OutboxEntry,
  failure: Pick<Failure, 'what' | 'reason'> & Partial<Pick<Failure, 'message_id' | 'instance_id'>>,
): void {
  const { what, reason, message_id = null, instance_id = sender_id } = failure;
  tx.tellMembers(
    channel_id,
    { type: 'delivery_failed', channel_id, instance_id, what, message_id, reason },
    sender_id,
  );
}

/** Records an event of ours, and catches up with what happened while it was on its way. */
export async function recordOurEvent(
  tx: Tx,
  { channel_id: channelId, sender_id: by }: Pick<OutboxEntry, 'channel_id' | 'sender_id'>,
  receipt: Receipt,
  what: Pick<KnownEvent, 'kind'> & Partial<KnownEvent>,
  stillWanted: boolean,
): Promise<void> {
  const redacted = (await getEvent(tx.db, receipt))?.redacted ?? false;
  await describeEvent(tx.db, receipt, { ...what, sender_id: by, redacted });
  const unwanted = (redacted || !stillWanted) && (await getEvent(tx.db, receipt));
  if (unwanted && redacted) await undo(tx, unwanted, { channelId, by: SYSTEM });
  else if (unwanted) await redact(tx, unwanted, { channelId, by });
  else if (what.kind === 'message' || aliasKinds(tx).includes(what.kind)) await releaseParked(tx, receipt);
}

/** Also for a message given up as failed or deleted, whose echo shows that Matrix took it after all. */
export async function confirmMessage(tx: Tx, message: Message, receipt: Receipt): Promise<void> {
  const { channel_id, message_id, sender_id } = message;
  if (message.delivery === 'failed' && !message.deleted_at) {
    await republish(tx, message);
    // A feature may refuse what it would have accepted earlier, and Matrix has the message all the same.
    await tx.callHooks('messageRetried', message).catch((error: unknown) => {
      if (!(error instanceof CommonsError)) throw error;
    });
  }
  if (message.delivery !== 'delivered') {
    const event_id = receipt.eventId;
    await updateMessage(tx.db, message_id, { delivery: 'delivered', event_id });
    if (sender_id !== SYSTEM)
      tx.tellInstance(channel_id, sender_id, { type: 'delivered', channel_id, message_id, event_id });
    await tx.callHooks('messageShown', message, null);
  }
  const what = { kind: 'message', message_id, thread_root: receipt.threadRoot ?? null } as const;
  await recordOurEvent(tx, message, receipt, what, !message.deleted_at);
}

/** Queues a failed message again, under the transaction id that it had. */
export async function retryMessage(tx: Tx, message: Message): Promise<void> {
  const { channel_id: channelId, sender_id: by, message_id: messageId } = message;
  await republish(tx, message);
  await tx.enqueue({ channelId, by }, { op: 'message', messageId }, { txnId: message.nonce });
  await tx.callHooks('messageRetried', message);
}

/** Makes a notice stand for its message. Returns that message, unless it has been deleted. */
async function recordNotice(
  tx: Tx,
  entry: OutboxEntry<'notice' | 'notice_edit'>,
  receipt: Receipt,
): Promise<Message | null> {
  const { messageId: message_id } = entry.operation;
  const found = await getMessage(tx.db, message_id);
  const message = found?.deleted_at ? null : found;
  await recordOurEvent(
    tx,
    entry,
    receipt,
    { kind: 'notice', message_id, quotes: [message_id] },
    message !== null,
  );
  return message;
}

const NOTHING = { confirm: null, fail: null };

const channelFailed = (tx: Tx, entry: OutboxEntry, reason: string): void => {
  tellOfFailure(tx, entry, { what: 'channel', reason });
};

const CHAT_OUTCOMES: { [Op in ChatOperation['op']]: Outcomes<Op> } = {
  message: {
    async confirm(tx, { operation }, receipt) {
      const message = receipt && (await getMessage(tx.db, operation.messageId));
      if (message) await confirmMessage(tx, message, receipt);
    },
    async fail(tx, entry, reason) {
      const { messageId: message_id } = entry.operation;
      await updateMessage(tx.db, message_id, { delivery: 'failed', failure: reason });
      tellOfFailure(tx, entry, { what: 'message', message_id, reason });
      const message = await getMessage(tx.db, message_id);
      if (message) await tx.callHooks('messageFailed', message);
    },
  },
  edit: {
    async confirm(tx, entry, receipt) {
      if (!receipt) return;
      const { messageId: message_id, revisionId } = entry.operation;
      const wanted = (await getRevision(tx.db, revisionId)) !== null;
      await updateRevision(tx.db, revisionId, { event_id: receipt.eventId });
      await recordOurEvent(tx, entry, receipt, { kind: 'edit', message_id }, wanted);
    },
    async fail(tx, entry, reason) {
      const { messageId: message_id, revisionId } = entry.operation;
      await deleteRevisions(tx.db, { id: revisionId });
      const message = await getMessage(tx.db, message_id);
      if (message) await showLatestRevision(tx, message);
      tellOfFailure(tx, entry, { what: 'edit', message_id, reason });
    },
  },
  stream: {
    async confirm(tx, entry, receipt) {
      if (!receipt) return;
      const { messageId: message_id } = entry.operation;
      const wanted = !(await getMessage(tx.db, message_id))?.deleted_at;
      await recordOurEvent(tx, entry, receipt, { kind: 'edit', message_id }, wanted);
    },
    fail(tx, entry, reason) {
      const { messageId: message_id, last } = entry.operation;
      if (last) tellOfFailure(tx, entry, { what: 'edit', message_id, reason });
    },
  },
  reaction: {
    async confirm(tx, entry, receipt) {
      if (!receipt) return;
      const { messageId: message_id, reactionType: reaction_type } = entry.operation;
      const key = { message_id, instance_id: entry.sender_id, reaction_type };
      const wanted = (await getReaction(tx.db, key)) !== null;
      if (wanted) await saveReaction(tx.db, key, true);
      await recordOurEvent(tx, entry, receipt, { kind: 'reaction', message_id, reaction_type }, wanted);
      await tx.callHooks('reactionChanged', key, 'confirmed');
    },
    async fail(tx, entry, reason) {
      const { messageId: message_id, reactionType: reaction_type } = entry.operation;
      await dropReaction(tx, entry.channel_id, { message_id, instance_id: entry.sender_id, reaction_type });
      if (entry.sender_id !== SYSTEM) tellOfFailure(tx, entry, { what: 'reaction', message_id, reason });
    },
  },
  digest: {
    async confirm(tx, entry, receipt) {
      if (receipt) await recordDigest(tx, entry, receipt);
    },
    fail(tx, entry, reason) {
      tellOfFailure(tx, entry, { what: 'digest', reason });
    },
  },
  transition: {
    async confirm(tx, entry, receipt) {
      if (receipt) await recordOurEvent(tx, entry, receipt, { kind: 'other' }, true);
    },
    fail: null,
  },
  redact: {
    confirm: null,
    // The text is gone here and cannot be brought back, so all that is left is to say that Matrix keeps it.
    async fail(tx, entry, reason) {
      const message_id = (await getEvent(tx.db, entry.operation))?.message_id;
      tellOfFailure(tx, entry, { what: 'deletion', message_id, reason });
    },
  },
  member: {
    confirm: null,
    fail(tx, entry, reason) {
      tellOfFailure(tx, entry, { what: 'membership', instance_id: entry.operation.instanceId, reason });
    },
  },
  role: {
    confirm: null,
    fail(tx, entry, reason) {
      tellOfFailure(tx, entry, { what: 'role', instance_id: entry.operation.instanceId, reason });
    },
  },
  archive: {
    confirm: (tx, { channel_id }) => updateChannel(tx.db, channel_id, { archive_confirmed_at: tx.now }),
    async fail(tx, entry, reason) {
      const { channel_id } = entry;
      await updateChannel(tx.db, channel_id, { archived_at: null });
      tx.tellMembers(channel_id, { type: 'channel', channel_id, event: 'changed' });
      channelFailed(tx, entry, reason);
    },
  },
  describe: {
    confirm: null,
    async fail(tx, entry, reason) {
      // Undone at once, or messages would be deleted by a policy that Matrix has refused.
      if (entry.operation.aspect === 'retention')
        await updateChannel(tx.db, entry.channel_id, { retention_hours: null });
      channelFailed(tx, entry, reason);
    },
  },
  open_room: { confirm: null, fail: channelFailed },
  enter_room: { confirm: null, fail: channelFailed },
  follow_upgrade: { confirm: null, fail: (tx, entry) => awaitInvitation(tx, entry) },
  read_profile: NOTHING,
  read_room: NOTHING,
  replace_plain: NOTHING,
  leave_room: NOTHING,
  decline: NOTHING,
  widget: NOTHING,
  acl: NOTHING,
  purge: NOTHING,
  profile: NOTHING,
  state: NOTHING,
  aside: {
    async confirm(tx, entry, receipt) {
      const { quotes } = entry.operation;
      if (!receipt || !quotes) return;
      const areAllThere = (await messagesInFull(tx.db, quotes)).length === quotes.length;
      await recordOurEvent(tx, entry, receipt, { kind: 'other', quotes }, areAllThere);
    },
    fail: null,
  },
  notice: {
    async confirm(tx, entry, receipt) {
      const { isQuestion, repeats } = entry.operation;
      // A click must not decide a question that the notice does not show.
      const message = receipt && (repeats || !isQuestion) && (await recordNotice(tx, entry, receipt));
      if (message) await tx.callHooks('messageShown', message, receipt.eventId);
    },
    fail: null,
  },
  notice_edit: {
    async confirm(tx, entry, receipt) {
      if (receipt) await recordNotice(tx, entry, receipt);
    },
    fail: null,
  },
  notice_reaction: {
    // Once it is known, its echo cannot pass for a reaction to the message.
    async confirm(tx, entry, receipt) {
      if (receipt) await recordOurEvent(tx, entry, receipt, { kind: 'other' }, true);
    },
    fail: null,
  },
  delete_files: NOTHING,
};
