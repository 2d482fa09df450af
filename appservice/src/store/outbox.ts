import { type ChannelId, type InstanceId, type MessageId, SYSTEM } from '../domain/ids.ts';
import { laneTo, type NewEntry, type Notice, type Operation, type OutboxEntry } from '../domain/outbox.ts';
import type { MessageInFull } from '../domain/present.ts';
import type { ListFailures } from '../domain/schemas/administration.ts';
import { type Db, only, rows } from './database.ts';
import { bySerial, type Paged, readCountedPage } from './paging.ts';
import { seal } from './sealing.ts';
import { cached, columnsOf, prepared, preparedRow, write } from './statements.ts';

/** The column that holds an entry's operation is called `errand`. */
type Row = Omit<OutboxEntry, 'operation'> & { errand: Operation; fault: string | null };

const table = (db: Db) => db.table<Row>('outbox');

const toEntry = <Found extends Row>({ errand, ...rest }: Found) => ({ ...rest, operation: errand });

export async function insertEntry(
  db: Db,
  { operation, ...entry }: NewEntry & { awaited?: boolean },
): Promise<void> {
  const row = { ...entry, errand: operation };
  const { columns, places, values } = columnsOf(operation.op === 'aside' ? seal(db, 'outbox', row) : row);
  await write(
    db,
    `INSERT INTO outbox (${columns}) VALUES (${places}) ON CONFLICT (txn_id) DO NOTHING`,
    values,
  );
}

export const busyLanes = (db: Db): Promise<string[]> => table(db).distinct().pluck('lane');

export const lengthOfLane = async (db: Db, lane: string): Promise<number> =>
  only(await rows<{ count: number }>(db, 'SELECT count(*) FROM outbox WHERE lane = ?', [lane])).count;

/** What a restore puts at the front of a lane has a negative id. */
const BEFORE_ALL = Number.MIN_SAFE_INTEGER;

/** It stands alone if it is a message that answers none, and so needs no event id from the ledger. */
export async function headOfLane(db: Db, lane: string, after = BEFORE_ALL) {
  const head = await preparedRow<Row & { stands_alone: boolean }>(
    db,
    `SELECT *, errand ->> 'op' = 'message' AND EXISTS (SELECT FROM channel_messages
         WHERE message_id = errand ->> 'messageId' AND parent_message_id IS NULL) AS stands_alone
     FROM (SELECT * FROM outbox WHERE lane = $1 AND id > $2 ORDER BY id LIMIT 1) head`,
    [lane, after],
  );
  return head && toEntry(head);
}

export async function findEntry(
  db: Db,
  which: { id: number } | { txn_id: string },
): Promise<OutboxEntry | null> {
  const { columns, values } = columnsOf(which);
  const row = await preparedRow<Row>(db, `SELECT * FROM outbox WHERE ${columns} = $1`, values);
  return row && toEntry(row);
}

/** False if it was no longer there: confirmed by its echo, or cancelled. */
export async function removeEntry(db: Db, id: number): Promise<boolean> {
  return (await preparedRow(db, 'DELETE FROM outbox WHERE id = $1 RETURNING id', [id])) !== null;
}

/** Whether the same operation waits further down its lane. */
export async function isRepeatedLater(db: Db, { id, lane, operation }: OutboxEntry): Promise<boolean> {
  const later = table(db).where({ lane }).where('id', '>', id);
  return (await later.whereRaw('errand = ?::jsonb', [JSON.stringify(operation)]).first('id')) !== undefined;
}

/** Whether an operation with these fields waits in a lane. */
export async function isQueued(db: Db, lane: string, fields: Partial<Operation>): Promise<boolean> {
  const matching = table(db)
    .where({ lane })
    .whereRaw('errand @> ?::jsonb', [JSON.stringify(fields)]);
  return (await matching.first('id')) !== undefined;
}

/** Whether the last edit of a streamed message waits in its channel's lane. */
export const awaitsLastEdit = (db: Db, lane: ChannelId, messageId: MessageId): Promise<boolean> =>
  isQueued(db, lane, { op: 'stream', messageId, last: true });

export async function countAttempt(db: Db, id: number, fault: string): Promise<void> {
  await table(db).where({ id }).update({ fault }).increment('attempts');
}

/** Marks all of a lane's entries as awaited, unless there are more than `most`. Returns whether it did. */
export async function hurryLane(db: Db, lane: string, most: number): Promise<boolean> {
  const found = await prepared<{ is_short: boolean }>(
    db,
    `WITH front AS (SELECT id FROM outbox WHERE lane = $1 ORDER BY id LIMIT $2::bigint + 1),
     lane AS (SELECT count(*) <= $2::bigint AS is_short FROM front),
     marked AS (UPDATE outbox SET awaited = true
       WHERE id = ANY (ARRAY(SELECT id FROM front)) AND NOT awaited AND (SELECT is_short FROM lane))
     SELECT is_short FROM lane`,
    [lane, most],
  );
  return only(found).is_short;
}

/** Marks a channel's lane as awaited, as far as the entry that sets this piece of state. */
export async function hurryThrough(db: Db, channelId: ChannelId, key: string): Promise<void> {
  const last = table(db).where({ channel_id: channelId, state_key: key }).max('id');
  await table(db).where({ lane: channelId }).where('id', '<=', last).update({ awaited: true });
}

export const markNoticed = (db: Db, txnId: string, notice: Notice): Promise<void> =>
  write(db, 'UPDATE outbox SET notice = $2 WHERE txn_id = $1', [txnId, notice]);

