import type { Knex } from 'knex';

/** A pattern links to its evidence, and members mark it as having helped or misled. */
export async function up(db: Knex): Promise<void> {
  await db.raw(`
    ALTER TABLE patterns
      ADD evidence_ids text[] NOT NULL DEFAULT '{}',
      ADD helped_by text[] NOT NULL DEFAULT '{}',
      ADD misled_by text[] NOT NULL DEFAULT '{}',
      -- Earlier state events name these members, so an erasure must find them after a mark is taken back.
      ADD ever_marked_by text[] NOT NULL DEFAULT '{}';
    CREATE INDEX idx_patterns_evidence ON patterns USING gin (evidence_ids);
    CREATE VIEW pattern_marks AS
      SELECT id, pattern_id, unnest(helped_by) AS instance_id, 'helped' AS mark FROM patterns
      UNION ALL SELECT id, pattern_id, unnest(misled_by), 'misled' FROM patterns;
  `);
}
