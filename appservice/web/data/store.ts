import { batch } from '@preact/signals';
import type { ServerFrame } from '../../src/domain/schemas/frames.ts';
import type { Api } from './api.ts';
import type { Live } from './live.ts';
import { Resource, type Source } from './resource.ts';

/** All is read again once the socket is open, so the first reads wait for it, though no longer than this. */
const SOCKET_WAIT_MS = 1_000;

/**
 * Everything that the page shows. Views hold resources here, and the store hands each frame to all of them.
 * Its promise is that the screen shows what a reload would show.
 */
export class Store {
  readonly #api: Api;
  readonly #live: Live;
  readonly #me: string;
  readonly #byKey = new Map<string, Resource<unknown>>();
  /** The resources in use, each with the number of its holders. */
  readonly #held = new Map<Resource<unknown>, number>();
  #isReading = false;

  constructor(api: Api, live: Live, me: string) {
    this.#api = api;
    this.#live = live;
    this.#me = me;
  }

  /** Follows the feed. Returns a function that stops that. */
  start(): () => void {
    const impatience = window.setTimeout(() => {
      if (!this.#isReading) this.#reloadAll();
    }, SOCKET_WAIT_MS);
    const listening = new AbortController();
    const catchUp = () => {
      if (!document.hidden) this.#reloadAll();
    };
    document.addEventListener('visibilitychange', catchUp, listening);
    const unwatch = this.#live.state.subscribe((state) => {
      if (state === 'lost') for (const resource of this.#held.keys()) resource.loseContact();
    });
    const close = this.#live.start((frame) => {
      this.#take(frame);
    });
    return () => {
      clearTimeout(impatience);
      listening.abort();
      unwatch();
      close();
    };
  }

  resourceOf<Data>(source: Source<Data>): Resource<Data> {
    const resource = this.#byKey.get(source.key) ?? new Resource<unknown>(source, this.#api, this.#me);
    this.#byKey.set(source.key, resource);
    return resource as Resource<Data>;
  }

  /** Keeps a resource current until the returned function is called. One that nobody holds is forgotten. */
  hold(resource: Resource<unknown>): () => void {
    const holders = () => this.#held.get(resource) ?? 0;
    if (holders() === 0) {
      this.#byKey.set(resource.source.key, resource);
      resource.start();
      if (this.#isReading) resource.reload();
    }
    this.#held.set(resource, holders() + 1);
    return () => {
      this.#held.set(resource, holders() - 1);
      if (holders() > 0) return;
      resource.stop();
      this.#held.delete(resource);
      this.#byKey.delete(resource.source.key);
    };
  }

  /** Reads again what is in use and has this in its key, after a write that no frame may announce. */
  reload(partOfKey: string): void {
    for (const resource of this.#held.keys()) if (resource.source.key.includes(partOfKey)) resource.reload();
  }

  #reloadAll(): void {
    this.#isReading = true;
    for (const resource of this.#held.keys()) resource.reload();
  }

  #take(frame: ServerFrame): void {
    // These change what the person may read, and no frame says what that is.
    if (frame.type === 'connection' || (frame.type === 'member' && frame.instance_id === this.#me))
      this.#reloadAll();
    batch(() => {
      for (const resource of this.#held.keys()) {
        if (frame.type === 'channel') resource.refresh();
        resource.take(frame);
      }
    });
  }
}
