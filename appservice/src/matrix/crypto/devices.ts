import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import PQueue from 'p-queue';
import type { Logger } from 'pino';
import { type InstanceId, isVirtual, type RoomId, SYSTEM } from '../../domain/ids.ts';
import {
  agentsWithoutDevice,
  deviceOwnersIn,
  deviceVersions,
  markUnusable,
  membersWithoutDevice,
  roomsOfBotAlone,
} from '../../store/devices.ts';
import { isRemoved } from '../../store/instances.ts';
import { busyLanes } from '../../store/outbox.ts';
import type { Outgoing } from '../codec/wire.ts';
import { isPassing, isRefusal, nullIfFinal } from '../faults.ts';
import { path } from '../homeserver.ts';
import type { VirtualUsers } from '../users.ts';
import { type CryptoParts, isCurrent, readDeviceNote } from './copies.ts';
import type { Device } from './device.ts';
import { ENCRYPTED } from './events.ts';
import { type Destination, type Recipients, recipientsOf } from './recipients.ts';

/** How long a user whose device could not be made is left alone, unless they have something to send. */
const RETRY_MS = 60_000;

/** Beyond this many, the device that has been unused longest is closed. Its next message then starts a new session. */
const MAX_OPEN = 200;
/** While the relay has work, this is the pause between two devices that are made in advance. */
const YIELD_MS = 2_000;

/** Our users' devices, for one term as the leader. It loads the library only once it has a device to make or to use. */
export class Devices {
  readonly #parts: CryptoParts;
  readonly #users: VirtualUsers;
  readonly #log: Logger;
  readonly #turns = new Map<InstanceId, PQueue>();
  /** In the order of their last use. */
  readonly #open = new Map<InstanceId, Device>();
  /** For each room, those of its last event. */
  readonly #recipients = new Map<RoomId, Recipients>();
  /** For each user and room, the session that was last sent with. */
  readonly #sessions = new Map<string, unknown>();
  readonly #retryAt = new Map<InstanceId, number>();
  /** The rooms in which the service's user has been seen to. */
  readonly #standsIn = new Set<RoomId>();
  #isClosed = false;
  #unchecked: Awaited<ReturnType<typeof deviceVersions>> | undefined;

  constructor(parts: CryptoParts, users: VirtualUsers, log: Logger) {
    this.#parts = parts;
    this.#users = users;
    this.#log = log;
  }

