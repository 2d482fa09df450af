// What Matrix is to be told of a channel that has no room yet. Like the outbox it holds references, and it holds no text.
import type { ChannelId } from '../domain/ids.ts';
import type { NewEntry } from '../domain/outbox.ts';
import { type Db, only, rows } from './database.ts';
import { columnsOf, write } from './statements.ts';

export async function deferEntry(db: Db, { operation, ...entry }: Omit<NewEntry, 'lane'>): Promise<void> {
  const { columns, places, values } = columnsOf({ ...entry, errand: operation });
  await write(db, `INSERT INTO deferred_entries (${columns}) VALUES (${places})`, values);
}

export const countDeferredMessages = async (db: Db): Promise<number> =>
  only(
    await rows<{ count: number }>(
      db,
      "SELECT count(*) FROM deferred_entries WHERE errand ->> 'op' = 'message'",
    ),
  ).count;

/** Moves a channel's entries into its lane, in their order. */
export async function releaseEntries(db: Db, channelId: ChannelId): Promise<void> {
  await rows(
    db,
    `WITH taken AS (DELETE FROM deferred_entries WHERE channel_id = ? RETURNING *)
     INSERT INTO outbox (lane, channel_id, sender_id, payer_id, state_key, txn_id, errand)
     SELECT channel_id, channel_id, sender_id, payer_id, state_key, txn_id, errand FROM taken ORDER BY id
     ON CONFLICT (txn_id) DO NOTHING`,
    [channelId],
  );
}
