// First, since parts of the SDK bind their logger's methods as they load.
import './quiet-sdk.ts';
import {
  ClientEvent,
  createClient,
  EventType,
  Filter,
  type MatrixClient,
  MatrixEvent,
  MatrixEventEvent,
  MsgType,
  RelationType,
} from 'matrix-js-sdk';
import type { CryptoBackend } from 'matrix-js-sdk/lib/common-crypto/CryptoBackend.js';
import { type CryptoApi, EventShieldColour, EventShieldReason } from 'matrix-js-sdk/lib/crypto-api/index.js';
import type { Session } from '../../src/stack/accounts.ts';
import { Api, type Fields, ok } from './api.ts';
import { describeMatch, type Match, matcher } from './match.ts';
import { until, type WaitOptions } from './until.ts';

/** An event as it is on the wire. */
export interface RoomEvent {
  type: string;
  event_id: string;
  room_id: string;
  sender: string;
  origin_server_ts: number;
  content: Fields;
  state_key?: string;
  unsigned?: Fields;
  /** It came encrypted, and `type` and `content` are what the client made of it. */
  encrypted?: true;
}

export interface PersonOptions {
  /** Gives the client the Rust crypto and a cross-signed device, as Element has. */
  encrypts?: boolean;
  /** The same person's first device, which verifies this one. */
  verifiedBy?: Person;
}

/** A copy, because the SDK changes an event in place when it is edited or redacted. */
const copyOf = (event: object) => JSON.parse(JSON.stringify(event)) as RoomEvent;

const isDecrypted = (event: MatrixEvent) => event.getClearContent() !== null && !event.isDecryptionFailure();

function inClear(event: MatrixEvent): RoomEvent {
  const relation: unknown = event.getWireContent()['m.relates_to'];
  const content = { ...event.getClearContent(), 'm.relates_to': relation };
  return copyOf({ ...event.event, type: event.getType(), content, encrypted: true });
}

interface Page {
  chunk: RoomEvent[];
  end?: string;
}

/** Someone in a Matrix client: matrix-js-sdk, syncing as Element does. */
export class Person {
  readonly id: string;
  /** For all that the helpers do not cover: invite, kick, redactEvent, sendTyping, ... */
  readonly client: MatrixClient;
  /** The client API by hand, for requests that the SDK would not make. */
  readonly http: Api;
  /**
   * Everything that has come by sync, oldest first. Typing and presence have no `event_id`. A client that encrypts
   * adds an encrypted event when it has decrypted it.
   */
  readonly events: RoomEvent[] = [];

  private constructor(baseUrl: string, { user_id, access_token, device_id }: Session) {
    this.id = user_id;
    this.http = new Api(baseUrl, access_token);
    this.client = createClient({ baseUrl, userId: user_id, accessToken: access_token, deviceId: device_id });
    // The SDK never clears a request's timer, and a sync's would keep the process for two minutes.
    const request = this.client.http.requestOtherUrl.bind(this.client.http);
    this.client.http.requestOtherUrl = (method, url, body, options) =>
      request(method, url, body, options && { ...options, localTimeoutMs: undefined });
    this.client.on(ClientEvent.Event, (event: MatrixEvent) => {
      if (!event.isEncrypted() || !this.client.getCrypto()) this.events.push(copyOf(event.event));
      else this.#addWhenDecrypted(event);
    });
  }

