import type { Knex } from 'knex';
import { type ChannelId, type InstanceId, type RoomId, SYSTEM } from '../domain/ids.ts';
import type { Channel, Member } from '../domain/model.ts';
import type { ListChannels, Page } from '../domain/schemas/requests.ts';
import { audienceOf, isReadableByAllIn } from './audience.ts';
import { type Db, only, rows } from './database.ts';
import { listsAsReader } from './history-rules.ts';
import { bySerial, type Paged, readCountedPage } from './paging.ts';
import { cached, planned, preparedRow, updateCache, write } from './statements.ts';

export const table = (db: Db) => db.table<Channel>('channels');

export const getChannel = (db: Db, id: ChannelId): Promise<Channel | null> =>
  cached(db, `channel ${id}`, () => preparedRow(db, 'SELECT * FROM channels WHERE channel_id = $1', [id]));

export const channelOfRoom = (db: Db, roomId: RoomId): Promise<Channel | null> =>
  preparedRow(db, 'SELECT * FROM channels WHERE room_id = $1', [roomId]);

/** Like `channelOfRoom`, but cached for the batch, under the channel's id too. */
export async function channelInRoom(db: Db, roomId: RoomId): Promise<Channel | null> {
  const id = await cached(db, `room ${roomId}`, async () => {
    const found = await channelOfRoom(db, roomId);
    if (found) await cached(db, `channel ${found.channel_id}`, () => Promise.resolve(found));
    return found?.channel_id;
  });
  return id === undefined ? null : getChannel(db, id);
}

export const pairOf = (one: InstanceId, other: InstanceId): InstanceId[] => [one, other].sort();

export async function channelOfPair(db: Db, pair: InstanceId[]): Promise<Channel | null> {
  return (await rows<Channel>(db, 'SELECT * FROM channels WHERE dm_pair = ?::text[]', [pair]))[0] ?? null;
}

export const channelsWithRooms = (db: Db): Promise<ChannelId[]> =>
  table(db).whereNotNull('room_id').orderBy('id').pluck('channel_id');

export const channelsInRoomsOfBot = (db: Db): Promise<ChannelId[]> =>
  table(db)
    .whereNotNull('room_id')
    .where({ room_is_ours: true, steward_id: SYSTEM })
    .orderBy('id')
    .pluck('channel_id');

export const channelsReportingTo = (db: Db, reports_to: ChannelId): Promise<ChannelId[]> =>
  table(db).where({ reports_to, archived_at: null }).orderBy('id').pluck('channel_id');

export async function insertChannel(db: Db, channel: Partial<Channel>): Promise<Channel> {
  return only(await table(db).insert(channel).returning('*'));
}

export async function updateChannel(db: Db, id: ChannelId, change: Partial<Channel>): Promise<void> {
  await table(db).where('channel_id', id).update(change);
}

export async function saveLoopState(db: Db, id: ChannelId, loop_state: Channel['loop_state']): Promise<void> {
  updateCache<Channel | null>(db, `channel ${id}`, (channel) => channel && { ...channel, loop_state });
  await write(db, 'UPDATE channels SET loop_state = $2 WHERE channel_id = $1', [id, loop_state]);
}

/** Only if the channel has not moved or been linked since it was read. */
export async function advanceCatchUp(db: Db, read: Channel, position: number): Promise<void> {
  const { room_id, linked_at } = read;
  await table(db)
    .where({ room_id, linked_at })
    .where('catch_up_position', '<', position)
    .update('catch_up_position', position);
}

/** `kept` are queries for the ids of channels that must stay. */
export const channelsToPurge = (
  db: Db,
  archivedBefore: Date,
  kept: Knex.QueryBuilder[],
): Promise<ChannelId[]> =>
  kept
    .reduce<Knex.QueryBuilder>(
      (query, ids) =>
        query.whereRaw('NOT EXISTS (SELECT FROM ? kept WHERE kept.channel_id = channels.channel_id)', [ids]),
      table(db),
    )
    .where('is_persistent', false)
    .where('archive_confirmed_at', '<', archivedBefore)
    .pluck('channel_id');

