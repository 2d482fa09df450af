// People's accounts on the homeserver: managing them, and checking who has signed in.
import { z } from 'zod';
import type { Accounts } from '../actions/call.ts';
import type { Config } from '../config/schema.ts';
import { restrictsRooms } from '../domain/allowed-people.ts';
import { CommonsError } from '../domain/errors.ts';
import { MATRIX_ID, type MatrixId } from '../domain/ids.ts';
import { deleteOpenIdTokens } from '../store/openid-tokens.ts';
import { admin, adminRequest, joinByInvitation } from './synapse-admin.ts';

const PATIENCE_MS = 20_000;

const flag = z.coerce.boolean();
const account = z.object({ admin: flag, deactivated: flag });

const withoutAdmin = (why: string): CommonsError =>
  new CommonsError(
    'conflict',
    `The Commons cannot manage accounts: ${why}. Set homeserver.admin_token to the token of a Synapse admin, ` +
      "or use the homeserver's own tools.",
  );

/** Uses Synapse's admin API, since Matrix itself has no way to manage someone else's account. */
export function accountsOn(config: Config): Accounts {
  const { homeserver } = config;
  /** Null if there is no such thing. */
  async function call(method: string, endpoint: string, body?: object): Promise<unknown> {
    if (homeserver.admin_token === null) throw withoutAdmin('it has no admin token for the homeserver');
    const options = { body, signal: AbortSignal.timeout(PATIENCE_MS) };
    const { answer, refused } = await adminRequest(homeserver, method, endpoint, options).catch(() => {
      throw new CommonsError('unavailable', 'The homeserver is not answering. Try again shortly.', 2);
    });
    if (!refused) return answer;
    const { status, errcode, detail } = refused;
    if (method === 'GET' && errcode === 'M_NOT_FOUND') return null;
    if (errcode === null || errcode === 'M_UNRECOGNIZED')
      throw withoutAdmin("homeserver.url does not serve Synapse's admin API");
    if (status === 401 || (method === 'GET' && status === 403))
      throw withoutAdmin('the homeserver does not accept its admin token');
    throw new CommonsError('conflict', `The homeserver refused: ${detail}`);
  }

  const user = (id: string) => admin`/v2/users/${id}`;
  return {
    async stateOf(id) {
      const found = account.nullable().parse(await call('GET', user(id)));
      if (!found) return null;
      if (found.admin) return 'admin';
      return found.deactivated ? 'closed' : 'active';
    },
    async open(id, password) {
      await call('PUT', user(id), { password, deactivated: false, logout_devices: true });
    },
    async close(id) {
      await call('POST', admin`/v1/deactivate/${id}`, { erase: false });
    },
    async endOpenIdTokens(id) {
      return homeserver.database_url !== null && deleteOpenIdTokens(homeserver.database_url, id);
    },
    async join(user_id, alias) {
      if (!restrictsRooms(config)) await call('POST', admin`/v1/join/${alias}`, { user_id });
      else if (!(await joinByInvitation(config, user_id, alias)))
        throw new CommonsError('conflict', `The homeserver did not let ${user_id} join ${alias}.`);
    },
  };
}

const OPENID_PATIENCE_MS = 10_000;
const userInfo = z.object({ sub: z.string().regex(MATRIX_ID) });

/** Whose OpenID token it is, or null if nobody's. Only our own homeserver is asked, so a caller picks no address. */
export async function ownerOfOpenId({ homeserver }: Config, token: string): Promise<MatrixId | null> {
  const query = new URLSearchParams({ access_token: token });
  const response = await fetch(`${homeserver.url}/_matrix/federation/v1/openid/userinfo?${String(query)}`, {
    redirect: 'error',
    signal: AbortSignal.timeout(OPENID_PATIENCE_MS),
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
