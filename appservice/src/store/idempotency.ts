import type { InstanceId } from '../domain/ids.ts';
import type { Db } from './database.ts';
import { seal } from './sealing.ts';
import { cached, columnsOf, preparedRow, updateCache, write } from './statements.ts';

interface Answered {
  instance_id: InstanceId;
  key: string;
  request_hash: string;
  answer: object;
}

const table = (db: Db) => db.table<Answered>('idempotency_keys');

const memoryKey = (id: InstanceId, key: string) => JSON.stringify(['answer', id, key]);

export const findAnswer = (db: Db, id: InstanceId, key: string): Promise<Answered | null> =>
  cached(db, memoryKey(id, key), () =>
    preparedRow(db, 'SELECT * FROM idempotency_keys WHERE instance_id = $1 AND key = ANY ($2)', [
      id,
      db.keyring.digests(key),
    ]),
  );

export async function hasAnswerToAny(db: Db, id: InstanceId, keys: readonly string[]): Promise<boolean> {
  const digests = keys.flatMap((key) => db.keyring.digests(key));
  return (await table(db).where('instance_id', id).whereIn('key', digests).pluck('instance_id')).length > 0;
}

export async function saveAnswer(db: Db, answered: Answered): Promise<void> {
  const { columns, places, values } = columnsOf(seal(db, 'idempotency_keys', answered));
  updateCache(db, memoryKey(answered.instance_id, answered.key), null);
  await write(db, `INSERT INTO idempotency_keys (${columns}) VALUES (${places})`, values);
}

/** The answers from which a secret can be made again. */
export async function forgetSalts(db: Db, id: InstanceId): Promise<void> {
  await table(db).where('instance_id', id).whereRaw("answer ->> 'salt' IS NOT NULL").delete();
}

export async function pruneAnswers(db: Db, before: Date): Promise<void> {
  await table(db).where('created_at', '<', before).delete();
}
