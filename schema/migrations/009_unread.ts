import type { Knex } from 'knex';

/** Lets the messages after a read marker be counted from the index alone. The drop, which stops reads, comes last. */
export async function up(db: Knex): Promise<void> {
  await db.raw(`
    CREATE INDEX idx_channel_messages_seq_new ON channel_messages (channel_id, seq)
      INCLUDE (sender_id, delivery, deleted_at, hidden_for);
    DROP INDEX idx_channel_messages_seq;
    ALTER INDEX idx_channel_messages_seq_new RENAME TO idx_channel_messages_seq;
  `);
}
