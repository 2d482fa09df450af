import { setTimeout as sleep } from 'node:timers/promises';
import PQueue from 'p-queue';
import type { Logger } from 'pino';
import { type ChannelId, type InstanceId, isVirtual, type RoomId } from '../domain/ids.ts';
import type { Channel } from '../domain/model.ts';
import { adopt } from '../ledger/inbound.ts';
import type { Ledger } from '../ledger/ledger.ts';
import { advanceCatchUp, channelOfRoom, channelsWithRooms, getChannel } from '../store/channels.ts';
import { eventsAfter, knownAmong, latestPosition } from '../store/events.ts';
import { channelsWithDueGaps, saveGaps, takeDueGaps } from '../store/gaps.ts';
import { activeUsers } from '../store/instances.ts';
import { allMembers } from '../store/members.ts';
import { isOutage } from '../store/pool.ts';
import type { RoomEvent } from './codec/wire.ts';
import { isFinal, nullOn, Unreachable } from './faults.ts';
import { plainUntil } from './crypto/refusal.ts';
import { HistoryWalk, type JoinedChannel } from './history-walk.ts';
import type { Homeserver } from './homeserver.ts';
import type { Intake } from './intake.ts';
import { invitationsOf } from './invitations.ts';
import { keepNote } from './notes.ts';
import { readState } from './reader.ts';
import { type Difference, differences, oldestFirst } from './room-state.ts';
import type { HomeserverWatch } from './watch.ts';

/** Of a room that someone brings to the Commons, only so much of the past is taken in. */
export const IMPORTED_EVENTS = { invited: 1_000, linked: 20_000 };
/** How long after another server's event its room is checked for a gap. It bounds what a busy room costs. */
const CHECK_MS = 3_000;
const RETRY_MS = 5_000;
/** Missing pushes set off a round of all rooms no more often than this. */
const ROUND_MS = 30_000;
/** How long a push waits for its room to be read. After that, its arrival matters more than its order. */
const OVERTAKE_MS = 10_000;

