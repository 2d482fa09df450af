import type { ChannelId } from '../../domain/ids.ts';
import type { Channel } from '../../domain/model.ts';
import type { Db } from '../../store/database.ts';

export const linkedChannels = (db: Db): Promise<Channel[]> =>
  db.table<Channel>('channels').whereNotNull('linked_at').orderBy('id');

export const hasMessages = async (db: Db, channelId: ChannelId): Promise<boolean> =>
  (await db.table('channel_messages').where('channel_id', channelId).first('id')) !== undefined;
