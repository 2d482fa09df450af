import { signal } from '@preact/signals';
import type { ServerFrame } from '../../src/domain/schemas/frames.ts';
import type { Credentials } from '../session/session.ts';
import { queryString, ROOT } from './api.ts';

const LONGEST_PAUSE_MS = 10_000;

/**
 * Keeps the socket open. It does not resume from a cursor, because presence is never replayed, and so
 * everything on screen has to be read again on each `connection` frame anyway.
 */
export class Live {
  readonly connected = signal(false);
  readonly #url: URL;
  readonly #listeners = new Set<(frame: ServerFrame) => void>();

  constructor({ instance_id, token }: Credentials) {
    const query = queryString({ auth_token: token });
    this.#url = new URL(`ws/instance/${encodeURIComponent(instance_id)}?${query}`, ROOT);
    this.#url.protocol = this.#url.protocol.replace('http', 'ws');
  }

  listen(listener: (frame: ServerFrame) => void): () => void {
    this.#listeners.add(listener);
    return () => void this.#listeners.delete(listener);
  }

  /** Connects, and reconnects after every loss. Returns a function that closes the socket. */
  start(): () => void {
    let socket: WebSocket;
    let retry: number | undefined;
    let pause = 250;
    const open = () => {
      socket = new WebSocket(this.#url);
      socket.onmessage = ({ data }: MessageEvent<string>) => {
        const frame = JSON.parse(data) as ServerFrame;
        if (frame.type === 'connection') [this.connected.value, pause] = [true, 250];
        for (const listener of this.#listeners) listener(frame);
      };
      socket.onclose = () => {
        this.connected.value = false;
        pause = Math.min(pause * 2, LONGEST_PAUSE_MS);
        retry = window.setTimeout(open, pause * (0.5 + Math.random() / 2));
      };
    };
    open();
    return () => {
      clearTimeout(retry);
      socket.onclose = null;
      socket.close();
    };
  }
}
