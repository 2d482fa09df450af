import { hash } from 'node:crypto';
import type { IncomingHttpHeaders } from 'node:http';
import { pipeline } from 'node:stream/promises';
import { promisify } from 'node:util';
import express, { type ErrorRequestHandler, type Request, type Response, type Router } from 'express';
import type { Logger } from 'pino';
import { z } from 'zod';
import { CommonsError, ERROR_STATUS, quoted } from '../domain/errors.ts';
import { SYSTEM } from '../domain/ids.ts';
import { LIMITS } from '../domain/limits.ts';
import { parse, parseJson } from '../domain/schemas/parse.ts';
import { id } from '../domain/schemas/requests.ts';
import { appendAudit } from '../store/audit.ts';
import { admitCaller, admitPerson, type ApiParts, type Caller, openCall } from './calls.ts';
import { openApi } from './openapi.ts';
import { problemOf } from './problems.ts';
import { Download, type Route } from './route.ts';
import { routesOf } from './routes/index.ts';

// Ignores the content type, because `curl -d` labels JSON as a form.
const parseText: (request: Request, response: Response) => Promise<void> = promisify(
  express.text({ type: () => true, limit: LIMITS.requestBytes }),
);

export async function readText(request: Request, response: Response): Promise<void> {
  const impatience = setTimeout(() => request.destroy(), LIMITS.bodySeconds * 1000);
  try {
    await parseText(request, response);
  } finally {
    clearTimeout(impatience);
  }
}

export const bearerOf = (headers: IncomingHttpHeaders): string | null =>
  /^bearer +(\S+)$/i.exec(headers.authorization ?? '')?.[1] ?? null;

export const saysOnlooker = (headers: IncomingHttpHeaders): boolean => headers['commons-presence'] === 'none';

const pathIds = z.record(z.string(), id);
const retryKey = id.optional();

function assertAdmitted({ only }: Route, by: string): void {
  if (only === 'admin' && by !== SYSTEM) throw new CommonsError('forbidden', 'This takes the admin token.');
  if (only === 'instance' && by === SYSTEM) {
    throw new CommonsError('forbidden', "This takes an instance's token. POST /api/instances makes one.");
  }
}

/** Aborted once the answer is sent, the caller has gone, its token is revoked or the service stops. */
export function whileWanted(
  { stopping, openConnections, insideTokens }: ApiParts,
  caller: Caller,
  response: Response,
): AbortSignal {
  const wanted = new AbortController();
  const end = wanted.abort.bind(wanted, 'ended');
  if (response.closed || stopping.aborted) end();
  stopping.addEventListener('abort', end, { signal: wanted.signal });
  response.once('close', end);
  if (!wanted.signal.aborted && !insideTokens.identify(caller.bearer))
    response.once('close', openConnections.hold(caller, end));
  return wanted.signal;
}

async function serve(parts: ApiParts, route: Route, request: Request, response: Response): Promise<void> {
  const admit = route.only === 'OpenID' ? admitPerson : admitCaller;
  const caller = await admit(parts, bearerOf(request.headers));
  const { by } = caller;
  assertAdmitted(route, by);
  const subject = parse(pathIds, request.params);
  if (route.body) await readText(request, response);
  const text = typeof request.body === 'string' ? request.body : '';
  const key = parse(retryKey, request.get('idempotency-key'), 'Idempotency-Key');
  const fingerprint = [
    route.name,
    request.originalUrl,
    route.takesFile ? request.get('content-length') : text,
  ];
  const retry = key === undefined ? null : { key, requestHash: hash('sha256', JSON.stringify(fingerprint)) };
  const call = await openCall(parts, caller, {
    action: route.name,
    subject,
    retry,
    isOnlooker: saysOnlooker(request.headers) || route.isOnlooking?.(request) === true,
    whileWanted: () => whileWanted(parts, caller, response),
  });

  const answer = await route.run(call, request, text.trim() === '' ? {} : parseJson(text));
  // Writes are audited with their commit.
  if (by === SYSTEM && route.method === 'GET' && route.name !== 'getRelay' && route.name !== 'getHealth') {
    await appendAudit(call.db, [{ actor_id: by, action: route.name, subject }]);
  }
  if (!(answer instanceof Download)) response.json(answer);
  else if (typeof answer.body === 'string') response.set(answer.headers).send(answer.body);
  // If either end goes away the other is closed, and there is nobody left to tell.
  else await pipeline(answer.body, response.writeHead(200, answer.headers)).catch(() => undefined);
}

export function httpApi(parts: ApiParts): Router {
  const router = express.Router();
  const { features } = parts.context.ledger;
  const document = openApi(features);
  router.get(['/api/openapi.json', '/openapi.json'], (_request, response) => void response.json(document));

  // As in OpenAPI, a path without parameters wins over one with them.
  const all = Object.values(routesOf(features))
    .flat()
    .toSorted((a, b) => Number(a.path.includes('{')) - Number(b.path.includes('{')));
  for (const [path, routes] of Map.groupBy(all, (route) => route.path)) {
    router.all(path.replaceAll(/\{(\w+)\}/g, ':$1'), (request, response) => {
      const route = routes.find(({ method }) => method === request.method.replace('HEAD', 'GET'));
      if (route) return serve(parts, route, request, response);
      const allowed = routes.map(({ method }) => method).join(', ');
      response.set('allow', allowed);
      throw new CommonsError('method_not_allowed', `${path} takes ${allowed}.`);
    });
  }
  return router;
}

export function noSuchRoute(request: Request): never {
  throw new CommonsError(
    'not_found',
    `There is no route ${quoted(request.path)}. GET /api/openapi.json lists them.`,
  );
}

export const answerErrors =
  (log: Logger): ErrorRequestHandler =>
  (error: unknown, request, response, _next) => {
    const problem = problemOf(error, log);
    if (problem.retry_after !== undefined) response.set('retry-after', String(problem.retry_after));
    if (problem.code === 'unauthorized') response.set('www-authenticate', 'Bearer');
    // A client that is still sending reads no answer until it has finished.
    request.unpipe().resume();
    response.status(ERROR_STATUS[problem.code]).json({ error: problem });
  };
