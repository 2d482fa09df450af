// Reads a room's whole timeline, with one page in memory.
import { type EventId, type InstanceId, isVirtual, type RoomId } from '../../domain/ids.ts';
import type { Channel } from '../../domain/model.ts';
import { IMPORTED_EVENTS } from '../../matrix/catch-up.ts';
import { nonce, relationOf } from '../../matrix/codec/decode-message.ts';
import { decodeStored, type StoredEvent } from '../../matrix/codec/decode-stored.ts';
import type { Decoding } from '../../matrix/codec/decode.ts';
import { parseEvent, type RoomEvent } from '../../matrix/codec/wire.ts';
import type { Decryptor } from '../../matrix/crypto/decryptor.ts';
import { ENCRYPTED } from '../../matrix/crypto/events.ts';
import { nullOn } from '../../matrix/faults.ts';
import { DEVICE, type Homeserver, path } from '../../matrix/homeserver.ts';
import { readState, readTimeline } from '../../matrix/reader.ts';

const PAGE = 200;

type Room = Pick<Channel, 'channel_id' | 'room_is_ours'> &
  Partial<Pick<Channel, 'linked_at'>> & { room_id: RoomId; steward_id: InstanceId };

interface Page {
  from: string;
  /** Newest first. */
  events: RoomEvent[];
}

export class Timeline {
  /** Known once it has been measured. */
  length = 0;
  lastMessageAt = 0;
  readonly #homeserver: Homeserver;
  readonly #decoding: Decoding;
  readonly #room: Room;
  readonly #stretches: { from: string; oldest: EventId }[] = [];
  /** The deleted messages that have replies, each with the root of its thread. */
  readonly #tombstones = new Map<EventId, EventId | null>();

  constructor(homeserver: Homeserver, decoding: Decoding, room: Room) {
    this.#homeserver = homeserver;
    this.#decoding = decoding;
    this.#room = room;
  }

  /** Of someone else's room, as much from before our users came as catch-up takes in. Nothing is decrypted. */
  async *newestFirst(): AsyncGenerator<Page> {
    const { room_id, steward_id, room_is_ours, linked_at } = this.#room;
    const isOurMember = ({ type, state_key = '' }: RoomEvent) =>
      type === 'm.room.member' && isVirtual(this.#decoding.names.instanceId(state_key));
    const state = room_is_ours ? [] : await readState(this.#homeserver, steward_id, room_id);
    const toArrive = new Set(state.filter(isOurMember).map((event) => event.state_key));
    let earlier = room_is_ours ? Infinity : IMPORTED_EVENTS[linked_at ? 'linked' : 'invited'];
    for await (const read of this.#pages()) {
      yield read;
      if (toArrive.size === 0 && (earlier -= read.events.length) <= 0) return;
      for (const event of read.events)
        if (isOurMember(event) && !event.unsigned.prev_content) toArrive.delete(event.state_key);
    }
  }

  /** Only paging backwards makes a homeserver fetch what it lacks, so this finds the pages to read forwards. */
  async measure(onPage: (events: number) => void): Promise<void> {
    const answered = new Map<EventId, EventId | null>();
    for await (const { from, events } of this.newestFirst()) {
      const oldest = events.at(-1)?.event_id;
      if (oldest !== undefined) this.#stretches.push({ from, oldest });
      this.length += events.length;
      for (const event of events) {
        if (['m.room.message', ENCRYPTED].includes(event.type)) this.lastMessageAt ||= event.origin_server_ts;
        const { rel_type, event_id, 'm.in_reply_to': reply } = relationOf(event.content);
        const root = rel_type === 'm.thread' ? (event_id ?? null) : null;
        if (reply) answered.set(reply.event_id, root);
        if (root !== null) answered.set(root, null);
        const itsRoot = answered.get(event.event_id);
        answered.delete(event.event_id);
        if (itsRoot !== undefined && event.unsigned.redacted_because)
          this.#tombstones.set(event.event_id, itsRoot);
      }
      onPage(events.length);
    }
  }

  /** What was measured, a page at a time. */
  async *oldestFirst(decryptor: Decryptor): AsyncGenerator<StoredEvent[]> {
    for (const { from, oldest } of this.#stretches.toReversed()) {
      const events: RoomEvent[] = [];
      // Not with `to`: Synapse answers that with nothing where the events were fetched from another server.
      for await (const read of this.#pages(from)) {
        events.push(...read.events);
        if (read.events.some((event) => event.event_id === oldest)) break;
      }
      const decoded: StoredEvent[] = [];
      for (const event of await decryptor.recover(events.reverse())) {
        const one = decodeStored(event, this.#room.channel_id, this.#decoding);
        const threadRoot = this.#tombstones.get(event.event_id);
        if (threadRoot !== undefined) one.tombstone = { threadRoot, nonce: await this.#nonceOf(one) };
        decoded.push(one);
      }
      yield decoded;
    }
  }

  /** A redaction strips the nonce. But it was the transaction id too, which the homeserver shows to the sender. */
  async #nonceOf({ sender, source }: StoredEvent): Promise<string | null> {
    if (!isVirtual(sender)) return null;
    const answer = await this.#homeserver
      .call(sender, 'GET', path`/v3/rooms/${source.roomId}/event/${source.eventId}`, null, DEVICE)
      .catch(nullOn('M_NOT_FOUND', 'M_FORBIDDEN', 'M_UNKNOWN_DEVICE', 'M_USER_DEACTIVATED'));
    return nonce.parse(parseEvent(answer)?.unsigned.transaction_id) ?? null;
  }

  async *#pages(from?: string): AsyncGenerator<Page> {
    const { room_id, steward_id } = this.#room;
    do {
      const query = { dir: 'b', limit: PAGE, from } as const;
      const { events, start, end } = await readTimeline(this.#homeserver, steward_id, room_id, query);
      yield { events, from: start };
      from = end;
    } while (from !== undefined);
  }
}