/** Deletes some of a channel's oldest messages, and returns how many. Proposals stay, since they decide who sees a pattern. */
export function deleteOldestMessages(db: Db, channel_id: ChannelId, limit: number): Promise<number> {
  const oldest = db.table('channel_messages').where({ channel_id }).whereNot('message_type', 'pattern');
  return db
    .table('channel_messages')
    .whereRaw('id = ANY (ARRAY ?)', [oldest.orderBy(['created_at', 'id']).limit(limit).select('id')])
    .delete();
}

/** Its members, messages and reactions go with it. */
export async function deleteChannel(db: Db, id: ChannelId): Promise<void> {
  await table(db).where('channel_id', id).delete();
}

/**
 * Channels as `c`, with the reader's own row as `me`. This is `mayRead` in SQL. It also applies the handle's
 * audience, so a query that takes its channels from here obeys the audience rule without knowing of it.
 */
export function readableChannels(db: Db, reader: InstanceId): Knex.QueryBuilder {
  const readable = db
    .table('channels as c')
    .joinRaw('LEFT JOIN channel_members me ON me.channel_id = c.channel_id AND me.instance_id = ?', [reader])
    .whereRaw(
      "CASE WHEN c.is_public THEN me.membership IS DISTINCT FROM 'ban' ELSE me.membership = 'join' AND ? END",
      [reader !== SYSTEM],
    );
  const audience = audienceOf(db, reader);
  return audience === null ? readable : readable.where(isReadableByAllIn(db, audience));
}

/** Whether the handle's audience, if it has one, lets a reader reach a channel. */
export async function isWithinAudience(db: Db, reader: InstanceId, id: ChannelId): Promise<boolean> {
  if ((audienceOf(db, reader) ?? id) === id) return true;
  return (await readableChannels(db, reader).where('c.channel_id', id).first<unknown>('c.id')) !== undefined;
}

/** For a query over `readableChannels`: the messages `m` that its reader sees there. */
const SHOWN = `m.channel_id = c.channel_id AND m.deleted_at IS NULL AND m.delivery <> 'failed'
  AND NOT coalesce(me.instance_id = ANY (m.hidden_for), false) AND ${listsAsReader('me.instance_id')}`;

/** `message_counts` has a row for each block of so many `seq`. Its migration fixes the number. */
const BLOCK = 32_768;

/** Only the marker's own block is counted message by message. */
const UNREAD_COUNT = `CASE WHEN me.membership = 'join' THEN
  (SELECT count(*) FROM channel_messages m WHERE ${SHOWN} AND m.sender_id <> me.instance_id
     AND m.seq > me.last_read_seq AND m.seq < (me.last_read_seq / ${BLOCK} + 1) * ${BLOCK})
  + (SELECT coalesce(sum(CASE WHEN not_for = '' THEN count ELSE -count END), 0) FROM message_counts
     WHERE channel_id = c.channel_id AND not_for IN ('', me.instance_id) AND block > me.last_read_seq / ${BLOCK})
  ELSE 0 END AS unread_count`;

export interface ChannelAsSeen extends Channel {
  me: Pick<Member, 'role' | 'notification_preference'> | null;
  unread_count: number;
  last_message_at: Date | null;
}

const channelsAsSeen = (db: Db, reader: InstanceId): Knex.QueryBuilder =>
  readableChannels(db, reader).select(
    'c.*',
    db.raw(`CASE WHEN me.membership = 'join' THEN
      json_build_object('role', me.role, 'notification_preference', me.notification_preference) END AS me`),
    db.raw(UNREAD_COUNT),
    db.raw(`(SELECT max(m.created_at) FROM channel_messages m WHERE ${SHOWN}) AS last_message_at`),
  );

