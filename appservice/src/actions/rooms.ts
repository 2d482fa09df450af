import { setTimeout as sleep } from 'node:timers/promises';
import { memberKey } from '../domain/facts.ts';
import { type ChannelId, isVirtual, type RoomId } from '../domain/ids.ts';
import { type Access, mayAddress } from '../domain/permissions.ts';
import * as ledger from '../ledger/deferred-rooms.ts';
import { getChannel } from '../store/channels.ts';
import { hurryThrough, pendingFor } from '../store/outbox.ts';
import { accessTo } from './access.ts';
import { type Call, performed } from './call.ts';

const PATIENCE_MS = 15_000;
const POLL_MS = 100;

const mayOpen = (access: Access): boolean => mayAddress(access) || access.member?.membership === 'invite';

/** Has a deferred room made, and the caller's invitation to it sent first. */
export const openRoom = (call: Call, id: ChannelId) =>
  performed(call, async (tx) => {
    await accessTo(tx.db, call.by, id, mayOpen);
    await ledger.openRoom(tx, id);
    if (!isVirtual(call.by)) await hurryThrough(tx.db, id, memberKey(call.by));
  });

/** The room, once the caller can join it. Only a person has to join, so only a person waits. */
export async function roomToJoin({ db, by }: Call, id: ChannelId): Promise<RoomId | null> {
  const deadline = performance.now() + PATIENCE_MS;
  while (!isVirtual(by) && (await pendingFor(db, id, memberKey(by))).length > 0) {
    if (performance.now() > deadline) return null;
    await sleep(POLL_MS);
  }
  return (await getChannel(db, id))?.room_id ?? null;
}
