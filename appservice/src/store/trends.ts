import type { InstanceId } from '../domain/ids.ts';
import { TREND_LIMITS } from '../domain/schemas/trends.ts';
import { type Db, rows } from './database.ts';

interface Point {
  instance_id: InstanceId;
  recorded_at: Date;
  phase: number | null;
  uncertainty: number | null;
}

/** Of the instances that reported last. States are recorded only from public channels, so anyone may read them. */
export const statePoints = (db: Db, since: Date): Promise<Point[]> =>
  rows<Point>(
    db,
    `SELECT i.instance_id, s.recorded_at, s.state -> 'phase' AS phase, s.state -> 'uncertainty_level' AS uncertainty
     FROM (
       SELECT instance_id FROM instance_presence p
       ORDER BY (SELECT max(id) FROM consciousness_states WHERE instance_id = p.instance_id) DESC NULLS LAST
       LIMIT ?) i
     CROSS JOIN LATERAL (
       SELECT DISTINCT ON (part) * FROM (
         SELECT *, ntile(?) OVER (ORDER BY id) AS part
         FROM (SELECT * FROM consciousness_states WHERE instance_id = i.instance_id ORDER BY id DESC LIMIT ?) newest
         WHERE recorded_at > ?) parts
       ORDER BY part, id DESC) s
     ORDER BY i.instance_id, s.id`,
    [TREND_LIMITS.instances, TREND_LIMITS.points, TREND_LIMITS.reports, since],
  );
