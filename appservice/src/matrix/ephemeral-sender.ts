import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import type { Context } from '../actions/call.ts';
import { memberKey } from '../domain/facts.ts';
import {
  type ChannelId,
  type InstanceId,
  isVirtual,
  type MessageId,
  type RoomId,
  SYSTEM,
} from '../domain/ids.ts';
import type { SignalFrame } from '../domain/schemas/frames.ts';
import type { Status } from '../domain/vocabulary.ts';
import { getChannel } from '../store/channels.ts';
import { getInstance } from '../store/instances.ts';
import { peopleJoinedSince } from '../store/members.ts';
import { getMessage } from '../store/messages.ts';
import { pendingFor } from '../store/outbox.ts';
import { presentIds } from '../store/presence.ts';
import { takePresence } from './ephemeral.ts';
import { DEVICE, type Homeserver, path } from './homeserver.ts';
import type { VirtualUsers } from './users.ts';
import type { HomeserverWatch } from './watch.ts';

const PRESENCE: Record<Status, string> = {
  online: 'online',
  away: 'unavailable',
  busy: 'unavailable',
  offline: 'offline',
};

/** Resolves to false if Matrix does not have the room, the member or the message yet. */
type Copy = () => Promise<boolean>;

interface Parts {
  context: Context;
  homeserver: Homeserver;
  users: VirtualUsers;
  watch: HomeserverWatch;
  log: Logger;
}

/**
 * Copies virtual users' presence, typing and read markers to Matrix, within a budget of requests. Of each
 * only the latest is kept, changes go before renewals, and a copy that is refused is dropped.
 */
export class EphemeralSender {
  readonly #parts: Parts;
  readonly #changes = new Map<string, Copy>();
  readonly #renewals = new Map<string, Copy>();
  readonly #told = new Map<InstanceId, { at: number; generation: number }>();
  #running = false;
  #stopped = false;

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  copy(frame: SignalFrame): void {
    const { instance_id: id } = frame;
    if (!isVirtual(id) || frame.type === 'renamed') return;
    if (frame.type === 'presence') this.#offer(this.#changes, `presence ${id}`, () => this.#presence(id));
    else if (frame.type === 'read') {
      this.#offer(this.#changes, `read ${frame.channel_id} ${id}`, () =>
        this.#receipt(frame.channel_id, id, frame.message_id),
      );
    } else {
      this.#offer(this.#changes, `typing ${frame.channel_id} ${id}`, () =>
        this.#typing(frame.channel_id, id, frame.type === 'typing'),
      );
    }
  }

  /** The homeserver forgets presence and typing that it does not keep hearing of. */
  async renew(): Promise<void> {
    const { config, db, typists } = this.#parts.context;
    for (const typist of typists.all) this.copy({ type: 'typing', ...typist });
    for (const id of await presentIds(db)) {
      if (!isVirtual(id) || !this.#isDue(id)) continue;
      // Asked again when its turn comes, since one that is under way now will have been answered by then.
      this.#offer(this.#renewals, `presence ${id}`, async () => !this.#isDue(id) || this.#presence(id));
    }
    // It pushes only changes, so a person who was already online when they joined has to be asked about.
    const twoRoundsAgo = new Date(Date.now() - config.presence.matrix_refresh_seconds * 2000);
    for (const id of await peopleJoinedSince(db, twoRoundsAgo)) {
      this.#offer(this.#renewals, `presence ${id}`, () => this.#askAbout(id));
    }
  }

  stop(): void {
    this.#stopped = true;
  }

  /** Early enough to wait for the next round, and then for that round's queue. A restarted homeserver is told afresh. */
  #isDue(id: InstanceId): boolean {
    const { context, watch } = this.#parts;
    const { matrix_timeout_seconds: timeout, matrix_refresh_seconds: round } = context.config.presence;
    const told = this.#told.get(id);
    if (timeout === null || told?.generation !== watch.generation) return true;
    return (performance.now() - told.at) / 1000 > timeout - round * 2.5;
  }

  #offer(queue: Map<string, Copy>, key: string, copy: Copy): void {
    if (queue === this.#changes) this.#renewals.delete(key);
    else if (this.#changes.has(key)) return;
    queue.set(key, copy);
    if (!this.#running) void this.#run();
  }

  async #run(): Promise<void> {
    const { context, watch, log } = this.#parts;
    this.#running = true;
    for (;;) {
      await watch.whenUp();
      const queue = this.#changes.size > 0 ? this.#changes : this.#renewals;
      const [next] = queue;
      if (!next || this.#stopped) break;
      const [key, copy] = next;
      queue.delete(key);
      const pace = sleep(1000 / context.config.presence.matrix_requests_per_second);
      try {
        if (!(await copy())) this.#offer(this.#renewals, key, copy);
      } catch (error) {
        log.debug({ err: error, key }, 'a copy was dropped');
      }
      await pace;
    }
    this.#running = false;
  }

  async #presence(id: InstanceId): Promise<boolean> {
    const { context, homeserver, users, watch } = this.#parts;
    const instance = await getInstance(context.db, id);
    if (!instance) return true;
    await users.ensure(id);
    const body = {
      presence: PRESENCE[instance.status],
      ...(instance.current_activity && { status_msg: instance.current_activity }),
    };
    await homeserver.call(id, 'PUT', path`/v3/presence/${context.names.matrixId(id)}/status`, body, DEVICE);
    if (instance.status === 'offline') this.#told.delete(id);
    else this.#told.set(id, { at: performance.now(), generation: watch.generation });
    return true;
  }

  async #askAbout(person: InstanceId): Promise<boolean> {
    const { context, homeserver } = this.#parts;
    const user = context.names.matrixId(person);
    await takePresence(
      context,
      user,
      await homeserver.call(SYSTEM, 'GET', path`/v3/presence/${user}/status`),
    );
    return true;
  }

  #typing(channelId: ChannelId, id: InstanceId, typing: boolean): Promise<boolean> {
    const { context, homeserver } = this.#parts;
    // Two rounds of renewal, so that a late one does not make the indicator flicker.
    const timeout = Math.ceil(context.config.presence.matrix_refresh_seconds * 2000);
    return this.#inRoom(channelId, id, (room) =>
      homeserver.call(id, 'PUT', path`/v3/rooms/${room}/typing/${context.names.matrixId(id)}`, {
        typing,
        timeout,
      }),
    );
  }

  async #receipt(channelId: ChannelId, id: InstanceId, messageId: MessageId): Promise<boolean> {
    const { context, homeserver } = this.#parts;
    const message = await getMessage(context.db, messageId);
    const eventId = message?.event_id;
    if (!eventId) {
      if (message?.delivery !== 'pending' || message.deleted_at !== null) return true;
      return (await getChannel(context.db, channelId))?.room_deferred === true;
    }
    return this.#inRoom(channelId, id, (room) =>
      homeserver.call(id, 'POST', path`/v3/rooms/${room}/receipt/m.read/${eventId}`, {}),
    );
  }

  async #inRoom(
    channelId: ChannelId,
    id: InstanceId,
    request: (room: RoomId) => Promise<unknown>,
  ): Promise<boolean> {
    const { db } = this.#parts.context;
    if ((await pendingFor(db, channelId, memberKey(id))).length > 0) return false;
    const channel = await getChannel(db, channelId);
    if (channel?.room_id) await request(channel.room_id);
    return channel?.room_id !== null || channel.room_deferred;
  }
}
