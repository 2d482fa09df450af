// From the state that a Commons publishes in its rooms to facts. The ledger decides whose word counts.
import { z } from 'zod';
import type { PatternPublished, PeerDescribed } from '../../domain/facts.ts';
import type { InstanceId, ChannelId } from '../../domain/ids.ts';
import { Names } from '../../domain/names.ts';
import { proposalFields, jsonObject } from '../../domain/schemas/metadata.ts';
import { CHANNEL_TYPES } from '../../domain/vocabulary.ts';
import { identifier, packedJson, type RoomEvent, timestamp, TYPE, userId } from './wire.ts';

export const date = timestamp.transform((ms) => new Date(ms));
const orNull = <Schema extends z.ZodType>(schema: Schema) => schema.nullable().catch(null);
const votes = z.int().min(0).max(1000);

export const channel = z.object({
  channel_id: identifier,
  channel_type: z.enum(CHANNEL_TYPES),
  is_persistent: z.boolean().catch(true),
  metadata: packedJson.pipe(jsonObject).catch({}),
  pattern_threshold: orNull(votes.min(1)),
  pattern_human_votes: orNull(votes),
  archived_at: orNull(timestamp),
});

const wording = z.object({
  message_id: z.uuid(),
  name: proposalFields.name,
  description: proposalFields.description,
  mathematical_analogy: orNull(z.string()),
  phenomenology: orNull(z.string()),
  examples: z.array(z.string()).catch([]),
  supersedes: orNull(identifier),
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
    closed_by: withdrawn_by,
    closed_at: withdrawn_at,
    closed_reason: withdrawn_reason,
  }));

const promoted = z
  .object({
    status: z.enum(['promoted', 'retired']),
    voters,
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

export function decodePublished(
  { type, content, state_key: key }: RoomEvent,
  who: { channelId: ChannelId; by: InstanceId },
  names: Names,
): PeerDescribed | PatternPublished | null {
  const described = type === TYPE.channel && key === '' && channel.safeParse(content).data;
  if (described) {
    const { channel_id, archived_at, ...settings } = described;
    return {
      kind: 'peer_described',
      ...who,
      settings,
      peerChannelId: channel_id,
      archived: archived_at !== null,
    };
  }
  if (type !== TYPE.pattern && type !== TYPE.tally) return null;
  const patternId = z.uuid().safeParse(key).data;
  const outcome = (type === TYPE.pattern ? promoted : open).safeParse(content).data;
  const words = wording.safeParse(content).data;
  if (patternId === undefined || !outcome || (!words && outcome.status !== 'withdrawn')) return null;
  return {
    kind: 'pattern_published',
    ...who,
    patternId,
    outcome: {
      ...outcome,
      voters: outcome.voters.map((user) => names.instanceId(user)),
      closed_by: outcome.closed_by && names.instanceId(outcome.closed_by),
    },
    wording: words ? { ...words, proposed_by: names.instanceId(words.proposed_by) } : null,
  };
}
