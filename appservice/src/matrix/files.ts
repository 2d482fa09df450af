// Deletes the files that no message names any more. Synapse deletes the thumbnails that it made along with a file.
import { type InstanceId, isVirtual, type RoomId, SYSTEM } from '../domain/ids.ts';
import { discardFiles } from '../ledger/files.ts';
import type { Ledger } from '../ledger/ledger.ts';
import { channelOfRoom, getChannel } from '../store/channels.ts';
import * as store from '../store/files.ts';
import { getSetting } from '../store/settings.ts';
import { filesIn } from './codec/decode-message.ts';
import { Refusal } from './faults.ts';
import * as synapse from './synapse-admin.ts';

/** A file that is older than its message by more than this was uploaded for something else. */
const UPLOAD_MS = 3_600_000;

/** Returns false if Synapse's admin API is closed to us. The files then wait until it is open. */
export async function deleteUnnamedFiles(ledger: Ledger): Promise<boolean> {
  const { db, config } = ledger;
  try {
    const avatars = new Avatars(ledger, await synapse.profileAvatars(config.homeserver));
    await readEarlierEvents(ledger);
    // A file that Synapse fails on must not keep the others.
    let failure: Refusal | undefined;
    for await (const mxc of store.unnamedFiles(db)) {
      await deleteFile(ledger, mxc, avatars).catch((error: unknown) => {
        if (!(error instanceof Refusal && error.status === 500)) throw error;
        failure = error;
      });
    }
    if (failure) throw failure;
    return true;
  } catch (error) {
    if (error instanceof synapse.NoAdminAccess) return false;
    throw error;
  }
}

/** Finds the thumbnails of messages that an earlier release stored. */
async function readEarlierEvents(ledger: Ledger): Promise<void> {
  for (let found; (found = await store.withUnreadEvents(ledger.db)).length > 0;) {
    for (const { id, unread_event_id: eventId } of found) {
      const content = eventId === null ? null : await synapse.contentOf(ledger.config.homeserver, eventId);
      await ledger.write((tx) => store.recordEventFiles(tx.db, id, filesIn(content ?? {})));
    }
  }
}

async function deleteFile({ db, config, names }: Ledger, mxc: string, avatars: Avatars): Promise<void> {
  const references = await store.referencesTo(db, mxc);
  const upload = await synapse.describeUpload(config.homeserver, mxc);
  // Anyone can name any file, so it goes only if it was uploaded for one of these messages. The bot uploads an import's.
  const wasForMessage = references.some(
    ({ attached_by: sender, named_at }) =>
      upload !== null &&
      sender !== null &&
      [names.matrixId(sender), names.matrixId(SYSTEM)].includes(upload.user_id ?? '') &&
      named_at.getTime() - upload.created_ts < UPLOAD_MS,
  );
  const goes = wasForMessage && !(await avatars.has(mxc, await roomsOf(db, references)));
  // A message may have named it while Synapse was asked.
  if (await store.isNamed(db, mxc)) return;
  if (goes) await synapse.deleteUpload(config.homeserver, mxc);
  await store.deleteReferences(db, references);
}

async function roomsOf(db: Ledger['db'], references: store.FileReference[]): Promise<RoomId[]> {
  const channels = await Promise.all(
    references.flatMap(({ channel_id: id }) => (id === null ? [] : [getChannel(db, id)])),
  );
  return channels.flatMap((channel) => channel?.room_id ?? []);
}

/** The pictures in people's profiles, and those in rooms' state, such as a room's own or a member's for that room. */
class Avatars {
  readonly #ledger: Ledger;
  readonly #ofProfiles: Set<string>;
  readonly #ofRooms = new Map<RoomId, Set<string>>();

  constructor(ledger: Ledger, ofProfiles: Set<string>) {
    this.#ledger = ledger;
    this.#ofProfiles = ofProfiles;
  }

  async has(mxc: string, rooms: RoomId[]): Promise<boolean> {
    if (this.#ofProfiles.has(mxc)) return true;
    for (const room of rooms) {
      const inState =
        this.#ofRooms.get(room) ?? (await synapse.filesInState(this.#ledger.config.homeserver, room));
      this.#ofRooms.set(room, inState);
      if (inState.has(mxc)) return true;
    }
    return false;
  }
}

/**
 * Deletes what an account had uploaded by a time, unless a message names it or it is an avatar. That includes files
 * whose messages the mirror never saw or no longer knows. Returns how many stay besides avatars, or null if unknown.
 */
export async function deleteUploadsOf(ledger: Ledger, id: InstanceId, until: Date): Promise<number | null> {
  const { db, config, names } = ledger;
  if (!(await deleteUnnamedFiles(ledger)) || names.isForeign(id)) return null;
  const user = names.matrixId(id);
  const rooms = isVirtual(id) ? [] : await synapse.roomsOf(config.homeserver, user);
  const uploads = await synapse.uploadsOf(config.homeserver, user);
  if (uploads === null) return null;
  // Someone who has been in other rooms too may have uploaded a file for one of those.
  const space = await getSetting(db, 'space_id');
  let isOnlyHere = rooms !== null;
  for (const room of rooms ?? []) isOnlyHere &&= room === space || (await channelOfRoom(db, room)) !== null;

  const avatars = new Avatars(ledger, await synapse.profileAvatars(config.homeserver));
  let kept = 0;
  for (const { mxc, created_ts } of uploads) {
    if (created_ts > until.getTime() || (await avatars.has(mxc, rooms ?? []))) continue;
    const isNamed = await store.isNamed(db, mxc);
    if (isNamed || !isOnlyHere) kept++;
    else await synapse.deleteUpload(config.homeserver, mxc);
    // It then goes with the last message that names it, whoever sent that.
    if (isNamed && isOnlyHere)
      await ledger.write((tx) => discardFiles(tx, id, new Date(created_ts), [{ mxc, attached: true }]));
  }
  return kept;
}
