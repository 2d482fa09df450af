// Records what cannot be derived later. A message that simply reaches its inboxes records nothing.
import { isSealed } from '../../domain/permissions.ts';
import type { Hooks } from '../../feature.ts';
import { channelOf } from '../../ledger/lookups.ts';
import { deleteRecords, insertRecord } from './store.ts';

/** One word can fit every member of a large room. */
const MOST_NAMESAKES = 10;

export const hooks: Partial<Hooks> = {
  async inboxSkipped(tx, { message_id, channel_id: channelId }, ids, outcome) {
    const isFromText = outcome === 'ambiguous_name' || outcome === 'misspelt_name';
    // The names in a text that is encrypted at rest are not to be stored in the clear.
    if (isFromText && isSealed(await channelOf(tx, { channelId }))) return;
    const record = { message_id, outcome, item_id: null, was_taken: false, recorded_at: tx.now };
    for (const instance_id of isFromText ? ids.slice(0, MOST_NAMESAKES) : ids)
      await insertRecord(tx.db, { ...record, instance_id });
  },

  async itemEnded(tx, { id, kind, message_id, instance_id, times_taken, stopped }, how) {
    if (kind === 'decision') return;
    await insertRecord(tx.db, {
      message_id,
      instance_id,
      outcome: stopped ? 'stopped' : how,
      item_id: id,
      was_taken: times_taken > 0,
      recorded_at: tx.now,
    });
  },

  messageDeleted: (tx, { message_id }) => deleteRecords(tx.db, message_id),
};
