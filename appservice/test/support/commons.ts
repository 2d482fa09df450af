import { randomUUID } from 'node:crypto';
import pg from 'pg';
import type { Config } from '../../src/config/schema.ts';
import type { PartialConfig } from '../../src/config/settings.ts';
import { type Account, HomeserverClient, withSynapseAdmin } from '../../src/stack/accounts.ts';
import { httpUrl } from '../../src/stack/addresses.ts';
import { spawnService } from '../../src/stack/service.ts';
import { startSynapse } from '../../src/stack/synapse.ts';
import { Agent } from './agent.ts';
import { type Answer, Api, AppserviceApi, type Fields, ok } from './api.ts';
import { onCleanup, onTestEnd } from './cleanup.ts';
import type { FaultProxy } from './fault-proxy.ts';
import type { Person, PersonOptions } from './person.ts';
import { Server } from './server.ts';
import { type CommonsOptions, overrideConfig, prepareStack, type Stack } from './stack.ts';
import { until, type WaitOptions } from './until.ts';
import { Workers } from './workers.ts';

/** A Commons of the caller's own, with its default rooms made. Under jest it stops after the file's last test. */
export async function startCommons(options: CommonsOptions = {}): Promise<Commons> {
  const stack = await prepareStack(options);
  const commons = new Commons(stack);
  onCleanup(() => commons.stop());
  try {
    await commons.synapse.start();
    const direct = overrideConfig(stack.config, { homeserver: { url: commons.homeserverUrl } });
    const { admin_token } = (await withSynapseAdmin(stack.home, stack.installation, direct)).homeserver;
    commons.configure({ homeserver: { admin_token, ...options.config?.homeserver } });
    await commons.service.start();
    await commons.ready();
  } catch (error) {
    await commons.stop();
    throw error;
  }
  return commons;
}

/** Real Synapse, a database and a `commons serve` process. Its own calls go around the fault proxies. */
export class Commons {
  readonly url: string;
  readonly homeserverUrl: string;
  readonly service: Server;
  readonly synapse: Server;
  /** With SYNAPSE_WORKERS set, the processes that Synapse then is. */
  readonly workers: Workers | undefined;
  readonly #stack: Stack;
  readonly #agents: Agent[] = [];
  readonly #people: Person[] = [];
  readonly #accounts = new Map<string, Account>();
  #stopped: Promise<void> | undefined;

  constructor(stack: Stack) {
    const { home, cluster, addresses } = stack;
    this.#stack = stack;
    this.url = httpUrl(addresses.api);
    this.homeserverUrl = httpUrl(addresses.homeserver);
    // Any answer will do: with Synapse down the service may listen and not be ready.
    this.service = new Server(() =>
      spawnService(home, this.config).ready(() => this.as().get('/readyz').then(Boolean)),
    );
    this.workers = process.env.SYNAPSE_WORKERS ? new Workers(stack) : undefined;
    this.synapse = new Server(async () => {
      const child = await (this.workers?.start() ?? startSynapse(home, cluster.python, addresses));
      for (const person of this.#people) person.client.retryImmediately();
      return child;
    });
  }

  get config(): Config {
    return this.#stack.config;
  }

  /** Changes the service's settings from its next start. Synapse keeps the registration that it has. */
  configure(changes: PartialConfig): void {
    this.#stack.config = overrideConfig(this.config, changes);
  }

  /** Restarts the service with other settings, until the current test ends. */
  async reconfigure(changes: PartialConfig): Promise<void> {
    this.restoreAfterTest();
    this.configure(changes);
    await this.service.restart();
  }

  /** When the current test ends, faults are lifted, everything runs with the settings of now, and the outbox is empty. */
  restoreAfterTest(): void {
    const { config } = this;
    onTestEnd(async () => {
      this.#liftFaults();
      await this.synapse.start();
      if (this.config !== config) await this.service.stop();
      this.#stack.config = config;
      await this.service.start();
      await this.relayed();
    });
  }

  /** Holds `logs/`. */
  get folder(): string {
    return this.#stack.home.root;
  }

  /** The API with any token, or with none. */
  as(token?: string): Api {
    return new Api(this.url, token);
  }

  get admin(): Api {
    return this.as(this.config.api.admin_token);
  }

  /** Synapse's client API with the appservice's token: the bot, or a virtual user with `?user_id=`. */
  get bot(): Api {
    return new AppserviceApi(this.homeserverUrl, this.config.appservice.as_token, this.botId);
  }

  /** Synapse's admin API. */
  get synapseAdmin(): Api {
    return new Api(this.homeserverUrl, this.config.homeserver.admin_token ?? undefined);
  }

  get botId(): string {
    return `@${this.config.appservice.prefix}:${this.config.homeserver.server_name}`;
  }

  /** The alias of a channel's room. */
  alias(channelId: string): string {
    return `#${this.config.appservice.prefix}_${channelId}:${this.config.homeserver.server_name}`;
  }

  /** Registers an instance. `fields` adds to the request, or overrides it. */
  async agent(id: string, fields: Fields = {}): Promise<Agent> {
    const registration = { instance_id: id, instance_name: id, instance_type: 'agent', ...fields };
    const path = '/api/instances';
    const { token } = await ok(this.admin.post<{ token?: string | null }>(path, registration));
    // Only a new instance gets a token with its registration.
    const issued = token ?? (await ok(this.admin.post<{ token: string }>(`${path}/${id}/tokens`, {}))).token;
    const { appservice, homeserver } = this.config;
    const agent = new Agent(this.url, issued, id, `@${appservice.prefix}_${id}:${homeserver.server_name}`);
    this.#agents.push(agent);
    return agent;
  }

  /** A new account with a syncing client, in no room yet. The first to join the blackboard is the operator. */
  person(name: string, password: string = randomUUID(), options: PersonOptions = {}): Promise<Person> {
    return this.#signIn({ name, password }, 'register', options);
  }

  /** A person who encrypts signs in again, and verifies the new device with the first. */
  secondDevice(first: Person): Promise<Person> {
    const account = this.#accounts.get(first.id);
    if (!account) throw new Error(`${first.id} has no account here.`);
    return this.#signIn(account, 'registerOrLogIn', { encrypts: true, verifiedBy: first });
  }

  async #signIn(
    account: Account,
    how: 'register' | 'registerOrLogIn',
    options: PersonOptions,
  ): Promise<Person> {
    // The SDK takes seconds to load under jest, and many files have no person.
    const { Person } = await import('./person.ts');
    const secret = this.#stack.installation.synapse.registration_shared_secret;
    const session = await new HomeserverClient(this.homeserverUrl, secret)[how](account);
    const person = await Person.start(this.homeserverUrl, session, options);
    this.#accounts.set(person.id, account);
    this.#people.push(person);
    return person;
  }

