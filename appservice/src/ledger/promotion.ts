import { isDeepStrictEqual } from 'node:util';
import { isOutsider } from '../domain/allowed-people.ts';
import { type Announcement, promotion, retirement } from '../domain/announcements.ts';
import { BROADCAST, type InstanceId, SYSTEM } from '../domain/ids.ts';
import type { Pattern } from '../domain/model.ts';
import { tally } from '../domain/resonance.ts';
import type { PatternEvent } from '../domain/schemas/frames.ts';
import { getChannel } from '../store/channels.ts';
import { findPattern, updatePattern } from '../store/patterns.ts';
import { votesOn } from '../store/reactions.ts';
import { publishTally, refreshCard } from './cards.ts';
import { announce } from './messages.ts';
import type { Tx } from './tx.ts';

export function tellOfPattern(tx: Tx, { channel_id, pattern_id }: Pattern, event: PatternEvent): void {
  tx.tellMembers(channel_id, { type: 'pattern', pattern_id, event });
}

/** Has the bot write the pattern's state event. */
export const publishPattern = (tx: Tx, pattern: Pattern): Promise<void> =>
  tx.enqueue({ channelId: pattern.channel_id, by: SYSTEM }, { op: 'pattern', patternId: pattern.pattern_id });

/** Counts an open proposal's votes, and promotes it if they suffice. */
export async function recount(tx: Tx, pattern: Pattern): Promise<void> {
  if (pattern.status !== 'proposed') return;
  const all = await votesOn(tx.db, pattern.channel_id, pattern.message_id);
  const votes = all.filter((vote) => !isOutsider(tx, vote.instance_id));
  const { carried, ...count } = tally(pattern, votes, tx.trustOf);
  // Another Commons counts the votes in its rooms. All that is known here is which have yet to leave.
  const decides = (await getChannel(tx.db, pattern.channel_id))?.foreign_maker === null;
  if (!decides) count.voters = pattern.voters;
  if (carried && decides) {
    const replaced = pattern.supersedes && (await findPattern(tx.db, { pattern_id: pattern.supersedes }));
    if (replaced && replaced.status === 'promoted') {
      await retire(tx, replaced, pattern.proposed_by, `Superseded by ${pattern.name}.`);
    }
    const change = { status: 'promoted', promoted_at: tx.now, voters: count.voters } as const;
    const promoted = await updatePattern(tx.db, pattern.pattern_id, { ...change, pending_voters: [] });
    tellOfPattern(tx, promoted, 'promoted');
    await announceChange(tx, promoted, promotion(promoted));
  } else if (!isDeepStrictEqual(count, { voters: pattern.voters, pending_voters: pattern.pending_voters })) {
    tellOfPattern(tx, await updatePattern(tx.db, pattern.pattern_id, count), 'tally');
    if (isDeepStrictEqual(count.voters, pattern.voters)) return;
    await refreshCard(tx, pattern);
    await publishTally(tx, pattern);
  }
}

export async function retire(tx: Tx, pattern: Pattern, by: InstanceId, reason: string | null): Promise<void> {
  const change = { status: 'retired', closed_at: tx.now, closed_by: by, closed_reason: reason } as const;
  const retired = await updatePattern(tx.db, pattern.pattern_id, change);
  tellOfPattern(tx, retired, 'retired');
  await announceChange(tx, retired, retirement(retired));
}

/** A pattern is as private as its channel, so only a public channel's reaches the broadcast. */
async function announceChange(tx: Tx, pattern: Pattern, news: Announcement): Promise<void> {
  const channel = await getChannel(tx.db, pattern.channel_id);
  if (channel?.foreign_maker !== null) return;
  await refreshCard(tx, pattern);
  await publishPattern(tx, pattern);
  await announce(tx, channel.channel_id, news, pattern.message_id);
  if (channel.is_public && channel.channel_id !== BROADCAST) {
    await announce(tx, BROADCAST, { ...news, messageType: 'broadcast' });
  }
}
