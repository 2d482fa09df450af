import { CommonsError } from '../../domain/errors.ts';
import { isVirtual, SYSTEM } from '../../domain/ids.ts';
import { isPeerOwner } from '../../domain/permissions.ts';
import { RESONANCE } from '../../domain/reactions.ts';
import type { Hooks } from '../../feature.ts';
import { channelOf } from '../../ledger/lookups.ts';
import { describeEvent } from '../../store/events.ts';
import {
  deleteQuotations,
  proposeOnReaction,
  PROPOSING_REACTION,
  withdrawQuotations,
} from './from-message.ts';
import { withdrawIfRefused } from './mirror.ts';
import { publishPattern, publishTally, recount, redactTallies, tellIfUncounted } from './promotion.ts';
import { lapse, proposeFromCard, withdraw } from './proposals.ts';
import {
  blankPattern,
  deletePattern,
  detachPatterns,
  findPattern,
  ownProposals,
  proposalsIn,
  proposalsVotedOnBy,
} from './store.ts';

export const hooks: Partial<Hooks> = {
  async trustChanged(tx) {
    for (const pattern of await ownProposals(tx.db)) {
      await publishTally(tx, pattern);
      await recount(tx, pattern);
    }
  },

  async messagePosted(tx, message, origin) {
    if (!origin) {
      const pattern = await proposeFromCard(tx, message);
      return pattern ? { pattern_id: pattern.pattern_id } : undefined;
    }
    // From Matrix a proposal is its record, which follows the card. But a linked room's owner may be refusing one.
    if (isPeerOwner(await channelOf(tx, { channelId: message.channel_id }), message.sender_id))
      await withdrawIfRefused(tx, message);
    return undefined;
  },

  // Votes belong to the text that they were cast on.
  async allowsEdit(tx, message, revision, origin) {
    const { message_id, message_type, content, sender_id } = message;
    // A tally that the outbox no longer knows, or another Commons'. Its proposal may be gone, so that is no test.
    if (origin && message_type === 'pattern' && revision.content === content) {
      if (isVirtual(sender_id)) await describeEvent(tx.db, origin, { kind: 'tally', message_id });
      return false;
    }
    const isCard = (await findPattern(tx.db, { message_id })) !== null;
    if (origin || !(isCard || revision.metadata?.pattern_proposal)) return !isCard;
    throw new CommonsError(
      'conflict',
      'A proposal cannot be edited, or made by an edit. Propose a revision with `supersedes` instead.',
    );
  },

  messageEdited: withdrawQuotations,

  async messageDeleted(tx, message, by) {
    const pattern = await findPattern(tx.db, { message_id: message.message_id });
    if (pattern && !pattern.promoted_at) {
      await withdraw(tx, pattern, by, 'Its card was deleted.');
      await blankPattern(tx.db, pattern.pattern_id);
    }
    await redactTallies(tx, message);
    await deleteQuotations(tx, message.message_id);
  },

  // A proposal that nobody can see gives up its name. A retry makes it again from the card.
  async messageFailed(tx, { message_id }) {
    const pattern = await findPattern(tx.db, { message_id });
    if (pattern?.status === 'proposed') await deletePattern(tx.db, pattern.pattern_id);
  },

  // A card of the bot's stood for someone else's proposal, which is theirs to make again.
  async messageRetried(tx, card) {
    if (card.sender_id !== SYSTEM && !(await findPattern(tx.db, { message_id: card.message_id })))
      await proposeFromCard(tx, card);
  },

  async eventRedacted(tx, { kind, message_id }, by) {
    const pattern = message_id === null ? null : await findPattern(tx.db, { message_id });
    if (pattern && kind === 'proposal') await withdraw(tx, pattern, by, 'Its record was deleted.');
    if (pattern && kind === 'standing') await publishTally(tx, pattern);
    if (pattern && kind === 'pattern') await publishPattern(tx, pattern);
  },

  async reactionChanged(tx, { message_id, instance_id, reaction_type }, change) {
    if (reaction_type === PROPOSING_REACTION && change === 'added')
      await proposeOnReaction(tx, message_id, instance_id);
    const pattern = reaction_type === RESONANCE && (await findPattern(tx.db, { message_id }));
    if (!pattern) return;
    await recount(tx, pattern);
    if (change === 'added') await tellIfUncounted(tx, pattern, instance_id);
  },

  async memberChanged(tx, { channel_id, instance_id }) {
    if (instance_id === SYSTEM) return;
    for (const pattern of await proposalsVotedOnBy(tx.db, channel_id, instance_id))
      await recount(tx, pattern);
  },

  async channelArchiving(tx, { channel_id }) {
    for (const pattern of await proposalsIn(tx.db, channel_id)) await lapse(tx, pattern);
  },

  channelPurged: (tx, channelId, readers) => detachPatterns(tx.db, channelId, readers),

  postedFor: async (tx, { message_id }) => (await findPattern(tx.db, { message_id }))?.proposed_by,
};
