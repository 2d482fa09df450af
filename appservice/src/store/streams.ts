// Messages that are still being written.
import type { ChannelId, InstanceId, MessageId } from '../domain/ids.ts';
import type { Message } from '../domain/model.ts';
import { type Db, only } from './database.ts';
import { MESSAGE_COLUMNS } from './messages.ts';
import { seal } from './sealing.ts';
import { columnsOf, prepared, write } from './statements.ts';

export interface OpenStream {
  message_id: MessageId;
  heard_at: Date;
  /** Whether the text has grown since it was last sent to Matrix. */
  grown: boolean;
}

const table = (db: Db) => db.table<OpenStream>('open_streams');

export async function saveStream(
  db: Db,
  stream: Omit<OpenStream, 'grown'> & Partial<OpenStream>,
): Promise<void> {
  await table(db).insert(stream).onConflict('message_id').merge();
}

export async function deleteStream(db: Db, id: MessageId): Promise<void> {
  await table(db).where('message_id', id).delete();
}

export const openStreamsOf = (db: Db, sender: InstanceId): Promise<MessageId[]> =>
  table(db)
    .join('channel_messages as m', 'm.message_id', 'open_streams.message_id')
    .where('m.sender_id', sender)
    .pluck('m.message_id');

export const openStreamsIn = (db: Db, channelId: ChannelId): Promise<Message[]> =>
  table(db)
    .join('channel_messages as m', 'm.message_id', 'open_streams.message_id')
    .where({ 'm.channel_id': channelId, 'm.deleted_at': null })
    .select<Message[]>(MESSAGE_COLUMNS);

/** Those that have been silent since a time, and those that have grown with no edit of theirs still waiting. */
export const streamsToTend = (db: Db, silentSince: Date, one?: OpenStream): Promise<OpenStream[]> =>
  table(db)
    .where({ ...(one && { message_id: one.message_id }) })
    .whereRaw(
      "(heard_at < ? OR (grown AND message_id NOT IN (SELECT errand->>'messageId' FROM outbox WHERE errand->>'op' IN ('message', 'stream'))))",
      [silentSince],
    );

/** Adds a piece, which is not empty. The message is indexed for search once it is whole. */
export async function appendText(db: Db, message: Message, piece: string, at: Date): Promise<void> {
  const { message_id, content, metadata, attachment } = message;
  const { direct } = only(
    await prepared<{ direct: boolean }>(
      db,
      `INSERT INTO open_streams AS s VALUES ($1, $2, true)
       ON CONFLICT (message_id) DO UPDATE SET heard_at = excluded.heard_at, grown = true
       RETURNING (SELECT search IS NULL FROM channel_messages WHERE message_id = s.message_id) AS direct`,
      [message_id, at],
    ),
  );
  if (!direct)
    return write(db, 'UPDATE channel_messages SET content = content || $2 WHERE message_id = $1', [
      message_id,
      piece,
    ]);
  const { columns, places, values } = columnsOf(
    seal(db, 'channel_messages', { content: content + piece, metadata, attachment }),
  );
  await write(
    db,
    `UPDATE channel_messages SET (${columns}) = (${places}) WHERE message_id = $${values.length + 1}`,
    [...values, message_id],
  );
}
