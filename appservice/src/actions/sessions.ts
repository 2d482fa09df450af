// People trade their Matrix identity for an API token.
import { hash } from 'node:crypto';
import { assertAllowed } from '../domain/allowed-people.ts';
import { counted } from '../domain/counted.ts';
import { CommonsError } from '../domain/errors.ts';
import { type InstanceId, isVirtual } from '../domain/ids.ts';
import { ensureInstance } from '../ledger/lookups.ts';
import type { Tx } from '../ledger/tx.ts';
import type { Db } from '../store/database.ts';
import { getSetting, putSetting } from '../store/settings.ts';
import { deleteToken } from '../store/tokens.ts';
import { type Call, type Context, perform, performed } from './call.ts';
import { mintToken, tokenFrom } from './tokens.ts';

export const refuseSignInsUntil = (tx: Tx, id: InstanceId, time: number): Promise<void> =>
  putSetting(tx.db, `signs_in_from ${id}`, String(time));

async function assertMaySignIn(db: Db, id: InstanceId, at: number): Promise<void> {
  const wait = Number(await getSetting(db, `signs_in_from ${id}`)) - at;
  if (wait <= 0) return;
  throw new CommonsError(
    'forbidden',
    'Your password has been reset, and a sign-in from before that cannot yet be told from a new one. ' +
      `Try again in ${counted(Math.ceil(wait / 60_000), 'minute')}. Your Matrix client works meanwhile.`,
  );
}

/** The person whom a Matrix OpenID token stands for. */
export async function identify(context: Context, openIdToken: string | null): Promise<InstanceId> {
  const { names } = context;
  if (!openIdToken) {
    throw new CommonsError(
      'unauthorized',
      'Send the `access_token` of a Matrix OpenID token as `Authorization: Bearer <access_token>`.',
    );
  }
  const askedAt = Date.now();
  const owner = await context.ownerOfOpenId(openIdToken);
  if (owner === null || names.isForeign(names.instanceId(owner))) {
    throw new CommonsError(
      'unauthorized',
      `That is no current OpenID token of ${names.server}. Only accounts on ${names.server} can sign in.`,
    );
  }
  const id = names.instanceId(owner);
  if (isVirtual(id)) {
    throw new CommonsError('forbidden', `${owner} is a virtual user. An agent's token comes from the admin.`);
  }
  assertAllowed(context, id);
  await assertMaySignIn(context.db, id, askedAt);
  return id;
}

export async function signIn(call: Call) {
  const { salt, expires_at } = await perform(call, async (tx) => {
    await ensureInstance(tx, call.by);
    const expiry = new Date(tx.now.getTime() + call.config.people.token_hours * 3_600_000);
    return { salt: await mintToken(call, tx, call.by), expires_at: expiry.toISOString() };
  });
  return { instance_id: call.by, token: tokenFrom(call, salt), expires_at };
}

export function signOut(call: Call) {
  if (isVirtual(call.by)) throw new CommonsError('forbidden', "Only a person's token can be signed out.");
  return performed(call, async (tx) => {
    await deleteToken(tx.db, hash('sha256', call.bearer));
    tx.hasRevoked = true;
  });
}
