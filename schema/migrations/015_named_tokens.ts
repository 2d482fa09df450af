import type { Knex } from 'knex';

export async function up(db: Knex): Promise<void> {
  await db.raw(`
    -- With the admin token, which is not stored, the salt gives a named token again.
    ALTER TABLE tokens ADD COLUMN name text, ADD COLUMN salt text, ADD UNIQUE (instance_id, name);
  `);
}
