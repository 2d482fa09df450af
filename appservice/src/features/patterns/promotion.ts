import { isDeepStrictEqual } from 'node:util';
import { getInstance } from '../../store/instances.ts';
import { isOutsider } from '../../domain/allowed-people.ts';
import type { Announcement } from '../../domain/announcements.ts';
import { BROADCAST, type InstanceId, isVirtual, SYSTEM } from '../../domain/ids.ts';
import type { KnownEvent, Message } from '../../domain/model.ts';
import { isJoined, isOpenToAll, LEVEL, postingRole } from '../../domain/permissions.ts';
import { RESONANCE } from '../../domain/reactions.ts';
import { admittedServers } from '../../domain/trust.ts';
import { sayAside } from '../../ledger/inbox.ts';
import { redact } from '../../ledger/lookups.ts';
import { announce } from '../../ledger/messages.ts';
import type { Tx } from '../../ledger/tx.ts';
import { getChannel } from '../../store/channels.ts';
import type { Db } from '../../store/database.ts';
import { countReactionEvents, liveEventsOf } from '../../store/events.ts';
import { getMember } from '../../store/members.ts';
import { getMessage } from '../../store/messages.ts';
import { promotion, retirement } from './notices.ts';
import type { Pattern, PatternEvent } from './schemas.ts';
import { findPattern, updatePattern, votesOn } from './store.ts';
import { tally } from './votes.ts';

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

/** Tells a person why their vote changes nothing, the first time that they cast it. */
export async function tellIfUncounted(tx: Tx, pattern: Pattern, voter: InstanceId): Promise<void> {
  const { channel_id, message_id, status, proposed_by } = pattern;
  if (isVirtual(voter) || (await getInstance(tx.db, voter))?.instance_type !== 'human') return;
  const why =
    (status === 'withdrawn' && 'That proposal was withdrawn, so it takes no more votes.') ||
    (status === 'proposed' && voter === proposed_by && 'A vote for your own proposal is not counted.');
  if (!why || (await getChannel(tx.db, channel_id))?.foreign_maker !== null) return;
  if ((await countReactionEvents(tx.db, message_id, voter, RESONANCE)) === 1)
    await sayAside(tx, pattern, why);
}

export async function retire(tx: Tx, pattern: Pattern, by: InstanceId, reason: string | null): Promise<void> {
  const change = { status: 'retired', closed_at: tx.now, closed_by: by, closed_reason: reason } as const;
  const retired = await updatePattern(tx.db, pattern.pattern_id, change);
  tellOfPattern(tx, retired, 'retired');
  await announceChange(tx, retired, retirement(retired));
}

/** A pattern is as private as its channel, so it reaches the broadcast only from one that everyone may read. */
async function announceChange(tx: Tx, pattern: Pattern, news: Announcement): Promise<void> {
  const channel = await getChannel(tx.db, pattern.channel_id);
  if (channel?.foreign_maker !== null) return;
  await refreshCard(tx, pattern);
  await publishPattern(tx, pattern);
  await announce(tx, channel.channel_id, news, pattern.message_id);
  if (isOpenToAll(channel) && !channel.encrypted && channel.channel_id !== BROADCAST) {
    await announce(tx, BROADCAST, { ...news, messageType: 'broadcast' });
  }
}

/** The bot's notice that shows the tally of a card which cannot be edited. */
export const tallyNoticeOf = async (db: Db, card: Message): Promise<KnownEvent | undefined> =>
  (await liveEventsOf(db, card.message_id, { kind: 'tally_notice' })).at(-1);

/** Only its sender can edit an event, so for a person's card, or a silenced agent's, the bot speaks beside it. */
async function keeperOf(tx: Tx, card: Message): Promise<InstanceId | null> {
  const channel = await getChannel(tx.db, card.channel_id);
  if (!channel || channel.archived_at) return null;
  // In another server's room our bot says nothing of patterns.
  const bot = channel.foreign_maker === null ? SYSTEM : null;
  if (!isVirtual(card.sender_id) || (await tallyNoticeOf(tx.db, card))) return bot;
  const member = await getMember(tx.db, card.channel_id, card.sender_id);
  return member && isJoined(member) && LEVEL[member.role] >= LEVEL[postingRole(channel)]
    ? card.sender_id
    : bot;
}

/** Tells other Commons how an open or withdrawn proposal stands. With federation closed, it only keeps up what it began. */
export async function publishTally(tx: Tx, { channel_id, pattern_id, message_id }: Pattern): Promise<void> {
  const isOpen = admittedServers(tx.config.federation).length > 0;
  if (!isOpen && (await liveEventsOf(tx.db, message_id, { kind: 'standing' })).length === 0) return;
  await tx.enqueue({ channelId: channel_id, by: SYSTEM }, { op: 'standing', patternId: pattern_id });
}

export async function refreshCard(tx: Tx, { channel_id, message_id }: Pattern): Promise<void> {
  const card = await getMessage(tx.db, message_id);
  const by = card && !card.deleted_at ? await keeperOf(tx, card) : null;
  if (by !== null) await tx.enqueue({ channelId: channel_id, by }, { op: 'tally', messageId: message_id });
}

/** Redacting a card leaves its edits readable, and they repeat its text. */
export async function redactTallies(tx: Tx, { channel_id, message_id }: Message): Promise<void> {
  for (const event of await liveEventsOf(tx.db, message_id)) {
    if (['tally', 'tally_notice', 'standing'].includes(event.kind))
      await redact(tx, event, { channelId: channel_id, by: event.sender_id ?? SYSTEM });
  }
}