  #addWhenDecrypted(event: MatrixEvent): void {
    if (isDecrypted(event)) this.events.push(inClear(event));
    else
      event.once(MatrixEventEvent.Decrypted, () => {
        this.#addWhenDecrypted(event);
      });
    void this.client.decryptEventIfNeeded(event);
  }

  get crypto(): CryptoApi {
    const crypto = this.client.getCrypto();
    if (!crypto) throw new Error(`${this.id} needs { encrypts: true }.`);
    return crypto;
  }

  static async start(homeserverUrl: string, session: Session, options: PersonOptions = {}): Promise<Person> {
    const person = new Person(homeserverUrl, session);
    if (options.encrypts) await person.client.initRustCrypto({ useIndexedDB: false });
    // By default a sync brings only a room's last ten events, and a burst would be cut.
    const filter = new Filter(person.id);
    filter.setTimelineLimit(1000);
    await person.client.startClient({ filter, initialSyncLimit: 1000 });
    await until(`${person.id}'s first sync`, () => person.client.isInitialSyncComplete());
    if (options.encrypts) await person.#crossSign(session.device_id, options.verifiedBy);
    return person;
  }

  async #crossSign(device: string, first: Person | undefined): Promise<void> {
    const published = async () => {
      const query = { device_keys: { [this.id]: [device] } };
      type Keys = { device_keys: Record<string, Fields | undefined> };
      return (await ok(this.http.post<Keys>('/_matrix/client/v3/keys/query', query))).device_keys[this.id]?.[
        device
      ];
    };
    await until(`${this.id}'s device keys`, published);
    if (!first) {
      await this.crypto.bootstrapCrossSigning({ authUploadDeviceSigningKeys: (upload) => upload(null) });
      return;
    }
    // What signing in by QR code hands over.
    const secrets: unknown = await first.crypto.exportSecretsBundle?.();
    if (!secrets) throw new Error(`${this.id}'s first device has no secrets to share.`);
    await this.crypto.userHasCrossSigningKeys(this.id, true);
    await this.crypto.importSecretsBundle?.(secrets);
    await this.crypto.crossSignDevice(device);
  }

  /** Whether the client encrypts for a room. It waits until the client knows what the homeserver does. */
  async #encryptsIn(roomId: string): Promise<boolean> {
    if (!this.client.getCrypto()) return false;
    const path = `/_matrix/client/v3/rooms/${encodeURIComponent(roomId)}/state/m.room.encryption`;
    if ((await this.http.get(path)).status !== 200) return false;
    return until(
      `${this.id} to see that ${roomId} is encrypted`,
      async () =>
        this.client.getRoom(roomId) !== null && (await this.crypto.isEncryptionEnabledInRoom(roomId)),
    );
  }

  /** The content of the `m.room.encrypted` that would carry an event. The room's members get its key. */
  async encrypt(roomId: string, type: string, content: Fields): Promise<Fields> {
    const [event, room] = [new MatrixEvent({ room_id: roomId, type, content }), this.client.getRoom(roomId)];
    if (!room || !(await this.#encryptsIn(roomId)))
      throw new Error(`${this.id} cannot encrypt for ${roomId}.`);
    await (this.crypto as CryptoBackend).encryptEvent(event, room);
    return event.getWireContent();
  }

  /** The warning that Element would show beside an encrypted event, or null for none. */
  async shieldOf(roomId: string, eventId: string): Promise<string | null> {
    const event = new MatrixEvent(await this.client.fetchRoomEvent(roomId, eventId));
    if (!event.isEncrypted()) return 'NOT_ENCRYPTED';
    await this.client.decryptEventIfNeeded(event);
    const info = await this.crypto.getEncryptionInfoForEvent(event);
    if (!info || !isDecrypted(event)) return 'UNABLE_TO_DECRYPT';
    return info.shieldColour === EventShieldColour.NONE
      ? null
      : EventShieldReason[info.shieldReason ?? EventShieldReason.UNKNOWN];
  }

  /** Joins by alias or room id, and gives the room id once the client has the room. */
  async join(room: string): Promise<string> {
    const before = this.events.length;
    // Another server shows its invitation to ours before it has stored it, and refuses a join until then.
    const isInvited = this.client.getRoom(room)?.getMyMembership() === 'invite';
    const joining = () => this.client.joinRoom(room);
    const { roomId } = await (isInvited ? until(`${this.id} to be let into ${room}`, joining) : joining());
    const isJoin = matcher<RoomEvent>({
      room_id: roomId,
      state_key: this.id,
      content: { membership: 'join' },
    });
    // If a message was sent at the same moment, the next sync may bring the state from before the join.
    await until(
      `${this.id} to see ${room}`,
      () =>
        this.client.getRoom(roomId)?.getMyMembership() === 'join' || this.events.slice(before).some(isJoin),
      { seen: () => this.events.slice(before).map(({ type, content }) => [type, content.membership]) },
    );
    return roomId;
  }

  /** Sends any event, and gives its id. */
  async send(roomId: string, type: string, content: Fields): Promise<string> {
    if (await this.#encryptsIn(roomId))
      return (await this.client.sendEvent(roomId, type as never, content as never)).event_id;
    const path = ['rooms', roomId, 'send', type, this.client.makeTxnId()].map(encodeURIComponent).join('/');
    return (await ok(this.http.put<{ event_id: string }>(`/_matrix/client/v3/${path}`, content))).event_id;
  }

  /** Sends a text message with any further content, and gives its event id. */
  async say(roomId: string, body: string, more: Fields = {}): Promise<string> {
    await this.#encryptsIn(roomId);
    return (await this.client.sendMessage(roomId, { msgtype: MsgType.Text, body, ...more })).event_id;
  }

  async react(roomId: string, eventId: string, key: string): Promise<string> {
    const relation = { rel_type: RelationType.Annotation, event_id: eventId, key } as const;
    return (await this.client.sendEvent(roomId, EventType.Reaction, { 'm.relates_to': relation })).event_id;
  }

  /** The first synced event that matches, past or future. */
  waitFor(match: Match<RoomEvent>, options?: WaitOptions): Promise<RoomEvent> {
    const seen = () => this.events.slice(-10).map(({ type, sender, content }) => ({ type, sender, content }));
    const description = `${this.id} to get an event like ${describeMatch(match)}`;
    return until(description, () => this.events.find(matcher(match)), { seen, ...options });
  }

  /**
   * What the homeserver holds of a room now, oldest first. Count events here, since sync may lag. An event that the
   * client cannot decrypt keeps the type `m.room.encrypted`.
   */
  async history(roomId: string, match: Match<RoomEvent> = {}): Promise<RoomEvent[]> {
    const events: RoomEvent[] = [];
    for (const raw of await this.rawHistory(roomId)) {
      const event =
        raw.type === 'm.room.encrypted' && this.client.getCrypto() && new MatrixEvent(copyOf(raw));
      if (event) await this.client.decryptEventIfNeeded(event);
      events.push(event && isDecrypted(event) ? inClear(event) : raw);
    }
    return events.filter(matcher(match));
  }

  /** The same, with nothing decrypted. */
  async rawHistory(roomId: string, match: Match<RoomEvent> = {}): Promise<RoomEvent[]> {
    const events: RoomEvent[] = [];
    const path = `/_matrix/client/v3/rooms/${encodeURIComponent(roomId)}/messages?dir=b&limit=1000`;
    for (let from: string | undefined = ''; from !== undefined;) {
      const page: Page = await ok(this.http.get<Page>(path + (from && `&from=${from}`)));
      events.push(...page.chunk);
      from = page.end;
    }
    return events.reverse().filter(matcher(match));
  }
}
