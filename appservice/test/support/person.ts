// First, since parts of the SDK bind their logger's methods as they load.
import './quiet-sdk.ts';
import {
  ClientEvent,
  createClient,
  EventType,
  Filter,
  type MatrixClient,
  type MatrixEvent,
  MsgType,
  RelationType,
} from 'matrix-js-sdk';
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
  /** Everything that has come by sync, oldest first. Typing and presence have no `event_id`. */
  readonly events: RoomEvent[] = [];

  private constructor(baseUrl: string, { user_id, access_token, device_id }: Session) {
    this.id = user_id;
    this.http = new Api(baseUrl, access_token);
    this.client = createClient({ baseUrl, userId: user_id, accessToken: access_token, deviceId: device_id });
    // The SDK never clears a request's timer, and a sync's would keep the process for two minutes.
    const request = this.client.http.requestOtherUrl.bind(this.client.http);
    this.client.http.requestOtherUrl = (method, url, body, options) =>
      request(method, url, body, options && { ...options, localTimeoutMs: undefined });
    // A copy, because the SDK changes an event in place when it is edited or redacted.
    this.client.on(ClientEvent.Event, (event: MatrixEvent) => {
      this.events.push(JSON.parse(JSON.stringify(event.event)) as RoomEvent);
    });
  }

  static async start(homeserverUrl: string, session: Session): Promise<Person> {
    const person = new Person(homeserverUrl, session);
    // By default a sync brings only a room's last ten events, and a burst would be cut.
    const filter = new Filter(person.id);
    filter.setTimelineLimit(1000);
    await person.client.startClient({ filter, initialSyncLimit: 1000 });
    await until(`${person.id}'s first sync`, () => person.client.isInitialSyncComplete());
    return person;
  }

  /** Joins by alias or room id, and gives the room id once the client has the room. */
  async join(room: string): Promise<string> {
    const before = this.events.length;
    const { roomId } = await this.client.joinRoom(room);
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
    const path = ['rooms', roomId, 'send', type, this.client.makeTxnId()].map(encodeURIComponent).join('/');
    return (await ok(this.http.put<{ event_id: string }>(`/_matrix/client/v3/${path}`, content))).event_id;
  }

  /** Sends a text message with any further content, and gives its event id. */
  async say(roomId: string, body: string, more: Fields = {}): Promise<string> {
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

  /** What the homeserver holds of a room now, oldest first. Count events here, since sync may lag. */
  async history(roomId: string, match: Match<RoomEvent> = {}): Promise<RoomEvent[]> {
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
