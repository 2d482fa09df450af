import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Router } from 'express';
import type { Logger } from 'pino';
import type { Context } from '../actions/call.ts';
import { isVirtual, type RoomId, SYSTEM } from '../domain/ids.ts';
import type { Replicas, Term } from '../ledger/replicas.ts';
import { presentIds } from '../store/presence.ts';
import { CatchUp } from './catch-up.ts';
import { TYPE } from './codec/wire.ts';
import { copyRoomKeys } from './crypto/copies.ts';
import { Decryptor } from './crypto/decryptor.ts';
import { Devices } from './crypto/devices.ts';
import { KeyRequests } from './crypto/key-requests.ts';
import { retryParked } from './crypto/parking.ts';
import { EphemeralSender } from './ephemeral-sender.ts';
import { takePresence } from './ephemeral.ts';
import { nullOn } from './faults.ts';
import { type Homeserver, path } from './homeserver.ts';
import { Intake } from './intake.ts';
import { listener } from './listener.ts';
import type { RelayParts } from './relay/job.ts';
import { Relay } from './relay/relay.ts';
import { Rooms } from './relay/rooms.ts';
import { retrySetAside } from './set-aside.ts';
import { synapseVersion, tooOld } from './synapse-admin.ts';
import type { VirtualUsers } from './users.ts';
import { HomeserverWatch } from './watch.ts';

/** All that passes between the ledger and the homeserver. */
export class MatrixLink {
  readonly routes: Router;
  readonly watch: HomeserverWatch;
  /** The relay of this replica's latest term as the leader. */
  relay: Relay | undefined;
  readonly intake: Intake;
  readonly catchUp: CatchUp;
  readonly ephemeralSender: EphemeralSender;
  readonly #context: Context;
  readonly #homeserver: Homeserver;
  readonly #parts: Omit<RelayParts, 'homeserver' | 'rooms' | 'devices'>;
  readonly #decryptor: Decryptor;
  /** Those of the same term as the relay. */
  #devices: Devices | undefined;

  constructor(
    context: Context,
    homeserver: Homeserver,
    users: VirtualUsers,
    replicas: Replicas,
    log: Logger,
  ) {
    const { ledger, db, names } = context;
    const watch = new HomeserverWatch(homeserver, names, log);
    this.#decryptor = new Decryptor({ db, names, homeserver });
    const keys = new KeyRequests(replicas, async (room) => this.#devices?.fetchKeys(room), log);
    const intake = new Intake(ledger, this.#decryptor, keys, log);
    const catchUp = new CatchUp({ ledger, homeserver, watch, intake, log });
    this.#context = context;
    this.#homeserver = homeserver;
    this.watch = watch;
    this.intake = intake;
    this.catchUp = catchUp;
    this.routes = listener({ context, intake, catchUp, users, log });
    this.#parts = { ledger, users, intake, catchUp, log };
    this.ephemeralSender = new EphemeralSender({ context, homeserver, users, watch, log });

    ledger.on('signal', this.ephemeralSender.copy.bind(this.ephemeralSender));
    homeserver.events.on('deviceRestored', (id) => {
      log.warn({ instance_id: id }, 'a deleted device was made again');
      ledger.health.note('device_deleted', `The latest was that of ${id}.`);
      // Whatever deleted one of a user's devices has probably deleted the other.
      this.#devices?.check(id).catch((error: unknown) => {
        log.warn({ err: error, instance_id: id }, 'a device could not be checked');
      });
    });
    intake.on('remoteEvent', catchUp.checkSoon.bind(catchUp));
    intake.on('staleState', catchUp.request.bind(catchUp));
    intake.on('newServer', (roomId) => {
      nudge(homeserver, roomId).catch((error: unknown) => {
        log.warn(
          { err: error, room_id: roomId },
          'a server that has joined may be behind until the next event',
        );
      });
    });
  }

  lead(term: Term): void {
    const { ledger, users, log } = this.#parts;
    const homeserver = this.#homeserver.during(term);
    const rooms = new Rooms(ledger, homeserver, users);
    const devices = new Devices({ db: ledger.db, names: ledger.names, homeserver }, users, log);
    this.#devices?.close();
    this.#devices = devices;
    this.relay = new Relay({ ...this.#parts, homeserver, rooms, devices }, this.watch, term);
  }

  async provideDevices(): Promise<void> {
    if (this.watch.fault === null) await this.#devices?.provide();
  }

  async provideDevicesInAdvance(): Promise<void> {
    if (this.watch.fault === null) await this.#devices?.provideInAdvance();
  }

  async copyRoomKeys(): Promise<void> {
    const { db, names } = this.#context;
    if (this.watch.fault === null) await copyRoomKeys({ db, names, homeserver: this.#homeserver });
  }

  async retryParked(): Promise<void> {
    const devices = this.watch.fault === null && this.#devices;
    if (devices) await retryParked({ ...this.#parts, decryptor: this.#decryptor, devices });
  }

  async retrySetAside(): Promise<void> {
    await this.watch.whenUp();
    await retrySetAside(this.#context.db, this.#homeserver, this.intake);
  }

  /** Makes up for a time in which the homeserver, the database or this process was away. */
  async resume(leads: boolean): Promise<void> {
    const { config, db } = this.#context;
    if (this.watch.fault !== null) return;
    if (leads) {
      await this.catchUp.everywhere();
      await this.ephemeralSender.renew();
    }
    // A ping ends Synapse's back-off. It may fail while a retry is already under way, which is as good.
    await this.#homeserver
      .call(SYSTEM, 'POST', path`/v1/appservice/${config.appservice.id}/ping`, {})
      .catch(() => null);
    for (const id of leads ? await presentIds(db) : []) {
      if (isVirtual(id)) continue;
      const presence = await this.#homeserver
        .call(SYSTEM, 'GET', path`/v3/presence/${id}/status`)
        .catch(nullOn('M_FORBIDDEN'));
      await takePresence(this.#context, this.#context.names.matrixId(id), presence);
    }
    // It may have come back as another version. If it has gone again, the watch says so.
    const problem = tooOld(await synapseVersion(config.homeserver).catch(() => null));
    if (problem) this.#parts.log.error(`${problem} Upgrade Synapse.`);
  }

  async stop(): Promise<void> {
    this.relay?.stop();
    this.#devices?.close();
    this.watch.stop();
    this.catchUp.stop();
    this.ephemeralSender.stop();
    await this.#homeserver.close();
  }
}

/** A guess, because Matrix does not say when the other server has finished joining. */
const JOINING_MS = 5_000;

/** Sends that later event. Synapse has a dummy event for this, but sends it so early that it is dropped too. */
export async function nudge(homeserver: Homeserver, roomId: RoomId): Promise<void> {
  await sleep(JOINING_MS, null, { ref: false });
  await homeserver.send(SYSTEM, roomId, TYPE.nudge, randomUUID(), {});
}
