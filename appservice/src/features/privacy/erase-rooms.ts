// Carries out erasures. It reads the rooms themselves, which hold more of a person than the mirror does.
// It makes one request at a time and stays out of the outbox, so no lane waits for it and no bound is used up.
import { z } from 'zod';
import { type EventId, type InstanceId, isVirtual, type RoomId, SYSTEM } from '../../domain/ids.ts';
import type { Job } from '../../feature.ts';
import { tryEach } from '../../ledger/batches.ts';
import { discardFiles } from '../../ledger/files.ts';
import type { Ledger } from '../../ledger/ledger.ts';
import { filesIn } from '../../matrix/codec/decode-message.ts';
import { KEY, type RoomEvent } from '../../matrix/codec/wire.ts';
import { Decryptor } from '../../matrix/crypto/decryptor.ts';
import { nullIfFinal } from '../../matrix/faults.ts';
import { deleteUploadsOf } from '../../matrix/files.ts';
import { DEVICE, type Homeserver, path } from '../../matrix/homeserver.ts';
import { readState, readTimeline } from '../../matrix/reader.ts';
import { redactByForce, redactorFor } from '../../matrix/synapse-admin.ts';
import { channelOfRoom } from '../../store/channels.ts';
import { getEvent } from '../../store/events.ts';
import { eraseFromMirror } from './erase-mirror.ts';
import { type Erasure, UNREAD_ROOM } from './schemas.ts';
import {
  blankPastReactions,
  namesOfOthersIn,
  roomsTouchedBy,
  saveErasure,
  unfinishedErasures,
} from './store.ts';
import { isBareMembership, rewriteSuccessor, succeeds } from './successors.ts';
import { isTrace, nameIn } from './traces.ts';

const PAGE = 100;

const asideReply = z.object({
  [KEY.aside]: z.literal(true),
  'm.relates_to': z.object({ 'm.in_reply_to': z.object({ event_id: z.string() }) }),
});

/** Goes on until no erasure is left, or until the lead is lost. */
export async function carryOutErasures({
  ledger,
  homeserver,
  leads,
}: Parameters<Job['run']>[0]): Promise<void> {
  while (leads() && (await advanceErasures(ledger, homeserver)));
}

/** Takes each unfinished erasure a step further, and says whether there was any. Progress is stored after each. */
async function advanceErasures(ledger: Ledger, homeserver: Homeserver): Promise<boolean> {
  const { db } = ledger;
  const erasures = await unfinishedErasures(db);
  // The mirror first, since it needs no homeserver.
  const inMirror = erasures.filter(({ progress }) => progress.rooms === null);
  const steps = [
    ...inMirror.map((erasure) => () => finishMirror(ledger, erasure)),
    ...erasures.map((erasure) => () => advanceInMatrix(ledger, homeserver, erasure)),
  ];
  await tryEach(steps, (step) => step());
  return erasures.length > 0;
}

async function finishMirror(ledger: Ledger, erasure: Erasure): Promise<void> {
  await eraseFromMirror(ledger, erasure);
  erasure.progress.until = Date.now();
  erasure.progress.rooms = await roomsTouchedBy(ledger.db, erasure.instance_id);
  await saveErasure(ledger.db, erasure);
}

async function advanceInMatrix(ledger: Ledger, homeserver: Homeserver, erasure: Erasure): Promise<void> {
  const { instance_id: id, progress } = erasure;
  if (progress.rooms === null) return;
  const [room] = progress.rooms;
  if (room === undefined) {
    progress.files_kept = await deleteUploadsOf(ledger, id, erasure.requested_at);
    // Last, so that readers have been told which reactions went.
    await blankPastReactions(ledger.db, id);
    progress.names = [];
    erasure.finished_at = new Date();
  } else {
    await new RoomEraser(ledger, homeserver, erasure, room).step();
  }
  await saveErasure(ledger.db, erasure);
}

/** Changes the erasure's progress in place. */
class RoomEraser {
  readonly #ledger: Ledger;
  readonly #homeserver: Homeserver;
  readonly #erasure: Erasure;
  readonly #room: RoomId;
  readonly #user: string;
  /** Whether they have an account of their own on our homeserver, whose admin can act for them. */
  readonly #isLocalPerson: boolean;
  readonly #redactAsThem: ReturnType<typeof redactorFor>;

  constructor(ledger: Ledger, homeserver: Homeserver, erasure: Erasure, room: RoomId) {
    const { instance_id: id } = erasure;
    this.#ledger = ledger;
    this.#homeserver = homeserver;
    this.#erasure = erasure;
    this.#room = room;
    this.#user = ledger.names.matrixId(id);
    this.#isLocalPerson = !isVirtual(id) && !ledger.names.isForeign(id);
    this.#redactAsThem = redactorFor(ledger.config.homeserver, this.#user);
  }

