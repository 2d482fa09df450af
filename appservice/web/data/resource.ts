import { signal } from '@preact/signals';
import type { ServerFrame } from '../../src/domain/schemas/frames.ts';
import { messageOf } from './api.ts';
import type { Live } from './live.ts';

/** `follow` returns this when a frame affects the data but does not carry the change, so the data must be reloaded. */
export const STALE = Symbol('stale');

/** Stale data is reloaded after this delay, so that a burst of frames costs one request. */
const RELOAD_DELAY_MS = 1_000;
/** Frames come only from channels that the person has joined. A slow timer covers the other public ones. */
const REREAD_MS = 60_000;

export interface Source<Data> {
  load(pages: number): Promise<Data>;
  /** Applies a frame to the data, which may already include that frame's change. */
  follow?(data: Data, frame: ServerFrame): Data | typeof STALE;
  rereadMs?: number;
}

/** Something read from the API and then kept current. When a read fails, the last data stays. */
export class Resource<Data> {
  readonly data = signal<Data>();
  readonly error = signal<string | null>(null);
  readonly #source: Source<Data>;
  #pages = 1;
  /** Frames that came during the read under way, which its answer may lack. Null between reads. */
  #missed: ServerFrame[] | null = null;
  #again = false;
  #reloadTimer: number | undefined;

  constructor(source: Source<Data>) {
    this.#source = source;
  }

  /** Loads the data and keeps it current. Returns a function that stops that. */
  start(live: Live): () => void {
    const unlisten = live.listen((frame) => {
      if (frame.type === 'connection') this.reload();
      else {
        this.#missed?.push(frame);
        this.#follow(frame);
      }
    });
    const timer = window.setInterval(() => {
      if (!document.hidden) this.reload();
    }, this.#source.rereadMs ?? REREAD_MS);
    this.reload();
    return () => {
      unlisten();
      clearInterval(timer);
      clearTimeout(this.#reloadTimer);
    };
  }

  readonly reload = (): void => {
    if (this.#missed) this.#again = true;
    else void this.#read();
  };

  readonly extend = (): void => {
    this.#pages++;
    this.reload();
  };

  async #read(): Promise<void> {
    const missed: ServerFrame[] = (this.#missed = []);
    this.#again = false;
    try {
      this.data.value = await this.#source.load(this.#pages);
      this.error.value = null;
      for (const frame of missed) this.#follow(frame);
    } catch (error) {
      this.error.value = messageOf(error);
    }
    this.#missed = null;
    if (this.#again as boolean) this.reload();
  }

  #follow(frame: ServerFrame): void {
    const data = this.data.peek();
    if (data === undefined || !this.#source.follow) return;
    const next = this.#source.follow(data, frame);
    if (next !== STALE) this.data.value = next;
    else
      this.#reloadTimer ??= window.setTimeout(() => {
        this.#reloadTimer = undefined;
        this.reload();
      }, RELOAD_DELAY_MS);
  }
}
