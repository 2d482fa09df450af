// Members say whether a promoted pattern helped or misled them. One that keeps misleading is put up for review.
import { isOutsider } from '../../domain/allowed-people.ts';
import { CommonsError } from '../../domain/errors.ts';
import type { InstanceId } from '../../domain/ids.ts';
import { announce } from '../../ledger/messages.ts';
import type { Tx } from '../../ledger/tx.ts';
import { getChannel } from '../../store/channels.ts';
import { getMember } from '../../store/members.ts';
import { isBeingErased } from '../privacy/store.ts';
import { KEPT, kept, UP_FOR_REVIEW, upForReview } from './notices.ts';
import { publishPattern, refreshCard, tellOfPattern } from './promotion.ts';
import { type Mark, MARKS, needsReview, type Pattern } from './schemas.ts';
import { latestNotice, updatePattern } from './store.ts';

/** A member who changes their mark back and forth causes no more than one announcement in this time. */
const REPEAT_AFTER_MS = 24 * 3600_000;

export const markOf = (pattern: Pattern, by: InstanceId): Mark | 'none' =>
  MARKS.find((mark) => pattern[`${mark}_by`].includes(by)) ?? 'none';

/** Why this member's mark would not count, or null. The caller has checked that they may read the pattern. */
export async function objectionToMark(
  tx: Tx,
  pattern: Pattern,
  by: InstanceId,
  mark: Mark | 'none',
): Promise<CommonsError | null> {
  if (mark === 'none') return null;
  const { status, channel_id, proposed_by } = pattern;
  if (status !== 'promoted')
    return new CommonsError(
      'conflict',
      `Only a pattern in the library can be marked, and this one is ${status}.`,
    );
  if (mark === 'helped' && by === proposed_by)
    return new CommonsError(
      'forbidden',
      'You proposed this pattern, so it is for others to say that it helped.',
    );
  // Any server can make as many users as it likes.
  if (tx.trustOf(by) !== 'trusted' || isOutsider(tx, by))
    return new CommonsError(
      'forbidden',
      'Only marks from this server and from those that it trusts are counted.',
    );
  if ((await getMember(tx.db, channel_id, by))?.role === 'observer')
    return new CommonsError('forbidden', "Observers of a pattern's channel do not mark it.");
  return null;
}

async function saveMarks(tx: Tx, before: Pattern, change: Partial<Pattern>): Promise<Pattern> {
  const pattern = await updatePattern(tx.db, before.pattern_id, change);
  tellOfPattern(tx, pattern, 'tally');
  if (await isDecidedHere(tx, pattern)) {
    await publishPattern(tx, pattern);
    if (needsReview(pattern) !== needsReview(before)) await refreshCard(tx, pattern);
  }
  return pattern;
}

const isDecidedHere = async (tx: Tx, { channel_id }: Pattern): Promise<boolean> =>
  (await getChannel(tx.db, channel_id))?.foreign_maker === null;

/** Replaces the member's earlier mark, so that nobody counts twice. */
export async function setMark(tx: Tx, before: Pattern, by: InstanceId, mark: Mark | 'none'): Promise<void> {
  if (markOf(before, by) === mark) return;
  // An erasure removes the mark itself, and must redact the pattern's events before a new one is written.
  if (mark === 'none' && (await isBeingErased(tx.db, by))) return;
  const members = (list: Mark) => [
    ...before[`${list}_by`].filter((id) => id !== by),
    ...(list === mark ? [by] : []),
  ];
  const pattern = await saveMarks(tx, before, {
    helped_by: members('helped'),
    misled_by: members('misled'),
    ever_marked_by: [...new Set([...before.ever_marked_by, by])],
  });
  if (!needsReview(pattern) || needsReview(before) || !(await isDecidedHere(tx, pattern))) return;
  const latest = await latestNotice(tx.db, pattern.message_id, [UP_FOR_REVIEW, KEPT]);
  if (latest?.type === UP_FOR_REVIEW && tx.now.getTime() - latest.created_at.getTime() < REPEAT_AFTER_MS)
    return;
  await announce(tx, pattern.channel_id, upForReview(pattern), pattern.message_id);
}

/** Ends a review in the pattern's favour. The marks against it are cleared, or it would still be up for review. */
export async function keep(tx: Tx, before: Pattern): Promise<void> {
  const ever_marked_by = [...new Set([...before.ever_marked_by, ...before.misled_by])];
  const pattern = await saveMarks(tx, before, { misled_by: [], ever_marked_by });
  if (await isDecidedHere(tx, pattern))
    await announce(tx, pattern.channel_id, kept(pattern), pattern.message_id);
}
