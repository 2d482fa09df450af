// Carries schedules, and people's time zones. Those of a person with no account here stay behind.
import { chooseTimezone, insertSchedule } from '../../features/schedules/store.ts';
import { ensureInstance } from '../../ledger/lookups.ts';
import type { Tx } from '../../ledger/tx.ts';
import type { IdMap } from './id-map.ts';
import type { RecordOf } from './records.ts';

export async function carrySchedule(tx: Tx, idMap: IdMap, old: RecordOf<'schedule'>): Promise<void> {
  const { type: _, ...schedule } = old;
  const created_by = idMap.successor(old.created_by);
  if (created_by === null) return;
  await ensureInstance(tx, created_by);
  await insertSchedule(tx.db, { ...schedule, created_by, mentions: idMap.successors(old.mentions) });
}

export async function carryTimezone(tx: Tx, idMap: IdMap, old: RecordOf<'instance'>): Promise<void> {
  const id = idMap.successor(old.instance_id);
  if (id !== null && old.timezone !== null) await chooseTimezone(tx.db, id, old.timezone);
}
