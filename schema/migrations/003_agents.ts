import type { Knex } from 'knex';

/** Inboxes, streams, tasks, approvals, and what keeps people in charge. All of it is local. */
export async function up(db: Knex): Promise<void> {
  await db.raw(`
    ALTER TABLE instance_presence ADD inbox_senders text[];
    ALTER TABLE channels ADD loop_limit int, ADD loop_state jsonb;
    ALTER TABLE channel_messages ADD stream varchar(50) CHECK (stream IN ('open', 'complete', 'abandoned'));

    CREATE TABLE open_streams (
      message_id varchar(255) PRIMARY KEY REFERENCES channel_messages (message_id) ON DELETE CASCADE,
      heard_at timestamptz(3) NOT NULL,
      grown boolean NOT NULL DEFAULT false
    );

    CREATE TABLE tasks (
      id serial PRIMARY KEY,
      task_id varchar(255) UNIQUE NOT NULL,
      channel_id varchar(255) UNIQUE NOT NULL REFERENCES channels (channel_id) ON DELETE CASCADE,
      brief_id varchar(255) NOT NULL,
      title varchar(255) NOT NULL,
      agents text[] NOT NULL,
      status varchar(50) NOT NULL CHECK (status IN ('running', 'completed', 'failed', 'cancelled')),
      created_by varchar(255) NOT NULL,
      created_at timestamptz(3) NOT NULL,
      ended_at timestamptz(3)
    );
    CREATE INDEX idx_tasks_unfinished ON tasks (id) WHERE status IN ('running', 'failed');

    CREATE TABLE task_steps (
      task_id varchar(255) NOT NULL REFERENCES tasks (task_id) ON DELETE CASCADE,
      step int NOT NULL,
      title varchar(255) NOT NULL,
      assignee varchar(255),
      after int[] NOT NULL,
      status varchar(50) NOT NULL
        CHECK (status IN ('waiting', 'open', 'claimed', 'completed', 'failed', 'cancelled')),
      claimed_by varchar(255),
      claim_id varchar(255),
      leased_until timestamptz(3),
      attempts int NOT NULL DEFAULT 0,
      result_id varchar(255),
      PRIMARY KEY (task_id, step)
    );
    CREATE INDEX idx_task_steps_lease ON task_steps (leased_until) WHERE status = 'claimed';

    CREATE TABLE approvals (
      id serial PRIMARY KEY,
      approval_id varchar(255) UNIQUE NOT NULL REFERENCES channel_messages (message_id) ON DELETE CASCADE,
      channel_id varchar(255) NOT NULL,
      requested_by varchar(255) NOT NULL,
      approvers text[] NOT NULL,
      status varchar(50) NOT NULL CHECK (status IN ('pending', 'approved', 'refused', 'expired', 'withdrawn')),
      expires_at timestamptz(3) NOT NULL,
      decided_by varchar(255),
      decided_at timestamptz(3)
    );
    CREATE INDEX idx_approvals_pending ON approvals (expires_at) WHERE status = 'pending';

    CREATE TABLE inbox_items (
      id bigserial PRIMARY KEY,
      instance_id varchar(255) NOT NULL REFERENCES instance_presence ON DELETE CASCADE,
      kind varchar(50) NOT NULL CHECK (kind IN ('direct', 'mention', 'reply', 'task', 'decision')),
      channel_id varchar(255) NOT NULL,
      message_id varchar(255) NOT NULL REFERENCES channel_messages (message_id) ON DELETE CASCADE,
      task_id varchar(255),
      step int,
      attempts int NOT NULL DEFAULT 0,
      lease_id varchar(255),
      leased_until timestamptz(3),
      set_aside boolean NOT NULL DEFAULT false,
      created_at timestamptz(3) NOT NULL DEFAULT now()
    );
    CREATE INDEX idx_inbox_items_instance ON inbox_items (instance_id, id);
    CREATE INDEX idx_inbox_items_message ON inbox_items (message_id);
    CREATE INDEX idx_inbox_items_lease ON inbox_items (leased_until) WHERE leased_until IS NOT NULL;
    CREATE INDEX idx_inbox_items_task ON inbox_items (task_id) WHERE task_id IS NOT NULL;

    -- A null channel is everywhere, and a null instance is every agent. Only the loop guard's have an end.
    CREATE TABLE pauses (
      id serial PRIMARY KEY,
      channel_id varchar(255) REFERENCES channels (channel_id) ON DELETE CASCADE,
      instance_id varchar(255) REFERENCES instance_presence ON DELETE CASCADE,
      paused_by varchar(255) NOT NULL,
      reason text,
      created_at timestamptz(3) NOT NULL,
      ends_at timestamptz(3)
    );

    CREATE TABLE pending_commands (
      message_id varchar(255) PRIMARY KEY REFERENCES channel_messages (message_id) ON DELETE CASCADE
    );
  `);
}
