import type { InstanceId } from '../domain/ids.ts';
import type { Db } from './database.ts';
import { seal } from './sealing.ts';
import { cached, columnsOf, prepared, preparedRow, updateCache, write } from './statements.ts';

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

/** Those of the keys that have an answer. */
export async function answeredAmong(db: Db, id: InstanceId, keys: readonly string[]): Promise<Set<string>> {
  const found = await prepared<Pick<Answered, 'key'>>(
    db,
    'SELECT key, request_hash, sealed FROM idempotency_keys WHERE instance_id = $1 AND key = ANY ($2)',
    [id, keys.flatMap((key) => db.keyring.digests(key))],
  );
  return new Set(found.map(({ key }) => key));
}

export const hasAnswerToAny = async (db: Db, id: InstanceId, keys: readonly string[]): Promise<boolean> =>
  (await answeredAmong(db, id, keys)).size > 0;

export async function saveAnswer(db: Db, answered: Answered): Promise<void> {
  const { columns, places, values } = columnsOf(seal(db, 'idempotency_keys', answered));
  updateCache(db, memoryKey(answered.instance_id, answered.key), null);
  await write(db, `INSERT INTO idempotency_keys (${columns}) VALUES (${places})`, values);
}

/** Saves one answer for several requests, each of whose keys is also its hash. */
export async function saveAnswerToAll(db: Db, id: InstanceId, keys: string[], answer: object): Promise<void> {
  const all = keys.map((key) => seal(db, 'idempotency_keys', { key, request_hash: key }));
  for (const key of keys) updateCache(db, memoryKey(id, key), null);
  await write(
    db,
    `INSERT INTO idempotency_keys (instance_id, answer, key, request_hash, sealed)
     SELECT $1, $2, * FROM unnest($3::text[], $4::text[], $5::bytea[])`,
    [
      id,
      answer,
      ...(['key', 'request_hash', 'sealed'] as const).map((column) => all.map((row) => row[column])),
    ],
  );
}

/** The answers from which a secret can be made again. */
export async function forgetSalts(db: Db, id: InstanceId): Promise<void> {
  await table(db).where('instance_id', id).whereRaw("answer ->> 'salt' IS NOT NULL").delete();
}

export async function pruneAnswers(db: Db, before: Date): Promise<void> {
  await table(db).where('created_at', '<', before).delete();
}
