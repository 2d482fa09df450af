// Carries out erasures. It reads the rooms themselves, which hold more of a person than the mirror does.
// It makes one request at a time and stays out of the outbox, so no lane waits for it and no bound is used up.
import { z } from 'zod';
import { type Erasure, UNREAD_ROOM } from '../../domain/erasure.ts';
import { type InstanceId, isVirtual, type RoomId, SYSTEM } from '../../domain/ids.ts';
import { eraseFromMirror } from '../../ledger/erasure.ts';
import { discardFiles } from '../../ledger/files.ts';
import type { Ledger } from '../../ledger/ledger.ts';
import { channelOfRoom } from '../../store/channels.ts';
import { blankPastReactions, roomsTouchedBy, saveErasure, unfinishedErasures } from '../../store/erasures.ts';
import { filesIn } from '../codec/decode-message.ts';
import { eventList, type RoomEvent } from '../codec/wire.ts';
import { isFinal } from '../faults.ts';
import { deleteUploadsOf } from '../files.ts';
import { DEVICE, type Homeserver, path } from '../homeserver.ts';
import { redactByForce, redactorFor } from '../synapse-admin.ts';
import { isTrace, nameIn } from './traces.ts';

const PAGE = 100;

const page = z.object({ chunk: eventList, end: z.string().optional() }).nullable();

const nullIfFinal = (error: unknown): null => {
  if (isFinal(error)) return null;
  throw error;
};

/** Takes each unfinished erasure a step further, and says whether there was any. Progress is stored after each. */
export async function advanceErasures(ledger: Ledger, homeserver: Homeserver): Promise<boolean> {
  const { db } = ledger;
  const erasures = await unfinishedErasures(db);
  // The mirror first, since it needs no homeserver.
  for (const erasure of erasures.filter(({ progress }) => progress.rooms === null)) {
    await eraseFromMirror(ledger, erasure);
    erasure.progress.until = Date.now();
    erasure.progress.rooms = await roomsTouchedBy(db, erasure.instance_id);
    await saveErasure(db, erasure);
  }
  for (const erasure of erasures) {
    const room = erasure.progress.rooms?.[0];
    if (room === undefined) {
      erasure.progress.files_kept = await deleteUploadsOf(ledger, erasure.instance_id, erasure.requested_at);
      // Last, so that readers have been told which reactions went.
      await blankPastReactions(db, erasure.instance_id);
      erasure.progress.names = [];
      erasure.finished_at = new Date();
    } else {
      await new RoomEraser(ledger, homeserver, erasure, room).step();
    }
    await saveErasure(db, erasure);
  }
  return erasures.length > 0;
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
    const query = { dir: 'f', limit: String(PAGE), ...(from !== null && { from }) };
    const read = page.parse(
      await this.#homeserver
        .call(mainUser, 'GET', path`/v3/rooms/${this.#room}/messages`, null, query)
        .catch(nullIfFinal),
    );
    let { refused } = progress.room;
    for (const event of read?.chunk ?? []) {
      const name = nameIn(event, this.#user);
      if (name !== null && !progress.names.includes(name)) progress.names.push(name);
      if (!isTrace(event, this.#erasure, names)) continue;
      if (await this.#redact(event, mainUser)) progress.redacted++;
      else refused++;
    }
    if (read?.end === undefined) await this.#leave(read && refused);
    else progress.room = { ...progress.room, from: read.end, refused };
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

  /** False if nobody for whom we can act has the power. */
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
