// The admin's dealings with people's accounts on the homeserver.
import { createHmac } from 'node:crypto';
import { assertAllowed } from '../domain/allowed-people.ts';
import { CommonsError, notFound } from '../domain/errors.ts';
import { DEFAULT_CHANNELS, isVirtual, type MatrixId } from '../domain/ids.ts';
import { presentInstance } from '../domain/present.ts';
import type { ListPeople } from '../domain/schemas/administration.ts';
import { lockOut, readmit, revokeTokens } from '../ledger/departure.ts';
import { ensureInstance, operatorOf } from '../ledger/lookups.ts';
import { isRemoved, listAccounts } from '../store/instances.ts';
import { seedIsPending } from '../store/outbox.ts';
import { type Call, perform, SUCCESS } from './call.ts';
import { refuseSignInsUntil } from './sessions.ts';
import { newSalt } from './tokens.ts';

/** Synapse fixes it, and does not say when a token was issued. */
const OPENID_LIFETIME_MS = 3_600_000;

/** Derived as a token is, so a repeated request gets the same password. It is short enough to type on a phone. */
const passwordFrom = (call: Call, salt: string): string =>
  createHmac('sha256', call.bearer).update(`password ${salt}`).digest('hex').slice(0, 24);

/** Finds an account by its Matrix id or its localpart. */
async function accountOf({ names, accounts }: Call, given: string) {
  const user_id: MatrixId = given.startsWith('@') ? given : `@${given}:${names.server}`;
  const id = names.instanceId(user_id);
  if (!names.isForeign(id) && (isVirtual(id) || user_id.startsWith(`@${names.prefix}_`))) {
    throw new CommonsError(
      'invalid_request',
      `${names.prefix} and names that start with ${names.prefix}_ belong to agents. Choose another.`,
    );
  }
  if (names.isForeign(id))
    throw new CommonsError('invalid_request', `Only accounts on ${names.server} can be managed here.`);
  const state = await accounts.stateOf(user_id);
  // The admin token of the Commons must not become a way to the homeserver's.
  if (state === 'admin')
    throw new CommonsError(
      'forbidden',
      `${user_id} is an admin of the homeserver. Manage that account there.`,
    );
  return { user_id, id, state };
}

export async function listPeople(call: Call, request: ListPeople) {
  const { items, pagination } = await listAccounts(call.db, call.names.server, request);
  const operator = await operatorOf(call);
  const people = items.map((one) => ({
    ...presentInstance(one, call.names),
    is_operator: one.instance_id === operator,
  }));
  return { people, pagination };
}

/** Matrix never frees a name, so whoever gets a removed account gets its past too. That has to be asked for. */
export async function addPerson(call: Call, { name, reopen }: { name: string; reopen: boolean }) {
  const { names, accounts } = call;
  const { user_id, id, state } = await accountOf(call, name);
  assertAllowed(call, id);
  if (await seedIsPending(call.db))
    throw new CommonsError('unavailable', 'The default rooms are not ready. Try again shortly.', 1);
  const wasRemoved = state === 'closed' || (await isRemoved(call.db, id));
  const { salt } = await perform(call, async (tx) => {
    if (state === 'active' && !wasRemoved) {
      const remedy = reopen
        ? 'It is open, and `commons user reset-password` gives it a new password.'
        : 'Choose another name.';
      throw new CommonsError('conflict', `${user_id} already exists. ${remedy}`);
    }
    if (reopen && !wasRemoved) throw notFound('removed account', user_id);
    if (wasRemoved && !reopen) {
      throw new CommonsError(
        'conflict',
        `${user_id} was removed, and its messages and direct chats still belong to it. For someone else, choose ` +
          'another name. To give it back to the same person, add --reopen, or "reopen": true in the API.',
      );
    }
    if (reopen) {
      await ensureInstance(tx, id);
      await readmit(tx, id);
    }
    return { user_id, salt: newSalt() };
  });
  const password = passwordFrom(call, salt);
  if (state !== 'active' || wasRemoved) await accounts.open(user_id, password);
  for (const alias of [names.spaceAlias, ...DEFAULT_CHANNELS.map((one) => names.roomAlias(one))])
    await accounts.join(user_id, alias);
  return { user_id, password };
}

/** The homeserver takes them out of their rooms, and tells us as of any other leaving. */
export async function removePerson(call: Call, given: string) {
  const { user_id, id, state } = await accountOf(call, given);
  if (state === null) throw notFound('account', user_id);
  const answer = await perform(call, async (tx) => {
    if ((await operatorOf(tx)) === id) {
      throw new CommonsError(
        'conflict',
        `${user_id} is the operator. First name another as people.operator in the config.`,
      );
    }
    await ensureInstance(tx, id);
    await lockOut(tx, id);
    // What is said about their work must not let a full outbox refuse the removal.
    tx.requester = null;
    return { ...SUCCESS, waiting: (await tx.callHooks('personRemoved', id)).flat() };
  });
  if (state === 'active') await call.accounts.close(user_id);
  await call.accounts.endOpenIdTokens(user_id);
  return answer;
}

/** Signs them out everywhere, since a password is mostly reset because someone else may have it. */
export async function resetPassword(call: Call, given: string) {
  const { user_id, id, state } = await accountOf(call, given);
  if (state !== 'active') throw notFound('account', user_id);
  const { salt } = await perform(call, async (tx) => {
    await revokeTokens(tx, id);
    return { user_id, salt: newSalt() };
  });
  const password = passwordFrom(call, salt);
  await call.accounts.open(user_id, password);
  const hasEnded = await call.accounts.endOpenIdTokens(user_id);
  await call.ledger.write(async (tx) => {
    // Someone may have signed in while the old password still worked.
    await revokeTokens(tx, id);
    await refuseSignInsUntil(tx, id, tx.now.getTime() + (hasEnded ? 0 : OPENID_LIFETIME_MS));
  });
  return { user_id, password };
}
