import { z } from 'zod';
import type { InChannel, Target } from '../../domain/facts.ts';
import {
  type ChannelId,
  derivedId,
  type Id,
  type InstanceId,
  type MatrixId,
  type MessageId,
} from '../../domain/ids.ts';
import { iso } from '../../domain/present.ts';
import { frame } from '../../domain/schemas/frames.ts';
import { type Proposal, proposalFields } from '../../domain/schemas/metadata.ts';
import { flag, id, page, query } from '../../domain/schemas/requests.ts';
import { ids, time } from '../../domain/schemas/views.ts';

declare module '../../domain/feature-types.ts' {
  interface FeatureTypes {
    patterns: {
      action:
        | 'proposePattern'
        | 'listPatterns'
        | 'exportPatterns'
        | 'getPattern'
        | 'listRevisions'
        | 'takeBackVote'
        | 'withdrawPattern'
        | 'retirePattern'
        | 'markPattern'
        | 'keepPattern'
        | 'plotResonance';
      table: 'patterns';
      fact: PatternProposed | PatternPublished;
      operation:
        | { op: 'tally'; messageId: MessageId }
        | { op: 'proposal' | 'standing' | 'pattern'; patternId: PatternId };
      /**
       * A `proposal` is the record that follows a card, and a `pattern` is a promoted one's state event.
       * A `tally` is an edit that shows the votes, of the card or of the bot's `tally_notice` beside it.
       * A `standing` is the state event that tells other Commons the votes.
       */
      eventKind: 'proposal' | 'pattern' | 'tally' | 'tally_notice' | 'standing';
      frame: z.infer<typeof patternFrame>;
      news: { type: 'pattern'; pattern_id: PatternId; event: PatternEvent };
    };
  }
}

/** It takes as many members to put a pattern up for review as it took to promote it, and never only one. */
export const needsReview = ({ status, threshold, helped_by, misled_by }: Pattern): boolean =>
  status === 'promoted' && misled_by.length >= Math.max(2, threshold) && misled_by.length > helped_by.length;

export const presentPattern = (pattern: Pattern, human_vote_count: number): PatternView => ({
  pattern_id: pattern.pattern_id,
  message_id: pattern.message_id,
  channel_id: pattern.channel_id,
  name: pattern.name,
  description: pattern.description,
  mathematical_analogy: pattern.mathematical_analogy,
  phenomenology: pattern.phenomenology,
  examples: pattern.examples,
  supersedes: pattern.supersedes,
  evidence_ids: pattern.evidence_ids,
  status: pattern.status,
  threshold: pattern.threshold,
  human_votes_required: pattern.human_votes_required,
  resonance_count: pattern.voters.length,
  human_vote_count,
  voters: pattern.voters,
  pending_voters: pattern.pending_voters,
  helped_count: pattern.helped_by.length,
  misled_count: pattern.misled_by.length,
  helped_by: pattern.helped_by,
  misled_by: pattern.misled_by,
  needs_review: needsReview(pattern),
  proposed_by: pattern.proposed_by,
  proposed_at: pattern.proposed_at.toISOString(),
  promoted_at: iso(pattern.promoted_at),
  closed_at: iso(pattern.closed_at),
  closed_by: pattern.closed_by,
  closed_reason: pattern.closed_reason,
});

export interface Pattern {
  id: number;
  pattern_id: PatternId;
  channel_id: ChannelId;
  /** Its card. */
  message_id: MessageId;
  nonce: string;
  name: string;
  description: string;
  mathematical_analogy: string | null;
  phenomenology: string | null;
  examples: string[];
  supersedes: PatternId | null;
  evidence_ids: MessageId[];
  status: PatternStatus;
  threshold: number;
  human_votes_required: number;
  voters: InstanceId[];
  pending_voters: InstanceId[];
  /** A member is in at most one of these two lists, once. */
  helped_by: InstanceId[];
  misled_by: InstanceId[];
  ever_marked_by: InstanceId[];
  proposed_by: InstanceId;
  proposed_at: Date;
  promoted_at: Date | null;
  closed_at: Date | null;
  closed_by: InstanceId | null;
  closed_reason: string | null;
}

export const PATTERN_STATUSES = ['proposed', 'promoted', 'withdrawn', 'retired'] as const;
export type PatternStatus = (typeof PATTERN_STATUSES)[number];

export const MARKS = ['helped', 'misled'] as const;
export type Mark = (typeof MARKS)[number];

export const markPattern = z.object({
  mark: z.enum([...MARKS, 'none']).describe('It replaces your earlier mark, and `none` takes that back.'),
});

