import type { FeedEntry, FeedHead } from '../domain/feed.ts';
import type { ChannelId, InstanceId } from '../domain/ids.ts';
import type { Preference } from '../domain/vocabulary.ts';
import { type Db, only, rows } from './database.ts';
import { STALL_MS } from './pool.ts';
import { prepared, write } from './statements.ts';

/** Takes the ledger's lock. It is held to the commit, so `seq` is commit order. */
export const lockFeed = async (db: Db): Promise<number> =>
  only(
    await prepared<FeedHead>(
      db,
      `SELECT seq, set_config('idle_in_transaction_session_timeout', '${STALL_MS}', true) FROM feed_head FOR UPDATE`,
    ),
  ).seq;

export async function appendFeed(db: Db, entries: readonly FeedEntry[]): Promise<void> {
  if (entries.length === 0) return;
  await write(
    db,
    `WITH appended AS (
       INSERT INTO feed (seq, channel_id, audience, instance_id, news)
       SELECT seq, channel_id, audience, instance_id, news FROM json_populate_recordset(null::feed, $1) RETURNING seq)
     UPDATE feed_head SET seq = (SELECT max(seq) FROM appended)`,
    [JSON.stringify(entries)],
  );
}

export const feedHead = async (db: Db): Promise<FeedHead> =>
  only(await prepared<FeedHead>(db, 'SELECT * FROM feed_head'));

export type Memberships = Map<ChannelId, Preference>;

/** One statement, so the memberships are exactly those at the head. */
export async function headWithMemberships(db: Db, reader: InstanceId): Promise<[FeedHead, Memberships]> {
  const head = only(
    await prepared<FeedHead & { joined: [ChannelId, Preference][] | null }>(
      db,
      `SELECT *, (SELECT json_agg(json_build_array(channel_id, notification_preference) ORDER BY id)
                  FROM channel_members WHERE instance_id = $1 AND membership = 'join') AS joined
       FROM feed_head`,
      [reader],
    ),
  );
  return [head, new Map(head.joined)];
}

export const entriesAfter = (db: Db, seq: number, limit: number): Promise<FeedEntry[]> =>
  prepared(db, 'SELECT * FROM feed WHERE seq > $1 ORDER BY seq LIMIT $2', [seq, limit]);

export const entriesFor = (
  db: Db,
  reader: { instanceId: InstanceId; channels: ChannelId[] },
  range: { after: number; through: number; limit: number },
): Promise<FeedEntry[]> =>
  db
    .table<FeedEntry>('feed')
    .where('seq', '>', range.after)
    .orderBy('seq')
    .limit(range.limit)
    .where('seq', '<=', range.through)
    .whereRaw(
      "(audience = 'everyone' OR instance_id = ? OR (audience = 'members' AND channel_id = ANY (?)))",
      [reader.instanceId, reader.channels],
    );

/** Removes up to `limit` of the oldest entries from before a time, and returns how many. */
export async function pruneFeed(db: Db, before: Date, limit: number): Promise<number> {
  const [pruned] = await rows<{ count: number }>(
    db,
    `WITH gone AS (
       DELETE FROM feed WHERE seq <=
         (SELECT max(seq) FROM (SELECT * FROM feed ORDER BY seq LIMIT ?) oldest WHERE created_at < ?)
       RETURNING seq)
     UPDATE feed_head SET pruned_through = (SELECT max(seq) FROM gone) WHERE EXISTS (SELECT FROM gone)
     RETURNING (SELECT count(*) FROM gone)`,
    [limit, before],
  );
  return pruned?.count ?? 0;
}
