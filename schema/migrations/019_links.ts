import type { Knex } from 'knex';

/** A link records that its server does not answer, and an ended one which agents it had. */
export async function up(db: Knex): Promise<void> {
  await db.raw(`ALTER TABLE channels ADD link_cut text, ADD unlinked_agents text[]`);
}
