import type { ChannelId, EventId, InstanceId, MessageId } from '../../domain/ids.ts';
import type { InboxItem, Message } from '../../domain/model.ts';
import { type Db, rows } from '../../store/database.ts';
import { shownTo } from '../../store/history.ts';
import { columnsOf, write } from '../../store/statements.ts';
import type { TraceRecord } from './schemas.ts';

export function insertRecord(db: Db, record: TraceRecord): Promise<void> {
  const { columns, places, values } = columnsOf(record);
  return write(db, `INSERT INTO trace_records (${columns}) VALUES (${places})`, values);
}

export const deleteRecords = (db: Db, id: MessageId): Promise<void> =>
  write(db, 'DELETE FROM trace_records WHERE message_id = $1', [id]);

/** Oldest first. */
export const recordsOf = (db: Db, message_id: MessageId): Promise<TraceRecord[]> =>
  db.table<TraceRecord>('trace_records').where({ message_id }).orderBy('id');

/** Oldest first. A decision comes to the message's own author, and is no delivery of it. */
export const itemsOf = (db: Db, message_id: MessageId): Promise<InboxItem[]> =>
  db.table<InboxItem>('inbox_items').where({ message_id }).whereNot('kind', 'decision').orderBy('id');

/** What the agents said whose latest failure was on this message. */
export const failuresOn = (
  db: Db,
  id: MessageId,
): Promise<{ instance_id: InstanceId; reason: string | null }[]> =>
  rows(db, 'SELECT instance_id, reason, sealed FROM agent_failures WHERE message_id = ?', [id]);

const MOST_ANSWERS = 20;

/**
 * What an addressee wrote that may answer a message, oldest first: its replies, or in a direct conversation whatever
 * it wrote next.
 */
export function possibleAnswers(
  db: Db,
  reader: InstanceId,
  { message_id, channel_id, seq }: Message,
  { by, direct }: { by: InstanceId; direct: boolean },
): Promise<Message[]> {
  const written = () =>
    shownTo(db, reader).where({ 'm.channel_id': channel_id, 'm.sender_id': by }).limit(MOST_ANSWERS);
  const queries = [
    written().where('m.parent_message_id', message_id),
    ...(direct ? [written().where('m.seq', '>', seq).whereNull('m.parent_message_id')] : []),
  ];
  return Promise.all(queries.map((query) => query.orderBy('m.seq') as Promise<Message[]>)).then((found) =>
    found.flat(),
  );
}

/** Those with accounts of their own, on any server, who have joined a channel. */
export const accountsIn = (db: Db, channel_id: ChannelId): Promise<InstanceId[]> =>
  db
    .table('channel_members')
    .where({ channel_id, membership: 'join' })
    .whereLike('instance_id', '@%')
    .orderBy('id')
    .pluck('instance_id');

/** Those who have replied or reacted to a message, and so have had it. */
export async function respondersTo(db: Db, reader: InstanceId, message_id: MessageId): Promise<InstanceId[]> {
  const replies = shownTo(db, reader).where('m.parent_message_id', message_id).clearSelect();
  return [
    ...(await replies.distinct().pluck<InstanceId[]>('m.sender_id')),
    ...(await db.table('message_reactions').where({ message_id }).pluck<InstanceId[]>('instance_id')),
  ];
}

/** The message that an event is, or edits. Events are indexed by room, so the query steps from one room to the next. */
export async function messageOfEvent(db: Db, id: EventId): Promise<MessageId | null> {
  const [found] = await rows<{ message_id: MessageId }>(
    db,
    `WITH RECURSIVE rooms AS (
       SELECT min(room_id) AS room_id FROM matrix_events
       UNION ALL
       SELECT (SELECT min(room_id) FROM matrix_events WHERE room_id > rooms.room_id) FROM rooms WHERE room_id IS NOT NULL)
     SELECT message_id FROM rooms, LATERAL (
       SELECT message_id FROM matrix_events
       WHERE room_id = rooms.room_id AND event_id = ? AND message_id IS NOT NULL AND kind <> 'reaction' LIMIT 1) event`,
    [id],
  );
  return found?.message_id ?? null;
}
