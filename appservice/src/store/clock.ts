// Times that were stored while the clock was ahead.
import { type Db, only, rows } from './database.ts';

/** The database's own time, and that of the message that was stored last. */
export const databaseTimes = async (db: Db): Promise<{ now: Date; newest: Date | null }> =>
  only(
    await rows(
      db,
      'SELECT now(), (SELECT created_at FROM channel_messages ORDER BY id DESC LIMIT 1) AS newest',
    ),
  );

/** The messages `m` that are dated after `:now`. It goes channel by channel, because that is how they are indexed. */
const AHEAD = `channels c, LATERAL (
  SELECT id, created_at FROM channel_messages WHERE channel_id = c.channel_id AND created_at > :now OFFSET 0) m`;

export interface Ahead {
  earliest: Date;
  latest: Date;
  /** The time of the message that was stored just before the first of them, or else of the Commons' first start. */
  before: Date;
}

/** The span of the messages that are dated in the future, or null if there are none. */
export async function messagesAhead(db: Db, now: Date): Promise<Ahead | null> {
  const [found] = await rows<Ahead>(
    db,
    `SELECT earliest, latest, coalesce(
       (SELECT created_at FROM channel_messages WHERE id < first ORDER BY id DESC LIMIT 1),
       (SELECT min(created_at) FROM instance_presence)) AS before
     FROM (SELECT min(m.created_at) AS earliest, max(m.created_at) AS latest, min(m.id) AS first FROM ${AHEAD}) span
     WHERE first IS NOT NULL`,
    { now },
  );
  return found ?? null;
}

/** The other times that are compared with a message's. */
const RELATED_TIMES = [
  ['channels', 'created_at'],
  ['channels', 'history_since'],
  ['channel_members', 'joined_at'],
  ['channel_members', 'member_since'],
  ['inbox_items', 'created_at'],
] as const;

/** Moves all that is dated after `now` back by the same amount, so that `latest` becomes `now`. */
export async function moveBack(db: Db, now: Date, latest: Date): Promise<void> {
  const moved = (column: string) =>
    `${column} = CASE WHEN ${column} > :now
       THEN least(:now, ${column} - (:latest::timestamptz - :now::timestamptz)) ELSE ${column} END`;
  await rows(
    db,
    `UPDATE channel_messages SET ${moved('created_at')}, ${moved('edited_at')} WHERE id IN (SELECT m.id FROM ${AHEAD})`,
    { now, latest },
  );
  for (const [table, column] of RELATED_TIMES)
    await rows(db, `UPDATE ${table} SET ${moved(column)} WHERE ${column} > :now`, { now, latest });
}
