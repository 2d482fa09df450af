import type { InstanceId } from '../domain/ids.ts';
import type { Db } from './database.ts';

export interface AuditEntry {
  /** `system` is the admin token. */
  actor_id: InstanceId;
  action: string;
  /** Ids only. */
  subject: Record<string, string>;
}

export async function appendAudit(db: Db, entries: readonly AuditEntry[]): Promise<void> {
  if (entries.length > 0) await db<AuditEntry>('audit_log').insert(entries);
}
