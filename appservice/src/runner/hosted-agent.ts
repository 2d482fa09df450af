// One hosted agent: its connection to the Commons, and what answers for it.
import { isDeepStrictEqual } from 'node:util';
import { hasCode, messageOf } from '../../client/errors.ts';
import { Client, type Handler } from '../../client/index.ts';
import { childOf, onAbort, rest } from '../../client/timing.ts';
import type { Backend, Host, Plan } from './context.ts';
import { audiencesOf, hearing, type Profile, register, tokenFor, unregister } from './membership.ts';
import { withoutQuotation } from './secrets.ts';
import { type Choices, Settings } from './settings.ts';
import { Conversations, takeTurn } from './turn.ts';
import { Meter } from './usage.ts';

/** After a crash, a question waits this long for the next runner. */
const LEASE_SECONDS = 12;
const RECONNECT_MS = 2_000;
const FAREWELL_MS = 1_000;

/** Each kind is loaded when it is first needed, since the SDKs take time and memory. */
async function openBackend(host: Host, plan: Plan): Promise<Backend> {
  if (plan.settings.command) return (await import('./command-backend.ts')).commandBackend();
  if (plan.settings.a2a) return new (await import('./a2a/backend.ts')).A2aBackend(plan.settings.a2a);
  if (plan.settings.acp) return new (await import('./acp-backend.ts')).AcpBackend(plan);
  return (await import('./model-backend.ts')).modelBackend(host, plan);
}

/** The agent as one version of the config has it. */
interface Version {
  plan: Plan;
  profile: Profile;
  backend: Backend;
  /** Each resolves when a turn that uses the backend has ended. */
  turns: Set<Promise<unknown>>;
}

export class HostedAgent {
  readonly #host: Host;
  readonly #stopping = new AbortController();
  readonly #conversations = new Conversations();
  readonly #running: Promise<void>;
  #plan: Plan;
  #choices: Choices;
  /** Takes up a new plan on the present connection. */
  #update: (() => void) | undefined;
  #signOut: ((signal: AbortSignal) => Promise<unknown>) | undefined;

  constructor(host: Host, plan: Plan, choices: Choices) {
    this.#host = { ...host, log: host.log.child({ agent: plan.id }) };
    this.#plan = plan;
    this.#choices = choices;
    this.#running = this.#run();
  }

  follow(plan: Plan, choices: Choices): void {
    if (!isDeepStrictEqual(plan, this.#plan)) this.#plan = plan;
    this.#choices = choices;
    this.#update?.();
  }

  async stop({ forGood }: { forGood: boolean }): Promise<void> {
    this.#stopping.abort();
    await this.#running;
    const signal = AbortSignal.timeout(FAREWELL_MS);
    try {
      await this.#signOut?.(signal);
      if (forGood) await unregister(new Client(await this.#host.admin()), this.#plan.id, { signal });
    } catch {
      // The Commons is away. The next start takes over the same token.
    }
    this.#host.log.info('agent stopped');
  }

  async #run(): Promise<void> {
    const { signal } = this.#stopping;
    const isOver = () => signal.aborted;
    let lastReason: string | undefined;
    while (!isOver()) {
      const connection = childOf(signal);
      try {
        await this.#serve(connection, () => (lastReason = undefined));
      } catch (error) {
        if (isOver()) return;
        const reason = hasCode(error, 'unauthorized') ? 'its token was refused' : messageOf(error);
        if (reason !== lastReason) this.#host.log.warn(`agent is not running: ${reason}`);
        lastReason = reason;
        await rest(RECONNECT_MS, signal);
      } finally {
        connection.abort();
      }
    }
  }

  /** Serves the inbox until the connection is aborted or the token is refused. */
  async #serve(connection: AbortController, onReady: () => void): Promise<void> {
    const host = this.#host;
    const { id: instance_id } = this.#plan;
    const { signal } = connection;
    const once = { signal, patienceMs: 0 };
    const open = async (): Promise<Version> => {
      const plan = this.#plan;
      const profile = await register(new Client(await host.admin()), plan, once);
      return { plan, profile, backend: await openBackend(host, plan), turns: new Set() };
    };
    const close = async ({ turns, backend }: Version) => {
      await Promise.all(turns);
      await backend.close();
    };

    let version = await open();
    const { concurrency } = version.plan.settings;
    const closing: Promise<void>[] = [];
    let updating = Promise.resolve();
    const update = async (meter: Meter, settings: Settings) => {
      if (signal.aborted) return;
      await settings.report(this.#plan, this.#choices, once);
      if (version.plan === this.#plan) return;
      const before = version;
      version = await open();
      closing.push(close(before));
      await meter.showLimit(version.plan);
      if (version.plan.settings.concurrency !== concurrency) connection.abort();
      else host.log.info('agent updated');
    };
    try {
      const admin = new Client(await host.admin());
      const { token, token_id } = await tokenFor(admin, instance_id, once);
      const client = new Client({ url: admin.url, token });
      this.#signOut = async (farewell) => {
        const [offline, options] = [{ instance_id, status: 'offline' } as const, { signal: farewell }];
        await client.request('POST /api/instances/{instance_id}/status', offline, options);
        const mine = { instance_id, token_id };
        await new Client(await host.admin()).request(
          'DELETE /api/instances/{instance_id}/tokens/{token_id}',
          mine,
          options,
        );
      };
      const meter = new Meter(client, await client.request('GET /api/usage', {}, once));
      await meter.showLimit(version.plan);
      const audienceOf = audiencesOf(client);
      const settings = new Settings(client, host.log);
      await settings.report(version.plan, this.#choices, once);

      // If an update fails, the next connection reports why.
      this.#update = () => {
        updating = updating.then(() => update(meter, settings)).catch(connection.abort.bind(connection));
      };
      this.#update();
      const handler: Handler = async (item, work) => {
        await updating;
        const { plan: configured, profile, backend, turns } = version;
        const ended = new Promise<void>((resolve) => onAbort(work.signal, resolve));
        turns.add(ended);
        void ended.then(() => turns.delete(ended));
        const plan = await settings.appliedTo(configured, this.#choices, { signal: work.signal });
        const audience = () => audienceOf(item.channel_id);
        const context = { host, plan, me: profile.me, client, meter, item, work, audience };
        return takeTurn({ ...context, hears: hearing(profile, item) }, backend, this.#conversations);
      };
      onReady();
      host.log.info('agent is online');
      await client.serve(handler, {
        signal,
        concurrency,
        leaseSeconds: LEASE_SECONDS,
        onError(error, item) {
          host.log.warn({ item: item?.item_id }, withoutQuotation(messageOf(error)));
        },
      });
    } finally {
      this.#update = undefined;
      connection.abort();
      await updating;
      await Promise.all([...closing, close(version)]);
    }
  }
}
