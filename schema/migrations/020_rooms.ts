import type { Knex } from 'knex';

/** What a room's history rules, upgrade and nicknames mean for its channel, and where its replies go. */
export async function up(db: Knex): Promise<void> {
  await db.raw(`
    ALTER TABLE channels
      ADD thread_replies boolean NOT NULL DEFAULT false,
      ADD history_visibility varchar(50) NOT NULL DEFAULT 'shared',
      ADD history_since timestamptz(3),
      ADD replacement_room varchar(255);

    ALTER TABLE channel_members ADD nickname varchar(255), ADD member_since timestamptz(3);

    ALTER TABLE channel_messages ADD readers text[], ADD world_readable boolean NOT NULL DEFAULT false;
  `);
}
