// The library can store its keys only in IndexedDB. So it gets one in memory, which is copied to and from PostgreSQL.
import { randomUUID } from 'node:crypto';
import { deserialize, serialize } from 'node:v8';
import { indexedDB } from 'fake-indexeddb';

/** Room keys move to a table of their own, so that a snapshot does not grow with a room's history. */
const ROOM_KEYS = /^inbound_group_sessions/;

/**
 * A session for sending is never saved. Whoever opens the device next starts a new one, so no crash and no restore can
 * make two messages share a key, and sending a message writes nothing.
 */
const UNSAVED = [ROOM_KEYS, /^outbound_group_sessions/];

// As much of IndexedDB as is used here. TypeScript's own types for it come only with the whole DOM.
interface Request<Result> {
  result: Result;
  error: Error;
  addEventListener(type: 'success' | 'error' | 'upgradeneeded', listener: () => void): void;
}

type KeyPath = string | string[];

interface Index {
  name: string;
  keyPath: KeyPath;
  unique: boolean;
  multiEntry: boolean;
}

interface ObjectStore {
  keyPath: KeyPath | null;
  indexNames: Iterable<string>;
  index(name: string): Index;
  createIndex(name: string, keyPath: KeyPath, options: Index): unknown;
  getAllKeys(): Request<unknown[]>;
  getAll(): Request<unknown[]>;
  put(value: unknown, key: unknown): unknown;
  clear(): Request<undefined>;
}

interface Database {
  version: number;
  objectStoreNames: Iterable<string>;
  createObjectStore(name: string, options: Pick<ObjectStore, 'keyPath'>): ObjectStore;
  transaction(names: string[], mode?: 'readwrite'): { objectStore(name: string): ObjectStore };
  close(): void;
}

const factory = indexedDB as {
  open(name: string, version?: number): Request<Database>;
  deleteDatabase(name: string): unknown;
};

/** It has the schema too, so a later release of the library finds its old database and migrates it. */
interface Snapshot {
  version: number;
  stores: { name: string; keyPath: KeyPath | null; indexes: Index[]; keys: unknown[]; values: unknown[] }[];
}

const resultOf = <Result>(request: Request<Result>): Promise<Result> =>
  new Promise((resolve, reject) => {
    request.addEventListener('success', () => {
      resolve(request.result);
    });
    request.addEventListener('error', () => {
      reject(request.error);
    });
  });

async function copyOf(name: string, store: ObjectStore): Promise<Snapshot['stores'][number]> {
  const indexes = Array.from(store.indexNames, (name) => {
    const { keyPath, unique, multiEntry } = store.index(name);
    return { name, keyPath, unique, multiEntry };
  });
  const [keys, values] = UNSAVED.some((pattern) => pattern.test(name))
    ? [[], []]
    : await Promise.all([resultOf(store.getAllKeys()), resultOf(store.getAll())]);
  return { name, keyPath: store.keyPath, indexes, keys, values };
}

export class MemoryStore {
  /** What the library opens it by. */
  readonly name = randomUUID();
  readonly #database = `${this.name}::matrix-sdk-crypto`;

  /** Before the library opens it. */
  async load(snapshot: string): Promise<void> {
    const { version, stores } = deserialize(Buffer.from(snapshot, 'base64')) as Snapshot;
    const opening = factory.open(this.#database, version);
    opening.addEventListener('upgradeneeded', () => {
      for (const { name, keyPath, indexes, keys, values } of stores) {
        const store = opening.result.createObjectStore(name, { keyPath });
        for (const index of indexes) store.createIndex(index.name, index.keyPath, index);
        for (const [at, value] of values.entries()) store.put(value, keyPath === null ? keys[at] : undefined);
      }
    });
    (await resultOf(opening)).close();
  }

  snapshot(): Promise<string> {
    return this.#use(async (database, names) => {
      const transaction = database.transaction(names);
      const stores = await Promise.all(names.map((name) => copyOf(name, transaction.objectStore(name))));
      return serialize({ version: database.version, stores } satisfies Snapshot).toString('base64');
    });
  }

  forgetRoomKeys(): Promise<void> {
    return this.#use(async (database, names) => {
      for (const name of names.filter((name) => ROOM_KEYS.test(name)))
        await resultOf(database.transaction([name], 'readwrite').objectStore(name).clear());
    });
  }

  /** After the library has closed it. */
  discard(): void {
    for (const name of [this.#database, `${this.#database}-meta`]) factory.deleteDatabase(name);
  }

  async #use<Result>(work: (database: Database, names: string[]) => Promise<Result>): Promise<Result> {
    const database = await resultOf(factory.open(this.#database));
    return work(database, [...database.objectStoreNames]).finally(() => {
      database.close();
    });
  }
}
