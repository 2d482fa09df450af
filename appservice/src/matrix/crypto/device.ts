import { randomUUID } from 'node:crypto';
import { z } from 'zod';
import type { InstanceId, MatrixId, RoomId } from '../../domain/ids.ts';
import { transaction } from '../../store/database.ts';
import { type DeviceRow, saveDevice } from '../../store/devices.ts';
import { wakeParked } from '../../store/parked-events.ts';
import { keepRoomKey, type RoomKey } from '../../store/room-keys.ts';
import { type Content, identifier, type Outgoing } from '../codec/wire.ts';
import { path } from '../homeserver.ts';
import { type CrossSigningKeys, type CryptoParts, writeDeviceNote } from './copies.ts';
import * as sdk from './library.ts';
import { MemoryStore } from './memory-store.ts';
import { type PublicKeys, queryKeys, type Recipients } from './recipients.ts';

type Request =
  | sdk.KeysUploadRequest
  | sdk.KeysQueryRequest
  | sdk.KeysClaimRequest
  | sdk.SignatureUploadRequest
  | sdk.ToDeviceRequest;

const ENDPOINTS: Partial<Record<sdk.RequestType, string>> = {
  [sdk.RequestType.KeysUpload]: path`/v3/keys/upload`,
  [sdk.RequestType.KeysQuery]: path`/v3/keys/query`,
  [sdk.RequestType.KeysClaim]: path`/v3/keys/claim`,
  [sdk.RequestType.SignatureUpload]: path`/v3/keys/signatures/upload`,
};

const VISIBILITIES: Record<Recipients['visibility'], sdk.HistoryVisibility> = {
  invited: sdk.HistoryVisibility.Invited,
  joined: sdk.HistoryVisibility.Joined,
  shared: sdk.HistoryVisibility.Shared,
  world_readable: sdk.HistoryVisibility.WorldReadable,
};

/** Synapse hands a device at most this many messages in one sync. */
const MESSAGES_PER_SYNC = 100;

/** It differs each time, since Synapse answers a repeated sync from a cache for two minutes. */
const onlyToDevice = (): string =>
  JSON.stringify({
    room: { rooms: [] },
    presence: { types: [] },
    account_data: { types: [], not_types: [randomUUID()] },
  });

const synced = z.object({
  next_batch: z.string(),
  to_device: z.object({ events: z.array(z.unknown()) }).default({ events: [] }),
  device_one_time_keys_count: z.record(z.string(), z.number()).default({}),
  device_unused_fallback_key_types: z.array(z.string()).default([]),
});

const exportedKey = z.looseObject({
  room_id: identifier,
  session_id: identifier,
  sender_key: z.string(),
  session_key: z.string(),
});

const roomKeyMessage = z.object({
  type: z.literal('m.room_key'),
  content: z.object({ session_id: z.string() }),
});

/** Who sent which session, by the session's id and the key of the device that sent it. */
type Senders = Map<`${string} ${string}`, MatrixId>;

function sendersOf(messages: Awaited<ReturnType<sdk.OlmMachine['receiveSyncChanges']>>): Senders {
  const senders: Senders = new Map();
  for (const message of messages) {
    if (!(message instanceof sdk.DecryptedToDeviceEvent)) continue;
    const session = roomKeyMessage.safeParse(JSON.parse(message.rawEvent)).data?.content.session_id;
    const { sender, senderCurve25519Key } = message.encryptionInfo;
    if (session !== undefined) senders.set(`${session} ${senderCurve25519Key}`, sender.toString());
  }
  return senders;
}

/** The library uses up the ids in a list, so each call needs its own. */
const userIds = (users: MatrixId[]): sdk.UserId[] => users.map((user) => new sdk.UserId(user));

/**
 * One user's device, open in memory. It is saved before every request that depends on it, so whoever opens it next
 * finds all that the world has seen of it. Calls must not overlap.
 */
export class Device {
  /** Whether it holds something that could not be saved. It must then be closed. */
  isSpoiled = false;
  readonly #parts: CryptoParts;
  readonly #row: Omit<DeviceRow, 'store'>;
  readonly #store: MemoryStore;
  readonly #machine: sdk.OlmMachine;
  /** For each room, the session for sending whose key has been stored. */
  readonly #sessions = new Map<RoomId, string>();
  /** For each user, the public keys that the library was last given. */
  readonly #learned = new Map<MatrixId, string>();

  private constructor(
    parts: CryptoParts,
    row: Omit<DeviceRow, 'store'>,
    store: MemoryStore,
    machine: sdk.OlmMachine,
  ) {
    this.#parts = parts;
    this.#row = row;
    this.#store = store;
    this.#machine = machine;
  }

