// A rebuild's patterns. They are written last and as Matrix says that they stand, so replaying a vote promotes nothing.
import { type EventId, type InstanceId, isVirtual, type MessageId, SYSTEM } from '../../domain/ids.ts';
import type { Channel, Message } from '../../domain/model.ts';
import { isMirror } from '../../domain/permissions.ts';
import { RESONANCE } from '../../domain/reactions.ts';
import type { Proposal } from '../../domain/schemas/metadata.ts';
import type { Replay } from '../../feature.ts';
import { channelOf, resolve } from '../../ledger/lookups.ts';
import type { Tx } from '../../ledger/tx.ts';
import type { StoredEvent } from '../../matrix/codec/decode-stored.ts';
import { describeEvent, getEvent } from '../../store/events.ts';
import { getMessage } from '../../store/messages.ts';
import { tallyIn, type Terms, termsIn, withdrawalIn } from './decode.ts';
import {
  type Pattern,
  type PatternId,
  patternIdOf,
  type PatternProposed,
  type PatternPublished,
} from './schemas.ts';
import {
  deleteAttachedPatterns,
  deletePattern,
  insertPattern,
  namesakes,
  updatePattern,
  votesOn,
} from './store.ts';
import { tally } from './votes.ts';

type Draft = Omit<Pattern, 'id' | 'pending_voters' | 'ever_marked_by'>;
interface ProposalRecord {
  fact: PatternProposed;
  event: StoredEvent;
  card: Message | null;
  /** The card on which the bot has opened it. */
  openedOn?: MessageId;
}

const OPEN = {
  voters: [],
  helped_by: [],
  misled_by: [],
  promoted_at: null,
  closed_at: null,
  closed_by: null,
  closed_reason: null,
};

const draftOn = (card: Message, proposal: Proposal) => ({
  ...OPEN,
  channel_id: card.channel_id,
  message_id: card.message_id,
  proposed_at: card.created_at,
  name: proposal.name,
  description: proposal.description,
  mathematical_analogy: proposal.mathematical_analogy ?? null,
  phenomenology: proposal.phenomenology ?? null,
  examples: proposal.examples ?? [],
  supersedes: proposal.supersedes ?? null,
  evidence_ids: proposal.evidence_ids ?? [],
});

/** Each of its steps can be repeated, as the ledger may do with a job. */
class Library {
  readonly #drafts = new Map<PatternId, Draft>();
  readonly #cards = new Set<MessageId>();
  /** Other accounts' records, which the bot may have refused. */
  readonly #theirs = new Map<EventId, ProposalRecord>();

  /** Everyone whom a pattern's state events have named for a mark. */
  readonly everMarkedBy = new Map<PatternId, Set<InstanceId>>();

  isCard(id: MessageId): boolean {
    return this.#cards.has(id);
  }

  async takeRecord(tx: Tx, channel: Channel, fact: PatternProposed, event: StoredEvent): Promise<void> {
    const card = fact.card && (await resolve(tx, fact.card, ['message'], [fact, event.source]));
    const terms = termsIn(event, tx.names);
    if (channel.foreign_maker !== null) {
      if (card?.sender_id === fact.by)
        await describeEvent(tx.db, event.source, { kind: 'proposal', message_id: card.message_id });
    } else if (!terms) this.#theirs.set(event.source.eventId, { fact, event, card });
    else if (card) await this.#open(tx, { fact, event, card }, card, terms);
  }

