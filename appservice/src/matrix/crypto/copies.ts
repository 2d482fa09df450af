// What the homeserver keeps for us as account data, for the day that the database is older than Matrix, or is lost.
// Secrets are encrypted with the data key, which the homeserver does not have. Without that key, none are kept.
import { hash } from 'node:crypto';
import { z } from 'zod';
import { type InstanceId, SYSTEM } from '../../domain/ids.ts';
import type { Names } from '../../domain/names.ts';
import type { Db } from '../../store/database.ts';
import type { DeviceVersion } from '../../store/devices.ts';
import { KEY_ID_BYTES } from '../../store/keyring.ts';
import {
  keepRoomKey,
  keysToBackUp,
  markBackedUp,
  type RoomKey,
  type RoomKeyName,
} from '../../store/room-keys.ts';
import { lenient, NS } from '../codec/wire.ts';
import { nullIfFinal, nullOn } from '../faults.ts';
import { type Homeserver, path } from '../homeserver.ts';

export interface CryptoParts {
  db: Db;
  names: Names;
  homeserver: Homeserver;
}

const sealedText = (db: Db, fields: object): string | undefined =>
  db.keyring.seal(fields)?.toString('base64');

/** Undefined if it is under a data key that we no longer have, or has been tampered with. */
function opened(db: Db, sealed: string | undefined): unknown {
  try {
    return sealed === undefined ? undefined : db.keyring.open(Buffer.from(sealed, 'base64'));
  } catch {
    return undefined;
  }
}

const crossSigningKeys = z.object({ master: z.string(), selfSigning: z.string(), userSigning: z.string() });
export type CrossSigningKeys = z.infer<typeof crossSigningKeys>;

const deviceNote = z.object({ device_id: z.string(), version: z.int(), sealed: lenient(z.string()) });

export interface DeviceNote extends Pick<DeviceVersion, 'device_id' | 'version'> {
  crossSigning: CrossSigningKeys | undefined;
}

interface FoundNote extends DeviceNote {
  /** Whether it has to be written again, because the data key has changed. */
  isUnderOtherKey: boolean;
}

const noteOf = (id: InstanceId, names: Names): string =>
  path`/v3/user/${names.matrixId(id)}/account_data/${NS}.device`;

export async function readDeviceNote(
  { db, names, homeserver }: CryptoParts,
  id: InstanceId,
): Promise<FoundNote | undefined> {
  const answer = await homeserver.call(id, 'GET', noteOf(id, names)).catch(nullOn('M_NOT_FOUND'));
  const note = deviceNote.safeParse(answer).data;
  if (!note) return undefined;
  const keyId = Buffer.from(note.sealed ?? '', 'base64').toString('hex', 0, KEY_ID_BYTES) || null;
  const crossSigning = crossSigningKeys.safeParse(opened(db, note.sealed)).data;
  return { ...note, crossSigning, isUnderOtherKey: keyId !== db.keyring.currentId };
}

export async function writeDeviceNote(
  { db, names, homeserver }: CryptoParts,
  id: InstanceId,
  { device_id, version, crossSigning }: DeviceNote,
): Promise<void> {
  const sealed = crossSigning && sealedText(db, crossSigning);
  await homeserver.call(id, 'PUT', noteOf(id, names), { device_id, version, sealed });
}

/**
 * Whether a stored device may go on. The note follows each save, so it is at most one behind. Otherwise the database or
 * the homeserver has gone back in time, and the device would repeat keys that it has used.
 */
export const isCurrent = (stored: DeviceVersion, note: DeviceNote | undefined): boolean =>
  stored.usable && note?.device_id === stored.device_id && [0, 1].includes(stored.version - note.version);

const copyOf = ({ room_id, session_id, sender }: RoomKeyName, names: Names): string => {
  const name = hash('sha256', JSON.stringify([session_id, sender]), 'base64url');
  return path`/v3/user/${names.matrixId(SYSTEM)}/rooms/${room_id}/account_data/${NS}.room_key.${name}`;
};

/** The homeserver's copy of a room key, if it has one that we can read. */
export async function readKeyCopy(
  { db, names, homeserver }: CryptoParts,
  name: RoomKeyName,
): Promise<RoomKey | undefined> {
  if (db.keyring.ids.length === 0) return undefined;
  const answer = await homeserver.call(SYSTEM, 'GET', copyOf(name, names)).catch(nullOn('M_NOT_FOUND'));
  return z
    .object({
      room_id: z.literal(name.room_id),
      session_id: z.literal(name.session_id),
      sender: z.literal(name.sender),
      first_index: z.int(),
      session: z.string(),
    })
    .safeParse(opened(db, z.object({ sealed: z.string() }).safeParse(answer).data?.sealed)).data;
}

/** Returns the key that it copied. After a restore, an earlier copy may reach further back than the stored key. */
async function writeKeyCopy(parts: CryptoParts, stored: RoomKey): Promise<RoomKey> {
  const { db, names, homeserver } = parts;
  const copy = await readKeyCopy(parts, stored);
  const key = copy && (await keepRoomKey(db, copy)) ? copy : stored;
  await homeserver.call(SYSTEM, 'PUT', copyOf(key, names), { sealed: sealedText(db, key) });
  return key;
}

/** Copies the room keys that are new, or whose copy is under an earlier data key. */
export async function copyRoomKeys(parts: CryptoParts): Promise<void> {
  const { db } = parts;
  const keyId = db.keyring.currentId;
  if (keyId === null) return;
  for (const stored of await keysToBackUp(db, keyId)) {
    // A key's sender names its room, and may name one that the homeserver refuses. That must not hold up the rest.
    const copied = await writeKeyCopy(parts, stored).catch(nullIfFinal);
    await markBackedUp(db, copied ?? stored, keyId);
  }
}