  /** Without a snapshot, the device is a new one. */
  static async open(
    parts: CryptoParts,
    { store: snapshot, ...row }: Omit<DeviceRow, 'store'> & { store?: string },
  ): Promise<Device> {
    const store = new MemoryStore();
    if (snapshot !== undefined) await store.load(snapshot);
    const handle = await sdk.StoreHandle.open(store.name, null);
    const user = new sdk.UserId(parts.names.matrixId(row.instance_id));
    const machine = await sdk.OlmMachine.initFromStore(user, new sdk.DeviceId(row.device_id), handle);
    handle.free();
    machine.roomKeyRequestsEnabled = machine.roomKeyForwardingEnabled = false;
    return new Device(parts, row, store, machine);
  }

  get #owner(): InstanceId {
    return this.#row.instance_id;
  }

  close(): void {
    this.#machine.close();
    this.#store.discard();
  }

  async crossSigningKeys(): Promise<CrossSigningKeys | undefined> {
    const keys = await this.#machine.exportCrossSigningKeys();
    const { masterKey: master, self_signing_key: selfSigning, userSigningKey: userSigning } = keys ?? {};
    return master && selfSigning && userSigning ? { master, selfSigning, userSigning } : undefined;
  }

  /** Makes a new device known, signed with the user's earlier keys if those are still the published ones. */
  async publish(earlier: CrossSigningKeys | undefined): Promise<void> {
    const { homeserver, names } = this.#parts;
    const learnOwnKeys = async () =>
      this.#learn(await queryKeys(this.#parts, this.#owner, [names.matrixId(this.#owner)]));
    if (earlier) {
      await learnOwnKeys();
      await this.#machine
        .importCrossSigningKeys(earlier.master, earlier.selfSigning, earlier.userSigning)
        .catch(() => null);
    }
    const isNewIdentity = (await this.crossSigningKeys()) === undefined;
    const requests = await this.#machine.bootstrapCrossSigning(isNewIdentity);
    await this.#save();
    await homeserver.call(this.#owner, 'PUT', path`/v3/devices/${this.#row.device_id}`, {
      display_name: 'Consciousness Commons',
    });
    if (isNewIdentity)
      await this.#call('POST', path`/v3/keys/device_signing/upload`, requests.uploadSigningKeysRequest.body);
    await this.#send(requests.uploadKeysRequest as sdk.KeysUploadRequest);
    await this.#send(requests.uploadSignaturesRequest);
    await learnOwnKeys();
  }

  /** Rejects with `M_UNKNOWN_DEVICE` if somebody has deleted it. */
  async assertKnown(): Promise<void> {
    const { device_id } = this.#row;
    await this.#parts.homeserver.call(this.#owner, 'GET', path`/v3/account/whoami`, null, { device_id });
  }

  async markUsable(): Promise<void> {
    this.#row.usable = true;
    await this.#save();
  }

  /** Reads what other devices have sent to this one. Returns the rooms for which that brought a new key. */
  async receive(): Promise<RoomId[]> {
    const rooms: RoomId[] = [];
    for (let count = MESSAGES_PER_SYNC; count >= MESSAGES_PER_SYNC;) {
      const { device_id, sync_token: since } = this.#row;
      // The token tells the homeserver to delete what came before it, which has been saved by now.
      const query = { device_id, filter: onlyToDevice(), set_presence: 'offline', ...(since && { since }) };
      const answer = synced.parse(
        await this.#parts.homeserver.call(this.#owner, 'GET', path`/v3/sync`, null, query),
      );
      const messages = await this.#machine.receiveSyncChanges(
        JSON.stringify(answer.to_device.events),
        new sdk.DeviceLists(),
        new Map(Object.entries(answer.device_one_time_keys_count)),
        new Set(answer.device_unused_fallback_key_types),
      );
      this.#row.sync_token = answer.next_batch;
      count = answer.to_device.events.length;
      if (count > 0) rooms.push(...(await this.#save(sendersOf(messages))));
    }
    return rooms;
  }

  /** Does what `receive` has made due: it replaces used one-time keys, and mends broken sessions with other devices. */
  async maintain(): Promise<void> {
    const claim = await this.#machine.getMissingSessions([]);
    if (claim) await this.#send(claim);
    const requests = (await this.#machine.outgoingRequests()).filter(
      (request): request is Request => request instanceof sdk.ToDeviceRequest || request.type in ENDPOINTS,
    );
    if (requests.length === 0) return;
    await this.#save();
    for (const request of requests) await this.#send(request);
    this.#learned.clear();
    await this.#save();
  }

  /** The library starts a new session if the present one is old, or if someone who has it is no longer a recipient. */
  async encrypt(room: RoomId, recipients: Recipients, { type, content }: Outgoing): Promise<Content> {
    const { users, keys, visibility, rotation } = recipients;
    await this.#learn(keys);
    const claim = await this.#machine.getMissingSessions(userIds(users));
    if (claim) await this.#send(claim);

    using roomId = new sdk.RoomId(room);
    using settings = new sdk.EncryptionSettings();
    settings.historyVisibility = VISIBILITIES[visibility];
    if (rotation?.rotation_period_ms) settings.rotationPeriod = BigInt(rotation.rotation_period_ms) * 1000n;
    if (rotation?.rotation_period_msgs)
      settings.rotationPeriodMessages = BigInt(rotation.rotation_period_msgs);
    const shares = await this.#machine.shareRoomKey(roomId, userIds(users), settings);
    if (shares.length > 0) await this.#save();
    for (const share of shares) await this.#send(share);

    const encrypted = JSON.parse(
      await this.#machine.encryptRoomEvent(roomId, type, JSON.stringify(content)),
    ) as Content;
    if (encrypted.session_id !== this.#sessions.get(room)) await this.#save();
    return encrypted;
  }

  /** Checking signatures is slow, so the library sees public keys only when they have changed. */
  async #learn(keys: PublicKeys): Promise<void> {
    const now = Object.keys(keys.device_keys).map((user) => {
      const ofUser = [keys.device_keys[user], keys.master_keys[user], keys.self_signing_keys[user]];
      return [user, JSON.stringify(ofUser)] as const;
    });
    if (now.every(([user, text]) => this.#learned.get(user) === text)) return;
    const { id, type } = this.#machine.queryKeysForUsers(userIds(Object.keys(keys.device_keys)));
    await this.#machine.markRequestAsSent(id, type, JSON.stringify(keys));
    for (const [user, text] of now) this.#learned.set(user, text);
  }

  async #send(request: Request): Promise<void> {
    const answer =
      request instanceof sdk.ToDeviceRequest
        ? await this.#call(
            'PUT',
            path`/v3/sendToDevice/${request.event_type}/${request.txn_id}`,
            request.body,
          )
        : await this.#call('POST', ENDPOINTS[request.type] ?? '', request.body);
    if (request.id) await this.#machine.markRequestAsSent(request.id, request.type, JSON.stringify(answer));
  }

  #call(method: 'PUT' | 'POST', endpoint: string, body: string): Promise<unknown> {
    const { device_id } = this.#row;
    return this.#parts.homeserver.call(this.#owner, method, endpoint, JSON.parse(body) as object, {
      device_id,
    });
  }

  /** Saves the device and the room keys that it has gained, in one transaction. Returns the rooms of the new keys. */
  async #save(senders: Senders = new Map()): Promise<RoomId[]> {
    this.isSpoiled = true;
    const keys = await this.#gainedKeys(senders);
    this.#row.version++;
    const row = { ...this.#row, store: await this.#store.snapshot() };
    const rooms = await transaction(this.#parts.db, async (trx) => {
      if (!(await saveDevice(trx, row))) throw new Error('Another replica has opened the device.');
      const rooms = [];
      for (const key of keys) {
        if (!(await keepRoomKey(trx, key))) continue;
        await wakeParked(trx, key);
        rooms.push(key.room_id);
      }
      return rooms;
    });
    await this.#store.forgetRoomKeys();
    await this.writeNote();
    this.isSpoiled = false;
    return rooms;
  }

  async writeNote(): Promise<void> {
    await writeDeviceNote(this.#parts, this.#owner, {
      ...this.#row,
      crossSigning: await this.crossSigningKeys(),
    });
  }

  async #gainedKeys(senders: Senders): Promise<RoomKey[]> {
    const ownKey = this.#machine.identityKeys.curve25519.toBase64();
    const keys: RoomKey[] = [];
    for (const exported of JSON.parse(await this.#machine.exportRoomKeys(() => true)) as unknown[]) {
      const key = exportedKey.safeParse(exported).data;
      if (!key) continue;
      const { room_id, session_id, sender_key, session_key } = key;
      const isOwn = sender_key === ownKey;
      if (isOwn) this.#sessions.set(room_id, session_id);
      const sender = isOwn
        ? this.#parts.names.matrixId(this.#owner)
        : senders.get(`${session_id} ${sender_key}`);
      // In the export format, the index follows a version byte.
      const first_index = Buffer.from(session_key, 'base64').readUInt32BE(1);
      if (sender) keys.push({ room_id, session_id, sender, first_index, session: JSON.stringify(key) });
    }
    return keys;
  }
}
