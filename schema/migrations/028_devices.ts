import type { Knex } from 'knex';

const KEY_ID = "(coalesce(encode(substring(sealed FOR 6), 'hex'), ''))";

/** What end-to-end encryption keeps: our users' devices, the keys of rooms, and events that wait for a key. */
export async function up(db: Knex): Promise<void> {
  await db.raw(`
    CREATE TABLE devices (
      instance_id varchar(255) PRIMARY KEY,
      device_id text NOT NULL,
      usable boolean NOT NULL,
      holder uuid NOT NULL,
      version integer NOT NULL,
      sync_token text,
      store text NOT NULL,
      sealed bytea
    );
    CREATE INDEX idx_devices_sealed ON devices (${KEY_ID});

    CREATE TABLE room_keys (
      id bigserial PRIMARY KEY,
      room_id varchar(255) NOT NULL,
      session_id varchar(255) NOT NULL,
      sender varchar(255) NOT NULL,
      first_index bigint NOT NULL,
      session text NOT NULL,
      sealed bytea,
      backup_key_id text NOT NULL DEFAULT '',
      UNIQUE (room_id, session_id, sender)
    );
    CREATE INDEX idx_room_keys_sealed ON room_keys (${KEY_ID});
    CREATE INDEX idx_room_keys_backup ON room_keys (backup_key_id);

    CREATE TABLE parked_events (
      id bigserial PRIMARY KEY,
      room_id varchar(255) NOT NULL,
      event_id varchar(255) NOT NULL,
      session_id varchar(255) NOT NULL,
      event jsonb NOT NULL,
      owes_notice boolean NOT NULL,
      attempts integer NOT NULL,
      due_at timestamptz DEFAULT now(),
      created_at timestamptz(3) NOT NULL DEFAULT now(),
      UNIQUE (room_id, event_id)
    );
    CREATE INDEX idx_parked_events_due ON parked_events (due_at) WHERE due_at IS NOT NULL;
    CREATE INDEX idx_parked_events_session ON parked_events (room_id, session_id);
  `);
}
