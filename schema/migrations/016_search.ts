import type { Knex } from 'knex';

const TEXT = (row: string) => `(${row}.content, ${row}.metadata, ${row}.attachment, ${row}.sealed)`;
const SHOWN = (row: string) =>
  `(${row}.deleted_at, ${row}.hidden_for, ${row}.delivery = 'failed', ${row}.stream, ${row}.mentions,
    ${row}.channel_id, ${row}.sender_id, ${row}.created_at)`;

/** The vectors of messages, and a log of changes by which each replica keeps its search index current. */
export async function up(db: Knex): Promise<void> {
  await db.raw(`
    CREATE TABLE message_vectors (
      message bigint PRIMARY KEY REFERENCES channel_messages (id) ON DELETE CASCADE,
      model text NOT NULL,
      -- A byte for each dimension of each passage. It is empty if they are in sealed, as a direct message's are.
      vectors bytea NOT NULL,
      sealed bytea
    );

    CREATE TABLE search_changes (
      message bigint NOT NULL,
      vectors_only boolean NOT NULL DEFAULT false,
      xact xid8 NOT NULL DEFAULT pg_current_xact_id(),
      changed_at timestamptz(3) NOT NULL DEFAULT clock_timestamp()
    );
    CREATE INDEX idx_search_changes_xact ON search_changes (xact);

    CREATE FUNCTION log_messages() RETURNS trigger LANGUAGE plpgsql AS $$
    BEGIN
      INSERT INTO search_changes (message) SELECT id FROM changed;
      RETURN NULL;
    END $$;
    CREATE TRIGGER search_added AFTER INSERT ON channel_messages
      REFERENCING NEW TABLE AS changed EXECUTE FUNCTION log_messages();
    CREATE TRIGGER search_removed AFTER DELETE ON channel_messages
      REFERENCING OLD TABLE AS changed EXECUTE FUNCTION log_messages();

    -- Vectors go in the transaction that changes their text, or the key that it is encrypted with.
    CREATE FUNCTION log_message() RETURNS trigger LANGUAGE plpgsql AS $$
    BEGIN
      IF ${TEXT('OLD')} IS DISTINCT FROM ${TEXT('NEW')} THEN
        DELETE FROM message_vectors WHERE message = NEW.id;
      END IF;
      INSERT INTO search_changes (message) VALUES (NEW.id);
      RETURN NULL;
    END $$;
    -- A stream is indexed again once it is whole, and not for each piece.
    CREATE TRIGGER search_changed AFTER UPDATE ON channel_messages FOR EACH ROW
      WHEN (${SHOWN('OLD')} IS DISTINCT FROM ${SHOWN('NEW')}
        OR (NEW.stream IS DISTINCT FROM 'open' AND ${TEXT('OLD')} IS DISTINCT FROM ${TEXT('NEW')}))
      EXECUTE FUNCTION log_message();

    CREATE INDEX idx_channel_messages_attached ON channel_messages (channel_id) WHERE attachment IS NOT NULL;
  `);
}
