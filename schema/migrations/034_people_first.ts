import type { Knex } from 'knex';

/** The relay serves people first, and a channel can do without a room until a person needs one. */
export async function up(db: Knex): Promise<void> {
  await db.raw(`
    ALTER TABLE outbox ADD awaited boolean NOT NULL DEFAULT false, ADD notice jsonb, ADD fault text;
    CREATE INDEX idx_outbox_notices ON outbox (lane) WHERE notice IS NOT NULL;

    ALTER TABLE channels ADD room_deferred boolean NOT NULL DEFAULT false;
    CREATE TABLE deferred_entries (
      id bigserial NOT NULL,
      channel_id varchar(255) NOT NULL REFERENCES channels (channel_id) ON DELETE CASCADE,
      sender_id varchar(255) NOT NULL,
      payer_id varchar(255) NOT NULL,
      state_key text,
      txn_id varchar(255) NOT NULL,
      errand jsonb NOT NULL,
      PRIMARY KEY (channel_id, id)
    );

    -- The seconds that it will last. It is set only until a person could see the request.
    ALTER TABLE approvals ADD expires_in double precision;
  `);
}
