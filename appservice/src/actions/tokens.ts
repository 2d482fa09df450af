import { createHmac, hash, randomBytes, timingSafeEqual } from 'node:crypto';
import { CommonsError } from '../domain/errors.ts';
import { type InstanceId, SYSTEM } from '../domain/ids.ts';
import type { Tx } from '../ledger/tx.ts';
import { insertToken, ownerOfToken } from '../store/tokens.ts';
import { actingFor } from './access.ts';
import { type Call, type Context, perform } from './call.ts';

export const isSecret = (given: string, secret: string): boolean =>
  timingSafeEqual(hash('sha256', given, 'buffer'), hash('sha256', secret, 'buffer'));

export async function authenticate({ config, db }: Context, token: string | null): Promise<InstanceId> {
  if (!token) throw new CommonsError('unauthorized', 'Send your token as `Authorization: Bearer <token>`.');
  if (isSecret(token, config.api.admin_token)) return SYSTEM;
  const owner = await ownerOfToken(db, hash('sha256', token));
  if (owner === null)
    throw new CommonsError('unauthorized', 'That token is not valid. The admin can issue another.');
  return owner;
}

/** A token comes from a salt and its issuer's own secret. So a repeat gives it again, though it is not stored. */
export const tokenFrom = (call: Call, salt: string): string =>
  `cc_${createHmac('sha256', call.bearer).update(salt).digest('base64url')}`;

/** Returns the new token's salt. */
export async function mintToken(call: Call, tx: Tx, owner: InstanceId): Promise<string> {
  const salt = randomBytes(32).toString('base64url');
  await insertToken(tx.db, hash('sha256', tokenFrom(call, salt)), owner);
  return salt;
}

export async function issueToken(
  call: Call,
  id: string,
): Promise<{ instance_id: InstanceId; token: string }> {
  const { instance_id } = await actingFor(call, id);
  const { salt } = await perform(call, async (tx) => ({ salt: await mintToken(call, tx, instance_id) }));
  return { instance_id, token: tokenFrom(call, salt) };
}
