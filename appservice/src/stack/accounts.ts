import { createHmac } from 'node:crypto';
import { z } from 'zod';
import type { Config } from '../config/schema.ts';
import { StartError } from '../config/start-error.ts';
import type { Home } from './home.ts';
import { type Installation, saveInstallation } from './installation.ts';

const FIRST_PERSON = 'operator';

export interface Login {
  user_id: string;
  password: string;
}

const clientFor = (config: Config, installation: Installation) =>
  new HomeserverClient(config.homeserver.url, installation.synapse.registration_shared_secret);

/** Makes sure that the installation has a working Synapse admin token, and returns the config with it. */
export async function withSynapseAdmin(
  home: Home,
  installation: Installation,
  config: Config,
): Promise<Config> {
  const client = clientFor(config, installation);
  const admin = installation.synapse_admin;
  if (admin.token === null || !(await client.accepts(admin.token))) {
    // The name has a hyphen, because names with an underscore belong to agents.
    const name = `${config.appservice.prefix.replace(/^_+/, '')}-admin`;
    admin.token = (
      await client.registerOrLogIn({ name, password: admin.password, admin: true })
    ).access_token;
    saveInstallation(home, installation);
  }
  return { ...config, homeserver: { ...config.homeserver, admin_token: admin.token } };
}

/** Makes the first account once. What its owner does later, such as leaving a room, is left alone. */
export async function ensureFirstPerson(
  home: Home,
  installation: Installation,
  config: Config,
  waitFor: (probe: () => Promise<boolean>) => Promise<unknown>,
): Promise<Login> {
  const person = installation.first_person;
  const user_id = `@${FIRST_PERSON}:${installation.server_name}`;
  if (!person.joined) {
    const client = clientFor(config, installation);
    await joinDefaultRooms(
      client,
      await client.registerOrLogIn({ name: FIRST_PERSON, password: person.password }),
      config,
    );
    await waitFor(() => isOnBlackboard(config, user_id));
    person.joined = true;
    saveInstallation(home, installation);
  }
  return { user_id, password: person.password };
}

/** The aliases of the space and the rooms that every new account joins. */
export const defaultRooms = ({ appservice, homeserver }: Config): string[] =>
  ['', '_blackboard_global', '_broadcast_system'].map(
    (suffix) => `#${appservice.prefix}${suffix}:${homeserver.server_name}`,
  );

/** Synapse joins new accounts to these rooms too, but only logs a failure. The session is logged out afterwards. */
async function joinDefaultRooms(client: HomeserverClient, session: Session, config: Config): Promise<void> {
  for (const alias of defaultRooms(config)) await client.join(session, alias);
  await client.logOut(session);
}

async function isOnBlackboard({ appservice, api }: Config, userId: string): Promise<boolean> {
  const response = await fetch(`${appservice.url}/api/channels/blackboard_global/members`, {
    headers: { authorization: `Bearer ${api.admin_token}` },
  });
  const { members } = z
    .object({ members: z.array(z.object({ instance_id: z.string() })) })
    .parse(await response.json());
  return members.some((member) => member.instance_id === userId);
}

const sessionSchema = z.object({ user_id: z.string(), access_token: z.string(), device_id: z.string() });
export type Session = z.output<typeof sessionSchema>;

export interface Account {
  name: string;
  password: string;
  admin?: boolean;
}

/** An error response from the homeserver. */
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
