// Gives a running service new lists of servers. Before Synapse stops talking to a denied server, that server should
// learn that its users were removed.
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import type { Config } from '../config/schema.ts';
import { admin, adminRequest } from '../matrix/synapse-admin.ts';
import { RELOAD_SIGNAL } from './stop-signal.ts';
import type { Supervised } from './supervised.ts';

/** The other server may be down, and a denial must not wait for it for ever. */
const TIMEOUT_MS = 20_000;

const relay = z.object({ pending: z.int() });
const shared = z.object({ rooms: z.array(z.object({ stream_ordering: z.int() })) });
const destination = z.object({ last_successful_stream_ordering: z.int().nullable() });

/** Returns undefined if the response has another shape, as an error does. */
async function read<Shape>(shape: z.ZodType<Shape>, url: string, token: string | null, signal: AbortSignal) {
  const response = await fetch(url, { headers: { authorization: `Bearer ${token ?? ''}` }, signal });
  return shape.safeParse(await response.json()).data;
}

/** Has the service read its config's lists again. The signal is repeated, since the service may be restarting. */
export async function passListsOn(service: Supervised, config: Config, stop: AbortSignal): Promise<boolean> {
  const signal = AbortSignal.any([stop, AbortSignal.timeout(TIMEOUT_MS)]);
  const url = `${config.appservice.url}/api/federation`;
  while (!signal.aborted) {
    service.signal(RELOAD_SIGNAL);
    await sleep(250);
    const now = await read(z.looseObject({}), url, config.api.admin_token, signal).catch(() => undefined);
    if (isDeepStrictEqual(now, { ...now, ...config.federation })) return true;
  }
  stop.throwIfAborted();
  return false;
}

/** Whether the server has accepted the latest event of each room that it was in. */
async function hasAllEvents({ homeserver }: Config, server: string, signal: AbortSignal): Promise<boolean> {
  const get = async (endpoint: string) =>
    (await adminRequest(homeserver, 'GET', endpoint, { signal })).answer;
  const endpoint = admin`/v1/federation/destinations/${server}`;
  const due = shared.safeParse(await get(`${endpoint}/rooms?limit=10000`)).data;
  const sent = destination.safeParse(await get(endpoint)).data;
  return (due?.rooms ?? []).every(
    (room) => room.stream_ordering <= (sent?.last_successful_stream_ordering ?? 0),
  );
}

/** Waits until the running service has sent its removals, and Synapse has passed them on. Returns whether it did. */
export async function waitForRemovals(
  config: Config,
  servers: string[],
  stop: AbortSignal,
): Promise<boolean> {
  const signal = AbortSignal.any([stop, AbortSignal.timeout(TIMEOUT_MS)]);
  const waitFor = async (isDone: () => Promise<boolean>) => {
    do await sleep(250, null, { signal });
    while (!(await isDone()));
  };
  try {
    const outbox = () => read(relay, `${config.appservice.url}/api/relay`, config.api.admin_token, signal);
    await waitFor(async () => (await outbox())?.pending === 0);
    for (const server of servers) await waitFor(() => hasAllEvents(config, server, signal));
    return true;
  } catch {
    stop.throwIfAborted();
    return false;
  }
}
