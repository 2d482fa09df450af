// Finds the events of a room that no earlier round of catch-up has covered.
import { z } from 'zod';
import type { EventId, InstanceId, RoomId } from '../domain/ids.ts';
import type { Channel, KnownEvent } from '../domain/model.ts';
import type { Ledger } from '../ledger/ledger.ts';
import { knownAmong } from '../store/events.ts';
import type { RoomEvent } from './codec/wire.ts';
import { startsEncryption } from './crypto/events.ts';
import { nullOn } from './faults.ts';
import { type Homeserver, path } from './homeserver.ts';
import { readTimeline } from './reader.ts';

const PAGE = 200;

const context = z.object({ end: z.string() }).nullable();

export type JoinedChannel = Channel & { room_id: RoomId; steward_id: InstanceId };

/** An event to look at, and the one that named it as its parent. */
interface Lead {
  eventId: EventId;
  child?: EventId;
}

/**
 * A room of one server is a line, so paging back to a covered event is enough. A federated room is a graph:
 * after a partition the missing events lie among covered ones, and the homeserver fetches them only when
 * someone pages near them. So there the walk follows `prev_events` until each branch ends in a covered event.
 */
export class HistoryWalk {
  /** Events that name one which the homeserver does not show yet. */
  readonly gaps = new Set<EventId>();
  readonly #ledger: Ledger;
  readonly #homeserver: Homeserver;
  readonly #channel: JoinedChannel;
  readonly #limit: number;
  readonly #read = new Map<EventId, RoomEvent>();
  readonly #known = new Map<EventId, KnownEvent>();
  readonly #leads: Lead[] = [];
  readonly #followed = new Set<EventId>();

  /** It stops early once it has read `limit` events. */
  constructor(ledger: Ledger, homeserver: Homeserver, channel: JoinedChannel, limit: number) {
    this.#ledger = ledger;
    this.#homeserver = homeserver;
    this.#channel = channel;
    this.#limit = limit;
  }

  /** What it has read that intake has not seen, oldest first. State is left out: only the current state counts. */
  get missed(): RoomEvent[] {
    return [...this.#read.values()]
      .filter((event) => event.state_key === undefined && !this.#known.has(event.event_id))
      .reverse()
      .sort((a, b) => (a.depth ?? 0) - (b.depth ?? 0));
  }

  /** Whether it came through a state event that intake has not seen. */
  get missedState(): boolean {
    return [...this.#followed].some(
      (id) => this.#read.get(id)?.state_key !== undefined && !this.#known.has(id),
    );
  }

  /** When the room was encrypted, if it has read that far back. */
  get encryptedAt(): number | undefined {
    const times = [...this.#read.values()].filter(startsEncryption).map((event) => event.origin_server_ts);
    return times.length === 0 ? undefined : Math.min(...times);
  }

  hasFollowed(id: EventId): boolean {
    return this.#followed.has(id);
  }

  async fromTheTop(): Promise<void> {
    let from: string | undefined;
    do {
      const { events, end } = await this.#readPage(from);
      from = events.some((event) => this.#isCovered(event.event_id)) ? undefined : end;
    } while (from !== undefined && this.#read.size < this.#limit);
  }

  /** Follows what was read, and the events of `starts`, which may lie further down. */
  async alongBranches(starts: EventId[]): Promise<void> {
    for (const eventId of starts) this.#leads.push({ eventId });
    for (let lead = this.#leads.pop(); lead; lead = this.#leads.pop()) {
      const { eventId, child } = lead;
      if (this.#followed.has(eventId) || (child !== undefined && this.#isCovered(eventId))) continue;
      if (!this.#read.has(eventId) && this.#read.size >= this.#limit) continue;
      const event = await this.#find(lead);
      if (event) {
        this.#followed.add(eventId);
        for (const parent of event.prev_events ?? []) this.#leads.push({ eventId: parent, child: eventId });
      } else if (child !== undefined) {
        this.gaps.add(child);
      }
    }
  }

  /** An event known from the room's state or from its redaction was never seen in its place. */
  #isCovered(id: EventId): boolean {
    const known = this.#known.get(id);
    if (!known || known.id > this.#channel.catch_up_position || known.kind === 'tombstone') return false;
    return (
      known.kind !== 'other' || known.sender_id === null || !this.#ledger.names.isForeign(known.sender_id)
    );
  }

  /** Paging from its child is what makes the homeserver fetch an event that it lacks. */
  async #find({ eventId, child }: Lead): Promise<RoomEvent | undefined> {
    const { steward_id, room_id } = this.#channel;
    for (const start of [eventId, child]) {
      if (start === undefined || this.#read.has(eventId)) break;
      const place = await this.#homeserver
        .call(steward_id, 'GET', path`/v3/rooms/${room_id}/context/${start}`, null, {
          limit: '0',
          filter: '{"lazy_load_members":true}',
        })
        .catch(nullOn('M_NOT_FOUND', 'M_FORBIDDEN'));
      const from = context.parse(place)?.end;
      if (from !== undefined) await this.#readPage(from);
    }
    return this.#read.get(eventId);
  }

  async #readPage(from: string | undefined): Promise<{ events: RoomEvent[]; end: string | undefined }> {
    const { steward_id, room_id, catch_up_position } = this.#channel;
    const query = { dir: 'b', limit: PAGE, from, withGraph: true } as const;
    const { events, end } = await readTimeline(this.#homeserver, steward_id, room_id, query);
    const named = events.flatMap((event) => [event.event_id, ...(event.prev_events ?? [])]);
    for (const known of await knownAmong(this.#ledger.db, room_id, named))
      this.#known.set(known.event_id, known);
    for (const event of events) {
      const { event_id: eventId } = event;
      const position = this.#known.get(eventId)?.id;
      const isNew = position === undefined ? event.state_key === undefined : position > catch_up_position;
      if (isNew && !this.#read.has(eventId)) this.#leads.push({ eventId });
      this.#read.set(eventId, event);
    }
    return { events, end };
  }
}
