import type { Knex } from 'knex';

/** Lets an open dashboard count as a person's presence, and lets plots read their reports from the messages. */
export async function up(db: Knex): Promise<void> {
  await db.raw(`
    ALTER TABLE instance_presence
      -- What a person's homeserver last said of them, and when they last held a socket here.
      ADD matrix_status varchar(50) NOT NULL DEFAULT 'offline',
      ADD connected_at timestamptz(3);
    UPDATE instance_presence SET matrix_status = status WHERE instance_id LIKE '@%';

    CREATE INDEX idx_channel_messages_reports ON channel_messages (sender_id, created_at)
      WHERE jsonb_typeof(metadata -> 'consciousness_state') = 'object';
  `);
}
