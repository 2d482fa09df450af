// Fills the mirror from Matrix. It only reads there: no relay runs, and the outbox ends empty.
import { StartError } from '../../config/start-error.ts';
import { counted } from '../../domain/counted.ts';
import { BLACKBOARD, type ChannelId, type RoomId, SYSTEM } from '../../domain/ids.ts';
import type { Channel } from '../../domain/model.ts';
import { unfinishedErasures } from '../../features/privacy/store.ts';
import type { Ledger } from '../../ledger/ledger.ts';
import { channelOf, defaultName } from '../../ledger/lookups.ts';
import { rename } from '../../ledger/names.ts';
import type { Tx } from '../../ledger/tx.ts';
import type { RoomEvent } from '../../matrix/codec/wire.ts';
import { Decryptor } from '../../matrix/crypto/decryptor.ts';
import { isEncrypted, keyNameOf, startsEncryption } from '../../matrix/crypto/events.ts';
import { doubtAbout, refuse } from '../../matrix/crypto/refusal.ts';
import type { Homeserver } from '../../matrix/homeserver.ts';
import { profileOf } from '../../matrix/profiles.ts';
import { factsOfState, readState } from '../../matrix/reader.ts';
import { differences } from '../../matrix/room-state.ts';
import { channelOfPair, getChannel, insertChannel, updateChannel } from '../../store/channels.ts';
import { countDeferredMessages } from '../../store/deferred.ts';
import { countDigested } from '../../store/digests.ts';
import { latestPosition } from '../../store/events.ts';
import { getInstance, getInstances, insertInstance, updateInstance } from '../../store/instances.ts';
import { discardUnreadable } from '../../store/keys.ts';
import { allMembers, allPeople } from '../../store/members.ts';
import { backlog } from '../../store/outbox.ts';
import { parkEvent } from '../../store/parked-events.ts';
import { isOutage } from '../../store/pool.ts';
import { pruneUnlinkedRevisions } from '../../store/revisions.ts';
import { isHalfBuilt, markHalfBuilt, putSetting } from '../../store/settings.ts';
import { linkStatesToMessages } from '../../store/states.ts';
import type { Progress } from '../progress.ts';
import { predecessorsOf } from './predecessors.ts';
import { adoptState, replayMember, replayUpgrade, restoreOperator } from './replay-members.ts';
import { type FeatureReplay, isDigest, replay } from './replay.ts';
import { allChannels, clearMirror, emptyOutbox, startFeedOver } from './store.ts';
import { type FoundRoom, type Survey, surveyMatrix } from './survey.ts';
import { Timeline } from './timeline.ts';

export interface Rebuilt {
  instances: number;
  channels: number;
  events: number;
  patterns: number;
  /** What did not come back as it was, a sentence each. */
  remarks: string[];
}

/** A channel in one of its rooms. */
interface Stay {
  channel: FoundRoom['channel'];
  timeline: Timeline;
}

export interface Discards {
  /** The mirror that is in the database. */
  replace?: boolean;
  /** Also the messages that Matrix never had, and so cannot give back. */
  discardUnrelayed?: boolean;
}

async function assertFillable({ db }: Ledger, { replace, discardUnrelayed }: Discards): Promise<void> {
  const { length } = await allChannels(db);
  if (length === 0 || (await isHalfBuilt(db))) return;
  if (!replace) {
    throw new StartError(
      `the database already holds ${length} channels; give an empty one, or discard its mirror with --replace`,
    );
  }
  if ((await unfinishedErasures(db)).length > 0)
    throw new StartError(
      'an erasure has yet to reach Matrix, and would be undone; run the Commons until it has finished',
    );
  const { pending } = await backlog(db);
  if (pending > 0) {
    throw new StartError(
      `${pending} writes have yet to reach Matrix, and would be lost; run the Commons until GET /api/relay shows none`,
    );
  }
  const unrelayed = discardUnrelayed ? 0 : (await countDigested(db)) + (await countDeferredMessages(db));
  if (unrelayed > 0) {
    throw new StartError(
      `Matrix cannot give back the ${counted(unrelayed, 'message')} of digest channels and of tasks without a room; ` +
        'take a backup, and then add --discard-unrelayed to rebuild without them',
    );
  }
}

export class Rebuild {
  readonly #ledger: Ledger;
  readonly #homeserver: Homeserver;
  readonly #progress: Progress;
  readonly #decryptor: Decryptor;
  readonly #features: FeatureReplay[];
  readonly #remarks: string[] = [];

  constructor(ledger: Ledger, homeserver: Homeserver, progress: Progress) {
    this.#ledger = ledger;
    this.#homeserver = homeserver;
    this.#progress = progress;
    this.#decryptor = new Decryptor({ db: ledger.db, names: ledger.names, homeserver });
    this.#features = ledger.features.flatMap((feature) => feature.replay?.() ?? []);
  }

