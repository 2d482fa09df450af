import { on } from 'node:events';
import { text } from 'node:stream/consumers';
import { WebSocket } from 'ws';
import { CommonsError, isPassing, refusal, unreachable } from './errors.ts';
import type { Http } from './http.ts';
import { backoffMs, onAbort, rest } from './timing.ts';
import type { Frame } from './wire.ts';

const HEARTBEAT_MS = 5_000;
/** Reading from the socket pauses while this many frames wait for the caller. */
const BUFFERED_FRAMES = 1_000;
/** A socket that lasted this long was working, so losing it resets the back-off. */
const STABLE_MS = 250;

export interface FramesOptions {
  /** The `cursor` of the last frame that you handled. If it is left out, the feed starts now. */
  since?: string;
  /** Ends the iteration. */
  signal?: AbortSignal;
  /** The time between pings. A socket that stays silent from one to the next is replaced. */
  heartbeatMs?: number;
  /** Called once for each outage. A `connection` frame marks its end. */
  onDisconnect?: (error: CommonsError) => void;
}

function startHeartbeat(socket: WebSocket, heartbeatMs: number): void {
  let heard = true;
  for (const sign of ['open', 'message', 'pong']) socket.on(sign, () => (heard = true));
  const heartbeat = setInterval(() => {
    if (!heard && !socket.isPaused) socket.terminate();
    else if (socket.readyState === WebSocket.OPEN) socket.ping();
    heard = false;
  }, heartbeatMs);
  socket.once('close', () => {
    clearInterval(heartbeat);
  });
}

/** Yields the frames of one socket. It always ends by throwing an error that gives the reason. */
async function* framesOf(base: string, socket: WebSocket): AsyncGenerator<Frame> {
  // Closing a socket that is still connecting emits an error, and by then nothing else is listening for it.
  socket.on('error', () => undefined);
  socket.on('unexpected-response', (_request, response) => {
    void text(response)
      .catch(() => '')
      .then((body) => socket.emit('error', refusal(base, response.statusCode ?? 502, body)));
  });
  try {
    for await (const [data] of on(socket, 'message', { close: ['close'], highWaterMark: BUFFERED_FRAMES })) {
      const frame = JSON.parse(String(data)) as Frame;
      // Nothing is sent on this socket, so an error is about the socket itself.
      if (frame.type === 'error') throw new CommonsError(frame.error);
      yield frame;
    }
  } catch (error) {
    throw error instanceof CommonsError ? error : unreachable(base, error);
  }
  throw unreachable(base, 'the socket closed');
}

export async function* follow(
  http: Http,
  headers: Record<string, string>,
  options: FramesOptions,
): AsyncGenerator<Frame, void> {
  const { signal, heartbeatMs = HEARTBEAT_MS, onDisconnect } = options;
  const isOver = () => signal?.aborted === true;
  let { since } = options;
  let me: string | undefined;
  let isUp = true;
  for (let failures = 1; !isOver(); failures++) {
    const began = performance.now();
    let socket: WebSocket | undefined;
    const disconnect = () => socket?.terminate();
    const detach = onAbort(signal, disconnect);
    try {
      me ??= (await http.request('GET /api/me', {}, { signal, patienceMs: 0 })).instance_id;
      const url = new URL(`${http.url}/ws/instance/${encodeURIComponent(me)}`);
      if (since !== undefined) url.searchParams.set('since', since);
      socket = new WebSocket(url, { headers });
      startHeartbeat(socket, heartbeatMs);
      for await (const frame of framesOf(http.url, socket)) {
        if (isOver()) return;
        isUp = true;
        if ('cursor' in frame) since = frame.cursor;
        yield frame;
      }
    } catch (error) {
      if (isOver()) return;
      if (!isPassing(error)) throw error;
      disconnect();
      if (isUp) onDisconnect?.(error);
      if (isUp && performance.now() - began > STABLE_MS) failures = 1;
      isUp = false;
      await rest(error.retryAfter === undefined ? backoffMs(failures) : error.retryAfter * 1000, signal);
    } finally {
      detach();
      disconnect();
    }
  }
}
