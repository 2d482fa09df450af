import { EventEmitter } from 'node:events';
import { Bridge, Logger } from 'matrix-appservice-bridge';
import { z } from 'zod';
import type { Config } from '../config/schema.ts';
import type { InstanceId, MatrixId, RoomId } from '../domain/ids.ts';
import type { Names } from '../domain/names.ts';
import type { Term } from '../ledger/replicas.ts';
import type { Content } from './codec/wire.ts';
import { isRefusal, nullOn, Refusal, Unreachable } from './faults.ts';
import { registrationOf } from './registration.ts';

/** Every virtual user's one device. With it, Synapse remembers a transaction id across its restart. */
export const DEVICE = { device_id: 'COMMONS' };

/** A path of the client API, with what is put into it escaped. */
export const path = (parts: TemplateStringsArray, ...values: string[]): string =>
  `/_matrix/client${String.raw(parts, ...values.map(encodeURIComponent))}`;

type Method = 'GET' | 'PUT' | 'POST' | 'DELETE';

const answered = z.object({
  statusCode: z.int(),
  errcode: z.string().nullable().catch(null),
  error: z.string().catch(''),
  retryAfterMs: z.number().optional().catch(undefined),
});

const identity = z.object({ user_id: z.string() });
const sent = z.object({ event_id: z.string() });

/**
 * The client API, as any virtual user. It goes around the library's `Intent` methods, which would
 * choose their own transaction ids, rejoin a user who was kicked, and raise power levels.
 */
export class Homeserver {
  readonly events: EventEmitter<{ deviceRestored: [InstanceId] }>;
  readonly #bridge: Bridge;
  readonly #names: Names;
  readonly #term: Term | undefined;

  private constructor(
    bridge: Bridge,
    names: Names,
    term?: Term,
    events: Homeserver['events'] = new EventEmitter(),
  ) {
    this.events = events;
    this.#term = term;
    this.#bridge = bridge;
    this.#names = names;
  }

  /** Makes no request. */
  static async open(config: Config, names: Names): Promise<Homeserver> {
    // The library would log each expected refusal as an error, on a stream and in a form of its own.
    Logger.configure({ console: 'off' });
    const bridge = new Bridge({
      homeserverUrl: config.homeserver.url,
      domain: names.server,
      registration: registrationOf(config),
      disableStores: true,
      escapeUserIds: false,
      controller: { onEvent: () => undefined },
    });
    await bridge.initialise();
    return new Homeserver(bridge, names);
  }

  /** For the leader's work. A replica that wakes from a freeze must not finish what its successor has done since. */
  during(term: Term): Homeserver {
    return new Homeserver(this.#bridge, this.#names, term, this.events);
  }

  /** The body is JSON, unless it is a `Blob`. Without a user, the request is that of the registration's own. */
  async call(
    as: InstanceId | null,
    method: Method,
    endpoint: string,
    body: object | null = null,
    query: Record<string, string> = {},
  ): Promise<unknown> {
    try {
      return await this.#request(as, method, endpoint, body, query);
    } catch (error) {
      // A password reset deletes all of a user's devices. Commands that only read must not make one.
      const needsDevice = as !== null && method !== 'GET' && query.device_id === DEVICE.device_id;
      if (!needsDevice || !isRefusal(error, 'M_UNKNOWN_DEVICE')) throw error;
      await this.makeDevice(as);
      this.events.emit('deviceRestored', as);
      return this.#request(as, method, endpoint, body, query);
    }
  }

  async makeDevice(as: InstanceId): Promise<void> {
    await this.call(as, 'PUT', path`/v3/devices/${DEVICE.device_id}`, {});
  }

  async #request(
    as: InstanceId | null,
    method: Method,
    endpoint: string,
    body: object | null,
    query: Record<string, string>,
  ): Promise<unknown> {
    if (this.#term?.isCurrent === false) throw new Unreachable('this replica may no longer lead');
    // This client adds no user of its own accord.
    const { matrixClient } = this.#bridge.getIntent();
    try {
      const [payload, type] = body instanceof Blob ? [Buffer.from(await body.bytes()), body.type] : [body];
      const where = [
        method,
        endpoint,
        { ...query, ...(as !== null && { user_id: this.#names.matrixId(as) }) },
      ] as const;
      return (await matrixClient.doRequest(...where, payload, undefined, undefined, type)) as unknown;
    } catch (error) {
      const answer = answered.safeParse(error).data;
      if (!answer) throw new Unreachable(error);
      throw new Refusal(answer.statusCode, answer.errcode, answer.error, answer.retryAfterMs);
    }
  }

  /** The user that the homeserver's registration file names as its sender. */
  async registeredAs(): Promise<MatrixId> {
    return identity.parse(await this.call(null, 'GET', path`/v3/account/whoami`)).user_id;
  }

  /** Makes the account, unless it exists. */
  async register(user: MatrixId): Promise<void> {
    const username = user.slice(1, user.indexOf(':'));
    const account = { type: 'm.login.application_service', username, inhibit_login: true };
    await this.call(null, 'POST', path`/v3/register`, account).catch(nullOn('M_USER_IN_USE'));
  }

  /** Returns the event's id. With `at`, the event is dated then. */
  async send(
    as: InstanceId,
    room: RoomId,
    type: string,
    txnId: string,
    content: Content,
    at?: Date,
  ): Promise<string> {
    return sent.parse(
      await this.call(as, 'PUT', path`/v3/rooms/${room}/send/${type}/${txnId}`, content, {
        ...DEVICE,
        ...(at && { ts: String(at.getTime()) }),
      }),
    ).event_id;
  }

  async setState(as: InstanceId, room: RoomId, type: string, key: string, content: Content): Promise<string> {
    return sent.parse(await this.call(as, 'PUT', path`/v3/rooms/${room}/state/${type}/${key}`, content))
      .event_id;
  }

  /** The whole event, or null if there is none. */
  getState(as: InstanceId, room: RoomId, type: string, key = ''): Promise<unknown> {
    return this.call(as, 'GET', path`/v3/rooms/${room}/state/${type}/${key}`, null, {
      format: 'event',
    }).catch(nullOn('M_NOT_FOUND'));
  }

  close(): Promise<void> {
    return this.#bridge.close();
  }
}
