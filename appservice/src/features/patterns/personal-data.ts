import { type InstanceId, SYSTEM } from '../../domain/ids.ts';
import type { Table } from '../../feature.ts';
import { writeEach } from '../../ledger/batches.ts';
import { redact } from '../../ledger/lookups.ts';
import { deleteMessage } from '../../ledger/removals.ts';
import type { Tx } from '../../ledger/tx.ts';
import { getChannel } from '../../store/channels.ts';
import { liveEventsOf } from '../../store/events.ts';
import { publishPattern, publishTally, refreshCard, tellOfPattern } from './promotion.ts';
import { exportedMark, exportedPattern, type PatternId } from './schemas.ts';
import { findPattern, patternsTouchedBy, retirementNotices, updatePattern } from './store.ts';

/** A promoted pattern is the library's. It keeps its wording and its votes, with the bot in their place, but not their mark. */
async function eraseFromPattern(tx: Tx, pattern_id: PatternId, id: InstanceId, until: Date): Promise<void> {
  const found = await findPattern(tx.db, { pattern_id });
  if (!found || found.proposed_at > until) return;
  // A card that is still there is the bot's, posted for them.
  const { channel_id: channelId, message_id: messageId } = found;
  if (found.proposed_by === id)
    await deleteMessage(tx, { kind: 'message_deleted', channelId, by: SYSTEM, messageId });
  const before = (await findPattern(tx.db, { pattern_id })) ?? found;
  const unnamed = (one: InstanceId) => (one === id ? SYSTEM : one);
  const others = (members: InstanceId[]) => members.filter((one) => one !== id);
  const pattern = await updatePattern(tx.db, pattern_id, {
    helped_by: others(before.helped_by),
    misled_by: others(before.misled_by),
    ever_marked_by: others(before.ever_marked_by),
    proposed_by: unnamed(before.proposed_by),
    ...(before.status !== 'proposed' && { voters: before.voters.map(unnamed) }),
    ...(before.closed_by === id && { closed_by: SYSTEM, closed_reason: null }),
  });
  tellOfPattern(tx, pattern, 'tally');

  const channel = await getChannel(tx.db, channelId);
  if (channel?.foreign_maker !== null) return;
  if (before.closed_by === id && before.closed_reason !== null) {
    for (const notice of await retirementNotices(tx.db, before))
      await deleteMessage(tx, {
        kind: 'message_deleted',
        channelId: notice.channel_id,
        by: SYSTEM,
        messageId: notice.message_id,
      });
  }
  // Every earlier tally and version names them. They are redacted first, because Synapse serves a state event with
  // the content that its predecessor had when it was first read.
  for (const event of await liveEventsOf(tx.db, messageId)) {
    if (['tally', 'standing', 'pattern'].includes(event.kind))
      await redact(tx, event, { channelId, by: event.sender_id ?? SYSTEM });
  }
  await refreshCard(tx, pattern);
  await (pattern.promoted_at ? publishPattern : publishTally)(tx, pattern);
}

export const tables = {
  patterns: {
    export: { name: 'patterns', record: exportedPattern, whose: 'proposed_by = ?' },
    async erase(ledger, id, until) {
      await writeEach(ledger, await patternsTouchedBy(ledger.db, id), (tx, { pattern_id }) =>
        eraseFromPattern(tx, pattern_id, id, until),
      );
    },
  },
  pattern_marks: {
    noText: 'It is a view of the marks in `patterns`, which are erased there.',
    export: { name: 'pattern_marks', record: exportedMark, whose: 'instance_id = ?' },
  },
} as const satisfies Record<string, Table>;
