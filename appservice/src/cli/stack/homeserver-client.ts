import { createHmac } from 'node:crypto';
import { z } from 'zod';
import { StartError } from '../../config/start-error.ts';

const sessionSchema = z.object({ user_id: z.string(), access_token: z.string(), device_id: z.string() });
export type Session = z.output<typeof sessionSchema>;

export interface Account {
  name: string;
  password: string;
  admin?: boolean;
}

/** The homeserver answered, and said no. */
export class Refusal extends StartError {
  readonly errcode: string;

  constructor(errcode: string, message: string) {
    super(`Synapse refused: ${message} (${errcode})`);
    this.errcode = errcode;
  }
}

/** The few calls that setting up accounts needs. */
export class HomeserverClient {
  readonly #url: string;
  readonly #sharedSecret: string;

  constructor(url: string, registrationSharedSecret: string) {
    this.#url = url;
    this.#sharedSecret = registrationSharedSecret;
  }

  /** Synapse's shared-secret registration, which works while registration is closed. */
  async register({ name, password, admin = false }: Account): Promise<Session> {
    const path = '/_synapse/admin/v1/register';
    const { nonce } = z.object({ nonce: z.string() }).parse(await this.#call('GET', path));
    const mac = createHmac('sha1', this.#sharedSecret)
      .update([nonce, name, password, admin ? 'admin' : 'notadmin'].join('\0'))
      .digest('hex');
    return sessionSchema.parse(
      await this.#call('POST', path, { nonce, username: name, password, admin, mac }),
    );
  }

  async registerOrLogIn(account: Account): Promise<Session> {
    try {
      return await this.register(account);
    } catch (error) {
      if (!(error instanceof Refusal && error.errcode === 'M_USER_IN_USE')) throw error;
    }
    const login = {
      type: 'm.login.password',
      identifier: { type: 'm.id.user', user: account.name },
      password: account.password,
    };
    return sessionSchema.parse(await this.#call('POST', '/_matrix/client/v3/login', login));
  }

  async accepts(token: string): Promise<boolean> {
    try {
      await this.#call('GET', '/_matrix/client/v3/account/whoami', undefined, token);
      return true;
    } catch (error) {
      if (error instanceof Refusal && error.errcode === 'M_UNKNOWN_TOKEN') return false;
      throw error;
    }
  }

  async join(session: Session, alias: string): Promise<void> {
    await this.#call(
      'POST',
      `/_matrix/client/v3/join/${encodeURIComponent(alias)}`,
      {},
      session.access_token,
    );
  }

  async logOut(session: Session): Promise<void> {
    await this.#call('POST', '/_matrix/client/v3/logout', {}, session.access_token);
  }

  async #call(method: string, path: string, body?: object, token?: string): Promise<unknown> {
    const response = await fetch(this.#url + path, {
      method,
      body: JSON.stringify(body),
      headers: token === undefined ? {} : { authorization: `Bearer ${token}` },
      signal: AbortSignal.timeout(60_000),
    }).catch(() => {
      throw new StartError(`Synapse does not answer at ${this.#url}; is the stack running?`);
    });
    const answer: unknown = await response.json().catch(() => undefined);
    if (response.ok) return answer;
    const refusal = z.object({ errcode: z.string(), error: z.string() }).safeParse(answer).data;
    throw new Refusal(refusal?.errcode ?? `HTTP ${response.status}`, refusal?.error ?? `${method} ${path}`);
  }
}
