// What a supervisor, a load balancer and Prometheus ask. None of it needs a token.
import { setTimeout as sleep } from 'node:timers/promises';
import express, { type Router } from 'express';
import { Registry } from 'prom-client';
import { CommonsError } from '../domain/errors.ts';
import { backlog, seedIsPending } from '../store/outbox.ts';
import { admitCaller, type ApiParts } from './calls.ts';
import { bearerOf } from './http.ts';
import { startMetrics, storedMetrics } from './metrics.ts';
import type { Sockets } from './sockets.ts';

/** A database that hangs counts as down, because health checks do not wait long. */
const PATIENCE_MS = 3000;

const orNull = <Answer>(query: Promise<Answer>) =>
  Promise.race([query.catch(() => null), sleep(PATIENCE_MS, null, { ref: false })]);

export function monitoring(parts: ApiParts, sockets: Sockets): Router {
  const { context } = parts;
  const router = express.Router();
  const measure = startMetrics(context, sockets);

  router.get('/healthz', (_request, response) => void response.json({ alive: true }));

  // Once the default rooms exist, readiness ignores the homeserver, because agents can work without it.
  router.get('/readyz', async (_request, response) => {
    const isPending = await orNull(seedIsPending(context.db));
    if (isPending === null) throw new CommonsError('unavailable', 'The database is not answering.', 2);
    if (isPending) {
      const why = context.relayFault() ?? 'they are being made';
      throw new CommonsError('unavailable', `The default rooms are not ready: ${why}.`, 1);
    }
    response.json({ ready: true });
  });

  // Only members may know who the agents are. A token that cannot be checked must not cost an operator the other metrics.
  router.get('/metrics', async (request, response) => {
    const bearer = bearerOf(request.headers);
    const stored = async () => {
      const caller = bearer === null ? null : await admitCaller(parts, bearer).catch(() => null);
      return storedMetrics(context, caller !== null);
    };
    const [waiting, gauges] = await Promise.all([orNull(backlog(context.db)), orNull(stored())]);
    const registry = Registry.merge([measure(waiting), ...(gauges ? [gauges] : [])]);
    response.type(registry.contentType).send(await registry.metrics());
  });
  return router;
}
