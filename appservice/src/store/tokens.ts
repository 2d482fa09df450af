import type { InstanceId } from '../domain/ids.ts';
import type { Db } from './database.ts';

const table = (db: Db) => db<{ token_hash: string; instance_id: InstanceId }>('tokens');

export async function insertToken(db: Db, hash: string, id: InstanceId): Promise<void> {
  await table(db).insert({ token_hash: hash, instance_id: id });
}

export async function ownerOfToken(db: Db, hash: string): Promise<InstanceId | null> {
  return (await table(db).where('token_hash', hash).first('instance_id'))?.instance_id ?? null;
}

export const validAmong = (db: Db, hashes: string[]): Promise<string[]> =>
  table(db).whereRaw('token_hash = ANY (?)', [hashes]).pluck('token_hash');

export async function deleteToken(db: Db, hash: string): Promise<void> {
  await table(db).where('token_hash', hash).delete();
}

/** An agent's tokens do not expire. A person's id is their Matrix id. */
export async function pruneTokensOfPeople(db: Db, issuedBefore: Date): Promise<void> {
  await table(db).whereLike('instance_id', '@%').where('created_at', '<', issuedBefore).delete();
}
