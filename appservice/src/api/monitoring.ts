// What a supervisor, a load balancer and Prometheus ask. None of it needs a token.
import { setTimeout as sleep } from 'node:timers/promises';
import express, { type Router } from 'express';
import { Registry } from 'prom-client';
import { PROBLEM_KINDS } from '../domain/health.ts';
import { HEALTH_PATIENCE_MS } from '../ledger/health.ts';
import { backlog, seedIsPending } from '../store/outbox.ts';
import { admitCaller, type ApiParts } from './calls.ts';
import { bearerOf } from './http.ts';
import { startMetrics, storedMetrics } from './metrics.ts';
import type { Sockets } from './sockets.ts';

/** A database that hangs counts as down. */
const orNull = <Answer>(query: Promise<Answer>) =>
  Promise.race([query.catch(() => null), sleep(HEALTH_PATIENCE_MS, null, { ref: false })]);

export function monitoring(parts: ApiParts, sockets: Sockets): Router {
  const { context } = parts;
  const { health } = context.ledger;
  const router = express.Router();
  const measure = startMetrics(context, sockets);

  router.get('/healthz', (_request, response) => void response.json({ alive: true }));

  // Once the default rooms exist, readiness ignores the homeserver, because agents can work without it.
  // Anyone may ask, so the answer has the problems' names and none of their details.
  router.get('/readyz', async (_request, response) => {
    const [isPending, found] = await Promise.all([orNull(seedIsPending(context.db)), health.problems()]);
    const problems = found.map(({ name }) => name);
    const obstacles = found.filter((one) => one.stops_work).map((one) => one.summary);
    if (isPending === null) obstacles.push(PROBLEM_KINDS.database_down.summary);
    if (isPending) obstacles.push('The default rooms are not ready.');
    if (obstacles.length === 0) return void response.json({ ready: true, problems });
    const error = { code: 'unavailable', message: [...new Set(obstacles)].join(' '), retry_after: 2 };
    response.status(503).set('retry-after', '2').json({ ready: false, problems, error });
  });

  // Only members may know who the agents are. A token that cannot be checked must not cost an operator the other metrics.
  router.get('/metrics', async (request, response) => {
    const bearer = bearerOf(request.headers);
    const stored = async () => {
      const caller = bearer === null ? null : await admitCaller(parts, bearer).catch(() => null);
      return storedMetrics(context, caller !== null);
    };
    const [waiting, gauges, problems] = await Promise.all([
      orNull(backlog(context.db)),
      orNull(stored()),
      health.problems(),
    ]);
    const registry = Registry.merge([measure(waiting, problems), ...(gauges ? [gauges] : [])]);
    response.type(registry.contentType).send(await registry.metrics());
  });
  return router;
}
