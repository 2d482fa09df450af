// A server drops what it is sent while its first user is still joining, since it does not know the room yet.
// It fetches that only when a later event names it, which in a quiet room may never happen.
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { type RoomId, SYSTEM } from '../domain/ids.ts';
import { TYPE } from './codec/wire.ts';
import type { Homeserver } from './homeserver.ts';

/** Nothing tells when the other server has stored the room. */
const JOINING_MS = 5_000;

/** Sends that later event. Synapse has a dummy event for this, but sends it so early that it is dropped too. */
export async function nudge(homeserver: Homeserver, roomId: RoomId): Promise<void> {
  await sleep(JOINING_MS, null, { ref: false });
  await homeserver.send(SYSTEM, roomId, TYPE.nudge, randomUUID(), {});
}