  /** The caller holds the database. Nothing in it changes until every room has been read once. */
  async run(discards: Discards): Promise<Rebuilt> {
    const ledger = this.#ledger;
    const { names } = ledger;
    await assertFillable(ledger, discards);
    this.#progress('Finding the rooms');
    const survey = await surveyMatrix(this.#homeserver, names);
    if (!survey.rooms.some(({ channel }) => channel.channel_id === BLACKBOARD))
      throw new StartError(
        `the bot is not in ${names.roomAlias(BLACKBOARD)}, so this homeserver holds no Commons to rebuild`,
      );

    let events = 0;
    const rooms = [];
    for (const { channel } of survey.rooms)
      rooms.push({ ...this.#stayIn(channel), earlier: await this.#earlierStays(channel) });
    for (const { timeline } of rooms.flatMap((room) => [...room.earlier, room])) {
      await timeline.measure((count) => {
        this.#progress(`Counting the events of ${rooms.length} rooms`, (events += count));
      });
    }

    const joined = await ledger.write((tx) => this.#reset(tx, survey));
    let done = 0;
    // Conversations are listed by the row of their last message.
    for (const room of rooms.sort((a, b) => a.timeline.lastMessageAt - b.timeline.lastMessageAt)) {
      if (!joined.has(room.channel.room_id)) continue;
      for (const stay of [...room.earlier, room]) {
        await this.#fill(stay, (count) => {
          this.#progress('Replaying events', (done += count), events);
        });
        if (stay !== room) await ledger.write((tx) => replayUpgrade(tx, room.channel.channel_id));
      }
    }

    await this.#restoreNames();
    const counts: Record<string, number> = {};
    for (const feature of this.#features)
      Object.assign(counts, await feature.finish?.(this.#attempt.bind(this)));
    await ledger.write(async (tx) => {
      await restoreOperator(tx);
      await pruneUnlinkedRevisions(tx.db);
      await emptyOutbox(tx.db);
      await linkStatesToMessages(tx.db);
      await startFeedOver(tx.db);
      // Which lists the rooms' ACLs and the open proposals last followed is unknown, so the next start sees to both.
      await putSetting(tx.db, 'server_lists', 'unknown');
      await markHalfBuilt(tx.db, false);
    });

    return {
      instances: survey.profiles.size - 1,
      channels: joined.size,
      events,
      patterns: counts.patterns ?? 0,
      remarks: this.#remarks,
    };
  }

  #stayIn(channel: Stay['channel']): Stay {
    return { channel, timeline: new Timeline(this.#homeserver, this.#ledger, channel) };
  }

  async #earlierStays(channel: Stay['channel']): Promise<Stay[]> {
    const { places, unreadable } = await predecessorsOf(this.#homeserver, this.#ledger.names, channel);
    if (unreadable !== null)
      this.#remarks.push(
        `What was said in ${channel.channel_id} before its room was upgraded is left out: ${unreadable} cannot be read.`,
      );
    return places.map((place) => this.#stayIn(place));
  }

  /** Empties the mirror, and creates the instances and the channels without their messages. */
  async #reset(tx: Tx, survey: Survey): Promise<Set<RoomId>> {
    await markHalfBuilt(tx.db, true);
    await clearMirror(tx.db);
    for (const table of ['devices', 'room_keys'] as const) await discardUnreadable(tx.db, table);
    for (const feature of this.#features) await feature.clear?.(tx);
    for (const profile of survey.profiles.values()) {
      const { instance_id: id } = profile;
      const removed_at = survey.present.has(id) ? null : tx.now;
      await ((await getInstance(tx.db, id))
        ? updateInstance(tx.db, id, profile)
        : insertInstance(tx.db, { ...profile, removed_at }));
    }
    const joined = new Set<RoomId>();
    for (const room of survey.rooms) {
      const { channel_id, room_id, dm_pair, archived_at } = room.channel;
      if (await getChannel(tx.db, channel_id)) {
        this.#remarks.push(`${room_id} is left out: an older room is the channel ${channel_id}.`);
        continue;
      }
      const isSecond = dm_pair !== null && (await channelOfPair(tx.db, dm_pair)) !== null;
      const team = { channel_type: 'team', dm_pair: null, room_is_ours: false } as const;
      await insertChannel(tx.db, {
        ...room.channel,
        ...(isSecond && team),
        archive_confirmed_at: archived_at,
      });
      if (room.hasNewId)
        this.#remarks.push(`${room_id} has the new id ${channel_id}: Matrix does not hold its old one.`);
      joined.add(room_id);
    }
    return joined;
  }

  async #fill(room: Stay, onPage: (events: number) => void): Promise<void> {
    const {
      channel_id: channelId,
      room_id,
      steward_id,
      pattern_threshold,
      pattern_human_votes,
    } = room.channel;
    const features = this.#features;
    const state = await readState(this.#homeserver, steward_id, room_id);
    // Whether the channel is public decides what its history says of people.
    const described = state.filter(
      (event) => !['m.room.member', 'm.room.power_levels', 'm.room.history_visibility'].includes(event.type),
    );
    const channel = await this.#adopt(channelId, described);
    await this.#admitEarlier(channel, state);
    let unreadable = 0;
    // The date is for a room that hides the event which encrypted it.
    let plainUntil = state.find(startsEncryption)?.origin_server_ts ?? Infinity;
    let digests = 0;
    for await (const page of room.timeline.oldestFirst(this.#decryptor)) {
      await Promise.all(
        page.map((event) => {
          const { raw, source } = event;
          if (startsEncryption(raw)) plainUntil = 0;
          const mayBePlain = source.at < plainUntil;
          return this.#attempt(`The event ${source.eventId} of ${channelId}`, async (tx) => {
            if (isEncrypted(raw)) await parkEvent(tx.db, raw, keyNameOf(raw).session_id, false);
            else if (await doubtAbout(tx, raw, event, () => mayBePlain)) await refuse(tx, event);
            else await replay({ tx, channel, features, event });
          });
        }),
      );
      unreadable += page.filter(({ raw }) => isEncrypted(raw)).length;
      digests += page.filter(isDigest).length;
      onPage(page.length);
    }
    if (digests > 0)
      this.#remarks.push(
        `${channelId} lacks the messages of ${counted(digests, 'digest')}: only a backup holds digested messages.`,
      );
    if (unreadable > 0)
      this.#remarks.push(
        `${channelId} lacks ${counted(unreadable, 'encrypted event')}: the key is neither in this database nor among ` +
          "the homeserver's copies that encryption.key opens. If a key arrives later, so do its messages.",
      );
    const now = await readState(this.#homeserver, steward_id, room_id);
    await this.#adopt(channelId, now);
    await this.#ledger.write(async (tx) => {
      const facts = factsOfState(now, channelId, tx);
      for (const feature of features) await feature.state?.(tx, channel, facts);
      const catch_up_position = await latestPosition(tx.db, room_id);
      await updateChannel(tx.db, channelId, { pattern_threshold, pattern_human_votes, catch_up_position });
    });
  }

  /** A room that hides its history hides the joins from before our own too. Those members are readers of what follows. */
  async #admitEarlier(channel: Channel, state: RoomEvent[]): Promise<void> {
    const rule = state.find((event) => event.type === 'm.room.history_visibility')?.content
      .history_visibility;
    if (rule !== 'joined' && rule !== 'invited') return;
    await this.#ledger.write(async (tx) => {
      for (const event of state) {
        const [fact] = factsOfState([event], channel.channel_id, tx);
        if (fact?.kind === 'member_changed') await replayMember(tx, fact, new Date(event.origin_server_ts));
      }
    });
  }

  /** Another server may be away, so its people keep the first name that they were seen with. */
  async #restoreNames(): Promise<void> {
    const { db, names } = this.#ledger;
    for (const { instance_id: id, instance_name, instance_type } of await getInstances(
      db,
      await allPeople(db),
    )) {
      // An erasure leaves no name in the rooms, and the profile must not bring it back.
      const asksProfile =
        !names.isForeign(id) && instance_type === 'human' && instance_name !== defaultName(id);
      const profile = asksProfile ? await profileOf(this.#homeserver, SYSTEM, names.matrixId(id)) : null;
      await this.#ledger.write((tx) => rename(tx, id, profile?.name ?? instance_name));
    }
  }

  #adopt(channelId: ChannelId, state: RoomEvent[]): Promise<Channel> {
    return this.#ledger.write(async (tx) => {
      const channel = await channelOf(tx, { channelId });
      for (const { fact } of differences(channel, await allMembers(tx.db, channelId), state, tx.names))
        await adoptState(tx, channel, fact);
      return channelOf(tx, { channelId });
    });
  }

  /** One event that cannot be stored must not make the whole mirror unrecoverable. */
  #attempt<Result>(what: string, work: (tx: Tx) => Promise<Result>): Promise<Result | null> {
    return this.#ledger.write(work).catch((error: unknown) => {
      if (isOutage(error)) throw error;
      this.#remarks.push(`${what} is left out: ${String(error).split('\n').at(-1) ?? ''}`);
      return null;
    });
  }
}
