import { createHmac, hash, randomBytes, timingSafeEqual } from 'node:crypto';
import { CommonsError, notFound, removed } from '../domain/errors.ts';
import { type InstanceId, SYSTEM } from '../domain/ids.ts';
import { revokeTokens } from '../ledger/departure.ts';
import type { Tx } from '../ledger/tx.ts';
import { isRemoved } from '../store/instances.ts';
import type { Audience } from '../domain/model.ts';
import type { CreateAudienceToken } from '../domain/schemas/work.ts';
import {
  findNamedToken,
  findToken,
  nameToken,
  insertAudienceToken,
  insertToken,
  TOKEN_ID_LENGTH,
  tokensOf,
} from '../store/tokens.ts';
import { actingFor, findInstance, readerOf } from './access.ts';
import { adminTokens } from './admin-token.ts';
import { type Call, type Context, perform } from './call.ts';

export const isSecret = (given: string, secret: string): boolean =>
  timingSafeEqual(hash('sha256', given, 'buffer'), hash('sha256', secret, 'buffer'));

/** Whose a token is. An audience token confines its owner to an audience. */
export interface Identity {
  by: InstanceId;
  audience: Audience | null;
}

/** It lets the refusal of an audience token give the right advice, long after the token's row has gone. */
const AUDIENCE_PREFIX = 'cca_';

const audienceTokenEnded = () =>
  new CommonsError('unauthorized', 'That audience token has expired, or the token that made it was revoked.');

export async function authenticate({ config, db }: Context, token: string | null): Promise<Identity> {
  if (!token) throw new CommonsError('unauthorized', 'Send your token as `Authorization: Bearer <token>`.');
  const hashed = hash('sha256', token);
  const found = await findToken(db, hashed);
  if (found) {
    const { instance_id: by, channel_id: channelId } = found;
    return { by, audience: channelId === null ? null : { agent: by, channelId } };
  }
  const { current, retired } = await adminTokens(config, db);
  if (isSecret(hashed, current)) return { by: SYSTEM, audience: null };
  if (token.startsWith(AUDIENCE_PREFIX)) throw audienceTokenEnded();
  throw new CommonsError(
    'unauthorized',
    retired.includes(hashed)
      ? 'That admin token has been replaced. Use the newer one.'
      : 'That token is not valid. The admin can issue another.',
  );
}

/** A token comes from a salt and its issuer's own secret. So a repeat gives it again, though it is not stored. */
export const tokenFrom = (call: Call, salt: string): string =>
  `cc_${createHmac('sha256', call.bearer).update(salt).digest('base64url')}`;

export const newSalt = (): string => randomBytes(32).toString('base64url');

/** Returns the new token's salt. */
export async function mintToken(call: Call, tx: Tx, owner: InstanceId): Promise<string> {
  // Checked again under the lock, since the instance may have been removed while the request waited.
  if (await isRemoved(tx.db, owner)) throw removed(owner);
  const salt = newSalt();
  await insertToken(tx.db, hash('sha256', tokenFrom(call, salt)), owner);
  return salt;
}

function issued(call: Call, instance_id: InstanceId, salt: string) {
  const token = tokenFrom(call, salt);
  return { instance_id, token, token_id: hash('sha256', token).slice(0, TOKEN_ID_LENGTH) };
}

/** Returns the salt of the token with this name. One that an earlier admin token made is replaced. */
async function namedToken(call: Call, tx: Tx, owner: InstanceId, name: string): Promise<string> {
  const kept = await findNamedToken(tx.db, owner, name);
  if (kept?.token_hash === hash('sha256', tokenFrom(call, kept?.salt ?? ''))) return kept.salt;
  if (kept) await revokeTokens(tx, owner, kept.token_hash.slice(0, TOKEN_ID_LENGTH));
  const salt = await mintToken(call, tx, owner);
  await nameToken(tx.db, hash('sha256', tokenFrom(call, salt)), { name, salt });
  return salt;
}

export async function issueToken(call: Call, id: string, name?: string) {
  const { instance_id } = await actingFor(call, id);
  const { salt } = await perform(call, async (tx) => ({
    salt: await (name === undefined
      ? mintToken(call, tx, instance_id)
      : namedToken(call, tx, instance_id, name)),
  }));
  return issued(call, instance_id, salt);
}

export async function rotateTokens(call: Call, id: string) {
  const { instance_id } = await actingFor(call, id);
  const { salt, revoked } = await perform(call, async (tx) => ({
    revoked: await revokeTokens(tx, instance_id),
    salt: await mintToken(call, tx, instance_id),
  }));
  return { ...issued(call, instance_id, salt), revoked };
}

/** One is made for each answer, so it skips the ledger and the audit log. What is done with it is audited as usual. */
export async function createAudienceToken(call: Call, { channel_id, expires_in }: CreateAudienceToken) {
  await readerOf(call, channel_id);
  const token = AUDIENCE_PREFIX + newSalt();
  const expiry = await insertAudienceToken(call.db, {
    hash: hash('sha256', token),
    parentHash: hash('sha256', call.bearer),
    channelId: channel_id,
    seconds: expires_in,
  });
  if (!expiry) throw audienceTokenEnded();
  return { token, channel_id, expires_at: expiry.toISOString() };
}

export async function listTokens(call: Call, id: string) {
  const tokens = await tokensOf(call.db, (await findInstance(call, id)).instance_id);
  return {
    tokens: tokens.map(({ token_id, created_at }) => ({ token_id, created_at: created_at.toISOString() })),
  };
}

/** All of an instance's tokens, or the one with that id. */
export async function revoke(call: Call, id: string, tokenId?: string) {
  const { instance_id } = await findInstance(call, id);
  return perform(call, async (tx) => {
    const revoked = await revokeTokens(tx, instance_id, tokenId);
    if (tokenId !== undefined && revoked === 0) throw notFound('token', tokenId);
    return { revoked };
  });
}
