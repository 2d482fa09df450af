import { type ChannelId, type InstanceId, type MessageId, SYSTEM } from '../domain/ids.ts';
import type { Operation, OutboxEntry } from '../domain/outbox.ts';
import type { MessageInFull } from '../domain/present.ts';
import type { ListFailures } from '../domain/schemas/administration.ts';
import { type Db, only, rows } from './database.ts';
import { bySerial, type Paged, readCountedPage } from './paging.ts';
import { seal } from './sealing.ts';
import { cached, columnsOf, prepared, preparedRow, write } from './statements.ts';

/** The column that holds an entry's operation is called `errand`. */
type Row = Omit<OutboxEntry, 'operation'> & { errand: Operation };

const table = (db: Db) => db.table<Row>('outbox');

const toEntry = <Found extends Row>({ errand, ...rest }: Found) => ({ ...rest, operation: errand });

export async function insertEntry(
  db: Db,
  { operation, ...entry }: Omit<OutboxEntry, 'id' | 'attempts' | 'created_at'>,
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

/** Whether the last edit of a streamed message waits in its channel's lane. */
export async function awaitsLastEdit(db: Db, lane: ChannelId, messageId: MessageId): Promise<boolean> {
  const operation = JSON.stringify({ op: 'stream', messageId, last: true });
  return (
    (await table(db).where({ lane }).whereRaw('errand @> ?::jsonb', [operation]).first('id')) !== undefined
  );
}

export async function countAttempt(db: Db, id: number): Promise<void> {
  await table(db).where({ id }).increment('attempts');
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
