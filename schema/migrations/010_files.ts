import type { Knex } from 'knex';

/**
 * Which messages name which files. The messages that exist are added at the next start, which has the key to the
 * encrypted ones. Files that wait in the outbox to be deleted move here.
 */
export async function up(db: Knex): Promise<void> {
  await db.raw(`
    CREATE TABLE message_files (
      id bigserial PRIMARY KEY,
      digest text NOT NULL,
      mxc text NOT NULL,
      message_id varchar(255) REFERENCES channel_messages (message_id) ON DELETE SET NULL,
      revision_id bigint REFERENCES message_revisions (id) ON DELETE SET NULL,
      channel_id varchar(255),
      attached_by varchar(255),
      named_at timestamptz(3) NOT NULL,
      unread_event_id varchar(255),
      sealed bytea
    );
    CREATE INDEX idx_message_files_digest ON message_files (digest);
    CREATE INDEX idx_message_files_message ON message_files (message_id);
    CREATE INDEX idx_message_files_revision ON message_files (revision_id);
    CREATE INDEX idx_message_files_released ON message_files (digest)
      WHERE message_id IS NULL AND revision_id IS NULL;
    CREATE INDEX idx_message_files_unread ON message_files (id) WHERE unread_event_id IS NOT NULL;
    CREATE INDEX idx_message_files_sealed
      ON message_files ((coalesce(encode(substring(sealed FOR 6), 'hex'), '')));

    INSERT INTO message_files (digest, mxc, attached_by, named_at)
      SELECT encode(sha256(convert_to(errand ->> 'mxc', 'UTF8')), 'hex'), errand ->> 'mxc', errand ->> 'of',
        to_timestamp((errand ->> 'sentAt')::bigint / 1000.0)
      FROM outbox WHERE errand ->> 'op' = 'delete_file';
    UPDATE outbox SET errand = '{"op": "delete_files"}' WHERE errand ->> 'op' = 'delete_file';
  `);
}
