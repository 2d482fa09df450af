import type { Knex } from 'knex';

/** An answer of the bot's records which messages it quotes, so that it can be redacted with any of them. */
export async function up(db: Knex): Promise<void> {
  await db.raw(`
    ALTER TABLE matrix_events ADD quotes text[];
    CREATE INDEX idx_matrix_events_quotes ON matrix_events USING gin (quotes) WHERE quotes IS NOT NULL;
  `);
}
