import type { Knex } from 'knex';

/** Audience tokens, answers that fail or are stopped, and what agents' models have used. */
export async function up(db: Knex): Promise<void> {
  await db.raw(`
    CREATE TABLE audience_tokens (
      token_hash text PRIMARY KEY,
      parent_hash text NOT NULL REFERENCES tokens ON DELETE CASCADE,
      channel_id varchar(255) NOT NULL,
      expires_at timestamptz(3) NOT NULL
    );
    CREATE INDEX idx_audience_tokens_parent ON audience_tokens (parent_hash);

    ALTER TABLE inbox_items
      ADD times_taken int NOT NULL DEFAULT 0,
      ADD failure_told boolean NOT NULL DEFAULT false,
      ADD stopped boolean NOT NULL DEFAULT false;
    -- A turn that was given back untried has left no count, so any of these may have been taken.
    UPDATE inbox_items SET times_taken = greatest(attempts, 1);

    CREATE TABLE agent_failures (
      instance_id varchar(255) PRIMARY KEY REFERENCES instance_presence ON DELETE CASCADE,
      message_id varchar(255) NOT NULL REFERENCES channel_messages (message_id) ON DELETE CASCADE,
      reason text,
      sealed bytea,
      since timestamptz(3) NOT NULL,
      failed_at timestamptz(3) NOT NULL
    );

    CREATE TABLE token_usage (
      day date NOT NULL,
      instance_id varchar(255) NOT NULL REFERENCES instance_presence ON DELETE CASCADE,
      model varchar(255) NOT NULL,
      input_tokens bigint NOT NULL,
      output_tokens bigint NOT NULL,
      cost numeric,
      tokens_per_day bigint,
      id bigserial,
      PRIMARY KEY (day, instance_id, model)
    );
  `);
}
