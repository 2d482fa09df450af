import type { Knex } from 'knex';

/**
 * Three things are remembered so that they are not repeated or undone: a command that has changed something, the
 * operator's word on whether an account is a bot, and whom an approval has told that their answer does not count.
 */
export async function up(db: Knex): Promise<void> {
  await db.raw(`
    CREATE TABLE commands_carried_out (
      message_id varchar(255) PRIMARY KEY REFERENCES channel_messages (message_id) ON DELETE CASCADE
    );
    ALTER TABLE instance_presence ADD type_is_marked boolean NOT NULL DEFAULT false;
    ALTER TABLE approvals ADD told text[] NOT NULL DEFAULT '{}';
  `);
}
