// From the pattern events to facts. The ledger decides whose word counts.
import { z } from 'zod';
import type { InChannel } from '../../domain/facts.ts';
import { isVirtual, SYSTEM } from '../../domain/ids.ts';
import type { Names } from '../../domain/names.ts';
import { proposal, proposalFields } from '../../domain/schemas/metadata.ts';
import { nonce, relationOf } from '../../matrix/codec/decode-message.ts';
import { votes } from '../../matrix/codec/decode-state.ts';
import type { StoredEvent } from '../../matrix/codec/decode-stored.ts';
import {
  content,
  date,
  identifier,
  KEY,
  lenient,
  orNull,
  type RoomEvent,
  userId,
} from '../../matrix/codec/wire.ts';
import { user } from '../../matrix/notes.ts';
import { WITHDRAWAL } from './encode.ts';
import { EVENT } from './events.ts';
import type { Pattern, PatternProposed, PatternPublished } from './schemas.ts';

const wording = z.object({
  message_id: z.uuid(),
  name: proposalFields.name,
  description: proposalFields.description,
  mathematical_analogy: orNull(z.string()),
  phenomenology: orNull(z.string()),
  examples: z.array(z.string()).catch([]),
  supersedes: orNull(identifier),
  evidence_ids: proposalFields.evidence_ids.unwrap().unwrap().catch([]),
  threshold: votes.min(1),
  human_votes_required: votes,
  proposed_by: userId,
  proposed_at: date,
});

const voters = z.array(userId).catch([]);

const open = z
  .object({
    status: z.enum(['proposed', 'withdrawn']),
    voters,
    withdrawn_by: orNull(userId),
    withdrawn_at: orNull(date),
    withdrawn_reason: orNull(z.string()),
  })
  .transform(({ withdrawn_by, withdrawn_at, withdrawn_reason, ...rest }) => ({
    ...rest,
    promoted_at: null,
    helped_by: [],
    misled_by: [],
    closed_by: withdrawn_by,
    closed_at: withdrawn_at,
    closed_reason: withdrawn_reason,
  }));

const promoted = z
  .object({
    status: z.enum(['promoted', 'retired']),
    voters,
    helped_by: voters,
    misled_by: voters,
    promoted_at: date,
    retired_by: orNull(userId),
    retired_at: orNull(date),
    retired_reason: orNull(z.string()),
  })
  .transform(({ retired_by, retired_at, retired_reason, ...rest }) => ({
    ...rest,
    closed_by: retired_by,
    closed_at: retired_at,
    closed_reason: retired_reason,
  }));

export const decodePatternEvent = (event: RoomEvent, who: InChannel, names: Names) =>
  event.state_key === undefined ? decodeRecord(event, who) : decodePublished(event, who, names);

function decodeRecord({ type, content }: RoomEvent, who: InChannel): PatternProposed | null {
  const proposed = type === EVENT.proposal ? record.safeParse(content).data : undefined;
  if (!proposed) return null;
  const { rel_type, event_id: eventId } = relationOf(content);
  const card = rel_type === 'm.reference' && eventId ? { eventId } : null;
  return {
    kind: 'pattern_proposed',
    ...who,
    nonce: nonce.parse(content.nonce) ?? null,
    proposal: proposed,
    card,
  };
}

function decodePublished(
  { type, content, state_key: key }: RoomEvent,
  who: InChannel,
  names: Names,
): PatternPublished | null {
  if (type !== EVENT.pattern && type !== EVENT.tally) return null;
  const patternId = z.uuid().safeParse(key).data;
  const outcome = (type === EVENT.pattern ? promoted : open).safeParse(content).data;
  const words = wording.safeParse(content).data;
  if (patternId === undefined || !outcome) return null;
  if (!words && outcome.status !== 'withdrawn' && content.encrypted !== true) return null;
  const members = (users: string[]) => [...new Set(users)].map((user) => names.instanceId(user));
  return {
    kind: 'pattern_published',
    stateKey: `${outcome.promoted_at ? 'pattern' : 'standing'}:${patternId}`,
    ...who,
    patternId,
    outcome: {
      ...outcome,
      voters: outcome.voters.map((user) => names.instanceId(user)),
      helped_by: members(outcome.helped_by),
      misled_by: members(outcome.misled_by),
      closed_by: outcome.closed_by && names.instanceId(outcome.closed_by),
    },
    wording: words ? { ...words, proposed_by: names.instanceId(words.proposed_by) } : null,
  };
}

const record = z
  .object({
    ...proposalFields,
    mathematical_analogy: lenient(proposalFields.mathematical_analogy),
    phenomenology: lenient(proposalFields.phenomenology),
    examples: lenient(proposalFields.examples),
    evidence_ids: lenient(proposalFields.evidence_ids),
  })
  .refine((fields) => proposal.safeParse(fields).success);

// The rest is what the Commons leaves in its own events for a rebuild. Only our own users are believed in it.

export type Terms = Pick<Pattern, 'proposed_by' | 'threshold' | 'human_votes_required'>;

const terms = { threshold: z.int().min(1), human_votes_required: z.int().min(0) };
const ownRecord = z.object({ ...terms, proposed_by: userId.optional() });

/** The terms in the record of a proposal that began here. */
export function termsIn({ raw, sender }: StoredEvent, names: Names): Terms | undefined {
  const stated = isVirtual(sender) && ownRecord.safeParse(raw.content).data;
  if (!stated) return undefined;
  const { proposed_by: person, ...rest } = stated;
  return { ...rest, proposed_by: sender === SYSTEM && person ? names.instanceId(person) : sender };
}

/** The bot's notice beside a card, or an edit of that notice, with the event that it belongs to. */
export function tallyIn({ raw: { type, content }, sender }: StoredEvent) {
  // Of the asides, only a tally is kept track of, and so only it carries a transaction id.
  if (!isVirtual(sender) || type !== 'm.room.message' || content[KEY.aside] !== true || !(KEY.txn in content))
    return undefined;
  const { rel_type, event_id, 'm.in_reply_to': reply } = relationOf(content);
  return rel_type === 'm.replace'
    ? ({ kind: 'tally', of: event_id } as const)
    : ({ kind: 'tally_notice', of: reply?.event_id } as const);
}

const redaction = z.object({ sender: userId, content });

/** What is left of a proposal whose record is redacted. It holds no text: that is on the card. */
export function withdrawalIn({ raw }: StoredEvent, names: Names) {
  // Once it is redacted, an encrypted event no longer says which type it had.
  const isRecord = [EVENT.proposal, 'm.room.encrypted'].includes(raw.type) && raw.state_key === undefined;
  const cause = isRecord && redaction.safeParse(raw.unsigned.redacted_because).data;
  if (!cause || !isVirtual(names.instanceId(cause.sender))) return undefined;
  return z
    .object({
      ...terms,
      pattern_id: z.uuid(),
      message_id: z.uuid(),
      supersedes: z.uuid().nullable(),
      proposed_by: user(names),
      voters: z.array(user(names)),
      closed_by: user(names).nullable(),
      closed_at: date.nullable(),
    })
    .safeParse(cause.content[WITHDRAWAL]).data;
}
