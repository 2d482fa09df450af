import type { InstanceId } from '../domain/ids.ts';
import type { Db } from './database.ts';
import { keyringOf, seal } from './sealing.ts';

interface Answered {
  instance_id: InstanceId;
  key: string;
  request_hash: string;
  answer: object;
}

const table = (db: Db) => db<Answered>('idempotency_keys');

export async function findAnswer(db: Db, id: InstanceId, key: string): Promise<Answered | null> {
  return (
    (await table(db).where('instance_id', id).whereIn('key', keyringOf(db).digests(key)).first()) ?? null
  );
}

export async function saveAnswer(db: Db, answered: Answered): Promise<void> {
  await table(db).insert(seal(db, 'idempotency_keys', answered));
}

/** The answers from which a secret can be made again. */
export async function forgetSalts(db: Db, id: InstanceId): Promise<void> {
  await table(db).where('instance_id', id).whereRaw("answer ->> 'salt' IS NOT NULL").delete();
}

export async function pruneAnswers(db: Db, before: Date): Promise<void> {
  await table(db).where('created_at', '<', before).delete();
}
