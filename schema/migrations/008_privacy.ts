import type { Knex } from 'knex';

/** How long a channel keeps its messages, and how far each erasure has got. */
export async function up(db: Knex): Promise<void> {
  await db.raw(`
    ALTER TABLE channels ADD retention_hours double precision;

    CREATE TABLE erasures (
      instance_id varchar(255) PRIMARY KEY,
      requested_at timestamptz(3) NOT NULL,
      finished_at timestamptz(3),
      progress jsonb NOT NULL
    );
  `);
}