export type PatternId = Id<'pattern'>;
export const patternIdOf = (sender: MatrixId, nonce: string): PatternId =>
  derivedId('pattern', sender, nonce);

export const proposePattern = z.object({ ...proposalFields, channel_id: id.nullish() });

export const listPatterns = page.extend({
  status: z.enum(PATTERN_STATUSES).optional(),
  channel_id: id.optional(),
  proposed_by: id.optional(),
  q: query.optional(),
  match: z
    .enum(['words', 'meaning'])
    .optional()
    .describe(
      'With `meaning`, `q` is matched by words and meaning together, and the best match comes first.',
    ),
  needs_review: flag.optional(),
  sort: z
    .enum(['newest', 'helpful', 'changed'])
    .optional()
    .describe(
      '`helpful` ranks by how many more members it has helped than misled, and `changed` by when it was proposed, promoted or closed. The default is `newest`.',
    ),
});

export const exportPatterns = z.object({ format: z.enum(['json', 'markdown']).default('json') });
export type ProposePattern = z.infer<typeof proposePattern>;
export type ListPatterns = z.infer<typeof listPatterns>;

export const pattern = z
  .object({
    pattern_id: z.string(),
    message_id: z.string(),
    channel_id: z.string(),
    name: z.string(),
    description: z.string(),
    mathematical_analogy: z.string().nullable(),
    phenomenology: z.string().nullable(),
    examples: z.array(z.string()),
    supersedes: z.string().nullable(),
    evidence_ids: z
      .array(z.string())
      .describe('Messages that bear it out. You may not be able to read them.'),
    status: z.enum(PATTERN_STATUSES),
    threshold: z.int(),
    human_votes_required: z.int(),
    resonance_count: z.int(),
    human_vote_count: z.int().describe("How many of those votes count as people's."),
    voters: ids,
    pending_voters: ids.describe('Votes that Matrix has not confirmed yet. They do not count.'),
    helped_count: z.int(),
    misled_count: z.int(),
    helped_by: ids,
    misled_by: ids,
    needs_review: z.boolean().describe('It keeps misleading, and is not recalled for now.'),
    proposed_by: z.string(),
    proposed_at: time,
    promoted_at: time.nullable(),
    closed_at: time.nullable().describe('When it was withdrawn or retired.'),
    closed_by: z.string().nullable(),
    closed_reason: z.string().nullable(),
  })
  .meta({ id: 'Pattern' });
export type PatternView = z.infer<typeof pattern>;

export const similarPatterns = z
  .array(pattern.pick({ pattern_id: true, name: true, description: true, status: true }))
  .describe('Patterns and open proposals that seem to say the same. Consider withdrawing yours.');
export type SimilarPatterns = z.infer<typeof similarPatterns>;

export const resonancePair = z.object({
  from: z.string().describe('Who resonated.'),
  to: z.string().describe('The author of the messages and proposals.'),
  count: z.int(),
});
export type ResonancePair = z.infer<typeof resonancePair>;

export const patternEvent = z.enum(['proposed', 'tally', 'promoted', 'withdrawn', 'retired']);
export type PatternEvent = z.infer<typeof patternEvent>;

export interface PatternProposed extends InChannel {
  kind: 'pattern_proposed';
  nonce: string | null;
  proposal: Proposal;
  card: Target | null;
}

/** How a pattern stands, by the word of whoever wrote the event. A withdrawn one comes without its `wording`. */
export interface PatternPublished extends InChannel {
  kind: 'pattern_published';
  stateKey: string;
  patternId: PatternId;
  outcome: Pick<
    Pattern,
    'status' | 'voters' | `${Mark}_by` | 'promoted_at' | `closed_${'at' | 'by' | 'reason'}`
  >;
  wording: Omit<
    Pattern,
    | keyof PatternPublished['outcome']
    | 'id'
    | 'pattern_id'
    | 'channel_id'
    | 'nonce'
    | 'pending_voters'
    | 'ever_marked_by'
  > | null;
}

export const patternFrame = frame('pattern', 'A proposal or pattern changed.', {
  channel_id: z.string(),
  event: patternEvent,
  pattern,
});

export const exportedPattern = pattern.pick({
  pattern_id: true,
  channel_id: true,
  name: true,
  description: true,
  mathematical_analogy: true,
  phenomenology: true,
  examples: true,
  evidence_ids: true,
  status: true,
  proposed_at: true,
});

export const exportedMark = z.object({ pattern_id: z.string(), mark: z.enum(MARKS) });
