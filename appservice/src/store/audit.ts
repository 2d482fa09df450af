import type { InstanceId } from '../domain/ids.ts';
import type { QueryAudit } from '../domain/schemas/work.ts';
import { type Db, only, rows } from './database.ts';
import { bySerial, type Paged, readPage } from './paging.ts';
import { write } from './statements.ts';

export interface AuditEntry {
  /** `system` is the admin token. */
  actor_id: InstanceId;
  action: string;
  /** Ids only. */
  subject: Record<string, string>;
}

export async function appendAudit(db: Db, entries: readonly AuditEntry[]): Promise<void> {
  if (entries.length === 0) return;
  await write(
    db,
    `INSERT INTO audit_log (actor_id, action, subject)
     SELECT actor_id, action, subject FROM json_populate_recordset(null::audit_log, $1)`,
    [JSON.stringify(entries)],
  );
}

type Recorded = AuditEntry & { id: number; created_at: Date };

export function queryAudit(db: Db, request: QueryAudit): Promise<Paged<Recorded>> {
  const { actor_id, action, channel_id, task_id, before, after } = request;
  let query = db
    .table('audit_log')
    .where({ ...(actor_id && { actor_id }), ...(action && { action }) })
    .whereRaw('subject @> ?', [JSON.stringify({ channel_id, task_id })]);
  if (before) query = query.where('created_at', '<', before);
  if (after) query = query.where('created_at', '>', after);
  return readPage<Recorded>(query, request, bySerial('audit_log', 'desc'));
}

/** Deletes up to `limit` old entries, and returns how many. It looks only at the oldest, since times have no index. */
export const pruneAudit = (db: Db, before: Date, limit: number): Promise<number> =>
  db
    .table('audit_log')
    .whereIn('id', db.table('audit_log').orderBy('id').limit(limit).select('id'))
    .where('created_at', '<', before)
    .delete();

export const auditBytes = async (db: Db): Promise<number> =>
  only(await rows<{ bytes: number }>(db, "SELECT pg_total_relation_size('audit_log') AS bytes")).bytes;
