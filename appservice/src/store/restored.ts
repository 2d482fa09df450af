/**
 * What a restored database needs before it serves. It is not migrated yet, so this must suit every schema.
 *
 * The feed starts over. Its `seq` jumps to the clock, beyond any that was given out after the backup, so that a bare
 * `seq` expires too. And each lane first reads its room: Matrix may have taken its entries so long ago that it no
 * longer knows their transaction ids.
 */
export const AFTER_RESTORE = `
  WITH emptied AS (DELETE FROM feed),
  ahead AS (SELECT greatest(seq + 1, extract(epoch FROM now()) * 1000)::bigint AS seq FROM feed_head),
  renewed AS (UPDATE feed_head SET epoch = DEFAULT, seq = ahead.seq, pruned_through = ahead.seq FROM ahead)
  INSERT INTO outbox (id, lane, channel_id, sender_id, payer_id, txn_id, errand)
  SELECT -min(id), lane, lane, 'system', 'system', gen_random_uuid(), '{"op": "read_room"}'
  FROM outbox WHERE lane = channel_id GROUP BY lane HAVING min(id) > 0`;

/** The devices have used keys since the backup that they would use again. So each is replaced when the service starts. */
export const RETIRE_DEVICES = `
  DO $$ BEGIN IF to_regclass('devices') IS NOT NULL THEN UPDATE devices SET usable = false; END IF; END $$`;
