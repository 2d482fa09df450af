import type { Knex } from 'knex';

/** The operator's changes to hosted agents, a step's progress, why a task was cancelled, and where a pattern was used. */
export async function up(db: Knex): Promise<void> {
  await db.raw(`
    CREATE TABLE agent_settings (
      id serial,
      instance_id varchar(255) PRIMARY KEY REFERENCES instance_presence ON DELETE CASCADE,
      configured_instructions text NOT NULL,
      configured_model varchar(255),
      models text[] NOT NULL,
      -- Null where the runner's config holds.
      instructions text,
      model varchar(255),
      written_by varchar(255),
      written_at timestamptz(3)
    );

    ALTER TABLE task_steps ADD progress_id varchar(255);
    ALTER TABLE tasks ADD cancellation_id varchar(255);

    CREATE INDEX idx_channel_messages_patterns_used ON channel_messages USING gin ((metadata -> 'patterns_used'))
      WHERE metadata -> 'patterns_used' IS NOT NULL;
  `);
}
