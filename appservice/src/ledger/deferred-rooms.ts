// A channel in which only our agents work can do without a room. Its entries are kept out of the outbox until someone
// needs the room, and the relay then sends them as it would have.
import type { ChannelId } from '../domain/ids.ts';
import type { NewEntry, Operation } from '../domain/outbox.ts';
import { getChannel, updateChannel } from '../store/channels.ts';
import type { Db } from '../store/database.ts';
import { deferEntry, releaseEntries } from '../store/deferred.ts';

/** The part of a ledger's job that is used here. */
interface Job {
  db: Db;
  now: Date;
  lanes: Set<string>;
  assertOutboxTakes(lane: string): Promise<void>;
}

/** Has the channel's room made, with its history. It does nothing unless the room was deferred. */
export async function openRoom(tx: Job, channelId: ChannelId): Promise<void> {
  if (!(await getChannel(tx.db, channelId))?.room_deferred) return;
  await tx.assertOutboxTakes(channelId);
  await updateChannel(tx.db, channelId, { room_deferred: false, archive_confirmed_at: null });
  await releaseEntries(tx.db, channelId);
  tx.lanes.add(channelId);
}

/** What is to be kept of an operation, if anything. One that is not listed, such as a proposal, needs the room now. */
function whileDeferred(operation: Operation): Operation | 'needless' | 'needs the room' {
  const { op } = operation;
  if (op === 'message') return { ...operation, backdated: true };
  if (op === 'member') return { ...operation, reason: undefined };
  if (op === 'stream') return operation.last ? operation : 'needless';
  if (['open_room', 'role', 'edit', 'reaction', 'archive'].includes(op)) return operation;
  // A room is made as its channel then stands. These two aspects decide who may read what came before, though.
  if (op === 'describe')
    return ['visibility', 'history'].includes(operation.aspect) ? 'needs the room' : 'needless';
  return ['aside', 'acl', 'widget'].includes(op) ? 'needless' : 'needs the room';
}

/** Returns false if the entry belongs in the outbox. */
export async function defer(tx: Job, entry: Omit<NewEntry, 'lane'>): Promise<boolean> {
  const { channel_id: channelId } = entry;
  if (!(await getChannel(tx.db, channelId))?.room_deferred) return false;
  const operation = whileDeferred(entry.operation);
  if (operation === 'needs the room') {
    await openRoom(tx, channelId);
    return false;
  }
  if (operation !== 'needless') await deferEntry(tx.db, { ...entry, operation });
  // The time until it is purged runs from here.
  if (entry.operation.op === 'archive')
    await updateChannel(tx.db, channelId, { archive_confirmed_at: tx.now });
  return true;
}
