import { z } from 'zod';
import type { Config } from '../config/schema.ts';
import { CommonsError } from '../domain/errors.ts';
import { MATRIX_ID, type MatrixId } from '../domain/ids.ts';

const PATIENCE_MS = 10_000;
const userInfo = z.object({ sub: z.string().regex(MATRIX_ID) });

/** Whose OpenID token it is, or null if nobody's. Only our own homeserver is asked, so a caller picks no address. */
export async function ownerOfOpenId({ homeserver }: Config, token: string): Promise<MatrixId | null> {
  const query = new URLSearchParams({ access_token: token });
  const response = await fetch(`${homeserver.url}/_matrix/federation/v1/openid/userinfo?${String(query)}`, {
    redirect: 'error',
    signal: AbortSignal.timeout(PATIENCE_MS),
  }).catch(() => null);
  const owner = userInfo.safeParse(await response?.json().catch(() => null)).data?.sub;
  if (response?.ok && owner !== undefined) return owner;
  if (response?.status === 401) return null;
  if (response?.status === 404) {
    throw new CommonsError(
      'unavailable',
      'The homeserver does not verify OpenID tokens. Its admin must add `openid` to the resources of the listener at homeserver.url.',
    );
  }
  throw new CommonsError('unavailable', 'The homeserver cannot confirm who you are. Try again shortly.', 5);
}
