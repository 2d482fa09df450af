import type { Knex } from 'knex';

/** A task may belong to another Commons, and its steps may go to that one's agents. */
export async function up(db: Knex): Promise<void> {
  await db.raw(`
    ALTER TABLE tasks ADD owner_id varchar(255), ADD version bigint NOT NULL DEFAULT 0;

    ALTER TABLE task_steps
      ADD given_by varchar(255),
      ADD offer_id varchar(255),
      ADD offered_to text[] NOT NULL DEFAULT '{}',
      ADD refused_by text[] NOT NULL DEFAULT '{}',
      ADD confirmed boolean NOT NULL DEFAULT true,
      ADD told_until timestamptz(3),
      ADD not_before timestamptz(3);
    UPDATE task_steps SET offer_id = left(md5(random()::text), 12) WHERE status IN ('open', 'claimed');

    CREATE INDEX idx_task_copies_source ON task_copies (source_id);
  `);
}
