import { EventEmitter } from 'node:events';
import type { Logger } from 'pino';
import type { Fact } from '../domain/facts.ts';
import { type ChannelId, isVirtual, type RoomId } from '../domain/ids.ts';
import type { Channel } from '../domain/model.ts';
import { echoedBy, isRemoteRemoval, receive } from '../ledger/inbound.ts';
import type { Ledger } from '../ledger/ledger.ts';
import { acceptInvitation } from '../ledger/rooms.ts';
import type { Tx } from '../ledger/tx.ts';
import { channelInRoom } from '../store/channels.ts';
import { claimEvent, getEvent } from '../store/events.ts';
import { getInstance } from '../store/instances.ts';
import { hasMemberFrom } from '../store/members.ts';
import { pendingFor } from '../store/outbox.ts';
import { seenOrParked } from '../store/parked-events.ts';
import { isOutage } from '../store/pool.ts';
import { setAside } from '../store/set-aside.ts';
import { decodeInvitation } from './codec/decode-state.ts';
import { decode } from './codec/decode.ts';
import { isSoftFailed, type RoomEvent } from './codec/wire.ts';
import type { Decryptor } from './crypto/decryptor.ts';
import { isEncrypted } from './crypto/events.ts';
import type { KeyRequests } from './crypto/key-requests.ts';
import { park } from './crypto/parking.ts';
import { doubtAbout, refuse, tellOfRefusal } from './crypto/refusal.ts';
import { Refusal, Unreachable } from './faults.ts';

/** Events per commit. Kept small, so that a large push cannot delay agents' writes. */
const CHUNK = 20;

/** A push of one of these may be older than our own change of it, or not tell all that it changed. */
const CONTESTED = [
  'm.room.name',
  'm.room.topic',
  'm.room.join_rules',
  'm.room.power_levels',
  'm.room.retention',
  'm.room.history_visibility',
];

/** Takes Matrix's events into the ledger, pushed or read. */
export class Intake extends EventEmitter<{
  staleState: [ChannelId];
  remoteEvent: [ChannelId];
  newServer: [RoomId];
  roomEncrypted: [];
}> {
  readonly #ledger: Ledger;
  readonly #decryptor: Decryptor;
  readonly #keys: KeyRequests;
  readonly #log: Logger;

  constructor(ledger: Ledger, decryptor: Decryptor, keys: KeyRequests, log: Logger) {
    super();
    this.#decryptor = decryptor;
    this.#keys = keys;
    this.#ledger = ledger;
    this.#log = log;
  }

  /**
   * Resolves once all is committed. It rejects only if the database is away. In an encrypted room, a plain event counts
   * only if it is dated before `plainUntil`.
   */
  async take(given: readonly RoomEvent[], plainUntil = 0): Promise<{ setAside: number }> {
    // Order is kept only within a room, and an upgrade has to be known before the invitations to its new room.
    const replacements = new Set(
      given.map(({ type, content }) => type === 'm.room.tombstone' && content.replacement_room),
    );
    const events = (given.some(isEncrypted) ? await this.#decrypt(given) : given).toSorted(
      (a, b) => Number(replacements.has(a.room_id)) - Number(replacements.has(b.room_id)),
    );
    let failed = 0;
    for (let start = 0; start < events.length; start += CHUNK) {
      const taken = await Promise.all(
        events.slice(start, start + CHUNK).map((event) => this.#takeOne(event, plainUntil)),
      );
      failed += taken.filter((isTaken) => !isTaken).length;
    }
    return { setAside: failed };
  }

  /** Leaves out the encrypted events that need no second look. One whose key cannot be had now stays encrypted. */
  async #decrypt(given: readonly RoomEvent[]): Promise<RoomEvent[]> {
    const { db } = this.#ledger;
    const settled = new Set<RoomEvent>();
    for (const [room, events] of Map.groupBy(given.filter(isEncrypted), (event) => event.room_id)) {
      const ids = events.map((event) => event.event_id);
      const found = new Set(await seenOrParked(db, room, ids));
      for (const event of events) if (found.has(event.event_id)) settled.add(event);
    }
    const events = await this.#decryptor.open(given.filter((event) => !settled.has(event)));
    const rooms = new Set(events.filter(isEncrypted).map((event) => event.room_id));
    if (rooms.size === 0) return events;
    await Promise.all([...rooms].map((room) => this.#keys.ask(room)));
    return this.#decryptor.recover(events).catch((error: unknown) => {
      if (error instanceof Refusal || error instanceof Unreachable) return this.#decryptor.open(events);
      throw error;
    });
  }

  async #takeOne(event: RoomEvent, plainUntil: number): Promise<boolean> {
    try {
      const { names } = this.#ledger;
      const news = await this.#ledger.write(
        (tx) => record(tx, event, plainUntil),
        (db) => [channelInRoom(db, event.room_id), getInstance(db, names.instanceId(event.sender))],
      );
      if (news && event.type === 'm.room.encryption') this.emit('roomEncrypted');
      if (news?.newServer) this.emit('newServer', event.room_id);
      if (news?.stateIsStale) this.emit('staleState', news.channelId);
      else if (news && names.isForeign(names.instanceId(event.sender)))
        this.emit('remoteEvent', news.channelId);
      return true;
    } catch (error) {
      if (isOutage(error)) throw error;
      // The homeserver would send it again for ever, and hold back every room's events behind it.
      this.#log.error(
        { err: error, room_id: event.room_id, event_id: event.event_id },
        'an event was set aside',
      );
      await setAside(this.#ledger.db, event).catch((error: unknown) => {
        if (isOutage(error)) throw error;
      });
      return false;
    }
  }
}