  /** Faults on the service's requests to Synapse. */
  get toSynapse(): FaultProxy {
    return this.#proxies().toSynapse;
  }

  /** Faults on Synapse's pushes to the service. */
  get toService(): FaultProxy {
    return this.#proxies().toService;
  }

  /** Delivers a transaction as Synapse would. `more` adds keys such as `ephemeral` to its body. */
  push(txnId: string | number, events: unknown[], more: Fields = {}): Promise<Answer> {
    const path = `/_matrix/app/v1/transactions/${encodeURIComponent(txnId)}`;
    return this.as(this.config.appservice.hs_token).put(path, { events, ...more });
  }

  /** The rows of a statement on the service's database. */
  async sql<Row extends pg.QueryResultRow = Fields>(text: string, values?: unknown[]): Promise<Row[]> {
    return (await this.pool.query<Row>(text, values)).rows;
  }

  /** The rows of a statement on Synapse's database. */
  async synapseSql(text: string, values?: unknown[]): Promise<Fields[]> {
    const client = new pg.Client(this.#stack.synapseUrl);
    await client.connect();
    return (await client.query<Fields>(text, values).finally(() => client.end())).rows;
  }

  /** For a transaction or a lock that spans statements. */
  get pool(): pg.Pool {
    return this.#stack.pool;
  }

  async ready(): Promise<void> {
    await until('the default rooms', () => ok(this.as().get('/readyz')).then(() => true));
  }

  /** Waits until nothing is left in the outbox. */
  async relayed(options?: WaitOptions): Promise<void> {
    let relay: { pending: number } | undefined;
    const isEmpty = async () => {
      relay = await ok(this.admin.get<{ pending: number }>('/api/relay'));
      return relay.pending === 0;
    };
    await until('an empty outbox', isEmpty, { seen: () => relay, ...options });
  }

  stop(): Promise<void> {
    return (this.#stopped ??= this.#stop());
  }

  async #stop(): Promise<void> {
    for (const agent of this.#agents) agent.disconnect();
    for (const person of this.#people) person.client.stopClient();
    this.#liftFaults();
    // Node writes its compile cache only at a clean exit, and that cache makes every later start cheaper.
    await Promise.all([this.service.stop(), this.synapse.kill()]);
    await this.#stack.release();
  }

  #liftFaults(): void {
    for (const proxy of Object.values(this.#stack.proxies ?? {})) proxy.liftAll();
  }

  #proxies() {
    if (!this.#stack.proxies) throw new Error('Fault proxies need startCommons({ faults: true }).');
    return this.#stack.proxies;
  }
}
