import type { Knex } from 'knex';

/** A public message that reports the state `s`. The phase may have been carried over from an earlier state. */
const reporting = (sender: string, state: string, when: string) => `(
  SELECT m.message_id FROM channel_messages m JOIN channels c USING (channel_id)
  WHERE ${sender} AND c.is_public AND ${state} IN (s.state, s.state - 'phase') AND ${when} LIMIT 1)`;

const OWN = ['m.sender_id = s.instance_id', "m.metadata -> 'consciousness_state'"] as const;
const DECLARED = [
  "m.sender_id = 'system' AND m.metadata ->> 'instance_id' = s.instance_id",
  "m.metadata #> '{reported,consciousness_state}'",
] as const;

// A message can be dated a few milliseconds ahead. It is earlier if it was streamed, or came through Matrix.
const SOON_AFTER =
  "m.created_at BETWEEN s.recorded_at AND s.recorded_at + interval '1 second' ORDER BY m.created_at";
const BEFORE =
  "m.created_at BETWEEN s.recorded_at - interval '1 hour' AND s.recorded_at ORDER BY m.created_at DESC";

/** A state names the message that reported it. For a state that was stored without that, the procedure finds it. */
export async function up(db: Knex): Promise<void> {
  await db.raw(`
    ALTER TABLE consciousness_states ADD message_id varchar(255);

    CREATE PROCEDURE link_states_to_messages() LANGUAGE plpgsql AS $$
    BEGIN
      WITH candidates AS MATERIALIZED (
        SELECT s.id, coalesce(
          ${reporting(...OWN, SOON_AFTER)},
          ${reporting(...OWN, BEFORE)},
          ${reporting(...DECLARED, SOON_AFTER)},
          ${reporting(...DECLARED, BEFORE)}) AS message_id
        FROM consciousness_states s WHERE s.message_id IS NULL)
      UPDATE consciousness_states s SET message_id = earliest.message_id
      FROM (SELECT message_id, min(id) AS id FROM candidates WHERE message_id IS NOT NULL GROUP BY 1) earliest
      WHERE s.id = earliest.id
        AND NOT EXISTS (SELECT FROM consciousness_states linked WHERE linked.message_id = earliest.message_id);
    END $$;

    CALL link_states_to_messages();
  `);
}