  /** The bot's resonance on a card, its own or the proposer's, is the sign that it opened a record. */
  async takeOpening(tx: Tx, card: Message): Promise<void> {
    const { message_id, channel_id, sender_id, metadata } = card;
    const record = [...this.#theirs.values()].findLast(({ fact, card: named, openedOn }) => {
      if (openedOn !== undefined || this.isCard(message_id)) return openedOn === message_id;
      return sender_id === SYSTEM
        ? fact.channelId === channel_id && fact.proposal.name === metadata.pattern_proposal?.name
        : named?.message_id === message_id && fact.by === sender_id;
    });
    if (!record) return;
    record.openedOn = message_id;
    const channel = await channelOf(tx, record.fact);
    await this.#open(tx, record, card, {
      proposed_by: record.fact.by,
      threshold: channel.pattern_threshold ?? tx.config.patterns.threshold,
      human_votes_required: channel.pattern_human_votes ?? tx.config.patterns.human_votes,
    });
  }

  async #open(tx: Tx, { fact, event }: ProposalRecord, card: Message, terms: Terms): Promise<void> {
    const idFrom = (nonce: string) => patternIdOf(tx.names.matrixId(terms.proposed_by), nonce);
    const holder = fact.nonce && this.#drafts.get(idFrom(fact.nonce));
    const isTaken = holder && holder.message_id !== card.message_id;
    const nonce = isTaken ? event.source.eventId : (fact.nonce ?? event.source.eventId);
    this.#keep({
      ...draftOn(card, fact.proposal),
      ...terms,
      pattern_id: idFrom(nonce),
      nonce,
      status: 'proposed',
    });
    await describeEvent(tx.db, event.source, { kind: 'proposal', message_id: card.message_id });
  }

  async takeWithdrawal(tx: Tx, withdrawal: NonNullable<ReturnType<typeof withdrawalIn>>): Promise<void> {
    const card = await getMessage(tx.db, withdrawal.message_id);
    const proposal = card?.metadata.pattern_proposal;
    if (proposal)
      this.#keep({ ...draftOn(card, proposal), ...withdrawal, nonce: card.nonce, status: 'withdrawn' });
  }

  /** From the room's present state, or with `past` from its timeline, which has a withdrawn one's wording. */
  async takePublished(tx: Tx, channel: Channel, fact: PatternPublished, past?: StoredEvent): Promise<void> {
    const { patternId: pattern_id, outcome, wording } = fact;
    const known = this.#drafts.get(pattern_id);
    const owner = isMirror(channel) ? channel.foreign_maker : SYSTEM;
    if (fact.by !== owner || (known && known.channel_id !== channel.channel_id)) return;
    const marked = [...(this.everMarkedBy.get(pattern_id) ?? []), ...outcome.helped_by, ...outcome.misled_by];
    this.everMarkedBy.set(pattern_id, new Set(marked));
    const message_id = wording?.message_id ?? known?.message_id;
    if (past && owner === SYSTEM && message_id !== undefined)
      await describeEvent(tx.db, past.source, {
        kind: outcome.promoted_at ? 'pattern' : 'standing',
        message_id,
      });
    if (outcome.promoted_at ? past : known?.promoted_at) return;
    // Here it is the record that keeps a proposal open.
    if (owner === SYSTEM && outcome.status === 'proposed' && known?.status !== 'proposed') return;
    const base = wording ? { nonce: '', ...known, ...wording } : known;
    if (base) this.#keep({ ...base, ...outcome, pattern_id, channel_id: channel.channel_id });
  }

  #keep(draft: Draft): void {
    this.#drafts.set(draft.pattern_id, draft);
    this.#cards.add(draft.message_id);
  }

  /** Oldest first, to be given to `storeDraft`. */
  get drafts(): Draft[] {
    return [...this.#drafts.values()].sort((a, b) => a.proposed_at.getTime() - b.proposed_at.getTime());
  }
}

/** Returns whether it is kept. Only a promoted pattern outlives its card. */
async function storeDraft(tx: Tx, draft: Draft, marked: Iterable<InstanceId> = []): Promise<boolean> {
  const { channel_id: channelId, pattern_id, message_id, status } = draft;
  const card = await getMessage(tx.db, message_id);
  if (!draft.promoted_at && (card?.channel_id !== channelId || card.deleted_at)) return false;
  // A name is given once, so an older holder has lost it, even if Matrix was never told.
  for (const rival of await namesakes(tx.db, channelId, draft.name)) {
    if (rival.status !== status) continue;
    const closed = {
      status: status === 'proposed' ? 'withdrawn' : 'retired',
      closed_at: draft.proposed_at,
    } as const;
    await updatePattern(tx.db, rival.pattern_id, closed);
  }
  const counts = status === 'proposed' && (await channelOf(tx, { channelId })).foreign_maker === null;
  const { voters } = counts ? tally(draft, await votesOn(tx.db, channelId, message_id), tx.trustOf) : draft;
  await deletePattern(tx.db, pattern_id);
  await insertPattern(tx.db, { ...draft, voters, ever_marked_by: [...marked] });
  return true;
}

/** What patterns add to a rebuild. */
export function replayPatterns(): Replay<PatternProposed | PatternPublished> {
  const library = new Library();
  return {
    clear: (tx) => deleteAttachedPatterns(tx.db),
    async event({ tx, channel, event }) {
      const withdrawal = channel.foreign_maker === null && withdrawalIn(event, tx.names);
      if (withdrawal) await library.takeWithdrawal(tx, withdrawal);
      const { kind, of: eventId } = tallyIn(event) ?? {};
      const message_id = eventId && (await getEvent(tx.db, { ...event.source, eventId }))?.message_id;
      if (kind && message_id) await describeEvent(tx.db, event.source, { kind, message_id });
    },
    facts: {
      pattern_proposed: ({ tx, channel, event }, fact) => library.takeRecord(tx, channel, fact, event),
      pattern_published: ({ tx, channel, event }, fact) => library.takePublished(tx, channel, fact, event),
    },
    async takesEdit({ tx, event }, { message_id }) {
      if (!library.isCard(message_id)) return false;
      if (isVirtual(event.sender)) await describeEvent(tx.db, event.source, { kind: 'tally', message_id });
      return true;
    },
    async reactionAdded({ tx, event }, message, reactionType) {
      if (event.sender === SYSTEM && reactionType === RESONANCE) await library.takeOpening(tx, message);
    },
    async state(tx, channel, facts) {
      for (const fact of facts)
        if (fact.kind === 'pattern_published') await library.takePublished(tx, channel, fact);
    },
    async finish(attempt) {
      const kept = await Promise.all(
        library.drafts.map((draft) =>
          attempt(`The pattern ${draft.pattern_id}`, (tx) =>
            storeDraft(tx, draft, library.everMarkedBy.get(draft.pattern_id)),
          ),
        ),
      );
      return { patterns: kept.filter(Boolean).length };
    },
  };
}
