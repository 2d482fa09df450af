import type { Knex } from 'knex';

/** A task knows where it was asked for, and what has been said to it since. Its steps have kinds, files and questions. */
export async function up(db: Knex): Promise<void> {
  await db.raw(`
    ALTER TABLE tasks
      ADD requested_by varchar(255),
      ADD origin_id varchar(255),
      ADD origin_channel_id varchar(255),
      ADD from_direct_chat boolean NOT NULL DEFAULT false,
      ADD void_claims text[] NOT NULL DEFAULT '{}';
    UPDATE tasks SET requested_by = created_by;
    ALTER TABLE tasks ALTER requested_by SET NOT NULL;
    CREATE INDEX idx_tasks_origin ON tasks (origin_channel_id) WHERE origin_channel_id IS NOT NULL;

    ALTER TABLE channels ADD reports_to varchar(255);

    ALTER TABLE task_steps
      ADD kind varchar(50) NOT NULL DEFAULT 'work' CHECK (kind IN ('work', 'clarify', 'plan', 'review')),
      ADD started_at timestamptz(3),
      ADD file_id varchar(255),
      ADD question_id varchar(255),
      ADD hold_up_told boolean NOT NULL DEFAULT true,
      ADD returns int NOT NULL DEFAULT 0;
    -- The steps that exist count as told, so that an upgrade posts nothing in their rooms.
    ALTER TABLE task_steps ALTER hold_up_told SET DEFAULT false;

    CREATE TABLE task_notes (
      id serial PRIMARY KEY,
      task_id varchar(255) NOT NULL REFERENCES tasks (task_id) ON DELETE CASCADE,
      message_id varchar(255) NOT NULL,
      kind varchar(50) NOT NULL CHECK (kind IN ('remark', 'question', 'draft', 'feedback', 'failure')),
      step int,
      created_at timestamptz(3) NOT NULL,
      UNIQUE (task_id, message_id)
    );

    CREATE TABLE task_copies (
      task_id varchar(255) NOT NULL REFERENCES tasks (task_id) ON DELETE CASCADE,
      source_id varchar(255) NOT NULL,
      copy_id varchar(255) NOT NULL,
      PRIMARY KEY (task_id, source_id, copy_id)
    );
  `);
}
