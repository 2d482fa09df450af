import { type IncomingMessage, STATUS_CODES } from 'node:http';
import { unescape } from 'node:querystring';
import type { Duplex } from 'node:stream';
import { type WebSocket, WebSocketServer } from 'ws';
import { notForAudienceTokens } from '../actions/access.ts';
import { CommonsError, ERROR_STATUS } from '../domain/errors.ts';
import { SYSTEM } from '../domain/ids.ts';
import { LIMITS } from '../domain/limits.ts';
import { admitCaller, type ApiParts } from './calls.ts';
import { bearerOf, saysOnlooker } from './http.ts';
import { problemOf } from './problems.ts';
import { Connection } from './socket.ts';

/** Opens sockets for those who may have them, and drops those whose other end is gone. */
export class Sockets {
  readonly #parts: ApiParts;
  readonly #server = new WebSocketServer({
    noServer: true,
    maxPayload: LIMITS.requestBytes,
    clientTracking: false,
  });
  readonly #open = new Map<WebSocket, { heardAt: number; ended: Promise<void> }>();

  constructor(parts: ApiParts) {
    this.#parts = parts;
  }

  get count(): number {
    return this.#open.size;
  }

  async upgrade(request: IncomingMessage, stream: Duplex, head: Buffer): Promise<void> {
    const { context, log } = this.#parts;
    stream.on('error', () => stream.destroy());
    try {
      const url = URL.parse(request.url ?? '', 'http://commons');
      const named = /^\/ws\/instance\/([^/]+)$/.exec(url?.pathname ?? '')?.[1];
      if (!url || named === undefined)
        throw new CommonsError('not_found', 'The socket is at /ws/instance/{instance_id}.');
      const caller = await admitCaller(
        this.#parts,
        url.searchParams.get('auth_token') ?? bearerOf(request.headers),
      );
      const { by } = caller;
      if (caller.audience) throw notForAudienceTokens();
      if (by === SYSTEM || by !== context.names.canonical(unescape(named))) {
        throw new CommonsError('forbidden', 'A socket takes the token of the instance that its path names.');
      }
      this.#server.handleUpgrade(request, stream, head, (socket) => {
        this.#adopt(
          socket,
          new Connection(socket, stream, this.#parts, {
            ...caller,
            isOnlooker: saysOnlooker(request.headers),
          }).run(url.searchParams.get('since')),
        );
      });
    } catch (error) {
      const problem = problemOf(error, log);
      const status = ERROR_STATUS[problem.code];
      const lines = [
        `HTTP/1.1 ${status} ${STATUS_CODES[status] ?? ''}`,
        'Content-Type: application/json',
        'Connection: close',
      ];
      stream.end(`${lines.join('\r\n')}\r\n\r\n${JSON.stringify({ error: problem })}`, () =>
        stream.destroy(),
      );
    }
  }

  #adopt(socket: WebSocket, running: Promise<void>): void {
    const ended = running
      .catch((error: unknown) => {
        this.#parts.log.warn({ err: error }, 'a socket did not end cleanly');
      })
      .finally(() => this.#open.delete(socket));
    const state = { heardAt: Date.now(), ended };
    this.#open.set(socket, state);
    for (const sign of ['pong', 'message']) socket.on(sign, () => (state.heardAt = Date.now()));
    // After a frame that breaks the protocol or the size limit, the library closes with the fitting code.
    socket.on('error', () => undefined);
  }

  /** Otherwise a peer that vanished would keep its instance online for ever. */
  ping(): void {
    const deadline = Date.now() - this.#parts.context.config.presence.offline_after_seconds * 1000;
    for (const [socket, { heardAt }] of this.#open) {
      if (heardAt < deadline && !socket.isPaused) socket.terminate();
      else socket.ping();
    }
  }

  async close(): Promise<void> {
    this.#server.close();
    for (const socket of this.#open.keys()) socket.close(1001, 'the Commons is stopping');
    const impatience = setTimeout(() => {
      for (const socket of this.#open.keys()) socket.terminate();
    }, 1000);
    await Promise.all([...this.#open.values()].map(({ ended }) => ended));
    clearTimeout(impatience);
  }
}
