// The devices with which our users take part in encrypted rooms. Each user has at most one.
import { type InstanceId, type RoomId, SYSTEM } from '../domain/ids.ts';
import { type Db, rows } from './database.ts';
import { seal } from './sealing.ts';

export interface DeviceRow {
  instance_id: InstanceId;
  device_id: string;
  /** False until its keys are published, and again after a restore. Such a device is replaced. */
  usable: boolean;
  /** Stands for whoever opened it last. Nobody else can save it. */
  holder: string;
  /** Counts the saves. */
  version: number;
  sync_token: string | null;
  /** A snapshot of the library's store, with the private keys. */
  store: string;
}

export type DeviceVersion = Pick<DeviceRow, 'instance_id' | 'device_id' | 'usable' | 'version'>;

const table = (db: Db) => db.table<DeviceRow>('devices');

export const deviceVersions = (db: Db): Promise<DeviceVersion[]> =>
  table(db).select('instance_id', 'device_id', 'usable', 'version');

/** Takes the device from whoever held it. */
export async function holdDevice(db: Db, instance_id: InstanceId, holder: string): Promise<DeviceRow | null> {
  return (await table(db).where({ instance_id }).update({ holder }).returning('*'))[0] ?? null;
}

/** Returns false if someone else has taken the user's device since. */
export async function saveDevice(db: Db, device: DeviceRow): Promise<boolean> {
  const saved = await table(db)
    .insert(seal(db, 'devices', device))
    .onConflict('instance_id')
    .merge()
    .where('devices.holder', device.holder)
    .returning('instance_id');
  return saved.length > 0;
}

/** The next opening then replaces the device. */
export async function markUnusable(db: Db, instance_id: InstanceId): Promise<void> {
  await table(db).where({ instance_id }).update({ usable: false });
}

const IN_ENCRYPTED_CHANNEL = `EXISTS (
  SELECT FROM channel_members m JOIN channels c USING (channel_id)
  WHERE m.instance_id = i.instance_id AND m.membership IN ('join', 'invite') AND c.encrypted)`;

const WITHOUT_DEVICE = `SELECT instance_id FROM instance_presence i WHERE instance_id NOT LIKE '@%' AND removed_at IS NULL
  AND NOT EXISTS (SELECT FROM devices d WHERE d.instance_id = i.instance_id AND usable)`;

const idsOf = (users: { instance_id: InstanceId }[]): InstanceId[] => users.map((user) => user.instance_id);

/** Our users who are in an encrypted channel, and have no device. */
export const membersWithoutDevice = async (db: Db): Promise<InstanceId[]> =>
  idsOf(await rows(db, `${WITHOUT_DEVICE} AND ${IN_ENCRYPTED_CHANNEL}`));

/** The newest come first, since someone may be about to try one out. */
export const agentsWithoutDevice = async (db: Db): Promise<InstanceId[]> =>
  idsOf(await rows(db, `${WITHOUT_DEVICE} AND instance_id <> ? ORDER BY created_at DESC`, [SYSTEM]));

export const hasEncryptedChannel = async (db: Db): Promise<boolean> =>
  (await rows(db, 'SELECT FROM channels WHERE encrypted LIMIT 1')).length > 0;

/** Our users whose devices may have been sent a room's keys. Those who have been in it longest come first. */
export async function deviceOwnersIn(db: Db, roomId: RoomId): Promise<InstanceId[]> {
  const found = await rows<{ instance_id: InstanceId }>(
    db,
    `SELECT instance_id FROM devices JOIN channel_members m USING (instance_id) JOIN channels USING (channel_id)
     WHERE room_id = ? AND membership IN ('join', 'invite') ORDER BY m.id`,
    [roomId],
  );
  return idsOf(found);
}

/** The encrypted rooms that have the bot and no agent. */
export async function roomsOfBotAlone(db: Db): Promise<RoomId[]> {
  const found = await rows<{ room_id: RoomId }>(
    db,
    `SELECT room_id FROM channels JOIN channel_members USING (channel_id)
     WHERE encrypted AND room_id IS NOT NULL AND archived_at IS NULL AND membership = 'join' AND instance_id NOT LIKE '@%'
     GROUP BY room_id HAVING every(instance_id = ?)`,
    [SYSTEM],
  );
  return found.map((channel) => channel.room_id);
}
