import { isDeepStrictEqual } from 'node:util';
import type { MessageId } from '../../domain/ids.ts';
import type { Message } from '../../domain/model.ts';
import { isMirror, isPeerOwner } from '../../domain/permissions.ts';
import { clip } from '../../domain/storable.ts';
import { channelOf } from '../../ledger/lookups.ts';
import type { Tx } from '../../ledger/tx.ts';
import { getMessage } from '../../store/messages.ts';
import { PROPOSAL_REFUSED } from './notices.ts';
import { recount, refreshCard, tellOfPattern } from './promotion.ts';
import { withdraw } from './proposals.ts';
import type { Pattern, PatternPublished, PatternStatus } from './schemas.ts';
import { deletePattern, findPattern, insertPattern, namesakes, updatePattern } from './store.ts';

/** A pattern only moves to the right. Its author's withdrawal here can still lose to a promotion there. */
const PROGRESS: PatternStatus[] = ['proposed', 'withdrawn', 'promoted', 'retired'];

export async function mirrorPattern(tx: Tx, fact: PatternPublished): Promise<void> {
  const { channelId, patternId, outcome, wording } = fact;
  const channel = await channelOf(tx, fact);
  if (!isMirror(channel) || !isPeerOwner(channel, fact.by)) return;
  const known = await findPattern(tx.db, { pattern_id: patternId });
  if (known && (known.channel_id !== channelId || !isNews(known, fact))) return;
  if (wording && !(await mayHaveCard(tx, fact, wording.message_id))) return;
  let pattern: Pattern;
  if (wording) {
    await closeNamesakes(tx, fact, wording.name);
    // Written anew, since the words that it is found by are the owner's too. It keeps its place in lists.
    await deletePattern(tx.db, patternId);
    const kept = known && { id: known.id, nonce: known.nonce };
    pattern = await insertPattern(tx.db, {
      nonce: '',
      ...kept,
      ...wording,
      ...outcome,
      pattern_id: patternId,
      channel_id: channelId,
    });
  } else if (known) {
    pattern = await updatePattern(tx.db, patternId, { ...outcome, pending_voters: [] });
  } else {
    return;
  }
  tellOfPattern(tx, pattern, known?.status === pattern.status ? 'tally' : pattern.status);
  await recount(tx, pattern);
  await refreshCard(tx, pattern);
}

function isNews(known: Pattern, { outcome, wording }: PatternPublished): boolean {
  const step = PROGRESS.indexOf(outcome.status) - PROGRESS.indexOf(known.status);
  if (step !== 0 || known.status === 'withdrawn') return step > 0;
  return !isDeepStrictEqual(known, { ...known, ...outcome, ...wording });
}

/** The card may be still to come. It cannot be a message of another channel, or another pattern's. */
async function mayHaveCard(
  tx: Tx,
  { channelId, patternId, outcome }: PatternPublished,
  message_id: MessageId,
): Promise<boolean> {
  const card = await getMessage(tx.db, message_id);
  if (card && (card.channel_id !== channelId || (card.deleted_at && !outcome.promoted_at))) return false;
  return ((await findPattern(tx.db, { message_id }))?.pattern_id ?? patternId) === patternId;
}

/** The owner gives a name once, so whatever has it here has lost it there. */
async function closeNamesakes(
  tx: Tx,
  { channelId, patternId, outcome, by }: PatternPublished,
  name: string,
): Promise<void> {
  for (const rival of await namesakes(tx.db, channelId, name)) {
    if (rival.pattern_id === patternId || rival.status !== outcome.status) continue;
    if (rival.status === 'proposed') await withdraw(tx, rival, by, 'Another proposal has its name.');
    else
      await updatePattern(tx.db, rival.pattern_id, { status: 'retired', closed_at: tx.now, closed_by: by });
  }
}

/** A proposal of ours stands here before its owner has seen it, and falls if the owner does not open it. */
export async function withdrawIfRefused(tx: Tx, notice: Message): Promise<void> {
  const { metadata, parent_message_id: message_id, sender_id, content } = notice;
  const refused =
    metadata.event_type === PROPOSAL_REFUSED &&
    message_id !== null &&
    (await findPattern(tx.db, { message_id }));
  if (refused) await withdraw(tx, refused, sender_id, clip(content, 1000));
}
