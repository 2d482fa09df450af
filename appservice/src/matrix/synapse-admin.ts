// The one client of Synapse's admin API, and what only that API can take out of the homeserver.
import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import type { Config } from '../config/schema.ts';
import { type EventId, type MatrixId, type RoomId, SYSTEM } from '../domain/ids.ts';
import { Names } from '../domain/names.ts';
import { addressesIn } from './codec/decode-message.ts';
import { type Content, content } from './codec/wire.ts';
import { Refusal, Unreachable } from './faults.ts';
import { path } from './homeserver.ts';

type Server = Config['homeserver'];

const PATIENCE_MS = 60_000;
const POLL_MS = 500;
const PAGE = 1000;
const SESSION_MS = 10 * 60_000;

export const admin = (parts: TemplateStringsArray, ...values: string[]): string =>
  `/_synapse/admin${String.raw(parts, ...values.map(encodeURIComponent))}`;

const refusal = z.object({
  errcode: z.string().nullable().catch(null),
  error: z.string().catch(''),
  retry_after_ms: z.number().optional().catch(undefined),
});

interface Options {
  body?: object;
  /** In place of the admin's. An empty one is for a route that is open to anyone. */
  token?: string | null;
  signal?: AbortSignal;
}

/** It throws if asking again may help. Without a token, the request is refused as Synapse would refuse it. */
export async function adminRequest(
  server: Server,
  method: string,
  endpoint: string,
  { body, token = server.admin_token, signal = AbortSignal.timeout(PATIENCE_MS) }: Options = {},
): Promise<{ answer: unknown; refused: Refusal | null }> {
  if (token === null) return { answer: null, refused: new Refusal(401, 'M_MISSING_TOKEN', 'No admin token') };
  const response = await fetch(server.url + endpoint, {
    method,
    headers: token === '' ? {} : { authorization: `Bearer ${token}` },
    body: JSON.stringify(body),
    redirect: 'error',
    signal,
  }).catch((error: unknown) => {
    throw new Unreachable(error instanceof Error ? (error.cause ?? error) : error);
  });
  const answer: unknown = await response.json().catch(() => null);
  if (response.ok) return { answer, refused: null };
  const { errcode = null, error = '', retry_after_ms } = refusal.safeParse(answer).data ?? {};
  const refused = new Refusal(response.status, errcode, error, retry_after_ms);
  if (response.status === 429 || response.status >= 500) throw refused;
  return { answer: null, refused };
}

/** Null if it is refused. */
async function call(
  server: Server,
  method: string,
  endpoint: string,
  body?: object,
  token?: string | null,
): Promise<unknown> {
  return (await adminRequest(server, method, endpoint, { body, token })).answer;
}

/** The first that takes `before_ts` in a redaction by force. It has every other route that is used here. */
export const OLDEST_SYNAPSE = '1.157.0';

const versioned = z.object({ server_version: z.string() });

/** Synapse tells anyone its version. Null if the homeserver's address does not serve this API. */
export async function synapseVersion(server: Server): Promise<string | null> {
  const answer = await call(server, 'GET', admin`/v1/server_version`, undefined, '');
  // A build from git adds its branch after the number.
  return /^\d+\.\d+\.\d+/.exec(versioned.safeParse(answer).data?.server_version ?? '')?.[0] ?? null;
}

/** Says what is wrong with a version, or gives null. */
export const tooOld = (version: string | null): string | null =>
  version !== null && version.localeCompare(OLDEST_SYNAPSE, 'en', { numeric: true }) < 0
    ? `Synapse ${version} is older than ${OLDEST_SYNAPSE}, so erasures and deletions can leave messages and files in it.`
    : null;

/** There is no admin token, or Synapse does not accept it, or the homeserver's address does not serve this API. */
export class NoAdminAccess extends Error {}

/** For a request whose refusal must not be taken for an answer. Null if there is no such thing. */
async function demand(server: Server, method: string, endpoint: string): Promise<unknown> {
  const { answer, refused } = await adminRequest(server, method, endpoint);
  if (refused && refused.errcode !== 'M_NOT_FOUND')
    throw new NoAdminAccess("Synapse's admin API refused a request");
  return answer;
}

const upload = z.object({ media_id: z.string(), user_id: z.string().nullable(), created_ts: z.number() });
const described = z.object({ media_info: upload }).nullable();

const mediaEndpoint = ({ server_name }: Server, mxc: string): string =>
  admin`/v1/media/${server_name}/${mxc.slice(mxc.lastIndexOf('/') + 1)}`;

/** Null for a file that is gone, or is on another server. */
export async function describeUpload(server: Server, mxc: string): Promise<z.infer<typeof upload> | null> {
  if (!mxc.startsWith(`mxc://${server.server_name}/`)) return null;
  return described.parse(await demand(server, 'GET', mediaEndpoint(server, mxc)))?.media_info ?? null;
}

export async function deleteUpload(server: Server, mxc: string): Promise<void> {
  await demand(server, 'DELETE', mediaEndpoint(server, mxc));
}

const uploads = z.object({ media: z.array(upload), next_token: z.number().optional() }).nullable();

