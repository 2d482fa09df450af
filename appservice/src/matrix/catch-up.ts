import { setTimeout as sleep } from 'node:timers/promises';
import PQueue from 'p-queue';
import type { Logger } from 'pino';
import { z } from 'zod';
import { type ChannelId, type InstanceId, isVirtual, type RoomId } from '../domain/ids.ts';
import type { Channel } from '../domain/model.ts';
import { adopt } from '../ledger/inbound.ts';
import type { Ledger } from '../ledger/ledger.ts';
import { advanceCatchUp, channelsWithRooms, getChannel } from '../store/channels.ts';
import { latestPosition, positionsOf } from '../store/events.ts';
import { allMembers } from '../store/members.ts';
import { parseEvent, type RoomEvent } from './codec/wire.ts';
import { isFinal, nullOn } from './faults.ts';
import { type Homeserver, path } from './homeserver.ts';
import type { Intake } from './intake.ts';
import { type Difference, differences } from './room-state.ts';
import type { HomeserverWatch } from './watch.ts';

const PAGE = 200;
/** Of a room that someone brings to the Commons, only so much of the past is taken in. */
const IMPORTED_EVENTS = 1_000;
const RETRY_MS = 5_000;

const events = z.array(z.unknown()).transform((list) => list.flatMap((raw) => parseEvent(raw) ?? []));
const page = z.object({ chunk: events, end: z.string().optional() });

type Housed = Channel & { room_id: RoomId; steward_id: InstanceId };

const isHoused = (channel: Channel | null): channel is Housed =>
  Boolean(channel?.room_id && channel.steward_id);

interface Parts {
  ledger: Ledger;
  homeserver: Homeserver;
  watch: HomeserverWatch;
  intake: Intake;
  log: Logger;
}

/** Reads rooms for what the homeserver did not push. */
export class CatchUp {
  readonly #parts: Parts;
  readonly #queue = new PQueue({ concurrency: 1 });
  readonly #waiting = new Map<ChannelId, number>();
  #stopped = false;

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  async everywhere(): Promise<void> {
    for (const channelId of await channelsWithRooms(this.#parts.ledger.db)) this.request(channelId, 0);
  }

  /** The read begins after this call. One for a reason goes ahead of a round of all rooms. */
  request(channelId: ChannelId, priority = 1): void {
    if (this.#stopped || (this.#waiting.get(channelId) ?? -1) >= priority) return;
    this.#waiting.set(channelId, priority);
    void this.#queue.add(() => this.#run(channelId), { priority });
  }

  stop(): void {
    this.#stopped = true;
    this.#queue.clear();
  }

  async #run(channelId: ChannelId): Promise<void> {
    const { ledger, watch, log } = this.#parts;
    await watch.whenUp();
    if (!this.#waiting.delete(channelId)) return;
    try {
      const channel = await getChannel(ledger.db, channelId);
      if (isHoused(channel)) await this.#read(channel);
    } catch (error) {
      if (this.#stopped) return;
      log.warn({ err: error, channel_id: channelId }, 'a room could not be read');
      if (!isFinal(error)) void sleep(RETRY_MS, channelId, { ref: false }).then(this.request.bind(this));
    }
  }

  async #read(channel: Housed): Promise<void> {
    const { ledger, intake } = this.#parts;
    // Taken first: whatever has been seen by now lies within the stretch that is about to be read.
    const position = await latestPosition(ledger.db, channel.room_id);
    if (!(await this.#readState(channel))) return;
    await intake.take(await this.#missedEvents(channel));
    await advanceCatchUp(ledger.db, channel.room_id, position);
  }

  /** Returns whether the room can be read. */
  async #readState(channel: Housed): Promise<boolean> {
    const { ledger, homeserver, intake } = this.#parts;
    const { db, names } = ledger;
    const { channel_id: channelId, room_id: roomId, steward_id: steward } = channel;
    const readAt = new Date();
    const answer = await homeserver
      .call(steward, 'GET', path`/v3/rooms/${roomId}/state`)
      .catch(nullOn('M_FORBIDDEN'));

    let found: Difference[];
    if (answer === null) {
      const fact = {
        kind: 'member_changed',
        channelId,
        by: steward,
        instanceId: steward,
        membership: 'leave',
      } as const;
      found = [{ fact, source: { roomId, eventId: '', at: 0 } }];
    } else {
      const state = events.parse(answer);
      const theirs = state.filter((event) => !isVirtual(names.instanceId(event.sender)));
      const seen = await positionsOf(
        db,
        roomId,
        theirs.map((event) => event.event_id),
      );
      await intake.take(
        theirs
          .filter((event) => !seen.has(event.event_id))
          .sort((a, b) => a.origin_server_ts - b.origin_server_ts),
      );
      const now = await getChannel(db, channelId);
      if (now?.room_id !== roomId) return false;
      found = differences(now, await allMembers(db, channelId), state, names);
    }
    await Promise.all(found.map(({ fact, source }) => ledger.write((tx) => adopt(tx, fact, source, readAt))));

    // One who has left reads the room as it was then, so the next steward has to read it again.
    const successor = (await getChannel(db, channelId))?.steward_id;
    if (successor && successor !== steward) this.request(channelId);
    return answer !== null;
  }

  /** Pages back to an event that an earlier round has covered. Oldest first, and without state, which was just read. */
  async #missedEvents({
    room_id: roomId,
    steward_id,
    catch_up_position,
    room_is_ours,
  }: Housed): Promise<RoomEvent[]> {
    const { ledger, homeserver } = this.#parts;
    const limit = catch_up_position === 0 && !room_is_ours ? IMPORTED_EVENTS : Infinity;
    const missed: RoomEvent[] = [];
    let from: string | undefined;
    do {
      const query = { dir: 'b', limit: String(PAGE), ...(from !== undefined && { from }) };
      const { chunk, end } = page.parse(
        await homeserver.call(steward_id, 'GET', path`/v3/rooms/${roomId}/messages`, null, query),
      );
      const seen = await positionsOf(
        ledger.db,
        roomId,
        chunk.map((event) => event.event_id),
      );
      const covered = chunk.findIndex((event) => (seen.get(event.event_id) ?? Infinity) <= catch_up_position);
      const uncovered = chunk.slice(0, covered < 0 ? undefined : covered);
      missed.push(...uncovered.filter((event) => event.state_key === undefined && !seen.has(event.event_id)));
      from = covered < 0 ? end : undefined;
    } while (from !== undefined && missed.length < limit);
    return missed.reverse();
  }
}
