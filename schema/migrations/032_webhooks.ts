import type { Knex } from 'knex';

/** Webhooks that post into a channel, and those to which an agent's inbox items are posted. */
export async function up(db: Knex): Promise<void> {
  await db.raw(`
    -- A webhook posts as an instance of its own, and is revoked when that is removed.
    CREATE TABLE incoming_webhooks (
      id serial,
      webhook_id varchar(255) PRIMARY KEY REFERENCES instance_presence ON DELETE CASCADE,
      -- No foreign key, so that it outlasts a rebuild.
      channel_id varchar(255) NOT NULL,
      secret_hash text NOT NULL UNIQUE,
      agents text[] NOT NULL,
      created_by varchar(255) NOT NULL,
      created_at timestamptz(3) NOT NULL,
      last_used_at timestamptz(3)
    );
    CREATE INDEX idx_incoming_webhooks_channel ON incoming_webhooks (channel_id);

    CREATE TABLE outgoing_webhooks (
      id serial,
      instance_id varchar(255) PRIMARY KEY REFERENCES instance_presence ON DELETE CASCADE,
      url text NOT NULL,
      secret text NOT NULL,
      sealed bytea,
      timeout_seconds integer NOT NULL,
      created_at timestamptz(3) NOT NULL
    );
  `);
}