interface News {
  channelId: ChannelId;
  /** Whether the room's state should now be read again. */
  stateIsStale: boolean;
  newServer?: boolean;
}

/** Only a public room can be joined by a server that does not know it from an invitation. */
const bringsServer = async ({ db, names }: Tx, channel: Channel, fact: Fact | undefined): Promise<boolean> =>
  fact?.kind === 'member_changed' &&
  fact.membership === 'join' &&
  names.isForeign(fact.instanceId) &&
  channel.is_public &&
  channel.room_is_ours &&
  !(await hasMemberFrom(db, channel.channel_id, names.serverOf(fact.instanceId)));

/** There is news only of an event that is new, and in a channel. */
async function record(tx: Tx, event: RoomEvent, plainUntil: number): Promise<News | null> {
  const channel = await channelInRoom(tx.db, event.room_id);
  if (!channel) {
    const invitation = isSoftFailed(event) ? null : decodeInvitation(event, tx.names);
    if (invitation && (await claimEvent(tx.db, invitation, invitation.by)))
      await acceptInvitation(tx, invitation);
    return null;
  }
  const { channel_id: channelId } = channel;
  if (isEncrypted(event)) {
    await park(tx, channel, event);
    // It may be the last of many from another server.
    return { channelId, stateIsStale: false };
  }
  const inbound = decode(event, channelId, tx);
  const mayBePlain = async () =>
    !channel.encrypted ||
    event.origin_server_ts < plainUntil ||
    (await echoedBy(tx, inbound)) !== null ||
    // The room itself is plain until our own change has reached it.
    (await pendingFor(tx.db, channelId, 'encryption')).length > 0;
  const doubt = await doubtAbout(tx, event, inbound, mayBePlain);
  if (doubt) {
    if (!(await refuse(tx, inbound))) return null;
    await tellOfRefusal(tx, channel, inbound, doubt);
    return { channelId, stateIsStale: false };
  }
  const [fact] = inbound.facts;
  const newServer = await bringsServer(tx, channel, fact);
  if (!(await receive(tx, inbound))) return null;
  // What was redacted may have been the topic, or another piece of state.
  if (fact?.kind === 'event_redacted') {
    const target = await getEvent(tx.db, { roomId: event.room_id, eventId: fact.eventId });
    return { channelId, stateIsStale: !target?.message_id };
  }
  if (fact && isRemoteRemoval(tx, fact)) return { channelId, stateIsStale: true };
  // We change one role at a time, so an echo that changes more has overwritten what a person set meanwhile.
  const contested = !isVirtual(inbound.sender) || inbound.facts.length > 1;
  return { channelId, stateIsStale: contested && CONTESTED.includes(event.type), newServer };
}
