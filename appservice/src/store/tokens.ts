import type { InstanceId } from '../domain/ids.ts';
import { type Db, rows } from './database.ts';
import { lookUp } from './look-up.ts';

const table = (db: Db) => db.table<{ token_hash: string; instance_id: InstanceId }>('tokens');

export async function insertToken(db: Db, hash: string, id: InstanceId): Promise<void> {
  await table(db).insert({ token_hash: hash, instance_id: id });
}

export async function ownerOfToken(db: Db, hash: string): Promise<InstanceId | null> {
  const sql = 'SELECT token_hash AS key, instance_id FROM tokens WHERE token_hash = ANY ($1)';
  return (await lookUp<{ instance_id: InstanceId }>(db, sql, hash))[0]?.instance_id ?? null;
}

export const validAmong = (db: Db, hashes: string[]): Promise<string[]> =>
  table(db).whereRaw('token_hash = ANY (?)', [hashes]).pluck('token_hash');

export async function deleteToken(db: Db, hash: string): Promise<void> {
  await table(db).where('token_hash', hash).delete();
}

/** A token is named by the start of its hash. */
export const TOKEN_ID_LENGTH = 12;

const TOKEN_ID = `left(token_hash, ${TOKEN_ID_LENGTH})`;

export const tokensOf = (db: Db, id: InstanceId): Promise<{ token_id: string; created_at: Date }[]> =>
  rows(db, `SELECT ${TOKEN_ID} AS token_id, created_at FROM tokens WHERE instance_id = ? ORDER BY 2, 1`, [
    id,
  ]);

/** All of them, or the one with that id. Returns how many there were. */
export const deleteTokensOf = (db: Db, id: InstanceId, tokenId?: string): Promise<number> =>
  table(db)
    .where('instance_id', id)
    .whereRaw(`coalesce(${TOKEN_ID} = ?, true)`, [tokenId ?? null])
    .delete();

/** An agent's tokens do not expire. A person's id is their Matrix id. */
export async function pruneTokensOfPeople(db: Db, issuedBefore: Date): Promise<void> {
  await table(db).whereLike('instance_id', '@%').where('created_at', '<', issuedBefore).delete();
}
