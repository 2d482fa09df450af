// Finds where the mirror and Matrix differ. It only reads both, and the Commons may be running.
import { setTimeout as sleep } from 'node:timers/promises';
import type { ChannelId, EventId } from '../../domain/ids.ts';
import type { Comparison, NoteDifference } from '../../feature.ts';
import type { Ledger } from '../../ledger/ledger.ts';
import { decodeStored } from '../../matrix/codec/decode-stored.ts';
import { Decryptor } from '../../matrix/crypto/decryptor.ts';
import { isEncrypted } from '../../matrix/crypto/events.ts';
import { nullOn } from '../../matrix/faults.ts';
import type { Homeserver } from '../../matrix/homeserver.ts';
import { factsOfState, readState } from '../../matrix/reader.ts';
import { channelOfRoom, getChannel } from '../../store/channels.ts';
import { countDigested } from '../../store/digests.ts';
import { getEvent, knownAmong } from '../../store/events.ts';
import { backlog, entriesOf } from '../../store/outbox.ts';
import type { Progress } from '../progress.ts';
import { MessageComparison } from './compare-messages.ts';
import { compareRoom } from './compare-state.ts';
import { allChannels, roomsBeingLeft } from './store.ts';
import { type FoundRoom, surveyMatrix } from './survey.ts';
import { Timeline } from './timeline.ts';

/** Time for what was on its way in to arrive. */
const RECHECK_MS = 2_000;

export interface Verdict {
  channels: number;
  events: number;
  /** The outbox's entries. What they are about was not compared. */
  waiting: number;
  /** The messages of which Matrix has only digests. They were not compared. */
  digested: number;
  differences: { channel_id: ChannelId; difference: string }[];
  /** Encrypted events whose keys the database lacks. They were not compared. */
  unreadable: { channel_id: ChannelId; events: number }[];
}

export class Verification {
  readonly #ledger: Ledger;
  readonly #homeserver: Homeserver;
  readonly #progress: Progress;
  readonly #decryptor: Decryptor;
  readonly #unreadable = new Map<ChannelId, number>();
  #events = 0;

  constructor(ledger: Ledger, homeserver: Homeserver, progress: Progress) {
    this.#ledger = ledger;
    this.#homeserver = homeserver;
    this.#progress = progress;
    this.#decryptor = new Decryptor({ db: ledger.db, names: ledger.names, homeserver });
  }

  async run(): Promise<Verdict> {
    const { db, names } = this.#ledger;
    this.#progress('Finding the rooms');
    const { rooms } = await surveyMatrix(this.#homeserver, names);
    const channels = await allChannels(db);
    const checks = [
      ...channels.map(({ channel_id: id }) => ({ id, look: (doing: string) => this.#compare(id, doing) })),
      ...rooms.map((room) => ({ id: room.channel.channel_id, look: () => this.#seek(room) })),
    ];
    const suspects = [];
    for (const check of checks) {
      const found = await check.look('Comparing events');
      if (found.length > 0) suspects.push({ ...check, found: new Set(found) });
    }
    const events = this.#events;
    this.#events = 0;

    // The two sides are read at different moments, so only what a second look finds again is a difference.
    if (suspects.length > 0) await sleep(RECHECK_MS);
    const differences: Verdict['differences'] = [];
    for (const { id: channel_id, look, found } of suspects) {
      for (const difference of await look('Looking again'))
        if (found.has(difference)) differences.push({ channel_id, difference });
    }
    const unreadable = [...this.#unreadable].flatMap(([channel_id, events]) =>
      events > 0 ? [{ channel_id, events }] : [],
    );
    return {
      channels: channels.length,
      events,
      waiting: (await backlog(db)).pending,
      digested: await countDigested(db),
      differences,
      unreadable,
    };
  }

  async #seek({ channel: { channel_id, room_id, steward_id } }: FoundRoom): Promise<string[]> {
    const { db } = this.#ledger;
    if ((await channelOfRoom(db, room_id)) || (await roomsBeingLeft(db)).includes(room_id)) return [];
    if ((await this.#waitingIn(channel_id)).includes('open_room')) return [];
    const state = await readState(this.#homeserver, steward_id, room_id).catch(nullOn('M_FORBIDDEN'));
    const user = this.#ledger.names.matrixId(steward_id);
    const isStillIn = state?.some((event) => event.state_key === user && event.content.membership === 'join');
    return isStillIn ? [`its room ${room_id} is not in the mirror`] : [];
  }

  /** All that the channel's operations name: their kinds, their pieces of state, and their ids. */
  async #waitingIn(id: ChannelId): Promise<string[]> {
    const { db } = this.#ledger;
    const named: unknown[] = [];
    for (const { operation, state_key } of await entriesOf(db, id)) {
      named.push(state_key, ...(Object.values(operation) as unknown[]));
      if (operation.op === 'redact') named.push((await getEvent(db, operation))?.message_id);
    }
    return named.filter((value) => typeof value === 'string');
  }

  async #compare(id: ChannelId, doing: string): Promise<string[]> {
    const ledger = this.#ledger;
    const { db } = ledger;
    const before = await this.#waitingIn(id);
    const channel = await getChannel(db, id);
    // Once all our users have left, it is an archive of a room that we cannot read.
    if (!channel?.steward_id) return [];
    if (channel.room_deferred || before.includes('open_room') || before.includes('enter_room')) return [];
    const { room_id, steward_id } = channel;
    if (room_id === null) return ['it has no room'];
    const state = await readState(this.#homeserver, steward_id, room_id).catch(
      nullOn('M_FORBIDDEN', 'M_NOT_FOUND'),
    );
    if (!state) return [`${steward_id} is not in its room ${room_id}`];

    const found: { says: string; about: string[] }[] = [];
    const note: NoteDifference = (says, ...about) => found.push({ says, about });
    await compareRoom(ledger, channel, state, note);
    const joined = { ...channel, room_id, steward_id };
    const features: Comparison[] = [];
    for (const feature of ledger.features)
      if (feature.verify) features.push(await feature.verify(ledger, channel, note));
    const messages = new MessageComparison(ledger, joined, features, note);
    const unreadable: EventId[] = [];
    for await (const page of new Timeline(this.#homeserver, ledger, joined).newestFirst()) {
      const events = await this.#decryptor.open(page.events);
      unreadable.push(...events.filter(isEncrypted).map((event) => event.event_id));
      await messages.take(events.map((event) => decodeStored(event, id, ledger)));
      this.#progress(doing, (this.#events += events.length));
    }
    await messages.findExtras();
    for (const feature of features) await feature.finish(factsOfState(state, id, ledger));

    this.#unreadable.set(id, unreadable.length);
    const hidden = (await knownAmong(db, room_id, unreadable)).flatMap((event) => event.message_id ?? []);
    const skipped = new Set([...before, ...(await this.#waitingIn(id)), ...hidden]);
    return found.filter(({ about }) => !about.some((one) => skipped.has(one))).map(({ says }) => says);
  }
}
