// From what is stored to the pattern events.
import type { EventId, InstanceId } from '../../domain/ids.ts';
import { jsonBytes, LIMITS } from '../../domain/limits.ts';
import type { Names } from '../../domain/names.ts';
import { clip } from '../../domain/storable.ts';
import { encodeEdit, FALLBACK_LENGTH, type OutgoingMessage } from '../../matrix/codec/encode.ts';
import { type Content, NS, type Outgoing } from '../../matrix/codec/wire.ts';
import { EVENT } from './events.ts';
import { type Card, tallyNotice } from './notices.ts';
import type { Pattern } from './schemas.ts';

/** It wakes nobody, and a client that knows no edits shows the tally alone. */
export function encodeTally(outgoing: OutgoingMessage, card: Card, original: EventId): Outgoing {
  const everyone = outgoing.mentioned.map((who) => who.instanceId);
  const { type, content } = encodeEdit(outgoing, original, everyone);
  const body = `* ${clip(tallyNotice(card), FALLBACK_LENGTH)}`;
  return { type, content: { ...content, msgtype: 'm.notice', body } };
}

export const patternFields = (pattern: Pattern): Content => ({
  name: pattern.name,
  description: pattern.description,
  mathematical_analogy: pattern.mathematical_analogy,
  phenomenology: pattern.phenomenology,
  examples: pattern.examples,
  ...(pattern.evidence_ids.length > 0 && { evidence_ids: pattern.evidence_ids }),
  supersedes: pattern.supersedes,
  threshold: pattern.threshold,
  human_votes_required: pattern.human_votes_required,
});

export const encodeProposal = (pattern: Pattern, card: EventId): Outgoing => ({
  type: EVENT.proposal,
  content: {
    ...patternFields(pattern),
    nonce: pattern.nonce,
    'm.relates_to': { rel_type: 'm.reference', event_id: card },
  },
});

/** Lists of members are cut only if the event would be too large. For the voters, `resonance_count` then tells. */
function withVoters(fields: Content, pattern: Pattern, names: Names): Content {
  const content = {
    ...fields,
    pattern_id: pattern.pattern_id,
    status: pattern.status,
    resonance_count: pattern.voters.length,
  };
  let room = LIMITS.eventBytes - jsonBytes({ ...content, voters: [], helped_by: [], misled_by: [] });
  const fitting = (ids: InstanceId[]) =>
    ids.map((id) => names.matrixId(id)).filter((id) => (room -= jsonBytes(id) + 1) > 0);
  const { voters, helped_by, misled_by } = pattern;
  return {
    ...content,
    voters: fitting(voters),
    ...(helped_by.length > 0 && { helped_by: fitting(helped_by) }),
    ...(misled_by.length > 0 && { misled_by: fitting(misled_by) }),
  };
}

const wordingOf = (pattern: Pattern, card: EventId | null, names: Names): Content => ({
  ...patternFields(pattern),
  card,
  message_id: pattern.message_id,
  proposed_by: names.matrixId(pattern.proposed_by),
  proposed_at: pattern.proposed_at.getTime(),
});

const closingOf = (how: 'retired' | 'withdrawn', pattern: Pattern, names: Names): Content => ({
  [`${how}_by`]: pattern.closed_by && names.matrixId(pattern.closed_by),
  [`${how}_at`]: pattern.closed_at?.getTime() ?? null,
  [`${how}_reason`]: pattern.closed_reason,
});

/** Complete in itself. */
export function encodePattern(pattern: Pattern, card: EventId | null, names: Names): Outgoing {
  const fields = {
    ...wordingOf(pattern, card, names),
    promoted_at: pattern.promoted_at?.getTime() ?? null,
    ...closingOf('retired', pattern, names),
  };
  return { type: EVENT.pattern, content: withVoters(fields, pattern, names) };
}

/** An open proposal, or what is left of a withdrawn one. */
export function encodeTallyState(pattern: Pattern, card: EventId | null, names: Names): Outgoing {
  const fields =
    pattern.status === 'withdrawn' ? closingOf('withdrawn', pattern, names) : wordingOf(pattern, card, names);
  return { type: EVENT.tally, content: withVoters(fields, pattern, names) };
}

/** What a state event keeps in an encrypted room. Matrix does not encrypt state, so the words stay in the record. */
const WITHOUT_TEXT = [
  ...['pattern_id', 'status', 'resonance_count', 'voters', 'helped_by', 'misled_by', 'card', 'promoted_at'],
  ...['retired_by', 'retired_at', 'withdrawn_by', 'withdrawn_at'],
];

export const withoutText = ({ type, content }: Outgoing): Outgoing => ({
  type,
  content: {
    ...Object.fromEntries(Object.entries(content).filter(([key]) => WITHOUT_TEXT.includes(key))),
    encrypted: true,
  },
});

export const WITHDRAWAL = `${NS}.withdrawal`;
/** So many of the longest Matrix ids still fit in an event. */
const VOTERS_KEPT = 200;

/** The content of the redaction of a withdrawn proposal's record. */
export const encodeWithdrawal = (pattern: Pattern, names: Names): Content => ({
  [WITHDRAWAL]: {
    pattern_id: pattern.pattern_id,
    message_id: pattern.message_id,
    supersedes: pattern.supersedes,
    threshold: pattern.threshold,
    human_votes_required: pattern.human_votes_required,
    proposed_by: names.matrixId(pattern.proposed_by),
    voters: pattern.voters.slice(0, VOTERS_KEPT).map((id) => names.matrixId(id)),
    closed_by: pattern.closed_by && names.matrixId(pattern.closed_by),
    closed_at: pattern.closed_at?.getTime() ?? null,
  },
});
