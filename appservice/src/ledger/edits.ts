import type { MessageEdited, Origin, RevisionLinked } from '../domain/facts.ts';
import { isVirtual } from '../domain/ids.ts';
import { assertFitsInEvent } from '../domain/limits.ts';
import type { Message } from '../domain/model.ts';
import { inherited } from '../domain/schemas/metadata.ts';
import { describeEvent, getEvent } from '../store/events.ts';
import { recordFiles } from '../store/files.ts';
import { rewriteMessage } from '../store/messages.ts';
import {
  deleteRevisions,
  getRevision,
  insertRevision,
  mentionedBefore,
  revisionAt,
  updateRevision,
} from '../store/revisions.ts';
import { mentionsOf, partnerIn } from './addressing.ts';
import { digestAgain } from './digests.ts';
import { fillInboxes } from './inbox.ts';
import { channelOf, redact, resolve } from './lookups.ts';
import { takeCorrection } from './posting.ts';
import type { Tx } from './tx.ts';

/** Stores the new text at once, so that only a reference has to wait if the message is not here yet. */
export async function editMessage(tx: Tx, fact: MessageEdited, origin: Origin): Promise<void> {
  const { channelId, by, target, content, metadata } = fact;
  const mentions = await mentionsOf(tx, fact, { ...fact, metadata: metadata ?? {} });
  if (!origin)
    assertFitsInEvent(
      content,
      metadata,
      mentions.map((id) => tx.names.matrixId(id)),
      await channelOf(tx, fact),
    );
  const revisionId = await insertRevision(tx.db, {
    message_id: null,
    channel_id: channelId,
    sender_id: by,
    content,
    metadata,
    mentions,
    is_original: false,
    event_id: origin?.eventId ?? null,
    written_at: origin ? new Date(origin.at) : tx.now,
  });
  // Each version keeps its files, since clients show earlier versions and an edit can be taken back.
  const referrer = {
    revision_id: revisionId,
    channel_id: channelId,
    named_at: origin ? new Date(origin.at) : tx.now,
  };
  await recordFiles(tx.db, by, referrer, fact.files ?? []);
  if (origin) await describeEvent(tx.db, origin, { kind: 'edit' });
  await linkRevision(tx, { kind: 'revision_linked', channelId, by, revisionId, target }, origin);
}

export async function linkRevision(tx: Tx, fact: RevisionLinked, origin: Origin): Promise<void> {
  const message = await resolve(tx, fact.target, ['message'], [fact, origin]);
  const revision = await getRevision(tx.db, fact.revisionId);
  if (!message || !revision) return;
  const { message_id: messageId } = message;
  const isDigested = message.delivery === 'digested';

  // Synapse passes on anyone's edit of anything.
  if (
    message.sender_id !== fact.by ||
    message.deleted_at ||
    (await tx.callHooks('allowsEdit', message, revision, origin)).includes(false)
  ) {
    await deleteRevisions(tx.db, { id: revision.id });
    const ownEdit = origin && message.deleted_at && isVirtual(fact.by) && (await getEvent(tx.db, origin));
    if (ownEdit) await redact(tx, ownEdit, fact);
    return;
  }

  if (!message.edited_at) {
    const { channel_id, sender_id, content, metadata, mentions, created_at } = message;
    const original = { channel_id, sender_id, content, metadata, mentions, written_at: created_at };
    await insertRevision(tx.db, { ...original, message_id: messageId, is_original: true, event_id: null });
  }
  // Edits that begin here keep their order, also within one millisecond.
  const previous = origin ? undefined : await revisionAt(tx.db, messageId, 'last');
  const written_at = new Date(
    Math.max(revision.written_at.getTime(), (previous?.written_at.getTime() ?? 0) + 1),
  );
  await updateRevision(tx.db, revision.id, { message_id: messageId, written_at });
  if (origin) await describeEvent(tx.db, origin, { kind: 'edit', message_id: messageId });
  else if (!isDigested) await tx.enqueue(fact, { op: 'edit', messageId, revisionId: revision.id });
  await showLatestRevision(tx, message, origin);
  if (isDigested) await digestAgain(tx, messageId);
}

/** Makes a message read as its latest revision, after one was added or taken away. `origin` is the edit that added one. */
export async function showLatestRevision(tx: Tx, message: Message, origin: Origin = null): Promise<void> {
  const { channel_id: channelId, message_id } = message;
  const latest = await revisionAt(tx.db, message_id, 'last');
  if (!latest) return;
  const metadata = latest.metadata ?? inherited((await revisionAt(tx.db, message_id, 'first'))?.metadata);
  const editedAt = latest.is_original
    ? null
    : new Date(Math.min(latest.written_at.getTime(), tx.now.getTime()));
  await rewriteMessage(
    tx.db,
    message_id,
    { content: latest.content, metadata, mentions: latest.mentions },
    editedAt,
  );
  if (latest.is_original) await deleteRevisions(tx.db, { id: latest.id });
  tx.tellMembers(channelId, { type: 'message_edited', message_id });
  if (latest.content !== message.content) await tx.callHooks('messageEdited', message);

  const before = new Set(await mentionedBefore(tx.db, latest));
  const mentioned = latest.mentions.filter((id) => !before.has(id) && !message.mentions.includes(id));
  const edited = { ...message, content: latest.content, mentions: latest.mentions };
  const isCorrection = origin !== null && edited.content !== message.content;
  if (isCorrection && (await takeCorrection(tx, message, edited, origin))) return;
  if (mentioned.length > 0 && !latest.is_original) {
    tx.tellMembers(channelId, {
      type: 'notification',
      message_id,
      direct: false,
      mentioned,
      replied_to: null,
      mentioned_only: true,
    });
    // In a direct chat, the message has reached its recipient already.
    const channel = await channelOf(tx, { channelId });
    if (!channel.dm_pair && (await partnerIn(tx.db, channel)) === undefined)
      await fillInboxes(tx, message, new Map(mentioned.map((id) => [id, 'mention'])));
  }
}
