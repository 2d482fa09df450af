import { isDeepStrictEqual } from 'node:util';
import { differingKeys } from '../../domain/differences.ts';
import type { Fact } from '../../domain/facts.ts';
import { type InstanceId, type MessageId, SYSTEM } from '../../domain/ids.ts';
import type { Channel } from '../../domain/model.ts';
import { isMirror } from '../../domain/permissions.ts';
import { trustIn } from '../../domain/trust.ts';
import type { Comparison, NoteDifference } from '../../feature.ts';
import type { Ledger } from '../../ledger/ledger.ts';
import { termsIn } from './decode.ts';
import type { Pattern } from './schemas.ts';
import { patternsIn, votesOn } from './store.ts';
import { tally } from './votes.ts';

/** What patterns add to `commons verify`. */
export async function verifyPatterns(
  ledger: Ledger,
  channel: Channel,
  note: NoteDifference,
): Promise<Comparison> {
  const patterns = await patternsIn(ledger.db, channel.channel_id);
  // The cards whose record Matrix holds, and whether it is one that we sent.
  const records = new Map<MessageId, boolean>();
  return {
    ownsEditsOf: patterns.map((pattern) => pattern.message_id),
    event(event, known, target) {
      const card = event.facts[0]?.kind === 'pattern_proposed' && (known?.message_id ?? target?.message_id);
      if (card) records.set(card, termsIn(event, ledger.names) !== undefined);
    },
    finish: (facts) => comparePatterns(ledger, channel, { patterns, facts, records }, note),
  };
}

async function comparePatterns(
  { db, names, config }: Ledger,
  channel: Channel,
  found: { patterns: Pattern[]; facts: Fact[]; records: Map<MessageId, boolean> },
  note: NoteDifference,
): Promise<void> {
  const { patterns, facts, records } = found;
  const owner = isMirror(channel) ? channel.foreign_maker : SYSTEM;
  const promoted = new Map(
    facts.flatMap((fact) =>
      fact.kind === 'pattern_published' && fact.by === owner && fact.outcome.promoted_at
        ? [[fact.patternId, fact]]
        : [],
    ),
  );
  const trustOf = (id: InstanceId) => trustIn(names.serverOf(id), names.server, config.federation);
  for (const pattern of patterns) {
    const { pattern_id: id, message_id, status } = pattern;
    const published = promoted.get(id);
    promoted.delete(id);
    const hasRecord = records.delete(message_id);
    const differs = (how: string) => {
      note(`pattern ${id} ${how}`, id, message_id);
    };
    if (published) {
      const unstated = channel.encrypted && { closed_reason: pattern.closed_reason };
      const keys = differingKeys(pattern, { ...published.outcome, ...published.wording, ...unstated });
      if (keys) differs(`differs in ${keys}`);
    } else if (pattern.promoted_at || status === 'promoted') differs(`is ${status} in the mirror only`);
    else if (channel.foreign_maker !== null) continue;
    else if (hasRecord !== (status === 'proposed'))
      differs(`is ${status} in the mirror, and Matrix has ${hasRecord ? 'its' : 'no'} record`);
    else if (hasRecord) {
      const { voters } = tally(pattern, await votesOn(db, channel.channel_id, message_id), trustOf);
      if (!isDeepStrictEqual(new Set(voters), new Set(pattern.voters)))
        differs('has other voters than its reactions give');
    }
  }
  for (const [id, { wording }] of promoted) {
    records.delete(wording?.message_id ?? '');
    note(`pattern ${id} is not in the mirror`, id);
  }
  for (const [card, isOurs] of records)
    if (isOurs && channel.foreign_maker === null)
      note(`the proposal on message ${card} is not in the mirror`, card);
}
