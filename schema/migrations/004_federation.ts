import type { Knex } from 'knex';

/** Channels in rooms of other servers, and the holes in their history. */
export async function up(db: Knex): Promise<void> {
  await db.raw(`
    ALTER TABLE channels
      ADD foreign_maker varchar(255),
      ADD peer_owned boolean NOT NULL DEFAULT false,
      ADD linked_at timestamptz(3);

    -- Events that name an earlier one which the homeserver has yet to fetch.
    CREATE TABLE history_gaps (
      channel_id varchar(255) NOT NULL REFERENCES channels (channel_id) ON DELETE CASCADE,
      event_id varchar(255) NOT NULL,
      attempts int NOT NULL DEFAULT 0,
      due_at timestamptz(3) NOT NULL DEFAULT now(),
      PRIMARY KEY (channel_id, event_id)
    );
  `);
}
