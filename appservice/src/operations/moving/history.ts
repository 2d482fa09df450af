// Writes carried messages and patterns as they stood, and queues them for Matrix. Nothing follows from them anew.
import { type ChannelId, SYSTEM } from '../../domain/ids.ts';
import type { Attachment } from '../../domain/schemas/metadata.ts';
import { insertPattern, letRead } from '../../features/patterns/store.ts';
import { channelOf } from '../../ledger/lookups.ts';
import type { Tx } from '../../ledger/tx.ts';
import { getMessage, insertMessage, updateMessage } from '../../store/messages.ts';
import { insertRevision } from '../../store/revisions.ts';
import { insertPastReaction } from '../recovery/store.ts';
import type { IdMap } from './id-map.ts';
import type { RecordOf } from './records.ts';

export interface Place {
  tx: Tx;
  idMap: IdMap;
  channelId: ChannelId;
}

export async function carryMessage(
  { tx, idMap, channelId }: Place,
  old: RecordOf<'message'>,
  added: { seq: number; attachment: Attachment | null },
): Promise<void> {
  const { sender_type, content, message_type, edited_at, is_digested } = old;
  const [messageId, by] = [idMap.message(old), idMap.authorFor(old.sender_id)];
  const parent = old.parent && (await getMessage(tx.db, idMap.message(old.parent)));
  const { encrypted } = await channelOf(tx, { channelId });
  await insertMessage(
    tx.db,
    {
      ...added,
      message_id: messageId,
      channel_id: channelId,
      sender_id: by,
      sender_type,
      content,
      message_type,
      parent_message_id: parent?.message_id ?? null,
      thread_id: parent && (parent.thread_id ?? parent.message_id),
      stream: old.stream === 'open' ? 'abandoned' : old.stream,
      metadata: idMap.metadata(old.metadata),
      mentions: idMap.successors(old.mentions),
      readers: old.readers && [...idMap.successors(old.readers), by],
      world_readable: false,
      nonce: old.message_id,
      delivery: is_digested ? 'digested' : 'pending',
      event_id: null,
    },
    {
      at: old.created_at,
      now: tx.now,
      privacy: old.is_direct ? 'direct' : encrypted ? 'encrypted' : 'plain',
    },
  );
  if (edited_at || old.hidden_for.length > 0)
    await updateMessage(tx.db, messageId, { edited_at, hidden_for: idMap.successors(old.hidden_for) });
  if (!is_digested)
    await tx.enqueue(
      { channelId, by },
      { op: 'message', messageId, backdated: true },
      { txnId: old.message_id },
    );
  for (const { instance_id: reactor, reaction_type, created_at } of old.reactions) {
    const instance_id = idMap.authorFor(reactor);
    await insertPastReaction(tx.db, {
      message_id: messageId,
      instance_id,
      reaction_type,
      created_at,
      confirmed: false,
    });
    if (!is_digested)
      await tx.enqueue(
        { channelId, by: instance_id },
        { op: 'reaction', messageId, reactionType: reaction_type },
      );
  }
}

export async function carryRevision(
  { tx, idMap, channelId }: Place,
  old: RecordOf<'revision'>,
): Promise<void> {
  const { content, is_original, written_at } = old;
  const [messageId, by] = [idMap.message(old.of), idMap.authorFor(old.of.sender_id)];
  const revisionId = await insertRevision(tx.db, {
    message_id: messageId,
    channel_id: channelId,
    sender_id: by,
    content,
    metadata: old.metadata && idMap.metadata(old.metadata),
    mentions: idMap.successors(old.mentions),
    is_original,
    event_id: null,
    written_at,
  });
  if (!is_original && (await getMessage(tx.db, messageId))?.delivery !== 'digested')
    await tx.enqueue({ channelId, by }, { op: 'edit', messageId, revisionId });
}

/** An open proposal's votes count again as Matrix confirms them. */
export async function carryPattern(tx: Tx, idMap: IdMap, old: RecordOf<'pattern'>): Promise<void> {
  const { type: _, card, readers, evidence, ...fields } = old;
  const { channel_id: channelId, status } = old;
  const patternId = idMap.pattern(old.pattern_id);
  const voters = [];
  for (const id of status === 'proposed' ? [] : old.voters) voters.push(await idMap.ensureAuthor(tx, id));
  await insertPattern(tx.db, {
    ...fields,
    pattern_id: patternId,
    nonce: old.pattern_id,
    message_id: idMap.message(card ?? { message_id: old.pattern_id, sender_id: SYSTEM }),
    supersedes: old.supersedes && idMap.pattern(old.supersedes),
    voters,
    evidence_ids: evidence.map((message) => idMap.message(message)),
    // A placeholder's mark would let its person count twice.
    helped_by: idMap.successors(old.helped_by),
    misled_by: idMap.successors(old.misled_by),
    proposed_by: await idMap.ensureAuthor(tx, old.proposed_by),
    closed_by: old.closed_by && (await idMap.ensureAuthor(tx, old.closed_by)),
  });
  if (readers) return letRead(tx.db, patternId, idMap.successors(readers));
  if (card && status !== 'withdrawn')
    await tx.enqueue({ channelId, by: idMap.authorFor(card.sender_id) }, { op: 'proposal', patternId });
  if (old.promoted_at) await tx.enqueue({ channelId, by: SYSTEM }, { op: 'pattern', patternId });
}
