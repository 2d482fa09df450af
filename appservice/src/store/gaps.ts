// Holes in the history of a federated room, each named by the event that follows it.

import type { EventId, ChannelId } from '../domain/ids.ts';
import type { Db } from './database.ts';

/** The waits double from a second to an hour, so this is about a month. */
const ATTEMPTS = 720;

const table = (db: Db) =>
  db.table<{ channel_id: ChannelId; event_id: EventId; attempts: number; due_at: Date }>('history_gaps');

const due = (db: Db) => table(db).where('due_at', '<=', db.raw('now()'));

export const channelsWithDueGaps = (db: Db): Promise<ChannelId[]> =>
  due(db)
    .whereIn('channel_id', db.table('channels').whereNotNull('steward_id').select('channel_id'))
    .distinct()
    .pluck('channel_id');

/** The gaps whose turn it is. Each is put off at once, so that a read that fails does not hurry the next. */
export async function takeDueGaps(db: Db, channelId: ChannelId): Promise<EventId[]> {
  await table(db).where('channel_id', channelId).where('attempts', '>=', ATTEMPTS).delete();
  const taken = await due(db)
    .where('channel_id', channelId)
    .update({
      attempts: db.raw('attempts + 1'),
      due_at: db.raw("now() + least(2 ^ attempts, 3600) * interval '1 second'"),
    })
    .returning('event_id');
  return taken.map((gap) => gap.event_id);
}

/** Of those that were `tried`, only the ones still `open` stay. */
export async function saveGaps(
  db: Db,
  channel_id: ChannelId,
  tried: EventId[],
  open: EventId[],
): Promise<void> {
  if (open.length > 0)
    await table(db)
      .insert(open.map((event_id) => ({ channel_id, event_id })))
      .onConflict()
      .ignore();
  if (tried.length > 0)
    await table(db).where({ channel_id }).whereIn('event_id', tried).whereNotIn('event_id', open).delete();
}
