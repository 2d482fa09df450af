import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import type { RoomId } from '../../domain/ids.ts';
import type { Replicas } from '../../ledger/replicas.ts';

/** A push waits this long for its keys, and so keeps its place in the order. After that it is parked. */
const PATIENCE_MS = 2_000;

/** Lets any replica have a room's keys fetched, which only the leader's devices can do. */
export class KeyRequests {
  readonly #replicas: Replicas;
  readonly #fetch: (room: RoomId) => Promise<void>;
  readonly #waiting = new Map<string, () => void>();

  constructor(replicas: Replicas, fetch: (room: RoomId) => Promise<void>, log: Logger) {
    this.#replicas = replicas;
    this.#fetch = (room) =>
      fetch(room).catch((error: unknown) => {
        log.warn({ err: error, room_id: room }, 'the keys of a room could not be fetched');
      });
    replicas.heard.on('keysFetched', (id) => this.#waiting.get(id)?.());
    replicas.heard.on('keysWanted', (id, room) => {
      if (!replicas.leads) return;
      void this.#fetch(room).then(() => {
        replicas.tell('keysFetched', id);
      });
    });
  }

  /** Resolves when the leader has tried, or has taken too long. It never rejects. */
  async ask(room: RoomId): Promise<void> {
    const id = randomUUID();
    const tried = this.#replicas.leads
      ? this.#fetch(room)
      : new Promise<void>((resolve) => {
          this.#waiting.set(id, resolve);
          this.#replicas.tell('keysWanted', id, room);
        });
    await Promise.race([tried, sleep(PATIENCE_MS, null, { ref: false })]);
    this.#waiting.delete(id);
  }
}
