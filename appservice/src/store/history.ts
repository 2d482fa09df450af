// Reading messages for a caller: history and threads.
import { setImmediate } from 'node:timers/promises';
import type { Knex } from 'knex';
import { z } from 'zod';
import { type ChannelId, type InstanceId, type MessageId, SYSTEM } from '../domain/ids.ts';
import type { Message } from '../domain/model.ts';
import type { MessageInFull } from '../domain/present.ts';
import type { History, Page } from '../domain/schemas/requests.ts';
import { candidateQuery, parseQuery, satisfies, searchedText } from '../domain/words.ts';
import { readableChannels } from './channels.ts';
import type { Db } from './database.ts';
import { isShownByHistory, listsAsReader } from './history-rules.ts';
import { IS_DIRECT, MESSAGE_COLUMNS } from './messages.ts';
import { type Order, type Paged, readPage, siftPage } from './paging.ts';
import { prepared } from './statements.ts';

/** What the sender of the message `m` is called in its room. Only those with an account of their own have nicknames. */
export const SENDER_NAME = `coalesce(
  CASE WHEN m.sender_id LIKE '@%' THEN
    (SELECT nickname FROM channel_members WHERE channel_id = m.channel_id AND instance_id = m.sender_id) END,
  (SELECT instance_name FROM instance_presence WHERE instance_id = m.sender_id))`;

// The bot's first resonance is a button for people to press, not a reaction, so it is left out.
const DETAILS = `
  ${SENDER_NAME} AS sender_name,
  
  (SELECT coalesce(json_agg(json_build_object('reaction_type', reaction_type, 'count', count, 'reacted_by', who)
     ORDER BY first), '[]')
   FROM (SELECT reaction_type, count(*), json_agg(instance_id ORDER BY id) AS who, min(id) AS first
         FROM message_reactions WHERE message_id = m.message_id AND instance_id <> '${SYSTEM}'
         GROUP BY reaction_type) grouped) AS reactions`;

const detailsFor = (db: Db): string =>
  [DETAILS, ...db.shared.messageFields.map(([name, sql]) => `(${sql}) AS ${name}`)].join(', ');

export const inFull = (db: Db): Knex.QueryBuilder =>
  db
    .table('channel_messages as m')
    .select(...MESSAGE_COLUMNS, db.raw(detailsFor(db)))
    .whereNull('m.deleted_at');

/** A failed message is shown to its author alone. The caller checks the channel. */
export const shownTo = (db: Db, reader: InstanceId): Knex.QueryBuilder =>
  inFull(db)
    .whereRaw("(m.delivery <> 'failed' OR m.sender_id = ?) AND NOT ? = ANY (m.hidden_for)", [reader, reader])
    .where(isShownByHistory(db, reader));

/** The messages `m` that stand in any channel, as far as a reader may read them. It selects nothing yet. */
export const readableMessages = (db: Db, reader: InstanceId): Knex.QueryBuilder =>
  db
    .table('channel_messages as m')
    .whereIn('m.channel_id', readableChannels(db, reader).select('c.channel_id'))
    .whereRaw("m.deleted_at IS NULL AND m.delivery <> 'failed' AND NOT ? = ANY (m.hidden_for)", [reader])
    .where(isShownByHistory(db, reader));

export const readableAmong = (db: Db, reader: InstanceId, ids: MessageId[]): Promise<Message[]> =>
  readableMessages(db, reader).whereIn('m.message_id', ids).select<Message[]>(MESSAGE_COLUMNS);

export async function messagesInFull(db: Db, ids: readonly MessageId[]): Promise<MessageInFull[]> {
  if (ids.length === 0) return [];
  const sql = `SELECT ${MESSAGE_COLUMNS.join(', ')}, ${detailsFor(db)}
    FROM channel_messages m WHERE m.message_id = ANY ($1) AND m.deleted_at IS NULL`;
  return prepared(db, sql, [ids]);
}

