import type { Knex } from 'knex';

/** Schedules. They have no foreign key to a channel or a message, so that a rebuild keeps them. */
export async function up(db: Knex): Promise<void> {
  await db.raw(`
    CREATE TABLE schedules (
      id bigserial PRIMARY KEY,
      schedule_id varchar(255) NOT NULL UNIQUE,
      channel_id varchar(255) NOT NULL,
      number integer NOT NULL,
      created_by varchar(255) NOT NULL,
      content text NOT NULL,
      sealed bytea,
      mentions text[] NOT NULL,
      task jsonb,
      cron text,
      timezone text NOT NULL,
      status varchar(50) NOT NULL DEFAULT 'active',
      next_run_at timestamptz(3),
      planned_at timestamptz(3) NOT NULL,
      last_run_at timestamptz(3),
      last_message_id varchar(255),
      problem text,
      created_at timestamptz(3) NOT NULL,
      ended_at timestamptz(3),
      UNIQUE (channel_id, number),
      CHECK ((status = 'active') = (next_run_at IS NOT NULL))
    );
    CREATE INDEX idx_schedules_due ON schedules (next_run_at) WHERE next_run_at IS NOT NULL;
    CREATE INDEX idx_schedules_planned ON schedules (planned_at) WHERE status = 'active';
    CREATE INDEX idx_schedules_maker ON schedules (created_by, status);
    CREATE INDEX idx_schedules_sealed ON schedules ((coalesce(encode(substring(sealed FOR 6), 'hex'), '')));

    CREATE TABLE schedule_runs (
      schedule_id varchar(255) NOT NULL,
      due_at timestamptz(3) NOT NULL,
      created_by varchar(255) NOT NULL,
      ran_at timestamptz(3) NOT NULL,
      message_id varchar(255) NOT NULL,
      PRIMARY KEY (schedule_id, due_at)
    );
    CREATE INDEX idx_schedule_runs_maker ON schedule_runs (created_by, ran_at);

    -- The zones that people have told the bot.
    CREATE TABLE timezones (
      id bigserial NOT NULL,
      instance_id varchar(255) PRIMARY KEY,
      timezone text NOT NULL
    );
  `);
}
