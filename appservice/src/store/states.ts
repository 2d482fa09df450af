import type { InstanceId } from '../domain/ids.ts';
import type { ConsciousnessState } from '../domain/schemas/metadata.ts';
import type { ListStates } from '../domain/schemas/requests.ts';
import { TREND_LIMITS } from '../domain/schemas/trends.ts';
import { type Db, rows } from './database.ts';
import { bySerial, type Paged, readPage } from './paging.ts';

interface StateRow {
  id: number;
  instance_id: InstanceId;
  state: ConsciousnessState;
  recorded_at: Date;
}

const table = (db: Db) => db.table<StateRow>('consciousness_states');

export async function insertState(db: Db, row: Omit<StateRow, 'id'>): Promise<void> {
  await table(db).insert(row);
}

export function listStates(db: Db, id: InstanceId, request: ListStates): Promise<Paged<StateRow>> {
  let query = table(db).where('instance_id', id);
  if (request.before) query = query.where('recorded_at', '<', request.before);
  if (request.after) query = query.where('recorded_at', '>', request.after);
  return readPage<StateRow>(query, request, bySerial('consciousness_states', 'desc'));
}

export async function lastRecordedAt(db: Db, id: InstanceId): Promise<Date | null> {
  return (
    (await table(db).where('instance_id', id).orderBy('id', 'desc').first('recorded_at'))?.recorded_at ?? null
  );
}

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
