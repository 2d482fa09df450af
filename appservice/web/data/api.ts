import type { Pagination, Problem } from '../../src/domain/schemas/views.ts';

/** The Commons' address. The bundle is served from its folder `dashboard/`. */
export const ROOT = new URL('..', import.meta.url);

const TIMEOUT_MS = 20_000;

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

  async request<Answer>(
    path: string,
    init: Pick<RequestInit, 'method' | 'body' | 'keepalive'>,
  ): Promise<Answer> {
    const response = await fetch(new URL(`api/${path}`, ROOT), {
      ...init,
      headers: { authorization: `Bearer ${this.#token}` },
      signal: AbortSignal.timeout(TIMEOUT_MS),
    }).catch(() => {
      throw new Error('The Commons cannot be reached. Check your connection, and that it is running.');
    });
    if (response.ok) return (await response.json()) as Answer;
    if (response.status === 401) this.#onRevoked?.();
    const { error } = (await response.json().catch(() => ({}))) as { error?: Problem };
    throw new Error(error?.message ?? `The Commons answered ${response.status}. Try again shortly.`);
  }
}
