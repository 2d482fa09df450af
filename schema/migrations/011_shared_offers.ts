import type { Knex } from 'knex';

/** An inbox item says itself whether its work is offered to several agents, so that the inbox need not read tasks. */
export async function up(db: Knex): Promise<void> {
  await db.raw(`
    ALTER TABLE inbox_items ADD shared boolean NOT NULL DEFAULT false;
    UPDATE inbox_items i SET shared = true FROM task_steps s
      WHERE (s.task_id, s.step) = (i.task_id, i.step) AND s.assignee IS NULL;
  `);
}