  /** Resolves once other clients can encrypt for the user. A device that nobody is using does not stay in memory. */
  ensure(id: InstanceId): Promise<void> {
    return this.#turnsOf(id).add(async () => {
      if (!this.#open.has(id)) (await this.#load(id)).close();
    });
  }

  /** The event as it is sent to an encrypted room. Its recipients have been sent the key by then. */
  async encrypt(to: Destination, event: Outgoing): Promise<Outgoing> {
    const { as, room } = to;
    const encryptFor = (all: Recipients) => this.#with(as, (device) => device.encrypt(room, all, event));
    // It is encrypted for the last event's recipients while the homeserver is asked. If they have changed, that
    // ciphertext is thrown away, and the library drops any session that someone who has gone was given.
    const expected = this.#recipients.get(room);
    const [recipients, early] = await Promise.all([
      recipientsOf(this.#parts, to, expected),
      expected &&
        encryptFor(expected).catch(() => {
          // It is unknown who has the session now, and closing the device ends it.
          this.#closeInTurn(as);
        }),
    ]);
    this.#recipients.set(room, recipients);
    const content = early && isDeepStrictEqual(recipients, expected) ? early : await encryptFor(recipients);
    // A device that only ever sent would not hear from a client that could not read its keys.
    if (recipients.users.length > 0 && content.session_id !== this.#sessions.get(`${as} ${room}`)) {
      this.#sessions.set(`${as} ${room}`, content.session_id);
      this.#canReceive(as)
        .then((can) => (can ? this.#receive(as) : null))
        .catch(this.#warn(as));
    }
    return { type: ENCRYPTED, content };
  }

  /** Asks the devices in a room, one after another, until one has been sent a new key for it. */
  async fetchKeys(room: RoomId): Promise<void> {
    for (const member of await deviceOwnersIn(this.#parts.db, room)) {
      const id = (await this.#canReceive(member)) ? member : await this.#standIn();
      if (id !== null && (await this.#receive(id).catch(nullIfFinal))?.includes(room)) return;
    }
  }

  /** Replaces the devices that a restore has left behind, and makes those that encrypted channels need. */
  async provide(): Promise<void> {
    const { db } = this.#parts;
    this.#unchecked ??= await deviceVersions(db);
    for (let stored; (stored = this.#unchecked.at(-1)); this.#unchecked.pop()) {
      const { instance_id: id } = stored;
      if (await isRemoved(db, id)) continue;
      const note = await readDeviceNote(this.#parts, id).catch(nullIfFinal);
      if (note !== null && (!isCurrent(stored, note) || note?.isUnderOtherKey)) await this.#make(id);
    }
    for (const id of await membersWithoutDevice(db)) await this.#make(id);
    for (const room of await roomsOfBotAlone(db)) await this.#inviteStandIn(room);
  }

  /** Replaces the user's device if the homeserver no longer has it. */
  async check(id: InstanceId): Promise<void> {
    if ((await deviceVersions(this.#parts.db)).some((device) => device.instance_id === id))
      await this.#with(id, (device) => device.assertKnown());
  }

  /** Makes the other agents' devices, one at a time, and slowly while the relay has work. */
  async provideInAdvance(): Promise<void> {
    const { db } = this.#parts;
    const tried = new Set<InstanceId>();
    while (!this.#isClosed) {
      const id = (await agentsWithoutDevice(db)).find((one) => !tried.has(one));
      if (id === undefined) return;
      tried.add(id);
      await this.#make(id);
      if ((await busyLanes(db)).length > 0) await sleep(YIELD_MS, null, { ref: false });
    }
  }

  close(): void {
    this.#isClosed = true;
    for (const id of this.#turns.keys()) this.#closeInTurn(id);
  }

  /** Returns the rooms that have a new key. Whoever waits for those need not wait for the device's upkeep. */
  async #receive(id: InstanceId): Promise<RoomId[]> {
    const rooms = await this.#with(id, (device) => device.receive());
    this.#with(id, (device) => device.maintain()).catch(this.#warn(id));
    return rooms;
  }

  async #make(id: InstanceId): Promise<void> {
    if (performance.now() < (this.#retryAt.get(id) ?? 0)) return;
    try {
      await this.ensure(id);
    } catch (error) {
      if (isPassing(error)) throw error;
      this.#retryAt.set(id, performance.now() + RETRY_MS);
      this.#warn(id)(error);
    }
  }

  /** Synapse does not let a registration's own user sync. In a registration from release 0.1, that is the bot. */
  async #canReceive(id: InstanceId): Promise<boolean> {
    const { homeserver, names } = this.#parts;
    return (isVirtual(id) && id !== SYSTEM) || (await homeserver.registeredAs()) !== names.matrixId(id);
  }

  /** The user who receives keys for a bot that cannot, if there has been a need for one. */
  async #standIn(): Promise<InstanceId | null> {
    const { db, names } = this.#parts;
    const exists = (await deviceVersions(db)).some((device) => device.instance_id === names.serviceUser);
    return exists ? names.serviceUser : null;
  }

  /** Clients encrypt for those who are invited, so it never joins. If someone has removed it, it stays away. */
  async #inviteStandIn(room: RoomId): Promise<void> {
    const { homeserver, names } = this.#parts;
    const user_id = names.serviceUser;
    if (this.#standsIn.has(room)) return;
    if (!(await this.#canReceive(SYSTEM))) {
      await homeserver.register(user_id);
      await this.ensure(user_id);
      const reason = 'It receives the keys that the bot needs to read this room.';
      await homeserver
        .getState(SYSTEM, room, 'm.room.member', user_id)
        .then(
          (known) =>
            known ?? homeserver.call(SYSTEM, 'POST', path`/v3/rooms/${room}/invite`, { user_id, reason }),
        )
        .catch(nullIfFinal);
    }
    this.#standsIn.add(room);
  }

  #turnsOf(id: InstanceId): PQueue {
    const turns = this.#turns.get(id) ?? new PQueue({ concurrency: 1 });
    this.#turns.set(id, turns);
    return turns;
  }

  #with<Result>(id: InstanceId, work: (device: Device) => Promise<Result>): Promise<Result> {
    const attempt = async () => {
      const device = this.#open.get(id) ?? (await this.#load(id));
      this.#open.delete(id);
      this.#open.set(id, device);
      if (this.#open.size > MAX_OPEN)
        for (const oldest of [...this.#open.keys()].slice(0, -MAX_OPEN)) this.#closeInTurn(oldest);
      try {
        return await work(device);
      } finally {
        if (device.isSpoiled) this.#close(id);
      }
    };
    return this.#turnsOf(id).add(() =>
      attempt().catch(async (error: unknown) => {
        if (!isRefusal(error, 'M_UNKNOWN_DEVICE')) throw error;
        // Its keys went with it, and clients have dropped it, so a new device takes its place.
        this.#close(id);
        await markUnusable(this.#parts.db, id);
        const result = await attempt();
        this.#parts.homeserver.events.emit('deviceRestored', id);
        return result;
      }),
    );
  }

  async #load(id: InstanceId): Promise<Device> {
    if (isVirtual(id)) await this.#users.ensure(id);
    const { openDevice } = await import('./open-device.ts');
    return openDevice(this.#parts, id, await this.#canReceive(id));
  }

  #closeInTurn(id: InstanceId): void {
    void this.#turnsOf(id).add(() => {
      this.#close(id);
    });
  }

  #close(id: InstanceId): void {
    this.#open.get(id)?.close();
    this.#open.delete(id);
  }

  #warn(id: InstanceId): (error: unknown) => void {
    return (error) => {
      this.#log.warn({ err: error, instance_id: id }, 'a device could not be kept up to date');
    };
  }
}
