import { checkAnswer } from './contract.ts';

export type Fields = Record<string, unknown>;

export interface Answer<Body = Fields> {
  status: number;
  /** Parsed if it is JSON, and otherwise the text. The type is the caller's claim, and is not checked. */
  body: Body;
  headers: Headers;
}

type HeaderValues = Record<string, string>;

/** Calls a JSON API as the holder of one token. A refusal is an answer; one that the OpenAPI document rules out throws. */
export class Api {
  readonly url: string;
  readonly token: string | undefined;

  constructor(url: string, token?: string) {
    this.url = url;
    this.token = token;
  }

  get<Body = Fields>(path: string, headers?: HeaderValues): Promise<Answer<Body>> {
    return this.request('GET', path, undefined, headers);
  }

  post<Body = Fields>(path: string, body?: unknown, headers?: HeaderValues): Promise<Answer<Body>> {
    return this.request('POST', path, body, headers);
  }

  put<Body = Fields>(path: string, body?: unknown, headers?: HeaderValues): Promise<Answer<Body>> {
    return this.request('PUT', path, body, headers);
  }

  patch<Body = Fields>(path: string, body?: unknown, headers?: HeaderValues): Promise<Answer<Body>> {
    return this.request('PATCH', path, body, headers);
  }

  delete<Body = Fields>(path: string, body?: unknown, headers?: HeaderValues): Promise<Answer<Body>> {
    return this.request('DELETE', path, body, headers);
  }

  /** A string or bytes are sent as they are, so that a body can be malformed. */
  async request<Body = Fields>(
    method: string,
    path: string,
    body?: unknown,
    headers?: HeaderValues,
  ): Promise<Answer<Body>> {
    const response = await fetch(this.url + path, {
      method,
      body: typeof body === 'string' || Buffer.isBuffer(body) ? body : JSON.stringify(body),
      headers: {
        ...(body !== undefined && { 'content-type': 'application/json' }),
        ...(this.token !== undefined && { authorization: `Bearer ${this.token}` }),
        ...headers,
      },
    });
    const text = await response.text();
    const { status } = response;
    const mediaType = response.headers.get('content-type')?.split(';')[0] ?? '';
    const answered = (text !== '' && mediaType.endsWith('json') ? JSON.parse(text) : text) as Body;
    checkAnswer({ method, path: new URL(response.url).pathname, status, mediaType, body: answered });
    return { status, body: answered, headers: response.headers };
  }
}

/** Synapse's client API with an appservice's token. It acts as `user`, unless a path has its own `user_id`. */
export class AppserviceApi extends Api {
  readonly #user: string;

  constructor(url: string, token: string, user: string) {
    super(url, token);
    this.#user = user;
  }

  override request<Body = Fields>(method: string, path: string, body?: unknown, headers?: HeaderValues) {
    const as = `${path.includes('?') ? '&' : '?'}user_id=${encodeURIComponent(this.#user)}`;
    return super.request<Body>(method, /[?&]user_id=/.test(path) ? path : path + as, body, headers);
  }
}

/** The body of a call that must succeed, for the steps of a story that are not its point. */
export async function ok<Body>(call: Promise<Answer<Body>>): Promise<Body> {
  const { status, body } = await call;
  if (status >= 300) throw new Error(`Expected success, but got ${status}: ${JSON.stringify(body)}`);
  return body;
}
