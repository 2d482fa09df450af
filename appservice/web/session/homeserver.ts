// The few calls that the page makes to the homeserver. The password goes there and nowhere else.
import { HOMESERVER, type OpenIdToken, SERVER } from './session.ts';

export interface Login {
  user_id: string;
  access_token: string;
}

const PATIENCE_MS = 20_000;

const EXPLANATIONS: Record<string, string> = {
  M_LIMIT_EXCEEDED: 'The homeserver has had too many tries. Wait a little, and try again.',
  M_UNKNOWN_TOKEN: 'Your login at the homeserver has ended. Sign out under Account, and sign in again.',
};

async function call<Answer>(method: string, path: string[], body: object, login?: Login): Promise<Answer> {
  const response = await fetch(`${HOMESERVER}/_matrix/client/v3/${path.map(encodeURIComponent).join('/')}`, {
    method,
    headers: login && { authorization: `Bearer ${login.access_token}` },
    body: JSON.stringify(body),
    signal: AbortSignal.timeout(PATIENCE_MS),
  }).catch(() => {
    throw new Error(
      `The homeserver cannot be reached at ${HOMESERVER}. If that address is wrong, the admin sets homeserver.public_url.`,
    );
  });
  if (response.ok) return (await response.json()) as Answer;
  const { errcode = '', error } = (await response.json().catch(() => ({}))) as Record<
    string,
    string | undefined
  >;
  throw new Error(EXPLANATIONS[errcode] ?? error ?? `The homeserver answered ${response.status}.`);
}

export async function logIn(user: string, password: string): Promise<Login> {
  const server = /^@[^:]+:(.+)$/.exec(user)?.[1] ?? SERVER;
  // Refused here, so that a password for another server is never sent to this one.
  if (server !== SERVER) throw new Error(`Only accounts on ${SERVER} can sign in here.`);
  const { user_id, access_token } = await call<Login>('POST', ['login'], {
    type: 'm.login.password',
    identifier: { type: 'm.id.user', user: user.includes(':') ? user : user.replace(/^@/, '') },
    password,
    initial_device_display_name: 'Commons dashboard',
  });
  return { user_id, access_token };
}

export const logOut = (login: Login): Promise<unknown> => call('POST', ['logout'], {}, login);

export const requestOpenId = (login: Login): Promise<OpenIdToken> =>
  call('POST', ['user', login.user_id, 'openid', 'request_token'], {}, login);

export function sendReaction(login: Login, roomId: string, content: object): Promise<unknown> {
  // Not `randomUUID`, which a page served without TLS lacks.
  const txnId = crypto.getRandomValues(new Uint32Array(3)).join('-');
  return call('PUT', ['rooms', roomId, 'send', 'm.reaction', txnId], content, login);
}
