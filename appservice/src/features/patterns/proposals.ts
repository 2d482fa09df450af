import { isDeepStrictEqual } from 'node:util';
import { findMessage } from '../../actions/access.ts';
import { CommonsError, notFound, quoted } from '../../domain/errors.ts';
import type { Origin } from '../../domain/facts.ts';
import { type InstanceId, isVirtual, type MessageId, SYSTEM } from '../../domain/ids.ts';
import { literal } from '../../domain/markdown.ts';
import type { Channel, Message } from '../../domain/model.ts';
import { assertNotMirror, isJoined, isMirror, LEVEL } from '../../domain/permissions.ts';
import { RESONANCE } from '../../domain/reactions.ts';
import type { Proposal } from '../../domain/schemas/metadata.ts';
import { channelOf, ensureInstance, redact, resolve } from '../../ledger/lookups.ts';
import { announce } from '../../ledger/messages.ts';
import { addReaction } from '../../ledger/reactions.ts';
import type { Tx } from '../../ledger/tx.ts';
import { getChannel } from '../../store/channels.ts';
import { describeEvent, getEvent, liveEventsOf } from '../../store/events.ts';
import { getMember } from '../../store/members.ts';
import { proposalHeading, proposalRefused } from './notices.ts';
import { publishTally, refreshCard, tellOfPattern } from './promotion.ts';
import { type Pattern, patternIdOf, type PatternProposed } from './schemas.ts';
import { findPattern, insertPattern, namesakes, updatePattern, votesOn } from './store.ts';

/** Why a channel has no patterns, or null. Only the bot writes a promoted one, and that takes a moderator's power. */
export async function barToPatterns(tx: Tx, channel: Channel): Promise<string | null> {
  if (isMirror(channel)) return null;
  if (channel.peer_owned) return 'its room belongs to another Commons, and the operator has not linked it';
  if (channel.foreign_maker !== null) return 'its room was made on another server';
  const bot = await getMember(tx.db, channel.channel_id, SYSTEM);
  const canPromote = bot !== null && isJoined(bot) && LEVEL[bot.role] >= LEVEL.moderator;
  return canPromote ? null : 'the Commons bot is not a moderator there';
}

/** What a revision of this one supersedes. Behind a revision that never won, the promoted pattern still stands. */
async function promotedBehind(tx: Tx, replaced: Pattern): Promise<Pattern> {
  const behind = replaced.supersedes && (await findPattern(tx.db, { pattern_id: replaced.supersedes }));
  return behind && behind.status === 'promoted' ? behind : replaced;
}

async function objectionTo(
  tx: Tx,
  fact: PatternProposed,
  replaced: Pattern | null,
): Promise<CommonsError | null> {
  const { name, supersedes } = fact.proposal;
  if (supersedes && replaced?.channel_id !== fact.channelId)
    return notFound('pattern in this channel', supersedes);
  if (replaced?.status === 'proposed' && replaced.proposed_by !== fact.by) {
    return new CommonsError(
      'forbidden',
      'supersedes: only its author can revise a proposal that is still open.',
    );
  }
  const inherited = replaced ? [replaced.pattern_id, (await promotedBehind(tx, replaced)).pattern_id] : [];
  const rival = (await namesakes(tx.db, fact.channelId, name)).find(
    (other) => !inherited.includes(other.pattern_id),
  );
  if (!rival) return null;
  return new CommonsError(
    'conflict',
    `name: this channel already has the pattern ${quoted(rival.name)} (${rival.pattern_id}). ` +
      'Choose another name, or revise it with `supersedes`.',
  ).inChat(
    `This channel already has the pattern ${quoted(rival.name)}. Choose another name, or revise that one.`,
  );
}

/** A request that cites what its sender may not read is refused. An event cannot be, so it loses that evidence. */
async function evidenceOf(tx: Tx, { by, proposal }: PatternProposed, origin: Origin): Promise<MessageId[]> {
  const readable = [];
  for (const id of new Set(proposal.evidence_ids)) {
    try {
      readable.push((await findMessage(tx.db, by, id)).message.message_id);
    } catch (error) {
      if (!origin || !(error instanceof CommonsError)) throw error;
    }
  }
  return readable;
}

const wordingOf = ({ name, description, mathematical_analogy, phenomenology, examples }: Proposal) => [
  name,
  description,
  mathematical_analogy ?? null,
  phenomenology ?? null,
  examples ?? [],
];

/** Votes belong to the text that they were cast on, so a message brings its own along only if it stated the proposal. */
async function canBeCard(tx: Tx, message: Message, { by, proposal }: PatternProposed): Promise<boolean> {
  const { channel_id, message_id, sender_id, edited_at, metadata } = message;
  if (sender_id !== by || edited_at || (await findPattern(tx.db, { message_id }))) return false;
  const stated = metadata.pattern_proposal;
  if (stated && isDeepStrictEqual(wordingOf(stated), wordingOf(proposal))) return true;
  return (await votesOn(tx.db, channel_id, message_id)).every((vote) => vote.instance_id === by);
}

/** The card that a proposal names, if it can be one. `waiting` means that it may yet arrive. */
async function cardOf(tx: Tx, fact: PatternProposed, origin: Origin): Promise<Message | 'waiting' | null> {
  if (!fact.card) return null;
  const card = await resolve(tx, fact.card, ['message'], [fact, origin]);
  if (!card) {
    const named =
      origin && 'eventId' in fact.card && (await getEvent(tx.db, { ...origin, eventId: fact.card.eventId }));
    return named && named.message_id ? null : 'waiting';
  }
  return (await canBeCard(tx, card, fact)) ? card : null;
}

