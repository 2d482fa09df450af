// Messages that are still being written.
import type { MessageId } from '../domain/ids.ts';
import type { Db } from './database.ts';

interface OpenStream {
  message_id: MessageId;
  heard_at: Date;
  /** Since Matrix was last told. */
  grown: boolean;
}

const table = (db: Db) => db<OpenStream>('open_streams');

export async function saveStream(
  db: Db,
  stream: Omit<OpenStream, 'grown'> & Partial<OpenStream>,
): Promise<void> {
  await table(db).insert(stream).onConflict('message_id').merge();
}

export async function deleteStream(db: Db, id: MessageId): Promise<void> {
  await table(db).where('message_id', id).delete();
}

/** Those that have been silent since a time, and those that have grown with no edit of theirs still waiting. */
export const streamsToTend = (db: Db, silentSince: Date): Promise<OpenStream[]> =>
  table(db).whereRaw(
    "heard_at < ? OR (grown AND message_id NOT IN (SELECT errand->>'messageId' FROM outbox WHERE errand->>'op' IN ('message', 'stream')))",
    [silentSince],
  );

/** It is indexed for search once it is whole. */
export async function appendText(db: Db, id: MessageId, text: string): Promise<void> {
  await db('channel_messages')
    .where('message_id', id)
    .update({ content: db.raw('content || ?', [text]) });
}
