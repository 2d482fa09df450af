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
const REST_MS = 8_000;

const relay = z.object({ pending: z.int() });
const shared = z.object({ rooms: z.array(z.object({ stream_ordering: z.int() })) });
const destination = z.object({
  last_successful_stream_ordering: z.int().nullable(),
  retry_interval: z.int(),
});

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

/** The position of the event that the server accepted last, and of the latest event in each room that it was in. */
async function positions({ homeserver }: Config, server: string, signal: AbortSignal) {
  const get = async (endpoint: string) =>
    (await adminRequest(homeserver, 'GET', endpoint, { signal })).answer;
  const endpoint = admin`/v1/federation/destinations/${server}`;
  const due = shared.safeParse(await get(`${endpoint}/rooms?limit=10000`)).data;
  const sent = destination.safeParse(await get(endpoint)).data;
  return {
    accepted: sent?.last_successful_stream_ordering ?? 0,
    isFailing: Boolean(sent?.retry_interval),
    latest: (due?.rooms ?? []).map((room) => room.stream_ordering),
  };
}

/**
 * Synapse records the event that it sent last. It queues rooms side by side, so that may be the latest of one room
 * and not the latest of all. Only a rest without a failure then shows that nothing is left.
 */
async function waitUntilSent(config: Config, server: string, signal: AbortSignal): Promise<void> {
  let resting = { accepted: -1, since: 0 };
  for (;;) {
    await sleep(250, null, { signal });
    const { accepted, isFailing, latest } = await positions(config, server, signal);
    if (latest.every((position) => position <= accepted)) return;
    if (accepted !== resting.accepted || isFailing) resting = { accepted, since: performance.now() };
    if (latest.includes(accepted) && performance.now() - resting.since > REST_MS) return;
  }
}

/** Waits until the running service has sent its removals, and Synapse has passed them on. Returns whether it did. */
export async function waitForRemovals(
  config: Config,
  servers: string[],
  stop: AbortSignal,
): Promise<boolean> {
  const signal = AbortSignal.any([stop, AbortSignal.timeout(TIMEOUT_MS)]);
  try {
    const outbox = () => read(relay, `${config.appservice.url}/api/relay`, config.api.admin_token, signal);
    do await sleep(250, null, { signal });
    while ((await outbox())?.pending !== 0);
    for (const server of servers) await waitUntilSent(config, server, signal);
    return true;
  } catch {
    stop.throwIfAborted();
    return false;
  }
}
