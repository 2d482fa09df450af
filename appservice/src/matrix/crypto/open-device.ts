// Opens a user's stored device, or makes a new one where there is none that can safely go on.
import { randomBytes, randomUUID } from 'node:crypto';
import { z } from 'zod';
import type { InstanceId } from '../../domain/ids.ts';
import { type DeviceRow, holdDevice } from '../../store/devices.ts';
import { nullIfFinal } from '../faults.ts';
import { DEVICE, path } from '../homeserver.ts';
import { type CrossSigningKeys, type CryptoParts, isCurrent, readDeviceNote } from './copies.ts';
import { Device } from './device.ts';

/** Events are still sent as `DEVICE`, which never changes, so transaction ids outlast a device that is replaced. */
const ID_PREFIX = `${DEVICE.device_id}_`;

const deviceList = z.object({ devices: z.array(z.object({ device_id: z.string() })) });

export async function openDevice(parts: CryptoParts, id: InstanceId, canReceive: boolean): Promise<Device> {
  const holder = randomUUID();
  // First, so that a replica that no longer leads fails here, and takes nothing from its successor.
  const note = await readDeviceNote(parts, id);
  const stored = await holdDevice(parts.db, id, holder);
  if (stored && isCurrent(stored, note)) {
    return prepare(await Device.open(parts, stored), async (device) => {
      if (note?.version !== stored.version || note.isUnderOtherKey) await device.writeNote();
    });
  }

  const inherited = stored && (await retire(parts, stored, canReceive));
  const device_id = ID_PREFIX + randomBytes(5).toString('hex').toUpperCase();
  const row = { instance_id: id, device_id, usable: false, holder, version: 0, sync_token: null };
  return prepare(await Device.open(parts, row), async (device) => {
    await device.publish(note?.crossSigning ?? inherited ?? undefined);
    await deleteOtherDevices(parts, id, device_id);
    await device.markUsable();
  });
}

async function prepare(device: Device, work: (device: Device) => Promise<void>): Promise<Device> {
  try {
    await work(device);
    return device;
  } catch (error) {
    device.close();
    throw error;
  }
}

/** Takes from an old device the room keys that wait for it, and its user's cross-signing keys. It sends nothing. */
async function retire(
  parts: CryptoParts,
  stored: DeviceRow,
  canReceive: boolean,
): Promise<CrossSigningKeys | undefined> {
  // The token may be from the homeserver's future. Without one, a sync brings all that is left.
  const device = await Device.open(parts, { ...stored, usable: false, sync_token: null });
  try {
    if (canReceive) await device.receive().catch(nullIfFinal);
    return await device.crossSigningKeys();
  } finally {
    device.close();
  }
}

/** Clients would go on encrypting for them. The database may not know them all, so the homeserver is asked. */
async function deleteOtherDevices({ homeserver }: CryptoParts, id: InstanceId, kept: string): Promise<void> {
  const { devices } = deviceList.parse(await homeserver.call(id, 'GET', path`/v3/devices`));
  for (const { device_id } of devices) {
    if (device_id.startsWith(ID_PREFIX) && device_id !== kept)
      await homeserver.call(id, 'DELETE', path`/v3/devices/${device_id}`, {}).catch(nullIfFinal);
  }
}
