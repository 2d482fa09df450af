import type { Knex } from 'knex';

/** What a trace cannot find out later: why a message made no inbox item, and how an item ended. */
export async function up(db: Knex): Promise<void> {
  await db.raw(`
    CREATE TABLE trace_records (
      id bigserial NOT NULL,
      message_id varchar(255) NOT NULL REFERENCES channel_messages (message_id) ON DELETE CASCADE,
      instance_id varchar(255) NOT NULL,
      outcome varchar(50) NOT NULL,
      item_id bigint,
      was_taken boolean NOT NULL,
      recorded_at timestamptz(3) NOT NULL,
      PRIMARY KEY (message_id, id)
    );
  `);
}
