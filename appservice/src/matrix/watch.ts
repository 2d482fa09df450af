import { EventEmitter, once } from 'node:events';
import type { Logger } from 'pino';
import { z } from 'zod';
import { SYSTEM } from '../domain/ids.ts';
import type { Names } from '../domain/names.ts';
import { NS } from './codec/wire.ts';
import { isRefusal, nullIfFinal, Refusal } from './faults.ts';
import { type Homeserver, path } from './homeserver.ts';

/** Probes are a second apart. After a longer pause of this process, Synapse may have restarted unseen. */
const BLIND_MS = 3_000;

const identity = z.object({ user_id: z.string() });

/** Tracks whether the homeserver is usable, and emits an event when it becomes so again. */
export class HomeserverWatch extends EventEmitter<{ up: [] }> {
  /** Why the homeserver is not usable, or null if it is. */
  fault: string | null = 'the homeserver has not answered yet';
  readonly #homeserver: Homeserver;
  readonly #bot: string;
  readonly #log: Logger;
  #checking: Promise<boolean> | null = null;
  #generation = 0;
  #askedAt: number | null = null;
  #lookedAt = performance.now();
  readonly #clock = setInterval(() => this.generation, 1000).unref();

  constructor(homeserver: Homeserver, names: Names, log: Logger) {
    super();
    this.setMaxListeners(0);
    this.#homeserver = homeserver;
    this.#bot = names.matrixId(SYSTEM);
    this.#log = log;
  }

  /** It grows whenever the homeserver may have lost pushes. */
  get generation(): number {
    const wasBlind = performance.now() - this.#lookedAt > BLIND_MS;
    this.#lookedAt = performance.now();
    if (wasBlind) {
      this.#generation++;
      if (this.fault === null) this.emit('up');
    }
    return this.#generation;
  }

  /** How long the present probe has gone unanswered. That does not pause the relay, since the homeserver may only be slow. */
  get silentMs(): number {
    return this.#askedAt === null ? 0 : performance.now() - this.#askedAt;
  }

  stop(): void {
    clearInterval(this.#clock);
  }

  async whenUp(): Promise<void> {
    if (this.fault !== null) await once(this, 'up');
  }

  /** Cheap, and called more often than Synapse can restart, since a restart can lose pushes. */
  async probe(): Promise<void> {
    this.#askedAt = performance.now();
    if (this.fault !== null) await this.check();
    else
      await this.#askWhoWeAre().catch((error: unknown) => {
        this.#note(error);
      });
    this.#askedAt = null;
  }

  /** Whether it can store something for us now. If so, a refusal was about the request and not about us. */
  check(): Promise<boolean> {
    return (this.#checking ??= this.#check().finally(() => (this.#checking = null)));
  }

  async #check(): Promise<boolean> {
    try {
      await this.#askWhoWeAre().catch(async (error: unknown) => {
        // On the first start, the bot has no account yet.
        if (!isRefusal(error, 'M_FORBIDDEN')) throw error;
        await this.#homeserver.register(this.#bot).catch(nullIfFinal);
        await this.#askWhoWeAre();
      });
      await this.#homeserver.call(SYSTEM, 'PUT', path`/v3/user/${this.#bot}/account_data/${NS}.check`, {
        at: Date.now(),
      });
    } catch (error) {
      this.#note(error);
      return false;
    }
    if (this.fault !== null) {
      this.fault = null;
      this.#log.info('the homeserver answers, and the relay runs');
      this.emit('up');
    }
    return true;
  }

  async #askWhoWeAre(): Promise<void> {
    const answer = await this.#homeserver.call(SYSTEM, 'GET', path`/v3/account/whoami`);
    const who = identity.safeParse(answer).data?.user_id;
    if (who === this.#bot) return;
    throw new Error(
      `the homeserver takes us for ${who ?? 'nobody'}, not ${this.#bot}; check homeserver.server_name and appservice.prefix`,
    );
  }

  #note(error: unknown): void {
    const remedy =
      error instanceof Refusal && error.status === 401
        ? '; check appservice.as_token and the registration file'
        : '';
    const fault = (error instanceof Error ? error.message : String(error)) + remedy;
    if (fault !== this.fault) this.#log.warn({ fault }, 'the relay is paused');
    this.fault = fault;
    this.#generation++;
  }
}