export async function messageShownTo(
  db: Db,
  reader: InstanceId,
  id: MessageId,
): Promise<MessageInFull | null> {
  return (await shownTo(db, reader).where('m.message_id', id).first<MessageInFull | undefined>()) ?? null;
}

export function filtered(
  query: Knex.QueryBuilder,
  filters: Omit<History, 'q' | keyof Page>,
): Knex.QueryBuilder {
  const { from, type, tag, context, phase, marker, addressed_to: addressee, before, after } = filters;
  const holds = (part: object) => query.whereRaw('m.metadata @> ?', [JSON.stringify(part)]);
  if (from) query.where('m.sender_id', from);
  if (type) query.where('m.message_type', type);
  if (tag) holds({ tags: [tag] });
  if (context) holds({ context });
  if (phase) holds({ consciousness_state: { phase } });
  if (marker) holds({ consciousness_state: { markers: [marker] } });
  if (addressee) {
    query.whereRaw('(? = ANY (m.mentions) OR m.metadata @> ?)', [
      addressee,
      JSON.stringify({ addressed_to: [addressee] }),
    ]);
  }
  if (before) query.where('m.created_at', '<', before);
  if (after) query.where('m.created_at', '>', after);
  return query;
}

const byTime = (direction: 'asc' | 'desc'): Order<MessageInFull> => ({
  columns: ['m.created_at', 'm.id'],
  direction,
  keyOf: (message) => [message.created_at, message.id],
  key: z.tuple([z.iso.datetime().regex(/^[12]/), z.int()]),
});

const hasSealedMessages = async (db: Db, channel_id: ChannelId): Promise<boolean> =>
  (await db.table('channel_messages').where({ channel_id, search: null, deleted_at: null }).first('id')) !==
  undefined;

/**
 * SQL for whether an instance is a side of the direct conversation that a channel is, or once was. Its two sides are
 * its first two members, also after a third has joined.
 */
export const isSideOf = (channel: string): string =>
  `? IN (SELECT instance_id FROM channel_members WHERE channel_id = ${channel} ORDER BY id LIMIT 2)`;

export async function readHistory(
  db: Db,
  reader: InstanceId,
  channelId: ChannelId,
  request: History,
): Promise<Paged<MessageInFull>> {
  const query = shownTo(db, reader).where('m.channel_id', channelId);
  const order = byTime(request.order === 'oldest' ? 'asc' : 'desc');
  const { tag, context, phase, marker, addressed_to: addressee, q, ...onColumns } = request;
  const asksOfMetadata = [tag, context, phase, marker, addressee].some(Boolean);
  // The database cannot look into what is encrypted.
  const isSealed = (asksOfMetadata || q !== undefined) && (await hasSealedMessages(db, channelId));
  filtered(query, isSealed ? onColumns : request);
  if (!isSealed && q === undefined) return readPage<MessageInFull>(query, request, order);

  const words = q === undefined ? null : parseQuery(q);
  const candidates = words && candidateQuery(words);
  if (words && isSealed) query.whereRaw(`(NOT ${IS_DIRECT} OR ${isSideOf('?')})`, [reader, channelId]);
  // A file's name is not among the stored words.
  if (candidates && !isSealed)
    query.whereRaw("(m.search @@ to_tsquery('commons', ?) OR m.attachment IS NOT NULL)", [candidates]);

  const fitsFilters = ({ metadata, mentions }: MessageInFull) =>
    (!tag || metadata.tags?.includes(tag) === true) &&
    (!context || metadata.context === context) &&
    (!phase || metadata.consciousness_state?.phase === phase) &&
    (!marker || metadata.consciousness_state?.markers?.includes(marker) === true) &&
    (!addressee || [...mentions, ...(metadata.addressed_to ?? [])].includes(addressee));
  return siftPage<MessageInFull>(query, request, order, async (message) => {
    // A long text takes a millisecond or two, and writes must not wait for a page of them.
    if (words && message.content.length > 1_000) await setImmediate();
    return fitsFilters(message) && (!words || satisfies(searchedText(message), words));
  });
}

