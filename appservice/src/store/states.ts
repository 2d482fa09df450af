import { type InstanceId, type MessageId, SYSTEM } from '../domain/ids.ts';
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
  message_id?: MessageId | null;
}

const table = (db: Db) => db.table<StateRow>('consciousness_states');

export async function insertState(db: Db, row: Omit<StateRow, 'id'>): Promise<void> {
  await table(db).insert(row);
}

/** For states that a rebuild or an import has stored without their messages. */
export const linkStatesToMessages = (db: Db): Promise<unknown> => rows(db, 'CALL link_states_to_messages()');

export function listStates(db: Db, id: InstanceId, request: ListStates): Promise<Paged<StateRow>> {
  let query = table(db).where('instance_id', id);
  if (request.before) query = query.where('recorded_at', '<', request.before);
  if (request.after) query = query.where('recorded_at', '>', request.after);
  if (request.marker) query = query.whereRaw('state @> ?', [JSON.stringify({ markers: [request.marker] })]);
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
  /** These two describe the instance's whole series. */
  reports: number;
  is_cut: boolean;
}

/** The messages `m` in which the instance `i` reports a state in public. This is `isSaidInPublic` in SQL. */
const REPORTING = `channel_messages m JOIN channels c USING (channel_id)
  WHERE m.sender_id = i.instance_id AND jsonb_typeof(m.metadata -> 'consciousness_state') = 'object'
    AND m.deleted_at IS NULL AND m.delivery <> 'failed'
    AND c.is_public AND (c.room_is_ours OR c.peer_owned OR m.world_readable)`;

/**
 * The newest reports of the instance `i`, and one more. Messages are read as they stand, so a repeat counts, and a
 * correction or a deletion shows. The table of states adds what came in no message of its own: a heartbeat's phase,
 * or a transition that the bot has announced for it.
 */
const REPORTS = `
  (SELECT m.created_at AS recorded_at, m.id, m.metadata -> 'consciousness_state' AS state
   FROM ${REPORTING} AND m.created_at > :since ORDER BY m.created_at DESC LIMIT :reports + 1)
  UNION ALL
  (SELECT recorded_at, 0, state FROM consciousness_states s
   WHERE s.instance_id = i.instance_id AND recorded_at > :since AND (s.message_id IS NULL OR (
     SELECT m.sender_id = :bot AND m.deleted_at IS NULL FROM channel_messages m WHERE m.message_id = s.message_id))
   ORDER BY s.id DESC LIMIT :reports + 1)`;

/** Of the instances that reported last. Only what was reported in public is read, so anyone may have it. */
export const statePoints = (db: Db, since: Date): Promise<Point[]> =>
  rows<Point>(
    db,
    `SELECT i.instance_id, recorded_at, phase, uncertainty, reports, is_cut
     FROM (
       SELECT instance_id FROM instance_presence i WHERE instance_id <> :bot
       ORDER BY greatest(
         (SELECT m.created_at FROM ${REPORTING} ORDER BY m.created_at DESC LIMIT 1),
         (SELECT recorded_at FROM consciousness_states WHERE instance_id = i.instance_id ORDER BY id DESC LIMIT 1)
       ) DESC NULLS LAST
       LIMIT :instances) i
     CROSS JOIN LATERAL (
       WITH newest AS (
         SELECT recorded_at, id, nullif(state -> 'phase', 'null') AS phase,
           nullif(state -> 'uncertainty_level', 'null') AS uncertainty, count(*) OVER () > :reports AS is_cut
         FROM (${REPORTS}) reported ORDER BY recorded_at DESC, id DESC LIMIT :reports
       ), placed AS (
         SELECT *, count(*) OVER () AS reports, row_number() OVER in_order AS place,
           ntile(:stretches) OVER in_order AS stretch,
           phase <> lag(phase) OVER (PARTITION BY phase IS NULL ORDER BY recorded_at, id) AS changes_phase,
           row_number() OVER (PARTITION BY phase IS NULL ORDER BY recorded_at, id) = 1 AS is_first
         FROM newest WINDOW in_order AS (ORDER BY recorded_at, id))
       SELECT *, 1 IN (
         row_number() OVER (PARTITION BY stretch ORDER BY uncertainty NULLS LAST, place),
         row_number() OVER (PARTITION BY stretch ORDER BY uncertainty DESC NULLS LAST, place)) AS is_extreme
       FROM placed) s
     WHERE reports <= :points OR is_first OR place = reports OR changes_phase OR is_extreme
     ORDER BY i.instance_id, place`,
    {
      instances: TREND_LIMITS.instances,
      reports: TREND_LIMITS.reports,
      points: TREND_LIMITS.points,
      // Each stretch gives two points, which leaves room for the first and the last.
      stretches: TREND_LIMITS.points / 2 - 2,
      bot: SYSTEM,
      since,
    },
  );
