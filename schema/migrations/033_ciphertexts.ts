import type { Knex } from 'knex';

/** Which event each ciphertext came in, so that a copy is known for one. A room key gets an age, so that it can be pruned. */
export async function up(db: Knex): Promise<void> {
  await db.raw(`
    CREATE TABLE ciphertexts (
      room_id varchar(255) NOT NULL,
      signature text NOT NULL,
      event_id varchar(255) NOT NULL,
      PRIMARY KEY (room_id, signature)
    );

    ALTER TABLE room_keys ADD created_at timestamptz(3) NOT NULL DEFAULT now();
  `);
}
