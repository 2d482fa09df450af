// A server that is denied is told that its users are out, while Synapse may still reach it.
import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import type { Config } from '../config/schema.ts';

/** The other server may be away, and a denial must not wait for it. */
const PATIENCE_MS = 20_000;

const relay = z.object({ pending: z.int() });
const shared = z.object({ rooms: z.array(z.object({ stream_ordering: z.int() })) });
const destination = z.object({ last_successful_stream_ordering: z.int().nullable() });

/** Undefined if the answer has another shape, as an error has. */
async function read<Shape>(shape: z.ZodType<Shape>, url: string, token: string | null, signal: AbortSignal) {
  const response = await fetch(url, { headers: { authorization: `Bearer ${token ?? ''}` }, signal });
  return shape.safeParse(await response.json()).data;
}

/** Whether the server has accepted the latest event of each room that it was in. */
async function hasHeardAll({ homeserver }: Config, server: string, signal: AbortSignal): Promise<boolean> {
  const url = `${homeserver.url}/_synapse/admin/v1/federation/destinations/${encodeURIComponent(server)}`;
  const due = await read(shared, `${url}/rooms?limit=10000`, homeserver.admin_token, signal);
  const sent = await read(destination, url, homeserver.admin_token, signal);
  return (due?.rooms ?? []).every(
    (room) => room.stream_ordering <= (sent?.last_successful_stream_ordering ?? 0),
  );
}

/** Waits until the running service has sent its removals, and Synapse has passed them on. Returns whether it did. */
export async function whenTold(config: Config, servers: string[], stop: AbortSignal): Promise<boolean> {
  const signal = AbortSignal.any([stop, AbortSignal.timeout(PATIENCE_MS)]);
  const waitFor = async (isDone: () => Promise<boolean>) => {
    do await sleep(250, null, { signal });
    while (!(await isDone()));
  };
  try {
    const outbox = () => read(relay, `${config.appservice.url}/api/relay`, config.api.admin_token, signal);
    await waitFor(async () => (await outbox())?.pending === 0);
    for (const server of servers) await waitFor(() => hasHeardAll(config, server, signal));
    return true;
  } catch {
    stop.throwIfAborted();
    return false;
  }
}
