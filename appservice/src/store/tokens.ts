import type { ChannelId, InstanceId } from '../domain/ids.ts';
import { type Db, rows } from './database.ts';
import { lookUp, prepared, preparedRow } from './statements.ts';

const table = (db: Db) => db.table<{ token_hash: string; instance_id: InstanceId }>('tokens');

export async function insertToken(db: Db, hash: string, id: InstanceId): Promise<void> {
  await table(db).insert({ token_hash: hash, instance_id: id });
}

export async function nameToken(db: Db, hash: string, naming: { name: string; salt: string }): Promise<void> {
  await db.table('tokens').where('token_hash', hash).update(naming);
}

/** The tokens stay valid, but can no longer be made again. */
export async function forgetTokenSalts(db: Db): Promise<void> {
  await db.table('tokens').whereNotNull('name').update({ salt: '' });
}

export const findNamedToken = (db: Db, instance_id: InstanceId, name: string) =>
  db.table('tokens').where({ instance_id, name }).first<{ token_hash: string; salt: string } | undefined>();

/** An audience token has a channel, and belongs to the owner of the token that made it. */
const VALID_TOKENS = `
  SELECT token_hash AS key, instance_id, NULL AS channel_id FROM tokens WHERE token_hash = ANY ($1)
  UNION ALL
  SELECT a.token_hash, t.instance_id, a.channel_id FROM audience_tokens a JOIN tokens t ON t.token_hash = a.parent_hash
  WHERE a.token_hash = ANY ($1) AND a.expires_at > now()`;

interface ValidToken {
  key: string;
  instance_id: InstanceId;
  channel_id: ChannelId | null;
}

export const findToken = async (db: Db, hash: string): Promise<ValidToken | null> =>
  (await lookUp<ValidToken>(db, VALID_TOKENS, hash))[0] ?? null;

export const validAmong = async (db: Db, hashes: string[]): Promise<string[]> =>
  (await prepared<ValidToken>(db, VALID_TOKENS, [hashes])).map(({ key }) => key);

/** Returns when it expires, by the database's clock. Returns null if its parent has been revoked meanwhile. */
export async function insertAudienceToken(
  db: Db,
  token: { hash: string; parentHash: string; channelId: ChannelId; seconds: number },
): Promise<Date | null> {
  const row = await preparedRow<{ expires_at: Date }>(
    db,
    `INSERT INTO audience_tokens
       SELECT $1, token_hash, $3, now() + make_interval(secs => $4) FROM tokens WHERE token_hash = $2 FOR KEY SHARE
     RETURNING expires_at`,
    [token.hash, token.parentHash, token.channelId, token.seconds],
  );
  return row?.expires_at ?? null;
}

export async function pruneAudienceTokens(db: Db): Promise<void> {
  await db.table('audience_tokens').whereRaw('expires_at <= now()').delete();
}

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
