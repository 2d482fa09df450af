import type { InstanceId } from '../domain/ids.ts';
import type { ConsciousnessState } from '../domain/schemas/metadata.ts';
import type { ListStates } from '../domain/schemas/requests.ts';
import type { Db } from './database.ts';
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