  /** Reads a page, oldest first, so that each of their names is known before the notices that use it. */
  async step(): Promise<void> {
    const { db, names } = this.#ledger;
    const { progress } = this.#erasure;
    const { from } = progress.room;
    const mainUser = (await channelOfRoom(db, this.#room))?.steward_id ?? SYSTEM;
    const query = { dir: 'f', limit: PAGE, from: from ?? undefined } as const;
    const read = await readTimeline(this.#homeserver, mainUser, this.#room, query).catch(nullIfFinal);
    const othersNames = await namesOfOthersIn(db, this.#room, this.#erasure.instance_id);
    let { refused, redactedState = [] } = progress.room;
    const decryptor = new Decryptor({ db, names, homeserver: this.#homeserver });
    for (const event of await decryptor.recover(read?.events ?? [])) {
      const name = nameIn(event, this.#user);
      if (name !== null && !progress.names.includes(name)) progress.names.push(name);
      const aside = { othersNames, answersThem: await this.#answersThem(event) };
      let isRedacted = Boolean(event.unsigned.redacted_because);
      if (isTrace(event, this.#erasure, this.#ledger, aside) || (await this.#isEarlierName(event))) {
        isRedacted = await this.#redact(event, mainUser);
        if (isRedacted) progress.redacted++;
        else refused++;
      } else if (!isRedacted && isBareMembership(event) && succeeds(event, redactedState)) {
        await this.#redact(event, mainUser);
      }
      if (isRedacted && (event.state_key === this.#user || event.type === 'm.room.name'))
        redactedState = [...redactedState.filter((id) => !succeeds(event, [id])), event.event_id];
    }
    if (read?.end !== undefined) {
      progress.room = { ...progress.room, from: read.end, refused, redactedState };
      return;
    }
    if (redactedState.length > 0) await this.#clearSuccessors(mainUser, redactedState).catch(nullIfFinal);
    await this.#leave(read && refused);
  }

  async #clearSuccessors(mainUser: InstanceId, redacted: EventId[]): Promise<void> {
    for (const event of await readState(this.#homeserver, mainUser, this.#room)) {
      if (event.state_key !== this.#user && event.type !== 'm.room.name') continue;
      const event_id = await rewriteSuccessor(this.#ledger, this.#homeserver, this.#room, event, redacted);
      if (event_id !== null) await this.#redact({ ...event, event_id }, mainUser);
    }
  }

  async #answersThem({ content }: RoomEvent): Promise<boolean> {
    const eventId = asideReply.safeParse(content).data?.['m.relates_to']['m.in_reply_to'].event_id;
    if (eventId === undefined) return false;
    const answered = await getEvent(this.#ledger.db, { roomId: this.#room, eventId });
    return answered?.sender_id === this.#erasure.instance_id;
  }

  /** Whether it gave the room a name in their words, which has been replaced since. */
  async #isEarlierName({ type, sender, content }: RoomEvent): Promise<boolean> {
    const { db, names, features } = this.#ledger;
    if (type !== 'm.room.name' || sender !== names.matrixId(SYSTEM) || !content.name) return false;
    const channel = await channelOfRoom(db, this.#room);
    if (!channel || channel.name === content.name) return false;
    for (const feature of features)
      if (await feature.namedWithWordsOf?.(db, channel.channel_id, this.#erasure.instance_id)) return true;
    return false;
  }

  async #leave(kept: number | null): Promise<void> {
    const { progress } = this.#erasure;
    if (kept !== 0 && this.#isLocalPerson && !progress.room.forced) {
      await redactByForce(this.#ledger.config.homeserver, this.#user, this.#room, progress.until);
      progress.room = { ...UNREAD_ROOM, forced: true };
      return;
    }
    if (kept !== 0) progress.kept.push({ room_id: this.#room, events: kept });
    progress.rooms?.shift();
    progress.room = UNREAD_ROOM;
  }

  /** Returns false if none of the users that we can act as may redact the event. */
  async #redact(event: RoomEvent, mainUser: InstanceId): Promise<boolean> {
    const { event_id: id, sender, origin_server_ts: at } = event;
    // The mirror may never have held this event, and the redaction strips the addresses from it.
    const files = event.state_key === undefined ? filesIn(event.content) : [];
    if (files.length > 0)
      await this.#ledger.write((tx) => discardFiles(tx, tx.names.instanceId(sender), new Date(at), files));

    const endpoint = path`/v3/rooms/${this.#room}/redact/${id}/erase.${id}`;
    for (const as of new Set([mainUser, this.#ledger.names.instanceId(sender), SYSTEM].filter(isVirtual))) {
      if (await this.#homeserver.call(as, 'PUT', endpoint, {}, DEVICE).catch(nullIfFinal)) return true;
    }
    return this.#isLocalPerson && this.#redactAsThem(this.#room, id);
  }
}
