import { once, setMaxListeners } from 'node:events';
import { createServer, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import type { Duplex } from 'node:stream';
import express, { type Router } from 'express';
import { identify } from '../actions/sessions.ts';
import { authenticate } from '../actions/tokens.ts';
import { addressOf } from '../config/address.ts';
import { StartError } from '../config/start-error.ts';
import type { InstanceId } from '../domain/ids.ts';
import { LIMITS } from '../domain/limits.ts';
import type { ApiParts } from './calls.ts';
import { dashboard } from './dashboard.ts';
import { answerErrors, httpApi, noSuchRoute } from './http.ts';
import { type Credentials, InsideTokens } from './inside-tokens.ts';
import { mcpEndpoint } from './mcp/endpoint.ts';
import { monitoring } from './monitoring.ts';
import { OpenConnections } from './open-connections.ts';
import { answerUnparsed } from './problems.ts';
import { RateLimit, TokenCheckQueue } from './rate-limits.ts';
import { Sockets } from './sockets.ts';

/** Longer than clients and proxies keep an idle connection, so that they are the ones to close it. */
const KEEP_ALIVE_MS = 250_000;
const STOP_PATIENCE_MS = 3_000;

export interface ApiServer {
  sockets: Sockets;
  openConnections: OpenConnections;
  credentialsFor: (agent: InstanceId) => Credentials;
  close(): Promise<void>;
}

/** One listener for the API, the sockets and the homeserver's pushes. */
export async function listen(
  given: Pick<ApiParts, 'context' | 'feed' | 'presenceTracker' | 'log'>,
  homeserverRoutes: Router,
): Promise<ApiServer> {
  const stopping = new AbortController();
  setMaxListeners(0, stopping.signal);
  const parts = {
    ...given,
    rateLimit: new RateLimit(given.context.config.agents),
    openConnections: new OpenConnections(given.context),
    insideTokens: new InsideTokens(),
    tokenChecks: {
      tokens: new TokenCheckQueue((token) => authenticate(given.context, token)),
      openIds: new TokenCheckQueue((token) => identify(given.context, token)),
    },
    stopping: stopping.signal,
  };
  const { context, log } = parts;
  const sockets = new Sockets(parts);
  const app = express().disable('x-powered-by').disable('etag');
  app.use((_request, response, next) => {
    response.set('x-content-type-options', 'nosniff');
    next();
  });
  app.use('/_matrix/app', homeserverRoutes);
  app.use(monitoring(parts, sockets));
  app.all('/mcp', mcpEndpoint(parts));
  for (const { endpoints } of context.ledger.features) if (endpoints) app.use(endpoints(parts));
  app.use(httpApi(parts), dashboard(context.config), noSuchRoute, answerErrors(log));

  const server = createServer(
    {
      keepAliveTimeout: KEEP_ALIVE_MS,
      maxHeaderSize: LIMITS.headerBytes,
      headersTimeout: LIMITS.headerSeconds * 1000,
      requestTimeout: LIMITS.fileSeconds * 1000,
      connectionsCheckingInterval: 2_000,
      // Some clients offer HTTP/2 with every request. An offer that is not taken up gets the ordinary answer.
      shouldUpgradeCallback: ({ headers }) => headers.upgrade?.toLowerCase() === 'websocket',
    },
    app,
  );
  // An error's answer must not land in the middle of another.
  const latest = new WeakMap<Duplex, ServerResponse>();
  server.on('request', (request, response) => latest.set(request.socket, response));
  server.on('clientError', (error, socket) => {
    const response = latest.get(socket);
    answerUnparsed(
      error,
      socket,
      response !== undefined && response.headersSent && !response.writableFinished,
    );
  });
  server.on('upgrade', (request, stream, head) => void sockets.upgrade(request, stream, head));
  const { host, port } = context.config.api;
  await once(server.listen({ host, port, backlog: 4096 }), 'listening').catch((error: unknown) => {
    const why = (error as NodeJS.ErrnoException).code === 'EADDRINUSE' ? 'the port is taken' : String(error);
    throw new StartError(`cannot listen on ${host}:${port}: ${why}; change api.host or api.port`);
  });

  const url = addressOf({ host: (server.address() as AddressInfo).address, port });

  return {
    sockets,
    openConnections: parts.openConnections,
    credentialsFor: (agent) => ({ url, token: parts.insideTokens.of(agent) }),
    async close() {
      stopping.abort();
      const closed = once(server.close(), 'close');
      // A connection whose request ends from now on would otherwise stay open.
      const sweeping = setInterval(server.closeIdleConnections.bind(server), 50);
      const impatience = setTimeout(server.closeAllConnections.bind(server), STOP_PATIENCE_MS);
      await Promise.all([closed, sockets.close()]);
      clearInterval(sweeping);
      clearTimeout(impatience);
    },
  };
}
