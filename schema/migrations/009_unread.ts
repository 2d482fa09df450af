import type { Knex } from 'knex';

/** Lets the messages after a read marker be counted from the index alone. */
export async function up(db: Knex): Promise<void> {
  await db.raw(`
    DROP INDEX idx_channel_messages_seq;
    CREATE INDEX idx_channel_messages_seq ON channel_messages (channel_id, seq)
      INCLUDE (sender_id, delivery, deleted_at, hidden_for);
  `);
}
