import type { Knex } from 'knex';

/** Removed agents and people keep their rows, and failed messages can be listed without reading them all. */
export async function up(db: Knex): Promise<void> {
  await db.raw(`
    ALTER TABLE instance_presence ADD removed_at timestamptz(3);
    CREATE INDEX idx_channel_messages_failed ON channel_messages (id) WHERE delivery = 'failed';
  `);
}
