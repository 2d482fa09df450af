import { signal } from '@preact/signals';
import type { ServerFrame } from '../../src/domain/schemas/frames.ts';
import { messageOf } from './api.ts';
import type { Live } from './live.ts';

/** What `follow` gives for a frame that matters but does not hold the change. */
export const STALE = Symbol('stale');

/** However many frames make it stale, it is read once in this time. */
const GATHER_MS = 1_000;
/** Frames come only from channels that the person has joined. A slow timer covers the other public ones. */
const REREAD_MS = 60_000;

export interface Source<Data> {
  load(pages: number): Promise<Data>;
  /** The data after a frame. The data may hold that frame's change already. */
  follow?(data: Data, frame: ServerFrame): Data | typeof STALE;
  rereadMs?: number;
}

/** Something read from the API and then kept current. Its last data stays through an error. */
export class Resource<Data> {
  readonly data = signal<Data>();
  readonly error = signal<string | null>(null);
  readonly #source: Source<Data>;
  #pages = 1;
  /** Frames that came during the read under way, which its answer may lack. Null between reads. */
  #missed: ServerFrame[] | null = null;
  #again = false;
  #gathering: number | undefined;

  constructor(source: Source<Data>) {
    this.#source = source;
  }

  /** Returns what stops it. */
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
      clearTimeout(this.#gathering);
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
      this.#gathering ??= window.setTimeout(() => {
        this.#gathering = undefined;
        this.reload();
      }, GATHER_MS);
  }
}
