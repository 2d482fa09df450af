import type { Knex } from 'knex';

const KEY_ID = "(coalesce(encode(substring(sealed FOR 6), 'hex'), ''))";

/** A column for what is encrypted at rest. The rows that exist are encrypted after the start, which has the key. */
export async function up(db: Knex): Promise<void> {
  await db.raw(`
    ALTER TABLE channel_messages ADD sealed bytea;
    ALTER TABLE message_revisions ADD sealed bytea;
    ALTER TABLE parked_facts ADD sealed bytea;
    ALTER TABLE outbox ADD sealed bytea;
    ALTER TABLE idempotency_keys ADD sealed bytea;

    -- The private rows by the id of their key, which is empty for one that is still plain.
    CREATE INDEX idx_channel_messages_sealed ON channel_messages (${KEY_ID})
      WHERE search IS NULL AND deleted_at IS NULL;
    CREATE INDEX idx_message_revisions_sealed ON message_revisions (${KEY_ID});
    CREATE INDEX idx_parked_facts_sealed ON parked_facts (${KEY_ID});
    CREATE INDEX idx_outbox_sealed ON outbox (${KEY_ID}) WHERE errand ->> 'op' = 'aside';
    CREATE INDEX idx_idempotency_keys_sealed ON idempotency_keys (${KEY_ID});

    CREATE INDEX idx_channel_messages_direct ON channel_messages (channel_id)
      WHERE search IS NULL AND deleted_at IS NULL;
  `);
}
