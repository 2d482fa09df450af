// Reading messages for a caller: history, threads and search.
import type { Knex } from 'knex';
import { z } from 'zod';
import { type ChannelId, type InstanceId, type MessageId, SYSTEM } from '../domain/ids.ts';
import { LIMITS } from '../domain/limits.ts';
import type { MessageInFull } from '../domain/present.ts';
import type { History, Page, SearchMessages } from '../domain/schemas/requests.ts';
import { searchQuery, searchText } from '../domain/words.ts';
import { readableChannels } from './channels.ts';
import { type Db, rows } from './database.ts';
import { MESSAGE_COLUMNS } from './messages.ts';
import { decodeCursor, type Order, type Paged, readPage, siftPage, toPage } from './paging.ts';
import { prepared } from './statements.ts';

// The bot's first resonance is a button for people to press, not a reaction, so it is left out.
const DETAILS = `
  (SELECT instance_name FROM instance_presence WHERE instance_id = m.sender_id) AS sender_name,
  (SELECT pattern_id FROM patterns WHERE message_id = m.message_id) AS pattern_id,
  (SELECT coalesce(json_agg(json_build_object('reaction_type', reaction_type, 'count', count, 'reacted_by', who)
     ORDER BY first), '[]')
   FROM (SELECT reaction_type, count(*), json_agg(instance_id ORDER BY id) AS who, min(id) AS first
         FROM message_reactions WHERE message_id = m.message_id AND instance_id <> '${SYSTEM}'
         GROUP BY reaction_type) grouped) AS reactions`;

const IN_FULL = `SELECT ${MESSAGE_COLUMNS.join(', ')}, ${DETAILS}
  FROM channel_messages m WHERE m.message_id = ANY ($1) AND m.deleted_at IS NULL`;

const inFull = (db: Db): Knex.QueryBuilder =>
  db
    .table('channel_messages as m')
    .select(...MESSAGE_COLUMNS, db.raw(DETAILS))
    .whereNull('m.deleted_at');

/** A failed message is shown to its author alone. The caller checks the channel. */
const shownTo = (db: Db, reader: InstanceId): Knex.QueryBuilder =>
  inFull(db).whereRaw("(m.delivery <> 'failed' OR m.sender_id = ?) AND NOT ? = ANY (m.hidden_for)", [
    reader,
    reader,
  ]);

export async function messagesInFull(db: Db, ids: readonly MessageId[]): Promise<MessageInFull[]> {
  return ids.length === 0 ? [] : prepared(db, IN_FULL, [ids]);
}

export async function messageShownTo(
  db: Db,
  reader: InstanceId,
  id: MessageId,
): Promise<MessageInFull | null> {
  return (await shownTo(db, reader).where('m.message_id', id).first<MessageInFull | undefined>()) ?? null;
}

function filtered(query: Knex.QueryBuilder, filters: History): Knex.QueryBuilder {
  const { from, type, tag, context, phase, addressed_to: addressee, before, after, q } = filters;
  const holds = (part: object) => query.whereRaw('m.metadata @> ?', [JSON.stringify(part)]);
  if (from) query.where('m.sender_id', from);
  if (type) query.where('m.message_type', type);
  if (tag) holds({ tags: [tag] });
  if (context) holds({ context });
  if (phase) holds({ consciousness_state: { phase } });
  if (addressee) {
    query.whereRaw('(? = ANY (m.mentions) OR m.metadata @> ?)', [
      addressee,
      JSON.stringify({ addressed_to: [addressee] }),
    ]);
  }
  if (before) query.where('m.created_at', '<', before);
  if (after) query.where('m.created_at', '>', after);
  if (q) query.whereRaw("m.search @@ to_tsquery('commons', ?)", [searchQuery(q)]);
  return query;
}

const byTime = (direction: 'asc' | 'desc'): Order<MessageInFull> => ({
  columns: ['m.created_at', 'm.id'],
  direction,
  keyOf: (message) => [message.created_at, message.id],
  key: z.tuple([z.iso.datetime().regex(/^[12]/), z.int()]),
});

const hasDirectMessages = async (db: Db, channel_id: ChannelId): Promise<boolean> =>
  (await db.table('channel_messages').where({ channel_id, search: null, deleted_at: null }).first('id')) !==
  undefined;

export async function readHistory(
  db: Db,
  reader: InstanceId,
  channelId: ChannelId,
  request: History,
): Promise<Paged<MessageInFull>> {
  const query = shownTo(db, reader).where('m.channel_id', channelId);
  const { tag, context, phase, addressed_to: addressee, ...onColumns } = request;
  if (![tag, context, phase, addressee].some(Boolean) || !(await hasDirectMessages(db, channelId)))
    return readPage<MessageInFull>(filtered(query, request), request, byTime('desc'));

  // The database cannot look into metadata that is encrypted.
  const matches = ({ metadata, mentions }: MessageInFull) =>
    (!tag || metadata.tags?.includes(tag) === true) &&
    (!context || metadata.context === context) &&
    (!phase || metadata.consciousness_state?.phase === phase) &&
    (!addressee || [...mentions, ...(metadata.addressed_to ?? [])].includes(addressee));
  return siftPage<MessageInFull>(filtered(query, onColumns), request, byTime('desc'), matches);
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

export type Match = MessageInFull & { rank: number };

export async function searchMessages(
  db: Db,
  reader: InstanceId,
  request: SearchMessages,
): Promise<Paged<Match>> {
  // The cursor keeps the newest row that the first page could see, so later messages do not shift the ranks.
  const [offset, newest] =
    request.cursor === undefined
      ? [(request.page - 1) * request.page_size, await newestRow(db)]
      : decodeCursor(request.cursor, z.tuple([z.int().min(0), z.int()]));
  const channels = readableChannels(db, reader).select('c.channel_id');
  if (request.channel_id) channels.where('c.channel_id', request.channel_id);
  const candidates = filtered(db.table('channel_messages as m'), request)
    .whereIn('m.channel_id', channels)
    .whereNot('m.delivery', 'failed')
    .where('m.id', '<=', newest)
    .orderBy('m.id', 'desc')
    .limit(LIMITS.rankedMatches)
    .select(
      'm.id',
      db.raw("ts_rank_cd(m.search, to_tsquery('commons', ?), 1) AS rank", [searchQuery(request.q)]),
    );
  const best = db
    .table(candidates.as('candidate'))
    .orderByRaw('rank DESC, id DESC')
    .offset(offset)
    .limit(request.page_size + 1);
  const found = await inFull(db)
    .join(best.as('best'), 'best.id', 'm.id')
    .orderByRaw('best.rank DESC, m.id DESC')
    .select<Match[]>('best.rank');
  return toPage(found, request, () => [offset + request.page_size, newest]);
}

async function newestRow(db: Db): Promise<number> {
  return (await rows<{ max: number | null }>(db, 'SELECT max(id) FROM channel_messages'))[0]?.max ?? 0;
}

/** For each text, a flag for each of its words: whether the query, stemmed as the index is, matches it. */
export async function matchedWords(db: Db, texts: readonly string[], query: string): Promise<boolean[][]> {
  const marked = await rows<{ words: string }>(
    db,
    `SELECT ts_headline('commons', words, to_tsquery('commons', ?), 'HighlightAll=true, StartSel=*, StopSel=""') AS words
     FROM unnest(?::text[]) WITH ORDINALITY AS given (words, position) ORDER BY position`,
    [searchQuery(query), texts.map(searchText)],
  );
  return marked.map(({ words }) => words.split(' ').map((word) => word.startsWith('*')));
}
