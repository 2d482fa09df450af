import type { Knex } from 'knex';

const KEY_ID = "(coalesce(encode(substring(sealed FOR 6), 'hex'), ''))";

/** What is said, proposed and planned in an encrypted channel is encrypted at rest too. */
export async function up(db: Knex): Promise<void> {
  await db.raw(`
    -- It has no search vector although it is no direct message, so all of its channel's members may find it.
    ALTER TABLE channel_messages ADD for_members boolean NOT NULL DEFAULT false;
  `);
  for (const table of ['patterns', 'tasks', 'task_steps']) {
    await db.raw(`
      ALTER TABLE ${table} ADD encrypted boolean NOT NULL DEFAULT false, ADD sealed bytea;
      CREATE INDEX idx_${table}_sealed ON ${table} (${KEY_ID}) WHERE encrypted;
    `);
  }
}
