import { randomUUID } from 'node:crypto';
import { CommonsError, isPassing, jsonOf, refusal, unreachable } from './errors.ts';
import { backoffMs, childOf, rest } from './timing.ts';
import type { Metadata, Routes, Sent } from './wire.ts';

const PATIENCE_MS = 60_000;
/** An answer that takes longer than this, beyond any `wait`, is taken to be lost. */
const RESPONSE_TIMEOUT_MS = 30_000;
/** This is the longest that Node's fetch waits for an answer. */
const FILE_TIMEOUT_MS = 300_000;

export interface ClientOptions {
  /** The address of the Commons. The default is `COMMONS_URL`. */
  url?: string;
  /** The agent's API token. The default is `COMMONS_TOKEN`. */
  token?: string;
  /** How long a request is retried after its first transient error. The default is a minute. */
  patienceMs?: number;
  /** For a program that only looks at an agent from outside. Its calls do not show the agent as online. */
  onlooker?: boolean;
}

export interface RequestOptions {
  signal?: AbortSignal;
  /** By default each call gets a new key, which its retries share. */
  idempotencyKey?: string;
  patienceMs?: number;
}

export type Input<Line extends keyof Routes> = Routes[Line]['input'];
export type Answer<Line extends keyof Routes> = Routes[Line]['answer'];

type Arguments<Line extends keyof Routes> =
  object extends Input<Line>
    ? [input?: Input<Line>, options?: RequestOptions]
    : [input: Input<Line>, options?: RequestOptions];

export interface Upload {
  name: string;
  /** Its media type, such as `text/csv`. */
  type: string;
  data: string | Uint8Array;
  caption?: string;
  parent_message_id?: string | null;
  metadata?: Metadata | null;
}

interface Exchange {
  method: string;
  path: string;
  query?: Record<string, unknown>;
  type?: string;
  body?: Upload['data'];
  timeoutMs: number;
}

const textOf = (value: unknown): string => (value instanceof Date ? value.toISOString() : String(value));

function segment(name: string, value: unknown): string {
  const text = textOf(value ?? '');
  // A URL resolves dots, even encoded ones, and the request would then go to another route.
  if (/^\.{0,2}$/.test(text))
    throw new CommonsError({ code: 'invalid_request', message: `${name}: must be an id.` });
  return encodeURIComponent(text);
}

/** The routes of the API, typed and retried. */
export class Http {
  readonly url: string;
  protected readonly authorization: string;
  /** Those of every request. */
  protected readonly headers: Record<string, string>;
  readonly #patienceMs: number;

  constructor({
    url = process.env.COMMONS_URL,
    token = process.env.COMMONS_TOKEN,
    patienceMs = PATIENCE_MS,
    onlooker = false,
  }: ClientOptions = {}) {
    if (url === undefined || !/^https?:\/\//i.test(url) || !URL.canParse(url)) {
      throw new TypeError(
        'Give the address of the Commons, starting with http:// or https://, as `url` or COMMONS_URL.',
      );
    }
    if (token === undefined || !/^[!-~]+$/.test(token.trim())) {
      throw new TypeError('Give a token, as `token` or COMMONS_TOKEN. `commons agent add NAME` prints one.');
    }
    this.url = url.replace(/\/+$/, '');
    this.authorization = `Bearer ${token.trim()}`;
    this.headers = {
      authorization: this.authorization,
      ...(onlooker && { 'commons-presence': 'none' }),
    };
    this.#patienceMs = patienceMs;
  }

  /** Calls a route. `input` holds the path's parameters, and the query of a GET or else the body. */
  async request<Line extends keyof Routes>(
    line: Line,
    ...[input, options]: Arguments<Line>
  ): Promise<Answer<Line>> {
    const [method = '', template = ''] = line.split(' ');
    const given = new Map(Object.entries(input ?? {}));
    const path = template.replaceAll(/\{(\w+)\}/g, (_, name: string) => {
      const value = segment(name, given.get(name));
      given.delete(name);
      return value;
    });
    const fields: Record<string, unknown> = Object.fromEntries(given);
    const timeoutMs = RESPONSE_TIMEOUT_MS + Number(fields.wait ?? 0) * 1000;
    const payload =
      method === 'GET' ? { query: fields } : { type: 'application/json', body: JSON.stringify(fields) };
    return this.#json(await this.#exchange({ method, path, timeoutMs, ...payload }, options)) as Answer<Line>;
  }

  async sendFile(
    channelId: string,
    { type, data, metadata, ...fields }: Upload,
    options?: RequestOptions,
  ): Promise<Sent> {
    const query = { ...fields, metadata: metadata && JSON.stringify(metadata) };
    const path = `/api/channels/${segment('channel_id', channelId)}/files`;
    return this.#json(
      await this.#exchange(
        { method: 'POST', path, query, type, body: data, timeoutMs: FILE_TIMEOUT_MS },
        options,
      ),
    ) as Sent;
  }

  /** The bytes of a message's attachment. */
  readFile(messageId: string, options?: RequestOptions): Promise<Buffer> {
    const path = `/api/messages/${segment('message_id', messageId)}/file`;
    return this.#exchange({ method: 'GET', path, timeoutMs: FILE_TIMEOUT_MS }, options);
  }

  #json(bytes: Buffer): unknown {
    const answer = jsonOf(bytes.toString());
    if (answer === undefined) throw refusal(this.url, 200, '');
    return answer;
  }

  async #exchange(exchange: Exchange, options: RequestOptions = {}): Promise<Buffer> {
    const { signal, idempotencyKey = randomUUID(), patienceMs = this.#patienceMs } = options;
    const headers = new Headers({
      ...this.headers,
      ...(exchange.method !== 'GET' && { 'idempotency-key': idempotencyKey }),
      ...(exchange.type !== undefined && { 'content-type': exchange.type }),
    });
    let deadline: number | undefined;
    for (let failures = 1; ; failures++) {
      try {
        return await this.#once(exchange, headers, signal);
      } catch (error) {
        signal?.throwIfAborted();
        if (!isPassing(error)) throw error;
        deadline ??= performance.now() + patienceMs;
        const pauseMs = error.retryAfter === undefined ? backoffMs(failures) : error.retryAfter * 1000;
        if (performance.now() + pauseMs >= deadline) throw error;
        await rest(pauseMs, signal);
      }
    }
  }

  async #once(
    { method, path, query = {}, body, timeoutMs }: Exchange,
    headers: Headers,
    signal?: AbortSignal,
  ): Promise<Buffer> {
    const url = new URL(this.url + path);
    for (const [name, value] of Object.entries(query)) {
      if (value !== undefined && value !== null) url.searchParams.set(name, textOf(value));
    }
    const attempt = childOf(signal);
    const timer = setTimeout(() => {
      attempt.abort(new Error(`it was silent for ${timeoutMs / 1000} s`));
    }, timeoutMs);
    try {
      const response = await fetch(url, {
        method,
        headers,
        body,
        signal: attempt.signal,
        redirect: 'manual',
      });
      const bytes = Buffer.from(await response.arrayBuffer());
      if (response.ok) return bytes;
      throw refusal(this.url, response.status, bytes.toString());
    } catch (error) {
      throw error instanceof CommonsError ? error : unreachable(this.url, error);
    } finally {
      clearTimeout(timer);
      attempt.abort();
    }
  }
}