const isJoinedChannel = (channel: Channel | null): channel is JoinedChannel =>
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
  readonly #rounds = new PQueue({ intervalCap: 1, interval: ROUND_MS });
  readonly #waiting = new Map<ChannelId, number>();
  /** The channels whose next read is to take in their state as well. */
  readonly #staleState = new Set<ChannelId>();
  readonly #checks = new Set<ChannelId>();
  /** Those whose invitations are about to be read. */
  readonly #invitees = new Set<InstanceId>();
  /** The generation in which each room was last read. */
  readonly #readIn = new Map<RoomId, number>();
  #skips = 0;
  #stopped = false;

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  /** It grows whenever pushes may be missing. */
  get #generation(): number {
    return this.#parts.watch.generation + this.#skips;
  }

  /** Makes catch-up read each room before its next push is applied, and then the quiet rooms in turn. */
  missPush(): void {
    this.#skips++;
    if (this.#rounds.size > 0) return;
    void this.#rounds.add(() =>
      this.everywhere().catch((error: unknown) => {
        this.#parts.log.warn({ err: error }, 'a missing push was not looked for');
      }),
    );
  }

  async everywhere(): Promise<void> {
    for (const channelId of await channelsWithRooms(this.#parts.ledger.db)) this.request(channelId, 0);
    for (const id of await activeUsers(this.#parts.ledger.db)) {
      if (this.#stopped || this.#invitees.has(id)) continue;
      this.#invitees.add(id);
      // After the rooms, since an invitation to an upgraded room means something only once the upgrade is known.
      void this.#queue.add(() => this.#findInvitations(id), { priority: -1 });
    }
  }

  /** If it fails, the next round tries again. */
  async #findInvitations(id: InstanceId): Promise<void> {
    const { ledger, homeserver, watch, intake, log } = this.#parts;
    await watch.whenUp();
    this.#invitees.delete(id);
    try {
      await intake.take(await invitationsOf(ledger, homeserver, id));
    } catch (error) {
      if (!this.#stopped) log.warn({ err: error, instance_id: id }, 'invitations could not be read');
    }
  }

  /** The read begins after this call. A read with a specific cause goes ahead of the periodic ones. */
  request(channelId: ChannelId, priority = 1): void {
    this.#staleState.add(channelId);
    this.#schedule(channelId, priority);
  }

  /** Another server's event may be the last of many, of which the homeserver pushes only ten. */
  checkSoon(channelId: ChannelId): void {
    if (this.#checks.has(channelId)) return;
    this.#checks.add(channelId);
    void sleep(CHECK_MS, null, { ref: false }).then(() => {
      this.#checks.delete(channelId);
      this.#schedule(channelId, 0);
    });
  }

  /** A push must not overtake earlier ones that were lost. So after an outage, its room is read first. */
  async aheadOf(pushed: readonly RoomEvent[]): Promise<void> {
    const { ledger, watch } = this.#parts;
    const { db, names } = ledger;
    const theirs = pushed.filter((event) => !isVirtual(names.instanceId(event.sender)));
    const deadline = performance.now() + OVERTAKE_MS;
    for (const [roomId, events] of Map.groupBy(theirs, (event) => event.room_id)) {
      if (this.#readIn.get(roomId) === this.#generation) continue;
      // One read takes in a whole backlog, so its pushes need no more.
      const ids = events.map((event) => event.event_id);
      if ((await knownAmong(db, roomId, ids)).length === ids.length) continue;
      while (this.#readIn.get(roomId) !== this.#generation && performance.now() < deadline) {
        const channel = await channelOfRoom(db, roomId);
        if (!isJoinedChannel(channel)) break;
        const reading =
          watch.fault === null ? this.#read(channel, true) : watch.check().then(() => sleep(100));
        const timeUp = sleep(Math.max(1, deadline - performance.now()), null, { ref: false });
        await Promise.race([reading, timeUp]).catch(async (error: unknown) => {
          if (isOutage(error) && !(error instanceof Unreachable)) throw error;
          if (isFinal(error)) this.#readIn.set(roomId, this.#generation);
          else await sleep(100);
        });
        // One room that cannot be read must not hold up every push.
        if (performance.now() >= deadline) this.#readIn.set(roomId, this.#generation);
      }
    }
  }

  /** For a lane that must not go on before its room has been read. */
  async readNow(channelId: ChannelId): Promise<void> {
    const channel = await getChannel(this.#parts.ledger.db, channelId);
    if (isJoinedChannel(channel)) await this.#read(channel, true);
  }

  async behindGaps(): Promise<void> {
    for (const channelId of await channelsWithDueGaps(this.#parts.ledger.db)) this.#schedule(channelId, 0);
  }

  #schedule(channelId: ChannelId, priority: number): void {
    if (this.#stopped || (this.#waiting.get(channelId) ?? -1) >= priority) return;
    this.#waiting.set(channelId, priority);
    void this.#queue.add(() => this.#run(channelId), { priority });
  }

  stop(): void {
    this.#stopped = true;
    this.#queue.clear();
    this.#rounds.clear();
  }

  async #run(channelId: ChannelId): Promise<void> {
    const { ledger, watch, log } = this.#parts;
    await watch.whenUp();
    if (!this.#waiting.delete(channelId)) return;
    try {
      const channel = await getChannel(ledger.db, channelId);
      const withState = this.#staleState.delete(channelId);
      if (isJoinedChannel(channel)) await this.#read(channel, withState || channel.catch_up_position === 0);
    } catch (error) {
      if (this.#stopped) return;
      log.warn({ err: error, channel_id: channelId }, 'a room could not be read');
      if (!isFinal(error)) void sleep(RETRY_MS, channelId, { ref: false }).then(this.request.bind(this));
    }
  }

  async #read(channel: JoinedChannel, withState: boolean): Promise<void> {
    const generation = this.#generation;
    await this.#takeMissed(channel, withState);
    this.#readIn.set(channel.room_id, generation);
  }

  async #takeMissed(channel: JoinedChannel, withState: boolean): Promise<void> {
    const { ledger, homeserver, intake } = this.#parts;
    const { db, names } = ledger;
    const { channel_id: channelId, room_id: roomId, catch_up_position: covered } = channel;
    const tried = await takeDueGaps(db, channelId);
    if (withState && !(await this.#readState(channel))) return;
    // Taken before the walk: whatever has been seen by now lies within the stretch that is about to be read.
    let position = await latestPosition(db, roomId);

    const isImport = covered === 0 && !channel.room_is_ours;
    const limit = isImport ? IMPORTED_EVENTS[channel.linked_at ? 'linked' : 'invited'] : Infinity;
    const walk = new HistoryWalk(ledger, homeserver, channel, limit);
    await walk.fromTheTop();
    if ((await allMembers(db, channelId)).some((member) => names.isForeign(member.instance_id))) {
      // What was pushed from a branch can lie below the pages that have been read.
      const pushed = isImport ? [] : await eventsAfter(db, roomId, covered);
      const foreign = pushed.filter(({ sender_id }) => sender_id !== null && names.isForeign(sender_id));
      await walk.alongBranches([...tried, ...foreign.map((event) => event.event_id)]);
      if (!withState && walk.missedState && !(await this.#readState(channel))) return;
    }
    await intake.take(walk.missed, await plainUntil(db, channel, walk.encryptedAt));
    await saveGaps(db, channelId, tried, [...walk.gaps]);
    // The events that this walk has just stored need no walk of their own.
    for (const event of await eventsAfter(db, roomId, position)) {
      if (!walk.hasFollowed(event.event_id)) break;
      position = event.id;
    }
    await advanceCatchUp(db, channel, position);
  }

  /** Returns whether the room can be read. */
  async #readState(channel: JoinedChannel): Promise<boolean> {
    const { ledger, homeserver, intake } = this.#parts;
    const { db, names } = ledger;
    const { channel_id: channelId, room_id: roomId, steward_id: mainUser } = channel;
    const readAt = new Date();
    const state = await readState(homeserver, mainUser, roomId).catch(nullOn('M_FORBIDDEN'));

    let found: Difference[];
    if (state === null) {
      const fact = {
        kind: 'member_changed',
        channelId,
        by: mainUser,
        instanceId: mainUser,
        membership: 'leave',
      } as const;
      found = [{ fact, source: { roomId, eventId: '', at: 0 } }];
    } else {
      const theirs = state.filter((event) => !isVirtual(names.instanceId(event.sender)));
      const known = await knownAmong(
        db,
        roomId,
        theirs.map((event) => event.event_id),
      );
      const seen = new Set(known.map((event) => event.event_id));
      await intake.take(oldestFirst(theirs.filter((event) => !seen.has(event.event_id))));
      const now = await getChannel(db, channelId);
      if (now?.room_id !== roomId) return false;
      found = differences(now, await allMembers(db, channelId), state, names);
    }
    await Promise.all(found.map(({ fact, source }) => ledger.write((tx) => adopt(tx, fact, source, readAt))));

    // One who has left reads the room as it was then, so the next main user has to read it again.
    const after = await getChannel(db, channelId);
    if (after?.steward_id && after.steward_id !== mainUser) this.request(channelId);
    if (after) await keepNote(homeserver, names, after);
    return state !== null;
  }
}
