// What only Synapse's admin API can take out of the homeserver. Without an admin token that works, nothing is.
import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import type { Config } from '../config/schema.ts';
import type { EventId, MatrixId, RoomId } from '../domain/ids.ts';
import { Refusal, Unreachable } from './faults.ts';
import { path } from './homeserver.ts';

type Server = Config['homeserver'];

const PATIENCE_MS = 60_000;
const POLL_MS = 500;
/** A file that is older than its message by more than this was uploaded for something else. */
const UPLOAD_MS = 3_600_000;
const SESSION_MS = 10 * 60_000;

const admin = (parts: TemplateStringsArray, ...values: string[]): string =>
  `/_synapse/admin${String.raw(parts, ...values.map(encodeURIComponent))}`;

/** Null if it is refused. It throws if asking again may help. */
async function call(
  server: Server,
  method: string,
  endpoint: string,
  body?: object,
  token = server.admin_token,
): Promise<unknown> {
  if (token === null) return null;
  const response = await fetch(server.url + endpoint, {
    method,
    headers: { authorization: `Bearer ${token}` },
    body: JSON.stringify(body),
    redirect: 'error',
    signal: AbortSignal.timeout(PATIENCE_MS),
  }).catch((error: unknown) => {
    throw new Unreachable(error);
  });
  const answer: unknown = await response.json().catch(() => null);
  if (response.status === 429 || response.status >= 500) throw new Refusal(response.status, null, '');
  return response.ok ? answer : null;
}

const upload = z.object({ media_info: z.object({ user_id: z.string(), created_ts: z.number() }) });

/** Anyone can name any file in a message, so it goes only if its sender uploaded it for that message. */
export async function deleteFile(
  server: Server,
  mxc: string,
  message: { sender: MatrixId; at: number },
): Promise<void> {
  const [, origin, id] = /^mxc:\/\/([^/]+)\/([\w-]+)$/.exec(mxc) ?? [];
  if (origin !== server.server_name || id === undefined) return;
  const endpoint = admin`/v1/media/${origin}/${id}`;
  const info = upload.safeParse(await call(server, 'GET', endpoint)).data?.media_info;
  if (info?.user_id === message.sender && message.at - info.created_ts < UPLOAD_MS)
    await call(server, 'DELETE', endpoint);
}

const session = z.object({ access_token: z.string() }).nullable();

/** Redacts as a person of this server, who may take back their own events in any room that they are in. */
export function redactorFor(
  server: Server,
  user: MatrixId,
): (room: RoomId, event: EventId) => Promise<boolean> {
  let token: Promise<string | null> | undefined;
  return async (room, event) => {
    token ??= call(server, 'POST', admin`/v1/users/${user}/login`, {
      valid_until_ms: Date.now() + SESSION_MS,
    }).then((answer) => session.parse(answer)?.access_token ?? null);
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
  const request = { rooms: [room], before_ts: until, limit: 2 ** 31 - 1 };
  const started = task.parse(await call(server, 'POST', admin`/v1/user/${user}/redact`, request));
  if (!started) return;
  do await sleep(POLL_MS);
  while (
    running.safeParse(await call(server, 'GET', admin`/v1/user/redact_status/${started.redact_id}`)).success
  );
}
