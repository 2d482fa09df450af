import type { ChannelId, InstanceId } from '../../domain/ids.ts';
import type { Instance, Message } from '../../domain/model.ts';
import type { MessageInFull } from '../../domain/present.ts';
import { IS_OPEN } from '../../store/audience.ts';
import { readableChannels } from '../../store/channels.ts';
import { type Db, only, rows } from '../../store/database.ts';
import { isShownByHistory } from '../../store/history-rules.ts';
import { filtered, inFull, isSideOf } from '../../store/history.ts';
import { KEY_ID_BYTES } from '../../store/keyring.ts';
import { IS_DIRECT } from '../../store/messages.ts';
import type { SearchMessages } from './schemas.ts';

/** A message's row number. */
export type Row = MessageInFull['id'];

export interface SearchedChannel {
  channel_id: ChannelId;
  /** Whether it is a direct conversation now. */
  is_pair: boolean;
  /** Whether the reader may find what was said there while it was one. */
  is_side: boolean;
  /** Whether the reader may find only what its room has shown to those who are no members. */
  is_peeking: boolean;
}

/** Which messages one search may return. */
export interface Scope {
  reader: InstanceId;
  channels: SearchedChannel[];
  request: Omit<SearchMessages, 'q' | 'channel_id' | 'page' | 'page_size' | 'cursor'>;
  /** Later rows are left out, so that they do not shift the pages that follow the first. */
  newest: Row;
}

export const searchedChannels = (db: Db, reader: InstanceId, one?: ChannelId): Promise<SearchedChannel[]> =>
  readableChannels(db, reader)
    .where({ ...(one !== undefined && { 'c.channel_id': one }) })
    .select<SearchedChannel[]>(
      'c.channel_id',
      db.raw('c.dm_pair IS NOT NULL AS is_pair'),
      db.raw(`NOT ${IS_OPEN} AND me.membership IS DISTINCT FROM 'join' AS is_peeking`),
      db.raw(`coalesce(? = ANY (c.dm_pair), ${isSideOf('c.channel_id')}) AS is_side`, [reader, reader]),
    );

/** The index may lag behind a change of a room's history rules, so they are applied here too. */
export const messagesAt = (db: Db, reader: InstanceId, ids: Row[]): Promise<MessageInFull[]> =>
  inFull(db).whereIn('m.id', ids).where(isShownByHistory(db, reader)).select<MessageInFull[]>();

export const namesOfInstances = (
  db: Db,
): Promise<Pick<Instance, 'instance_id' | 'instance_name' | 'instance_type'>[]> =>
  rows(db, 'SELECT instance_id, instance_name, instance_type FROM instance_presence');

const TEXT = 'content, metadata, attachment, sealed';
const FINDABLE = "deleted_at IS NULL AND delivery <> 'failed'";
const INDEXED = `id, channel_id, sender_id, message_type, mentions, hidden_for, readers, world_readable, stream, ${TEXT},
  ${IS_DIRECT} AS direct, (extract(epoch FROM created_at) * 1000)::float8 AS time`;

type Text = Pick<MessageInFull, 'id' | 'content' | 'metadata' | 'attachment'>;

export type IndexedMessage = Text &
  Pick<
    Message,
    | 'channel_id'
    | 'sender_id'
    | 'message_type'
    | 'mentions'
    | 'hidden_for'
    | 'readers'
    | 'world_readable'
    | 'stream'
  > & {
    direct: boolean;
    time: number;
  };

const among = (ids: Row[]) => [`{${ids.join()}}`];

export const messagesAfter = (db: Db, id: Row, limit: number): Promise<IndexedMessage[]> =>
  rows(db, `SELECT ${INDEXED} FROM channel_messages WHERE id > ? AND ${FINDABLE} ORDER BY id LIMIT ?`, [
    id,
    limit,
  ]);

export const messagesAmong = (db: Db, ids: Row[]): Promise<IndexedMessage[]> =>
  rows(
    db,
    `SELECT ${INDEXED} FROM channel_messages WHERE id = ANY (?) AND ${FINDABLE} ORDER BY id`,
    among(ids),
  );

export const newestRow = async (db: Db): Promise<Row> =>
  only(await rows<{ id: Row }>(db, 'SELECT coalesce(max(id), 0) AS id FROM channel_messages')).id;

export const countMessagesIn = async (db: Db, channels: SearchedChannel[]): Promise<number> =>
  only(
    await rows<{ count: number }>(
      db,
      "SELECT coalesce(sum(count), 0)::int AS count FROM message_counts WHERE channel_id = ANY (?) AND not_for = ''",
      [channels.map((one) => one.channel_id)],
    ),
  ).count;

/** Ranking reads each match, so it is given no more than these. */
export const MATCHES_RANKED = 2_000;

/**
 * PostgreSQL's own search, which has no words of encrypted messages. `words` is for `to_tsquery`.
 * Without it, the filters alone choose.
 */
