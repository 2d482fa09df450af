// The content of the pattern events, as a well-behaved sender writes it. The decoders take more than this.
import { z } from 'zod';
import { proposalFields } from '../../domain/schemas/metadata.ts';
import type { AnyFeature } from '../../feature.ts';
import { count, eventId, nonce, relation, time, txn } from '../../matrix/codec/schemas.ts';
import { NS, userId } from '../../matrix/codec/wire.ts';
import { PATTERN_STATUSES } from './schemas.ts';

export const EVENT = {
  proposal: `${NS}.pattern.proposal`,
  tally: `${NS}.pattern.tally`,
  pattern: `${NS}.pattern`,
} as const;

const terms = z.object({ threshold: z.int().min(1), human_votes_required: count });

const wording = z.object({
  ...proposalFields,
  ...terms.shape,
  card: eventId.nullable(),
  message_id: z.uuid().describe("Its card's."),
  proposed_by: userId,
  proposed_at: time,
});
const counted = z.object({
  pattern_id: z.uuid(),
  resonance_count: count,
  voters: z.array(userId).describe('Cut short if the event would be too large.'),
});

const inEncryptedRoom = counted
  .extend({ status: z.enum(PATTERN_STATUSES), encrypted: z.literal(true) })
  .loose()
  .describe('In an encrypted room it has no wording and no reason, because Matrix does not encrypt state.');

export const events: AnyFeature['events'] = {
  [EVENT.proposal]: {
    sentBy: 'posters',
    schema: z
      .object({
        ...proposalFields,
        ...terms.partial().shape,
        nonce: nonce.optional(),
        proposed_by: userId.optional().describe('The person for whom the bot sends it. Others leave it out.'),
        'm.relates_to': relation('m.reference').optional().describe('Its card.'),
        ...txn,
      })
      .describe('The record of a proposal.'),
  },
  [EVENT.tally]: {
    sentBy: 'bot',
    schema: z
      .union([
        counted.extend({ status: z.literal('proposed'), ...wording.shape }),
        counted.extend({
          status: z.literal('withdrawn'),
          withdrawn_by: userId.nullable(),
          withdrawn_at: time,
          withdrawn_reason: z.string().nullable(),
        }),
        inEncryptedRoom,
      ])
      .describe('State, keyed by `pattern_id`: how a proposal stands until it is promoted.'),
  },
  [EVENT.pattern]: {
    sentBy: 'bot',
    schema: counted
      .extend({
        ...wording.shape,
        status: z.enum(['promoted', 'retired']),
        promoted_at: time,
        helped_by: z.array(userId).optional().describe('Who has marked it as having helped.'),
        misled_by: z.array(userId).optional().describe('Who has marked it as having misled.'),
        retired_by: userId.nullable(),
        retired_at: time.nullable(),
        retired_reason: z.string().nullable(),
      })
      .or(inEncryptedRoom)
      .describe('State, keyed by `pattern_id`: a promoted pattern.'),
  },
};
