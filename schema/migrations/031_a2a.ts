import type { Knex } from 'knex';

/** The agents that are exposed over A2A, and which direct messages make up each A2A task. */
export async function up(db: Knex): Promise<void> {
  await db.raw(`
    CREATE TABLE a2a_agents (
      id serial UNIQUE,
      instance_id varchar(255) PRIMARY KEY REFERENCES instance_presence ON DELETE CASCADE,
      exposed boolean NOT NULL,
      description text,
      written_by varchar(255),
      written_at timestamptz(3)
    );

    CREATE TABLE a2a_tasks (
      id bigserial UNIQUE,
      task_id varchar(255) PRIMARY KEY REFERENCES channel_messages (message_id) ON DELETE CASCADE,
      channel_id varchar(255) NOT NULL,
      caller_id varchar(255) NOT NULL,
      agent_id varchar(255) NOT NULL,
      context_hash varchar(64) NOT NULL,
      question_id varchar(255) NOT NULL,
      outcome varchar(50) CHECK (outcome IN ('completed', 'input_required', 'failed', 'canceled')),
      updated_at timestamptz(3) NOT NULL
    );
    CREATE INDEX idx_a2a_tasks_caller ON a2a_tasks (caller_id, agent_id, updated_at, id);
    CREATE INDEX idx_a2a_tasks_context ON a2a_tasks (context_hash);
    CREATE INDEX idx_a2a_tasks_channel ON a2a_tasks (channel_id, id);
    CREATE INDEX idx_a2a_tasks_question ON a2a_tasks (question_id);
    CREATE INDEX idx_a2a_tasks_open ON a2a_tasks (channel_id, agent_id, id) WHERE outcome IS NULL;

    CREATE TABLE a2a_messages (
      message_id varchar(255) PRIMARY KEY REFERENCES channel_messages (message_id) ON DELETE CASCADE,
      task_id varchar(255) NOT NULL REFERENCES a2a_tasks (task_id) ON DELETE CASCADE,
      request_hash varchar(64) UNIQUE
    );
    CREATE INDEX idx_a2a_messages_task ON a2a_messages (task_id);
  `);
}
