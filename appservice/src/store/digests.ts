// What waits for a digest. A digest that has been sent is a row of `matrix_events`, which lists its messages.
import type { ChannelId, InstanceId, MessageId } from '../domain/ids.ts';
import type { Message } from '../domain/model.ts';
import { type Db, only, rows } from './database.ts';
import { MESSAGE_COLUMNS } from './messages.ts';
import type { ReactionKey } from './reactions.ts';
import { prepared, write } from './statements.ts';

/** `seq` gives its place in the queue. A message that waits already keeps its place. */
export const queueForDigest = (
  db: Db,
  { message_id, channel_id }: Pick<Message, 'message_id' | 'channel_id'>,
  seq: number,
): Promise<void> =>
  write(db, 'INSERT INTO digest_queue VALUES ($1, $2, $3) ON CONFLICT DO NOTHING', [
    message_id,
    channel_id,
    seq,
  ]);

export const channelsAwaitingDigest = (db: Db): Promise<ChannelId[]> =>
  db.table('digest_queue').distinct().pluck('channel_id');

/** Takes the oldest out of a channel's queue. `ids` leaves out what has since been deleted, or has got its own event. */
export async function takeQueued(
  db: Db,
  channelId: ChannelId,
  limit: number,
): Promise<{ taken: number; ids: MessageId[] }> {
  const taken = await prepared<{ message_id: MessageId; is_due: boolean | null }>(
    db,
    `WITH taken AS (
       DELETE FROM digest_queue WHERE message_id = ANY (ARRAY(
         SELECT message_id FROM digest_queue WHERE channel_id = $1 ORDER BY seq LIMIT $2))
       RETURNING message_id, seq)
     SELECT message_id, (SELECT deleted_at IS NULL AND delivery = 'digested' FROM channel_messages m
       WHERE m.message_id = taken.message_id) AS is_due
     FROM taken ORDER BY seq`,
    [channelId, limit],
  );
  return { taken: taken.length, ids: taken.flatMap((row) => (row.is_due ? [row.message_id] : [])) };
}

export const digestsInOutbox = async (db: Db, lane: ChannelId): Promise<number> =>
  only(
    await rows<{ count: number }>(
      db,
      "SELECT count(*) FROM outbox WHERE lane = ? AND errand ->> 'op' = 'digest'",
      [lane],
    ),
  ).count;

export type Covered = Pick<Message, 'message_id' | 'sender_id' | 'readers'>;

/** Those of the messages that have not been deleted, in the order given. */
export const liveAmong = (db: Db, ids: readonly MessageId[]): Promise<Covered[]> =>
  prepared(
    db,
    `SELECT message_id, sender_id, readers FROM unnest($1::text[]) WITH ORDINALITY AS given (message_id, place)
     JOIN channel_messages USING (message_id) WHERE deleted_at IS NULL ORDER BY place`,
    [ids],
  );

/** Where a digested message stands. It is `none` if its digest was removed or refused, or if it was imported. */
export async function digestStateOf(
  db: Db,
  { message_id, channel_id }: Pick<Message, 'message_id' | 'channel_id'>,
): Promise<'sent' | 'waiting' | 'none'> {
  const found = await rows<{ state: 'sent' | 'waiting' | 'none' }>(
    db,
    `SELECT CASE
       WHEN EXISTS (SELECT FROM digest_queue WHERE message_id = ?)
         OR EXISTS (SELECT FROM outbox WHERE lane = ? AND errand -> 'messageIds' @> to_jsonb(?::text)) THEN 'waiting'
       WHEN EXISTS (SELECT FROM matrix_events WHERE quotes @> ARRAY[?::text] AND kind = 'digest' AND NOT redacted)
         THEN 'sent'
       ELSE 'none' END AS state`,
    [message_id, channel_id, message_id, message_id],
  );
  return only(found).state;
}

export const countDigested = async (db: Db): Promise<number> =>
  only(
    await rows<{ count: number }>(
      db,
      "SELECT count(*) FROM channel_messages WHERE delivery = 'digested' AND deleted_at IS NULL",
    ),
  ).count;

export const reactionsTo = (db: Db, message_id: MessageId): Promise<ReactionKey[]> =>
  db.table<ReactionKey>('message_reactions').where({ message_id }).orderBy('id');

const switches = (db: Db) => db.table<{ channel_id: ChannelId; after_entry: number }>('digest_switches');

export const switchingChannels = (db: Db): Promise<ChannelId[]> => switches(db).pluck('channel_id');

/** With null, the channel has no backlog left to digest. */
export async function saveSwitch(db: Db, channel_id: ChannelId, after_entry: number | null): Promise<void> {
  await (after_entry === null
    ? switches(db).where({ channel_id }).delete()
    : switches(db).insert({ channel_id, after_entry }).onConflict('channel_id').merge());
}

export type Backlogged = Message & { entry_id: number; answered: InstanceId | null };

/** The next messages that wait in the lane of a channel that has switched, other than in its first `inFlight` entries. */
export const backlogOf = (db: Db, lane: ChannelId, inFlight: number, limit: number): Promise<Backlogged[]> =>
  rows(
    db,
    `SELECT ${MESSAGE_COLUMNS.join()}, o.id AS entry_id,
       (SELECT sender_id FROM channel_messages p WHERE p.message_id = m.parent_message_id) AS answered
     FROM (SELECT id, errand FROM outbox WHERE lane = ? AND errand ->> 'op' = 'message'
             AND id > (SELECT after_entry FROM digest_switches WHERE channel_id = ?)
             AND id >= (SELECT id FROM outbox WHERE lane = ? ORDER BY id OFFSET ? LIMIT 1)
           ORDER BY id LIMIT ?) o
     JOIN channel_messages m ON m.message_id = o.errand ->> 'messageId' ORDER BY o.id`,
    [lane, lane, lane, inFlight, limit],
  );

/** Moves messages from the outbox to the queue. Their edits and reactions leave the outbox too. */
export async function digestInstead(db: Db, lane: ChannelId, ids: MessageId[]): Promise<void> {
  await rows(
    db,
    `DELETE FROM outbox WHERE lane = ? AND errand ->> 'messageId' = ANY (?)
       AND errand ->> 'op' IN ('message', 'edit', 'stream', 'reaction')`,
    [lane, ids],
  );
  await rows(
    db,
    `WITH changed AS (
       UPDATE channel_messages SET delivery = 'digested' WHERE message_id = ANY (?)
       RETURNING message_id, channel_id, seq, stream)
     INSERT INTO digest_queue SELECT message_id, channel_id, seq FROM changed WHERE stream IS DISTINCT FROM 'open'
     ON CONFLICT DO NOTHING`,
    [ids],
  );
}

export interface LongLane {
  channel_id: ChannelId;
  /** The id of its oldest message's entry. */
  head: number;
  waiting: number;
}

/** The ordinary channels with so many messages waiting, whose moderators have not been told. Imports do not count. */
export const longLanes = (db: Db, atLeast: number): Promise<LongLane[]> =>
  rows(
    db,
    `SELECT c.channel_id, min(o.id) AS head, count(*) AS waiting FROM outbox o JOIN channels c ON c.channel_id = o.lane
     WHERE o.errand ->> 'op' = 'message' AND o.errand -> 'backdated' IS NULL AND o.sender_id <> 'system'
       AND c.matrix_mode = 'full' AND c.lag_notice_at IS NULL
     GROUP BY c.channel_id HAVING count(*) >= ?`,
    [atLeast],
  );
