// What a supervisor, a load balancer and Prometheus ask. None of it takes a token.
import { setTimeout as sleep } from 'node:timers/promises';
import express, { type Router } from 'express';
import { Registry } from 'prom-client';
import type { Context } from '../actions/call.ts';
import { CommonsError } from '../domain/errors.ts';
import { backlog, seedIsPending } from '../store/outbox.ts';
import { startMetrics, storedMetrics } from './metrics.ts';
import type { Sockets } from './sockets.ts';

/** A database that hangs counts as down, because health checks do not wait long. */
const PATIENCE_MS = 3000;

const orNull = <Answer>(query: Promise<Answer>) =>
  Promise.race([query.catch(() => null), sleep(PATIENCE_MS, null, { ref: false })]);

export function monitoring(context: Context, sockets: Sockets): Router {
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

  router.get('/metrics', async (_request, response) => {
    const [waiting, stored] = await Promise.all([
      orNull(backlog(context.db)),
      orNull(storedMetrics(context)),
    ]);
    const registry = Registry.merge([measure(waiting), ...(stored ? [stored] : [])]);
    response.type(registry.contentType).send(await registry.metrics());
  });
  return router;
}