/** Oldest first, so that an upload made meanwhile shifts no page. Null if Synapse does not say. */
export async function uploadsOf(
  server: Server,
  user: MatrixId,
): Promise<{ mxc: string; created_ts: number }[] | null> {
  const all = [];
  for (let from: number | undefined = 0; from !== undefined;) {
    const endpoint: string = `${admin`/v1/users/${user}/media`}?order_by=created_ts&from=${from}&limit=${PAGE}`;
    const page = uploads.parse(await call(server, 'GET', endpoint));
    if (!page) return null;
    for (const { media_id, created_ts } of page.media)
      all.push({ mxc: `mxc://${server.server_name}/${media_id}`, created_ts });
    from = page.next_token;
  }
  return all;
}

const profiles = z.object({
  users: z.array(z.object({ avatar_url: z.string().nullish() })),
  next_token: z.string().optional(),
});

/** Those of all accounts. Synapse cannot be asked whether one file is somebody's avatar. */
export async function profileAvatars(server: Server): Promise<Set<string>> {
  const avatars = new Set<string>();
  for (let from: string | undefined = '0'; from !== undefined;) {
    const endpoint: string = admin`/v2/users?guests=false&locked=true&from=${from}&limit=${String(PAGE)}`;
    const page = profiles.parse(await demand(server, 'GET', endpoint));
    for (const { avatar_url } of page.users) if (avatar_url) avatars.add(avatar_url);
    from = page.next_token;
  }
  return avatars;
}

const roomState = z.object({ state: z.array(z.object({ content })) }).nullable();

export async function filesInState(server: Server, room: RoomId): Promise<Set<string>> {
  const answer = roomState.parse(await demand(server, 'GET', admin`/v1/rooms/${room}/state`));
  return new Set(addressesIn(JSON.stringify(answer)));
}

const memberships = z.object({ memberships: z.record(z.string(), z.string()) }).nullable();

/** Those that they are in or have left. Null if Synapse does not say. */
export async function roomsOf(server: Server, user: MatrixId): Promise<RoomId[] | null> {
  const answer = memberships.parse(await call(server, 'GET', admin`/v1/users/${user}/memberships`));
  return answer && Object.keys(answer.memberships);
}

const wholeState = z.object({ state: z.array(z.unknown()) }).nullable();

/** The state of each room of this server to which a user is invited. Null if Synapse does not say. */
export async function roomsInviting(server: Server, user: MatrixId): Promise<unknown[][] | null> {
  const answer = memberships.parse(await call(server, 'GET', admin`/v1/users/${user}/memberships`));
  if (!answer) return null;
  const states = [];
  for (const [room, membership] of Object.entries(answer.memberships)) {
    if (membership === 'invite')
      states.push(wholeState.parse(await call(server, 'GET', admin`/v1/rooms/${room}/state`))?.state ?? []);
  }
  return states;
}

const fetched = z.object({ event: z.object({ content }) }).nullable();

/** What an event said, which Synapse keeps for some days after a redaction. Null if Synapse does not give it. */
export async function contentOf(server: Server, event: EventId): Promise<Content | null> {
  return fetched.parse(await call(server, 'GET', admin`/v1/fetch_event/${event}`))?.event.content ?? null;
}

const session = z.object({ access_token: z.string() }).nullable();

const signIn = (server: Server, user: MatrixId): Promise<string | null> =>
  call(server, 'POST', admin`/v1/users/${user}/login`, { valid_until_ms: Date.now() + SESSION_MS }).then(
    (answer) => session.parse(answer)?.access_token ?? null,
  );

const aliased = z.object({ room_id: z.string() }).nullable();

/**
 * Has the bot invite a person, and accepts for them, since an admin can put someone only into a public room. Returns
 * whether they are in the room.
 */
export async function joinByInvitation(config: Config, user_id: MatrixId, alias: string): Promise<boolean> {
  const { homeserver: server, appservice } = config;
  const room = aliased.parse(await call(server, 'GET', path`/v3/directory/room/${alias}`))?.room_id;
  if (room === undefined) return false;
  const bot = new Names(appservice.prefix, server.server_name).matrixId(SYSTEM);
  await call(server, 'POST', path`/v3/rooms/${room}/invite?user_id=${bot}`, { user_id }, appservice.as_token);
  return (await call(server, 'POST', path`/v3/join/${room}`, {}, await signIn(server, user_id))) !== null;
}

/** Redacts as a person of this server, who may take back their own events in any room that they are in. */
export function redactorFor(
  server: Server,
  user: MatrixId,
): (room: RoomId, event: EventId) => Promise<boolean> {
  let token: Promise<string | null> | undefined;
  return async (room, event) => {
    token ??= signIn(server, user);
    return (
      (await call(server, 'PUT', path`/v3/rooms/${room}/redact/${event}/${event}`, {}, await token)) !== null
    );
  };
}

const task = z.object({ redact_id: z.string() }).nullable();
const running = z.object({ status: z.enum(['scheduled', 'active']) });

/** Has Synapse redact the messages and joins of a person of this server, even in a room that they have left. */
export async function redactByForce(
  server: Server,
  user: MatrixId,
  room: RoomId,
  until: number,
): Promise<void> {
  // An older one would ignore the time, and also redact what they have written since.
  if (server.admin_token === null || tooOld(await synapseVersion(server))) return;
  const request = { rooms: [room], before_ts: until, limit: 2 ** 31 - 1 };
  const started = task.parse(await call(server, 'POST', admin`/v1/user/${user}/redact`, request));
  if (!started) return;
  do await sleep(POLL_MS);
  while (
    running.safeParse(await call(server, 'GET', admin`/v1/user/redact_status/${started.redact_id}`)).success
  );
}