export async function channelAsSeen(
  db: Db,
  reader: InstanceId,
  id: ChannelId,
): Promise<ChannelAsSeen | null> {
  return (
    (await channelsAsSeen(db, reader).where('c.channel_id', id).first<ChannelAsSeen | undefined>()) ?? null
  );
}

export function listChannels(
  db: Db,
  reader: InstanceId,
  request: ListChannels,
): Promise<Paged<ChannelAsSeen>> {
  let query = channelsAsSeen(db, reader).whereRaw('(c.archived_at IS NOT NULL) = ?', [request.archived]);
  if (request.type) query = query.where('c.channel_type', request.type);
  if (request.member_of !== undefined) {
    query = query.whereRaw("(me.membership IS NOT DISTINCT FROM 'join') = ?", [request.member_of]);
  }
  return readCountedPage<ChannelAsSeen>(query, request, bySerial('c', 'asc'));
}

/** The open channels to which someone is invited, newest first. An audience is told of none. */
export function channelsInviting(db: Db, reader: InstanceId, page: Page): Promise<Paged<Channel>> {
  const invited = db.table('channel_members').where({ instance_id: reader, membership: 'invite' });
  const query = table(db).whereIn('channel_id', invited.select('channel_id')).whereNull('archived_at');
  if (audienceOf(db, reader) !== null) query.whereRaw('false');
  return readCountedPage<Channel>(query, page, bySerial('channels', 'desc'));
}

type UnreadCount = Pick<ChannelAsSeen, 'channel_id' | 'channel_type' | 'unread_count'>;

export const unreadCounts = (db: Db, reader: InstanceId): Promise<UnreadCount[]> =>
  planned(
    db,
    readableChannels(db, reader)
      .where('me.membership', 'join')
      .whereNull('c.archived_at')
      .select('c.channel_id', 'c.channel_type', db.raw(UNREAD_COUNT)),
  );

export interface Conversation {
  channel_id: ChannelId;
  instance_id: InstanceId;
  instance_name: string;
  last_message: string;
  last_message_at: Date;
  last_id: number;
  unread_count: number;
}

const conversations = (db: Db, reader: InstanceId): Knex.QueryBuilder =>
  readableChannels(db, reader)
    .joinRaw(
      'JOIN instance_presence other ON other.instance_id = ANY (c.dm_pair) AND other.instance_id <> ?',
      [reader],
    )
    .joinRaw(
      `JOIN LATERAL (SELECT m.id, m.content, m.sealed, m.created_at FROM channel_messages m WHERE ${SHOWN}
       ORDER BY m.created_at DESC, m.id DESC LIMIT 1) last ON true`,
    )
    .select(
      'c.channel_id',
      'other.instance_id',
      'other.instance_name',
      'last.content',
      'last.sealed',
      'last.created_at as last_message_at',
      'last.id as last_id',
      db.raw(UNREAD_COUNT),
    );

export async function listConversations(
  db: Db,
  reader: InstanceId,
  page: Page,
): Promise<Paged<Conversation>> {
  const { items, pagination } = await readCountedPage<
    Omit<Conversation, 'last_message'> & { content: string }
  >(conversations(db, reader), page, { ...bySerial('last', 'desc'), keyOf: (row) => [row.last_id] });
  return { items: items.map(({ content, ...rest }) => ({ ...rest, last_message: content })), pagination };
}

export const channelsInOurRooms = (db: Db): Promise<ChannelId[]> =>
  table(db).where('room_is_ours', true).whereNotNull('steward_id').orderBy('id').pluck('channel_id');

/** The blackboards of other Commons that an instance has joined. */
export const linkedBlackboards = (db: Db, id: InstanceId): Promise<ChannelId[]> =>
  table(db)
    .whereNotNull('linked_at')
    .where({ channel_type: 'global', peer_owned: true, archived_at: null })
    .whereIn(
      'channel_id',
      db.table('channel_members').where({ instance_id: id, membership: 'join' }).select('channel_id'),
    )
    .pluck('channel_id');
