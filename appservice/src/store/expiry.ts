// Messages that have outlived their channel's retention.
import type { ChannelId } from '../domain/ids.ts';
import type { Channel, Message } from '../domain/model.ts';
import { type Db, rows } from './database.ts';

export type Expiring = Pick<Channel, 'channel_id'> & { retention_hours: number };

/** A change that Matrix has yet to accept deletes nothing. */
export const expiringChannels = (db: Db): Promise<Expiring[]> =>
  rows(
    db,
    `SELECT channel_id, retention_hours FROM channels c WHERE retention_hours IS NOT NULL
       AND NOT EXISTS (SELECT FROM outbox WHERE channel_id = c.channel_id AND state_key = 'retention')`,
  );

type Place = Pick<Message, 'created_at'> & { id: number };

export const messagesBetween = (
  db: Db,
  channelId: ChannelId,
  { after, before, limit }: { after: Place | undefined; before: Date; limit: number },
): Promise<(Place & Pick<Message, 'message_id'>)[]> =>
  rows(
    db,
    `SELECT id, created_at, message_id FROM channel_messages
     WHERE channel_id = ? AND (created_at, id) > (?, ?) AND created_at < ? AND deleted_at IS NULL
     ORDER BY created_at, id LIMIT ?`,
    [channelId, after?.created_at ?? new Date(-1), after?.id ?? 0, before, limit],
  );

/** Removes up to `limit` rows of deleted messages, and returns how many. */
export async function pruneTombstones(
  db: Db,
  channelId: ChannelId,
  { sentBefore, deletedBefore, limit }: { sentBefore: Date; deletedBefore: Date; limit: number },
): Promise<number> {
  const oldest = db
    .table('channel_messages')
    .where('channel_id', channelId)
    .where('created_at', '<', sentBefore)
    .where('deleted_at', '<', deletedBefore)
    .limit(limit);
  return db.table('channel_messages').whereIn('id', oldest.select('id')).delete();
}
