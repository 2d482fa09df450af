import type { Knex } from 'knex';

/** What other Commons say of themselves in shared rooms, the pauses that follow from it, and whether their servers answer. */
export async function up(db: Knex): Promise<void> {
  await db.raw(`
    CREATE TABLE peer_profiles (
      channel_id varchar(255) NOT NULL REFERENCES channels (channel_id) ON DELETE CASCADE,
      bot_id varchar(255) NOT NULL,
      profile jsonb NOT NULL,
      resumed_here text[] NOT NULL DEFAULT '{}',
      stated_at timestamptz(3) NOT NULL,
      PRIMARY KEY (channel_id, bot_id)
    );
    CREATE INDEX idx_peer_profiles_bot ON peer_profiles (bot_id, stated_at);

    CREATE TABLE peer_servers (
      server varchar(255) PRIMARY KEY,
      cut text,
      since timestamptz(3) NOT NULL,
      checked_at timestamptz(3) NOT NULL
    );

    ALTER TABLE pauses ADD peer_id varchar(255), ADD id_at_peer varchar(255);
  `);
}
