import { batch, signal } from '@preact/signals';
import type { ServerFrame } from '../../src/domain/schemas/frames.ts';
import { type Api, ApiError, messageOf, UNREACHABLE } from './api.ts';

/** `follow` returns this when a frame affects the data but does not carry the change, so the data must be reloaded. */
export const STALE = Symbol('stale');

/** In a burst of frames, stale data is read at intervals in this range. A slower read gets a longer interval. */
const SHORTEST_GAP_MS = 1_000;
const LONGEST_GAP_MS = 5_000;
/** Frames come only from channels that the person has joined. A slow timer covers the other public ones. */
const REREAD_MS = 60_000;

/** Says how to read something, and how frames change it. */
export interface Source<Data> {
  /** Sources with the same key are the same, and share one resource. */
  key: string;
  /** `shown` is the data that this read will replace. */
  load(api: Api, pages: number, shown: Data | undefined): Promise<Data>;
  /** Applies a frame to the data, which may already include that frame's change. */
  follow?(data: Data, frame: ServerFrame, me: string): Data | typeof STALE;
  rereadMs?: number;
  /** The data says how things are right now, so it is dropped when the Commons cannot be reached. */
  isMomentary?: boolean;
}

type Read<Data> = (shown: Data | undefined) => Promise<Data | undefined>;

/** A source's data in the store. When a read fails, the last data stays, unless the person may no longer have it. */
export class Resource<Data> {
  readonly data = signal<Data>();
  readonly error = signal<string | null>(null);
  /** It does not exist, or the person cannot read it. */
  readonly gone = signal(false);
  readonly source: Source<Data>;
  readonly #api: Api;
  readonly #me: string;
  #pages = 1;
  /** Frames that came during the read under way, which its answer may lack. Null between reads. */
  #missed: ServerFrame[] | null = null;
  /** Reads take turns, so that an old answer never replaces a newer one. */
  #lastRead = Promise.resolve();
  #isQueued = false;
  /** How often the contact was lost. A momentary answer from before a loss is out of date. */
  #losses = 0;
  #isStarted = false;
  #nextReadAt = 0;
  #staleTimer: number | undefined;
  #rereadTimer: number | undefined;

  constructor(source: Source<Data>, api: Api, me: string) {
    this.source = source;
    this.#api = api;
    this.#me = me;
  }

  start(): void {
    this.#isStarted = true;
    this.#rereadTimer = window.setInterval(this.refresh, this.source.rereadMs ?? REREAD_MS);
  }

  stop(): void {
    this.#isStarted = false;
    clearInterval(this.#rereadTimer);
    clearTimeout(this.#staleTimer);
    this.#staleTimer = undefined;
  }

  readonly reload = (): void => {
    if (this.#isQueued) return;
    this.#isQueued = true;
    void this.#read((shown) => {
      this.#isQueued = false;
      return this.source.load(this.#api, this.#pages, shown);
    });
  };

  /** Reloads as soon as the last read is long enough ago. A hidden tab waits until it is shown. */
  readonly refresh = (): void => {
    if (!this.#isStarted) return;
    this.#staleTimer ??= window.setTimeout(() => {
      this.#staleTimer = undefined;
      if (!document.hidden) this.reload();
    }, this.#nextReadAt - performance.now());
  };

  readonly extend = (): void => {
    this.#pages++;
    this.reload();
  };

  /** Replaces the data with what is made of it, as when more of it is read. */
  change(make: (shown: Data, api: Api) => Data | Promise<Data>): Promise<void> {
    return this.#read(async (shown) => (shown === undefined ? undefined : make(shown, this.#api)));
  }

  take(frame: ServerFrame): void {
    this.#missed?.push(frame);
    const data = this.data.peek();
    if (data === undefined || !this.source.follow) return;
    const next = this.source.follow(data, frame, this.#me);
    if (next === STALE) this.refresh();
    else this.data.value = next;
  }

  loseContact(): void {
    if (!this.source.isMomentary) return;
    this.#losses++;
    this.#fail(new Error(UNREACHABLE));
  }

  #read(read: Read<Data>): Promise<void> {
    return (this.#lastRead = this.#lastRead.then(async () => {
      const missed: ServerFrame[] = (this.#missed = []);
      const [began, losses] = [performance.now(), this.#losses];
      this.#nextReadAt = began + SHORTEST_GAP_MS;
      try {
        const data = await read(this.data.peek());
        this.#missed = null;
        if (data === undefined || losses !== this.#losses) return;
        batch(() => {
          [this.data.value, this.error.value, this.gone.value] = [data, null, false];
          for (const frame of missed) this.take(frame);
        });
      } catch (error) {
        this.#missed = null;
        this.#fail(error);
      }
      const gap = Math.max(SHORTEST_GAP_MS, 5 * (performance.now() - began));
      this.#nextReadAt = began + Math.min(gap, LONGEST_GAP_MS);
    }));
  }

  #fail(error: unknown): void {
    const isGone = error instanceof ApiError && [403, 404].includes(error.status);
    batch(() => {
      this.error.value = isGone ? null : messageOf(error);
      this.gone.value = isGone;
      if (isGone || this.source.isMomentary) this.data.value = undefined;
    });
  }
}