export async function proposePattern(tx: Tx, fact: PatternProposed, origin: Origin): Promise<Pattern | null> {
  const { channelId, by, proposal } = fact;
  const channel = await channelOf(tx, fact);
  if (origin && channel.foreign_maker !== null) {
    // The room's owner says whether it is a proposal. The record is noted only for the reactions that name it.
    const card = fact.card && (await resolve(tx, fact.card, ['message'], [fact, origin]));
    if (card?.sender_id === by)
      await describeEvent(tx.db, origin, { kind: 'proposal', message_id: card.message_id });
    return null;
  }
  const bar = await barToPatterns(tx, channel);
  if (bar !== null) {
    if (origin) return null;
    throw new CommonsError('conflict', `${channelId} has no patterns, because ${bar}.`).inChat(
      `That channel takes no patterns, because ${bar}.`,
    );
  }
  if (!fact.card) assertNotMirror(channel, "post a person's card; propose it in your Matrix client");
  const named = await cardOf(tx, fact, origin);
  if (named === 'waiting' || named?.deleted_at) return null;

  const replaced = proposal.supersedes ? await findPattern(tx.db, { pattern_id: proposal.supersedes }) : null;
  const objection = await objectionTo(tx, fact, replaced);
  if (objection && !origin) throw objection;
  if (objection) {
    await announce(tx, channelId, proposalRefused(objection.forPeople), named?.message_id);
    return null;
  }
  const evidence_ids = await evidenceOf(tx, fact, origin);
  if (replaced) await withdraw(tx, replaced, by, 'Superseded by a revision.');

  const author = await ensureInstance(tx, by);
  const content = `${proposalHeading(proposal.name)}, by ${literal(tx.names.shown(by, author.instance_name))}`;
  const card =
    named ??
    (await announce(tx, channelId, {
      content,
      messageType: 'pattern',
      metadata: { pattern_proposal: proposal },
    }));
  const idFrom = (nonce: string) => patternIdOf(tx.names.matrixId(by), nonce);
  const unused =
    fact.nonce && !(await findPattern(tx.db, { pattern_id: idFrom(fact.nonce) })) ? fact.nonce : null;
  const nonce = unused ?? origin?.eventId ?? card.nonce;
  const pattern = await insertPattern(tx.db, {
    pattern_id: idFrom(nonce),
    channel_id: channelId,
    message_id: card.message_id,
    nonce,
    name: proposal.name,
    description: proposal.description,
    mathematical_analogy: proposal.mathematical_analogy ?? null,
    phenomenology: proposal.phenomenology ?? null,
    examples: proposal.examples ?? [],
    supersedes: replaced && (await promotedBehind(tx, replaced)).pattern_id,
    evidence_ids,
    threshold: channel.pattern_threshold ?? tx.config.patterns.threshold,
    human_votes_required: channel.pattern_human_votes ?? tx.config.patterns.human_votes,
    proposed_by: by,
    proposed_at: card.created_at,
  });
  tellOfPattern(tx, pattern, 'proposed');

  if (origin) await describeEvent(tx.db, origin, { kind: 'proposal', message_id: card.message_id });
  else
    await tx.enqueue(
      { channelId, by: card.sender_id },
      { op: 'proposal', patternId: pattern.pattern_id },
      { txnId: `${nonce}.record` },
    );
  if (isMirror(channel)) return pattern;
  await publishTally(tx, pattern);
  // A card of ours is sent with its tally.
  if (!isVirtual(card.sender_id)) await refreshCard(tx, pattern);
  // The bot's resonance lets a person vote with one click. Adding it also counts any votes already cast.
  const target = { messageId: card.message_id };
  await addReaction(
    tx,
    { kind: 'reaction_added', channelId, by: SYSTEM, target, reactionType: RESONANCE },
    null,
  );
  return pattern;
}

async function markWithdrawn(tx: Tx, pattern: Pattern, by: InstanceId, reason: string | null): Promise<void> {
  const change = { status: 'withdrawn', closed_at: tx.now, closed_by: by, closed_reason: reason } as const;
  const closed = await updatePattern(tx.db, pattern.pattern_id, { ...change, pending_voters: [] });
  tellOfPattern(tx, closed, 'withdrawn');
}

/** Closes a proposal if it is open. In Matrix, a withdrawn proposal is one whose record is redacted. */
export async function withdraw(
  tx: Tx,
  pattern: Pattern,
  by: InstanceId,
  reason: string | null,
): Promise<void> {
  if (pattern.status !== 'proposed') return;
  await markWithdrawn(tx, pattern, by, reason);
  await refreshCard(tx, pattern);
  const decides = (await getChannel(tx.db, pattern.channel_id))?.foreign_maker === null;
  if (decides) await publishTally(tx, pattern);
  for (const record of await liveEventsOf(tx.db, pattern.message_id, { kind: 'proposal' })) {
    const redactor = decides ? SYSTEM : record.sender_id;
    if (redactor !== null && isVirtual(redactor))
      await redact(tx, record, { channelId: pattern.channel_id, by: redactor });
  }
}

/** Nobody can vote in an archived channel. Another server's room is left alone, since we may have no voice there. */
export async function lapse(tx: Tx, pattern: Pattern): Promise<void> {
  const reason = 'Its channel was archived.';
  if ((await getChannel(tx.db, pattern.channel_id))?.foreign_maker === null)
    await withdraw(tx, pattern, SYSTEM, reason);
  else await markWithdrawn(tx, pattern, SYSTEM, reason);
}

export async function proposeFromCard(tx: Tx, card: Message): Promise<Pattern | null> {
  const proposal = card.metadata.pattern_proposal;
  if (!proposal) return null;
  const { channel_id: channelId, sender_id: by, nonce, message_id: messageId } = card;
  return proposePattern(
    tx,
    { kind: 'pattern_proposed', channelId, by, nonce, proposal, card: { messageId } },
    null,
  );
}
