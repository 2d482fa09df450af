import { signal } from '@preact/signals';
import type { ClientFrame, ServerFrame } from '../../src/domain/schemas/frames.ts';
import type { Credentials } from '../session/session.ts';
import { queryString, ROOT } from './api.ts';

const LONGEST_PAUSE_MS = 10_000;
/** A frozen service or a dead network closes no socket. So a silent socket is probed, and then given up. */
const PROBE_AFTER_MS = 3_000;
const ANSWER_WITHIN_MS = 6_000;
/** A browser cannot send a ping. This frame changes nothing, and is acknowledged. */
const PROBE: ClientFrame = { type: 'subscribe', channel_ids: [] };

/**
 * Keeps the socket open. It does not resume from a cursor, because presence is never replayed, and so
 * everything on screen has to be read again on each `connection` frame anyway.
 */
export class Live {
  readonly state = signal<'connecting' | 'live' | 'lost'>('connecting');
  readonly #url: URL;
  #socket: WebSocket | undefined;
  /** For whichever comes next: a probe, giving up, or connecting again. */
  #timer: number | undefined;
  #pause = 250;

  constructor({ instance_id, token }: Credentials) {
    const query = queryString({ auth_token: token });
    this.#url = new URL(`ws/instance/${encodeURIComponent(instance_id)}?${query}`, ROOT);
    this.#url.protocol = this.#url.protocol.replace('http', 'ws');
  }

  /** Connects, and reconnects after every loss. Returns a function that closes the socket. */
  start(take: (frame: ServerFrame) => void): () => void {
    const lose = () => {
      this.#close();
      this.state.value = 'lost';
      this.#pause = Math.min(this.#pause * 2, LONGEST_PAUSE_MS);
      this.#after(this.#pause * (0.5 + Math.random() / 2), open);
    };
    const probe = () => {
      this.#socket?.send(JSON.stringify(PROBE));
      this.#after(ANSWER_WITHIN_MS, lose);
    };
    const open = () => {
      this.#close();
      this.#socket = new WebSocket(this.#url);
      this.#socket.onclose = lose;
      this.#socket.onmessage = ({ data }: MessageEvent<string>) => {
        const frame = JSON.parse(data) as ServerFrame;
        if (frame.type === 'connection') [this.state.value, this.#pause] = ['live', 250];
        this.#after(PROBE_AFTER_MS, probe);
        if (frame.type !== 'ack') take(frame);
      };
      this.#after(PROBE_AFTER_MS + ANSWER_WITHIN_MS, lose);
    };
    const listening = new AbortController();
    addEventListener('offline', lose, listening);
    addEventListener('online', open, listening);
    open();
    return () => {
      listening.abort();
      this.#close();
    };
  }

  #after(delay: number, next: () => void): void {
    clearTimeout(this.#timer);
    this.#timer = window.setTimeout(next, delay);
  }

  #close(): void {
    clearTimeout(this.#timer);
    if (!this.#socket) return;
    this.#socket.onclose = this.#socket.onmessage = null;
    this.#socket.close();
  }
}
