import type { Knex } from 'knex';

/** A channel's room can be end-to-end encrypted. */
export async function up(db: Knex): Promise<void> {
  await db.raw(`
    ALTER TABLE channels ADD encrypted boolean NOT NULL DEFAULT false;

    -- An encrypted room that waits to be left is left without the notice that it cannot be read.
    UPDATE outbox SET errand = errand || '{"why": "upgraded", "explain": false}'
      WHERE errand ->> 'op' = 'leave_room' AND errand ->> 'why' = 'encrypted';
  `);
}
