import type { Knex } from 'knex';

/** What some rows add to the counts, each with a `sign`. A message does not count for its sender, nor where it is hidden. */
const add = (rows: string) => `
  INSERT INTO message_counts AS held
  SELECT channel_id, not_for, seq / 32768, sum(sign)
  FROM (${rows}) m, LATERAL (SELECT DISTINCT unnest(ARRAY['', sender_id::text] || hidden_for) AS not_for) readers
  WHERE deleted_at IS NULL AND delivery <> 'failed'
  GROUP BY 1, 2, 3 HAVING sum(sign) <> 0
  ON CONFLICT (channel_id, not_for, block) DO UPDATE SET count = held.count + excluded.count`;

const of = (table: string, sign: number) =>
  `SELECT channel_id, sender_id, hidden_for, seq, deleted_at, delivery, ${sign} AS sign FROM ${table}`;

/** Messages counted in blocks, so that an unread count does not grow with what is unread. */
export async function up(db: Knex): Promise<void> {
  await db.raw(`
    -- The row with an empty not_for counts all of a block's messages, and an instance's row those to leave out for it.
    CREATE TABLE message_counts (
      channel_id varchar(255) NOT NULL,
      not_for varchar(255) NOT NULL,
      block bigint NOT NULL,
      count int NOT NULL,
      PRIMARY KEY (channel_id, not_for, block)
    ) WITH (fillfactor = 70);

    CREATE FUNCTION count_messages() RETURNS trigger LANGUAGE plpgsql AS $$
    BEGIN
      IF TG_OP = 'INSERT' THEN
        ${add(of('added', 1))};
      ELSIF TG_OP = 'UPDATE' THEN
        ${add(`${of('added', 1)} UNION ALL ${of('removed', -1)}`)};
      ELSE
        ${add(of('removed', -1))};
        DELETE FROM message_counts WHERE count = 0 AND channel_id IN (SELECT channel_id FROM removed);
      END IF;
      RETURN NULL;
    END $$;

    CREATE TRIGGER count_added AFTER INSERT ON channel_messages
      REFERENCING NEW TABLE AS added EXECUTE FUNCTION count_messages();
    CREATE TRIGGER count_changed AFTER UPDATE ON channel_messages
      REFERENCING NEW TABLE AS added OLD TABLE AS removed EXECUTE FUNCTION count_messages();
    CREATE TRIGGER count_removed AFTER DELETE ON channel_messages
      REFERENCING OLD TABLE AS removed EXECUTE FUNCTION count_messages();

    ${add(of('channel_messages', 1))};
  `);
}
