import type { Knex } from 'knex';

export async function up(knex: Knex): Promise<void> {
  await knex.raw(`
    CREATE TABLE set_aside_events (
      id bigserial PRIMARY KEY,
      room_id varchar(255) NOT NULL,
      event_id varchar(255) NOT NULL,
      UNIQUE (room_id, event_id)
    );
  `);
}