export function newestMatches(
  db: Db,
  { reader, channels, request, newest }: Scope,
  words: string | null | undefined,
  { offset, limit }: { offset: number; limit: number },
): Promise<{ id: Row; rank: number }[]> {
  const matches = filtered(db.table('channel_messages as m'), request)
    .whereRaw('channel_id = ANY (?)', [channels.map((one) => one.channel_id)])
    .whereRaw(`${FINDABLE} AND NOT ? = ANY (hidden_for) AND id <= ?`, [reader, newest])
    .whereRaw(
      words === undefined ? 'search IS NOT NULL' : "search @@ to_tsquery('commons', ?)",
      words === undefined ? [] : [words],
    )
    .where(isShownByHistory(db, reader))
    .orderBy('id', 'desc')
    .limit(MATCHES_RANKED)
    .select('id', 'search');
  return db
    .table(matches.as('matches'))
    .orderByRaw('rank DESC, id DESC')
    .offset(offset)
    .limit(limit)
    .select(
      'id',
      db.raw("coalesce(ts_rank(search, to_tsquery('commons', ?), 1), 0) AS rank", [words ?? null]),
    );
}

/** Which transactions have committed, in PostgreSQL's notation. */
export const currentSnapshot = async (db: Db): Promise<string> =>
  only(await rows<{ now: string }>(db, 'SELECT pg_current_snapshot()::text AS now')).now;

export interface Changes {
  snapshot: string;
  messages: Row[] | null;
  vectors: Row[] | null;
  /** The database has lost commits, as it can in a failover. */
  went_back: boolean;
}

/** Goes by snapshots, because transactions do not commit in the order of any number that they could take. */
export const changesSince = async (db: Db, snapshot: string): Promise<Changes> =>
  only(
    await rows<Changes>(
      db,
      `SELECT pg_current_snapshot()::text AS snapshot,
         pg_snapshot_xmax(pg_current_snapshot()) < pg_snapshot_xmax(?) AS went_back,
         json_agg(DISTINCT message ORDER BY message) FILTER (WHERE NOT vectors_only) AS messages,
         json_agg(DISTINCT message) AS vectors
       FROM search_changes
       WHERE xact >= pg_snapshot_xmin(?) AND xact < (SELECT pg_snapshot_xmax(pg_current_snapshot()))
         AND NOT pg_visible_in_snapshot(xact, ?)`,
      [snapshot, snapshot, snapshot],
    ),
  );

export const CHANGES_KEPT_MINUTES = 60;

export const pruneChanges = (db: Db): Promise<unknown> =>
  rows(
    db,
    `DELETE FROM search_changes WHERE changed_at < now() - interval '${CHANGES_KEPT_MINUTES} minutes'`,
  );

export interface StoredVectors {
  message: Row;
  /** In Base64. */
  vectors: string;
}

const VECTORS =
  "SELECT message, encode(vectors, 'base64') AS vectors, sealed FROM message_vectors WHERE model = ?";

export const vectorsAfter = (db: Db, model: string, id: Row, limit: number): Promise<StoredVectors[]> =>
  rows(db, `${VECTORS} AND message > ? ORDER BY message LIMIT ?`, [model, id, limit]);

export const vectorsAmong = (db: Db, model: string, ids: Row[]): Promise<StoredVectors[]> =>
  rows(db, `${VECTORS} AND message = ANY (?)`, [model, ...among(ids)]);

/** Tells whether a text has changed while it was being embedded. It is never stored. */
const VERSION = 'md5((m.content, m.metadata, m.attachment, m.sealed)::text)';

export interface Embeddable {
  id: Row;
  version: string;
  direct: boolean;
}

/**
 * Leaves out a direct message that is still to be encrypted with our key. So vectors are always under the key of
 * their message, and a key that no message needs is needed by no vector.
 */
export const textsToEmbed = (db: Db, ids: Row[]): Promise<(Text & Embeddable)[]> =>
  rows(
    db,
    `SELECT id, ${TEXT}, ${VERSION} AS version, search IS NULL AS direct FROM channel_messages m
     WHERE id = ANY (?) AND ${FINDABLE} AND stream IS DISTINCT FROM 'open'
       AND (search IS NOT NULL OR encode(substring(sealed FOR ${KEY_ID_BYTES}), 'hex') IS NOT DISTINCT FROM ?)
     ORDER BY id DESC`,
    [...among(ids), db.keyring.currentId],
  );

/**
 * Skips a message that has changed or is being changed. It holds its locks for one statement and does not wait for
 * the disk, so it cannot hold up the ledger. Vectors that a crash loses are made again.
 */
export async function saveVectors(
  db: Db,
  model: string,
  made: (Embeddable & { vectors: string })[],
): Promise<void> {
  const given = made.map(({ id, version, direct, vectors }) => {
    const sealed = direct ? db.keyring.seal({ vectors })?.toString('base64') : undefined;
    return { id, version, vectors: sealed === undefined ? vectors : '', sealed };
  });
  await rows(
    db,
    `WITH saved AS (
       INSERT INTO message_vectors (message, model, vectors, sealed)
       SELECT m.id, ?, decode(given.vectors, 'base64'), decode(given.sealed, 'base64')
       FROM json_to_recordset(?) AS given (id bigint, version text, vectors text, sealed text)
       JOIN channel_messages m ON m.id = given.id AND ${VERSION} = given.version
       WHERE set_config('synchronous_commit', 'off', true) = 'off'
       FOR SHARE OF m SKIP LOCKED
       ON CONFLICT (message) DO UPDATE SET model = excluded.model, vectors = excluded.vectors, sealed = excluded.sealed
       RETURNING message)
     INSERT INTO search_changes (message, vectors_only) SELECT message, true FROM saved`,
    [model, JSON.stringify(given)],
  );
}
