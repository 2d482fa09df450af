import type { Pagination, Problem } from '../../src/domain/schemas/views.ts';

/** The Commons' address. The bundle is served from its folder `dashboard/`. */
export const ROOT = new URL('..', import.meta.url);

const TIMEOUT_MS = 20_000;
const RETRY_PAUSES_MS = [300, 1_500];

export const UNREACHABLE = 'The Commons cannot be reached. Check your connection, and that it is running.';

type Init = Pick<RequestInit, 'method' | 'body' | 'keepalive' | 'signal'> & {
  headers?: Record<string, string>;
};

export class ApiError extends Error {
  /** The HTTP status, or 0 if no answer came. */
  readonly status: number;
  readonly code: Problem['code'] | undefined;

  constructor(message: string, status: number, code?: Problem['code']) {
    super(message);
    this.status = status;
    this.code = code;
  }
}

function unreachable(): never {
  throw new ApiError(UNREACHABLE, 0);
}

/** An idempotency key. Browsers offer `crypto.randomUUID` only over HTTPS and on loopback. */
export const newKey = (): string => crypto.getRandomValues(new Uint32Array(4)).join('-');

export type Query = Record<string, string | number | undefined>;

export interface List<Item> {
  items: Item[];
  more: boolean;
  /** What a search says of how it went. */
  notice?: string | null;
}

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));

export const queryString = (query: Query): string =>
  new URLSearchParams(
    Object.entries(query).flatMap(([key, value]) => (value === undefined ? [] : [[key, String(value)]])),
  ).toString();

/** The HTTP API, as the holder of one token. A failed request throws an error with the Commons' own message. */
export class Api {
  readonly #token: string;
  readonly #onRevoked: (() => void) | undefined;

  constructor(token: string, onRevoked?: () => void) {
    this.#token = token;
    this.#onRevoked = onRevoked;
  }

  get<Answer>(path: string, query: Query = {}): Promise<Answer> {
    return this.request(`${path}?${queryString(query)}`, {});
  }

  /** Reads the first `pages` pages of a list. Each answer holds its items under `field`. */
  async list<Item>(path: string, field: string, query: Query, pages: number): Promise<List<Item>> {
    const items: Item[] = [];
    let cursor: string | undefined;
    let notice: List<Item>['notice'];
    for (let page = 0; page === 0 || (page < pages && cursor !== undefined); page++) {
      const answer = await this.get<
        Record<string, Item[]> & Pick<List<Item>, 'notice'> & { pagination: Pagination }
      >(path, {
        ...query,
        cursor,
      });
      items.push(...(answer[field] ?? []));
      cursor = answer.pagination.next_cursor ?? undefined;
      notice = answer.notice;
    }
    return { items, more: cursor !== undefined, notice };
  }

  /** A write whose answer is lost is sent again under the same key, so the Commons carries it out once. */
  async send<Answer>(method: string, path: string, body?: object, key = newKey()): Promise<Answer> {
    const init = { method, body: body && JSON.stringify(body), headers: { 'idempotency-key': key } };
    for (const pause of RETRY_PAUSES_MS) {
      try {
        return await this.request<Answer>(path, init);
      } catch (error) {
        if (error instanceof ApiError && error.status !== 0 && error.status < 502) throw error;
        await new Promise((resolve) => setTimeout(resolve, pause));
      }
    }
    return this.request(path, init);
  }

  /** A large file may take any time, so only its caller's signal ends the wait. */
  async file(messageId: string, signal: AbortSignal | null = null): Promise<Blob> {
    const response = await this.#fetch(`messages/${encodeURIComponent(messageId)}/file`, { signal });
    return response.blob().catch(unreachable);
  }

  async request<Answer>(path: string, init: Init): Promise<Answer> {
    const response = await this.#fetch(path, { signal: AbortSignal.timeout(TIMEOUT_MS), ...init });
    return (await response.json().catch(unreachable)) as Answer;
  }

  async #fetch(path: string, init: Init): Promise<Response> {
    const headers = { ...init.headers, authorization: `Bearer ${this.#token}` };
    const response = await fetch(new URL(`api/${path}`, ROOT), { ...init, headers }).catch(unreachable);
    if (response.ok) return response;
    if (response.status === 401) this.#onRevoked?.();
    const { error } = (await response.json().catch(() => ({}))) as { error?: Problem };
    const message =
      error?.for_people ?? error?.message ?? `The Commons answered ${response.status}. Try again shortly.`;
    throw new ApiError(message, response.status, error?.code);
  }
}