/** The notices that have gone ahead of the entries that are still in a lane. */
export const noticesIn = async (db: Db, lane: string): Promise<Notice[]> =>
  (
    await prepared<{ notice: Notice }>(
      db,
      'SELECT notice FROM outbox WHERE lane = $1 AND notice IS NOT NULL',
      [lane],
    )
  ).map(({ notice }) => notice);

/** Whether something waits that changes who can read a channel's room. No text may overtake that. */
export async function readersAreChanging(db: Db, channelId: ChannelId): Promise<boolean> {
  const changes = await rows(
    db,
    `SELECT FROM outbox WHERE channel_id = ? AND state_key IS NOT NULL
       AND (state_key IN ('visibility', 'history', 'encryption') OR errand ->> 'op' = 'enter_room'
         OR (state_key LIKE 'member:@%' AND errand ->> 'membership' IN ('leave', 'ban'))) LIMIT 1`,
    [channelId],
  );
  return changes.length > 0;
}

export const pendingFor = async (db: Db, channelId: ChannelId, key: string): Promise<OutboxEntry[]> =>
  (await table(db).where({ channel_id: channelId, state_key: key }).orderBy('id')).map(toEntry);

export async function cancelPending(db: Db, channelId: ChannelId, key: string): Promise<void> {
  await table(db).where({ channel_id: channelId, state_key: key }).delete();
}

/** Takes a channel's entries out, in order, so that they can be queued again behind others. */
export async function takeEntries(db: Db, channelId: ChannelId): Promise<OutboxEntry[]> {
  return (await table(db).where('channel_id', channelId).delete().returning('*'))
    .map(toEntry)
    .sort((a, b) => a.id - b.id);
}

export interface Depth {
  lane: string;
  payer_id: InstanceId;
  count: number;
}

export const depths = (db: Db): Promise<Depth[]> =>
  prepared(db, 'SELECT lane, payer_id, count(*) FROM outbox GROUP BY lane, payer_id');

/** The lowest and the highest id, which bound the number of entries without counting them. */
export const span = (db: Db): Promise<{ first: number; last: number }> =>
  cached(db, 'span', async () =>
    only(
      await prepared(db, 'SELECT coalesce(min(id), 0) AS first, coalesce(max(id), 0) AS last FROM outbox'),
    ),
  );

export const backlog = async (db: Db): Promise<{ pending: number; oldest: Date | null }> =>
  only(await rows(db, 'SELECT count(*) AS pending, min(created_at) AS oldest FROM outbox'));

/** The entries that are older than this, apart from those that wait for another server. */
export async function countWaitingSince(db: Db, seconds: number): Promise<number> {
  const sql =
    "SELECT count(*) FROM outbox WHERE lane = channel_id AND created_at < now() - ? * interval '1 second'";
  return only(await rows<{ count: number }>(db, sql, [seconds])).count;
}

export interface RelayTrouble {
  /** The time of the oldest entry that goes first because a person waits. */
  awaited_since: Date | null;
  /** How many entries a healthy homeserver has not taken so far. Those that wait for another server are left out. */
  retrying: number;
  /** What went wrong with the one of those that was tried most often. */
  fault: string | null;
}

export const relayTrouble = async (db: Db): Promise<RelayTrouble> =>
  only(
    await rows(
      db,
      `SELECT min(created_at) FILTER (WHERE awaited) AS awaited_since, count(fault) AS retrying,
         (array_agg(fault ORDER BY attempts DESC) FILTER (WHERE fault IS NOT NULL))[1] AS fault
       FROM outbox WHERE NOT starts_with(lane, ?)`,
      [laneTo('')],
    ),
  );

/** Whether anything is left of what an empty database was seeded with, which shares the bot's time. */
export async function seedIsPending(db: Db): Promise<boolean> {
  const seededAt = db.table('instance_presence').where('instance_id', SYSTEM).select('created_at');
  return (await table(db).where('created_at', '<=', seededAt).first('id')) !== undefined;
}

export const countOperations = async (db: Db, op: Operation['op']): Promise<number> =>
  only(await rows<{ count: number }>(db, "SELECT count(*) FROM outbox WHERE errand ->> 'op' = ?", [op]))
    .count;

export const entriesOf = async (db: Db, channel_id: ChannelId): Promise<OutboxEntry[]> =>
  (await table(db).where({ channel_id })).map(toEntry);

const COLUMNS = ['id', 'message_id', 'channel_id', 'sender_id', 'failure', 'created_at'] as const;

type Failure = Pick<MessageInFull, (typeof COLUMNS)[number]>;

/** The messages that Matrix refused, oldest first, without their text. */
export function failedMessages(
  db: Db,
  { channel_id, sender_id, ...page }: ListFailures,
): Promise<Paged<Failure>> {
  const query = db
    .table('channel_messages')
    .where({ delivery: 'failed', deleted_at: null })
    .where({ ...(channel_id && { channel_id }), ...(sender_id && { sender_id }) })
    .select(COLUMNS);
  return readCountedPage<Failure>(query, page, bySerial('channel_messages', 'asc'));
}

/** The invitations to a channel that wait for another server, and have not been taken back. */
export const queuedInvitations = (
  db: Db,
  channelId: ChannelId,
): Promise<{ instance_id: InstanceId; created_at: Date }[]> =>
  rows(
    db,
    `SELECT m.instance_id, o.created_at FROM channel_members m
     JOIN outbox o ON o.channel_id = m.channel_id AND o.state_key = 'member:' || m.instance_id
     WHERE m.channel_id = ? AND m.membership = 'invite' AND o.lane <> o.channel_id AND o.errand ->> 'membership' = 'invite'`,
    [channelId],
  );