/** The messages `m` that meet a condition, in all the channels that someone may read. The newest comes first. */
export function readAcrossChannels(
  db: Db,
  reader: InstanceId,
  condition: Knex.Raw,
  page: Page,
): Promise<Paged<MessageInFull>> {
  const channels = readableChannels(db, reader).select('c.channel_id');
  const query = shownTo(db, reader).whereIn('m.channel_id', channels).where(condition);
  return readPage<MessageInFull>(query, page, byTime('desc'));
}

/** Replies to any depth, oldest first. They are found through deleted messages too. */
export function readReplies(
  db: Db,
  reader: InstanceId,
  parentId: MessageId,
  page: Page,
): Promise<Paged<MessageInFull>> {
  const query = shownTo(db, reader).whereRaw(
    `m.message_id IN (
       WITH RECURSIVE below AS (
         SELECT message_id FROM channel_messages WHERE parent_message_id = ?
         UNION
         SELECT reply.message_id FROM channel_messages reply JOIN below ON reply.parent_message_id = below.message_id)
       SELECT message_id FROM below)`,
    [parentId],
  );
  return readPage<MessageInFull>(query, page, byTime('asc'));
}

const live = (db: Db) =>
  db
    .table<Message>('channel_messages')
    .whereNull('deleted_at')
    .whereNot('delivery', 'failed')
    .orderBy('seq', 'desc');

/** The latest messages before a place in the Matrix thread that has this root, newest first. */
export const earlierInThread = (db: Db, root: Message, beforeSeq: number) =>
  live(db)
    .where('thread_id', root.thread_id ?? root.message_id)
    .where('seq', '<', beforeSeq)
    .whereRaw(
      `EXISTS (SELECT FROM matrix_events e WHERE e.message_id = channel_messages.message_id AND e.thread_root = ?)`,
      [root.event_id],
    )
    .limit(100)
    .select('sender_id', 'sender_type', 'mentions');

export const hasMessages = async (db: Db, channel_id: ChannelId): Promise<boolean> =>
  (await live(db).where({ channel_id }).first('seq')) !== undefined;

/** Whether an instance has posted anything whole in a message's channel since that message. */
export async function hasSpokenSince(
  db: Db,
  sender_id: InstanceId,
  { channel_id, seq }: Message,
): Promise<boolean> {
  const query = live(db).where({ channel_id, sender_id }).where('seq', '>', seq);
  return (await query.whereRaw("coalesce(stream = 'complete', true)").first('seq')) !== undefined;
}

/**
 * What led up to a message, newest first: the latest of its thread or else of its channel, with its parent and its
 * thread's top. In a direct conversation all is one thread, and the reader's own later words count, since they answer
 * earlier questions. The bot's announcements are left out of a channel's latest.
 */
export function leadUpTo(
  db: Db,
  reader: InstanceId,
  { channel_id, thread_id, parent_message_id, seq }: Message,
  { direct, count }: { direct: boolean; count: number },
): Promise<MessageInFull[]> {
  const [scope, within] =
    thread_id !== null && !direct
      ? ['thread_id = $1 AND seq < $2', thread_id]
      : direct
        ? [
            "channel_id = $1 AND (seq < $2 OR (sender_id = $3 AND seq > $2 AND coalesce(stream = 'complete', true)))",
            channel_id,
          ]
        : [`channel_id = $1 AND seq < $2 AND sender_id <> '${SYSTEM}'`, channel_id];
  const shown = `deleted_at IS NULL AND delivery <> 'failed' AND NOT $3 = ANY (hidden_for) AND ${listsAsReader('$3')}`;
  return prepared(
    db,
    `SELECT ${MESSAGE_COLUMNS.join(', ')}, ${detailsFor(db)} FROM channel_messages m
     WHERE ${shown} AND m.message_id = ANY (
       $5::varchar[] || ARRAY (SELECT message_id FROM channel_messages m WHERE ${scope} AND ${shown} ORDER BY seq DESC LIMIT $4))
     ORDER BY m.seq DESC`,
    [within, seq, reader, count, [thread_id, parent_message_id].filter((id) => id !== null)],
  );
}
