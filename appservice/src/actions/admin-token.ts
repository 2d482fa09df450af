// The config names the first admin token. Rotations are kept in the database, where every replica reads them.
import { hash, randomBytes } from 'node:crypto';
import { z } from 'zod';
import { CommonsError } from '../domain/errors.ts';
import { SYSTEM } from '../domain/ids.ts';
import type { Db } from '../store/database.ts';
import { forgetSalts } from '../store/idempotency.ts';
import { getSetting, putSetting } from '../store/settings.ts';
import { findToken, forgetTokenSalts } from '../store/tokens.ts';
import { type Call, type Context, performed } from './call.ts';

const rotations = z.object({ latest: z.string(), retired: z.array(z.string()) });

/**
 * The hashes of the admin token and of those before it. The config's token holds unless it has been retired,
 * so a config that is not edited revives nothing, and a new value in it is the way back from a lost token.
 */
export async function adminTokens(
  { api }: Context['config'],
  db: Db,
): Promise<{ current: string; retired: string[] }> {
  const configured = hash('sha256', api.admin_token);
  const stored = await getSetting(db, 'admin_tokens');
  if (stored === null) return { current: configured, retired: [] };
  const { latest, retired } = rotations.parse(JSON.parse(stored));
  if (retired.includes(configured) || latest === configured) return { current: latest, retired };
  return { current: configured, retired: [...retired, latest] };
}

export async function rotateAdminToken(call: Call, token = randomBytes(32).toString('hex')) {
  const latest = hash('sha256', token);
  // A stored answer could not give the token again, and the caller's own is no longer valid for a repeat.
  await performed({ ...call, retry: null }, async (tx) => {
    const { current, retired } = await adminTokens(tx.config, tx.db);
    if (hash('sha256', call.bearer) !== current)
      throw new CommonsError('unauthorized', 'The admin token has just been rotated by someone else.');
    if ([current, ...retired].includes(latest) || (await findToken(tx.db, latest)))
      throw new CommonsError('conflict', 'token: it is in use, or has been. Choose a new one.');
    await putSetting(tx.db, 'admin_tokens', JSON.stringify({ latest, retired: [...retired, current] }));
    // With the old token, these would give the tokens and passwords that it issued.
    await forgetSalts(tx.db, SYSTEM);
    await forgetTokenSalts(tx.db);
    tx.hasRevoked = true;
  });
  return { token };
}
