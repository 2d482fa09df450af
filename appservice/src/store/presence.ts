import type { InstanceId } from '../domain/ids.ts';
import type { Instance } from '../domain/model.ts';
import type { Status } from '../domain/vocabulary.ts';
import { type Db, rows } from './database.ts';
import { prepared, updateCache } from './statements.ts';

export interface PresenceChange {
  /** Left out, an offline instance comes online and any other keeps its status. */
  status?: Status | undefined;
  activity?: string | null | undefined;
}

/** Returns the instance if its status or activity is now different, and null otherwise. */
export async function savePresence(db: Db, id: InstanceId, change: PresenceChange): Promise<Instance | null> {
  updateCache(db, `instance ${id}`, null);
  const [row] = await prepared<Instance & { changed: boolean }>(
    db,
    `UPDATE instance_presence i
     SET status = coalesce($1, nullif(old.status, 'offline'), 'online'),
       current_activity = CASE WHEN $2 THEN $3 ELSE old.current_activity END,
       last_heartbeat = now()
     FROM (SELECT * FROM instance_presence WHERE instance_id = $4 FOR NO KEY UPDATE) old
     WHERE i.instance_id = old.instance_id
     RETURNING i.*, (i.status, i.current_activity) IS DISTINCT FROM (old.status, old.current_activity) AS changed`,
    [change.status ?? null, change.activity !== undefined, change.activity ?? null, id],
  );
  return row?.changed ? row : null;
}

/** What a person's homeserver says of them, or whether they hold a socket here, as an open dashboard does. */
export type PersonalPresence = { status: Status; activity: string | null } | { connected: boolean };

/** A person with a socket is online unless their homeserver says more. Returns them if that changes anything. */
export async function savePersonalPresence(
  db: Db,
  id: InstanceId,
  change: PersonalPresence,
): Promise<Instance | null> {
  updateCache(db, `instance ${id}`, null);
  const [said, connected] = 'status' in change ? [change, null] : [null, change.connected];
  const [row] = await prepared<Instance & { changed: boolean }>(
    db,
    `UPDATE instance_presence i
     SET matrix_status = old.said,
       connected_at = CASE WHEN $3::boolean IS NULL THEN old.connected_at WHEN $3 THEN now() END,
       status = CASE WHEN old.said = 'offline' AND coalesce($3, old.connected_at IS NOT NULL) THEN 'online' ELSE old.said END,
       current_activity = CASE WHEN $1::varchar IS NULL THEN old.current_activity ELSE $2 END,
       last_heartbeat = now()
     FROM (SELECT *, coalesce($1::varchar, matrix_status) AS said FROM instance_presence
           WHERE instance_id = $4 FOR NO KEY UPDATE) old
     WHERE i.instance_id = old.instance_id
     RETURNING i.*, (i.status, i.current_activity) IS DISTINCT FROM (old.status, old.current_activity) AS changed`,
    [said?.status ?? null, said?.activity ?? null, connected, id],
  );
  return row?.changed ? row : null;
}

// Both statements skip locked rows. They would otherwise deadlock with a ledger transaction that updates
// several instances, and a row that is skipped is reached on the next round.

export async function touchPresence(
  db: Db,
  ids: readonly InstanceId[],
  olderThanSeconds: number,
): Promise<void> {
  await rows(
    db,
    `UPDATE instance_presence SET last_heartbeat = now(), connected_at = CASE WHEN connected_at IS NOT NULL THEN now() END
     WHERE instance_id IN
       (SELECT instance_id FROM instance_presence
        WHERE instance_id = ANY (?) AND coalesce(connected_at, last_heartbeat) < now() - make_interval(secs => ?)
        FOR NO KEY UPDATE SKIP LOCKED)`,
    [ids, olderThanSeconds],
  );
}

/** A person whose socket went with its process falls back to what their homeserver says. An agent goes offline. */
export const expirePresence = (db: Db, silentSeconds: number): Promise<Instance[]> =>
  rows(
    db,
    `UPDATE instance_presence SET status = matrix_status, connected_at = NULL WHERE instance_id IN
       (SELECT instance_id FROM instance_presence
        WHERE status <> 'offline'
          AND CASE WHEN instance_id LIKE '@%' THEN connected_at ELSE last_heartbeat END < now() - make_interval(secs => ?)
        FOR NO KEY UPDATE SKIP LOCKED)
     RETURNING *`,
    [silentSeconds],
  );

export const presentIds = (db: Db): Promise<InstanceId[]> =>
  db.table<Instance>('instance_presence').whereNot('status', 'offline').pluck('instance_id');
