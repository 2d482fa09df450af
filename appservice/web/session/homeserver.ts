// The page's calls to the homeserver. The password goes there and nowhere else.
// matrix-js-sdk is several times the size of the dashboard, so this module is only ever imported dynamically.
import {
  createClient,
  Direction,
  EventType,
  HTTPError,
  type MatrixClient,
  MatrixError,
  MsgType,
  RelationType,
} from 'matrix-js-sdk';
import { HOMESERVER, type Matrix, type OpenIdToken, SERVER } from './session.ts';

export interface Login {
  user_id: string;
  access_token: string;
}

const TIMEOUT_MS = 20_000;
const RECENT_EVENTS = 50;

const EXPLANATIONS: Record<string, string> = {
  M_LIMIT_EXCEEDED: 'The homeserver has had too many tries. Wait a little, and try again.',
  M_UNKNOWN_TOKEN: 'Your login at the homeserver has ended. Sign out under Account, and sign in again.',
};

/** The client never syncs, since the dashboard reads everything from the Commons. */
const clientFor = (login?: Login): MatrixClient =>
  createClient({
    baseUrl: HOMESERVER,
    userId: login?.user_id,
    accessToken: login?.access_token,
    localTimeoutMs: TIMEOUT_MS,
  });

function explanationOf(error: unknown): string {
  if (!(error instanceof HTTPError))
    return `The homeserver cannot be reached at ${HOMESERVER}. If that address is wrong, the admin sets homeserver.public_url.`;
  const reason = error instanceof MatrixError && (EXPLANATIONS[error.errcode ?? ''] ?? error.data.error);
  return reason || `The homeserver answered ${String(error.httpStatus)}.`;
}

/** Throws an error of the SDK again, in words for the person. */
function explain(error: unknown): never {
  throw new Error(explanationOf(error), { cause: error });
}

export async function logIn(user: string, password: string): Promise<Login> {
  const server = /^@[^:]+:(.+)$/.exec(user)?.[1] ?? SERVER;
  // This is refused here, so that a password for another server is never sent to this one.
  if (server !== SERVER) throw new Error(`Only accounts on ${SERVER} can sign in here.`);
  const { user_id, access_token } = await clientFor()
    .loginRequest({
      type: 'm.login.password',
      identifier: { type: 'm.id.user', user: user.includes(':') ? user : user.replace(/^@/, '') },
      password,
      initial_device_display_name: 'Commons dashboard',
    })
    .catch(explain);
  return { user_id, access_token };
}

/** A login that has ended already counts as logged out. */
export async function logOut(login: Login): Promise<void> {
  try {
    await clientFor(login).logout();
  } catch (error) {
    if (!(error instanceof MatrixError && error.errcode === 'M_UNKNOWN_TOKEN')) explain(error);
  }
}

export const requestOpenId = (login: Login): Promise<OpenIdToken> =>
  clientFor(login).getOpenIdToken().catch(explain);

export const matrixAs = (login: Login): Required<Matrix> => ({
  react: (roomId, reaction) =>
    clientFor(login)
      .sendEvent(roomId, EventType.Reaction, {
        'm.relates_to': { rel_type: RelationType.Annotation, ...reaction },
      })
      .catch(explain),
  redact: (roomId, eventId) => clientFor(login).redactEvent(roomId, eventId).catch(explain),
  say: (roomId, { msgtype, ...content }, txnId) =>
    clientFor(login)
      .sendEvent(roomId, EventType.RoomMessage, { ...content, msgtype: MsgType.Text }, txnId)
      .catch(explain),
  join: (roomId) => clientFor(login).joinRoom(roomId).catch(explain),
  recent: (roomId) =>
    clientFor(login)
      .createMessagesRequest(roomId, null, RECENT_EVENTS, Direction.Backward)
      .then(({ chunk }) => chunk, explain),
});
