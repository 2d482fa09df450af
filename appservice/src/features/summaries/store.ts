import type { Knex } from 'knex';
import { type ChannelId, type InstanceId, type MessageId, SYSTEM } from '../../domain/ids.ts';
import type { Message } from '../../domain/model.ts';
import { audienceOf } from '../../store/audience.ts';
import type { Db } from '../../store/database.ts';
import { isShownByHistory } from '../../store/history-rules.ts';
import { isSideOf, SENDER_NAME } from '../../store/history.ts';
import { IS_DIRECT } from '../../store/messages.ts';
import { READS } from './schemas.ts';

/** Some of a channel's messages. The caller has checked that the reader may read the channel. */
export interface Range {
  channelId: ChannelId;
  threadId: MessageId | null;
  /** With it, only what others have said after that `seq`. */
  afterSeq: number | null;
}

export type Line = Pick<
  Message,
  'message_id' | 'sender_id' | 'content' | 'event_id' | 'created_at' | 'seq'
> & {
  sender_name: string;
  /** How many members have replied or reacted to it. */
  responses: number;
};

function within(db: Db, reader: InstanceId, { channelId, threadId, afterSeq }: Range): Knex.QueryBuilder {
  const query = db
    .table('channel_messages as m')
    .where({ 'm.channel_id': channelId, 'm.deleted_at': null })
    .whereRaw("m.delivery <> 'failed' AND NOT ? = ANY (m.hidden_for)", [reader])
    .where(isShownByHistory(db, reader));
  // Once a third has joined a direct chat, what was said before is quoted only to its two sides, in private.
  query.whereRaw(
    `(NOT ${IS_DIRECT} OR (SELECT dm_pair IS NOT NULL FROM channels WHERE channel_id = ?)
      OR (? AND ${isSideOf('?')}))`,
    [channelId, audienceOf(db, reader) === null, reader, channelId],
  );
  if (threadId !== null) query.whereRaw('(m.thread_id = ? OR m.message_id = ?)', [threadId, threadId]);
  if (afterSeq !== null) query.where('m.seq', '>', afterSeq).whereNot('m.sender_id', reader);
  return query;
}

const columnsOf = (db: Db) => [
  ...['m.message_id', 'm.sender_id', 'm.event_id', 'm.created_at', 'm.seq', 'm.sealed'],
  db.raw(`left(m.content, ${READS.length}) AS content`),
  db.raw(`${SENDER_NAME} AS sender_name`),
  db.raw(
    `(SELECT count(*) FROM (
        SELECT instance_id FROM message_reactions WHERE message_id = m.message_id
        UNION SELECT sender_id FROM channel_messages WHERE parent_message_id = m.message_id AND deleted_at IS NULL
      ) who WHERE instance_id NOT IN (m.sender_id, '${SYSTEM}')) AS responses`,
  ),
];

/** Newest first. */
export const latestIn = (db: Db, reader: InstanceId, range: Range, limit: number): Promise<Line[]> =>
  within(db, reader, range).orderBy('m.seq', 'desc').limit(limit).select<Line[]>(columnsOf(db));

type Start = Pick<Message, 'message_id' | 'content'>;

/** The starts of the latest messages that mention the reader or reply to them, newest first. */
export const addressedIn = (db: Db, reader: InstanceId, range: Range): Promise<Start[]> =>
  within(db, reader, range)
    .whereNot('m.sender_id', reader)
    .whereRaw(
      '(? = ANY (m.mentions) OR (SELECT sender_id FROM channel_messages WHERE message_id = m.parent_message_id) = ?)',
      [reader, reader],
    )
    .orderBy('m.seq', 'desc')
    .limit(READS.messages)
    .select<Start[]>('m.message_id', 'm.sealed', db.raw('left(m.content, 100) AS content'));

/** Oldest first. */
export const linesAmong = (db: Db, ids: MessageId[]): Promise<Line[]> =>
  db
    .table('channel_messages as m')
    .whereIn('m.message_id', ids)
    .whereNull('m.deleted_at')
    .orderBy('m.seq')
    .select<Line[]>(columnsOf(db));

/** A member's own latest messages in a channel, newest first. */
export const latestBy = (
  db: Db,
  sender_id: InstanceId,
  channel_id: ChannelId,
): Promise<Pick<Message, 'content' | 'seq'>[]> =>
  db
    .table('channel_messages')
    .where({ sender_id, channel_id, deleted_at: null })
    .orderBy('created_at', 'desc')
    .limit(20)
    .select<Pick<Message, 'content' | 'seq'>[]>('content', 'sealed', 'seq');
