import type { Knex } from 'knex';

/** A digest channel sends Matrix one event for many messages. */
export async function up(db: Knex): Promise<void> {
  await db.raw(`
    ALTER TABLE channels
      ADD matrix_mode varchar(50) NOT NULL DEFAULT 'full' CHECK (matrix_mode IN ('full', 'digest')),
      ADD lag_notice_at timestamptz(3);

    -- Every row meets the narrower check that this replaces, so the table need not be read.
    ALTER TABLE channel_messages
      DROP CONSTRAINT channel_messages_delivery_check,
      ADD CONSTRAINT channel_messages_delivery_check
        CHECK (delivery IN ('pending', 'delivered', 'failed', 'digested')) NOT VALID;

    -- The messages that wait for their channel's next digest.
    CREATE TABLE digest_queue (
      message_id varchar(255) PRIMARY KEY,
      channel_id varchar(255) NOT NULL REFERENCES channels (channel_id) ON DELETE CASCADE,
      seq bigint NOT NULL
    );
    CREATE INDEX idx_digest_queue_channel ON digest_queue (channel_id, seq);

    -- A channel that has just switched to digests, and the outbox entry up to which its backlog has been digested.
    CREATE TABLE digest_switches (
      channel_id varchar(255) PRIMARY KEY REFERENCES channels (channel_id) ON DELETE CASCADE,
      after_entry bigint NOT NULL
    );
  `);
}
