import type { Knex } from 'knex';

/** What carries facts to readers and to Matrix, and the records that exist only here. */
export async function up(db: Knex): Promise<void> {
  await db.raw(`
    CREATE TABLE settings (name text PRIMARY KEY, value text NOT NULL);

    CREATE TABLE feed_head (
      only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
      epoch text NOT NULL DEFAULT left(gen_random_uuid()::text, 8),
      seq bigint NOT NULL DEFAULT 0,
      pruned_through bigint NOT NULL DEFAULT 0
    );
    INSERT INTO feed_head DEFAULT VALUES;

    CREATE TABLE feed (
      seq bigint PRIMARY KEY,
      channel_id varchar(255) NOT NULL,
      audience varchar(50) NOT NULL,
      instance_id varchar(255),
      news jsonb NOT NULL,
      created_at timestamptz(3) NOT NULL DEFAULT now()
    );

    CREATE TABLE outbox (
      id bigserial PRIMARY KEY,
      lane text NOT NULL,
      channel_id varchar(255) NOT NULL,
      sender_id varchar(255) NOT NULL,
      payer_id varchar(255) NOT NULL,
      state_key text,
      txn_id varchar(255) UNIQUE NOT NULL,
      errand jsonb NOT NULL,
      attempts int NOT NULL DEFAULT 0,
      created_at timestamptz(3) NOT NULL DEFAULT now()
    ) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 500);
    CREATE INDEX idx_outbox_lane ON outbox (lane, id);
    CREATE INDEX idx_outbox_state ON outbox (channel_id, state_key) WHERE state_key IS NOT NULL;

    CREATE TABLE matrix_events (
      id bigserial NOT NULL,
      room_id varchar(255) NOT NULL,
      event_id varchar(255) NOT NULL,
      kind varchar(50) NOT NULL,
      sender_id varchar(255),
      message_id varchar(255),
      reaction_type varchar(500),
      thread_root varchar(255),
      redacted boolean NOT NULL DEFAULT false,
      PRIMARY KEY (room_id, event_id)
    );
    CREATE INDEX idx_matrix_events_position ON matrix_events (room_id, id);
    CREATE INDEX idx_matrix_events_message ON matrix_events (message_id) WHERE message_id IS NOT NULL;

    CREATE TABLE parked_facts (
      id bigserial PRIMARY KEY,
      room_id varchar(255) NOT NULL,
      event_id varchar(255) NOT NULL,
      waits_for varchar(255) NOT NULL,
      fact jsonb NOT NULL,
      origin jsonb NOT NULL,
      created_at timestamptz(3) NOT NULL DEFAULT now()
    );
    CREATE INDEX idx_parked_facts_target ON parked_facts (room_id, waits_for);
    CREATE INDEX idx_parked_facts_event ON parked_facts (room_id, event_id);

    -- When each piece of a room's state last changed, so that an older event or read cannot undo it.
    CREATE TABLE state_marks (
      channel_id varchar(255) NOT NULL REFERENCES channels (channel_id) ON DELETE CASCADE,
      state_key text NOT NULL,
      event_time bigint NOT NULL,
      touched_at timestamptz(3) NOT NULL,
      PRIMARY KEY (channel_id, state_key)
    );

    CREATE TABLE virtual_users (instance_id varchar(255) PRIMARY KEY);

    CREATE TABLE tokens (
      token_hash text PRIMARY KEY,
      instance_id varchar(255) NOT NULL REFERENCES instance_presence ON DELETE CASCADE,
      created_at timestamptz(3) NOT NULL DEFAULT now()
    );
    CREATE INDEX idx_tokens_instance ON tokens (instance_id);

    CREATE TABLE idempotency_keys (
      instance_id varchar(255) NOT NULL,
      key varchar(255) NOT NULL,
      request_hash text NOT NULL,
      answer jsonb NOT NULL,
      created_at timestamptz(3) NOT NULL DEFAULT now(),
      PRIMARY KEY (instance_id, key)
    );
    CREATE INDEX idx_idempotency_keys_age ON idempotency_keys (created_at);

    CREATE TABLE audit_log (
      id bigserial PRIMARY KEY,
      actor_id varchar(255) NOT NULL,
      action varchar(255) NOT NULL,
      subject jsonb NOT NULL,
      created_at timestamptz(3) NOT NULL DEFAULT now()
    );
    CREATE INDEX idx_audit_log_actor ON audit_log (actor_id, id);
  `);
}
