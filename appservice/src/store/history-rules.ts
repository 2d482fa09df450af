// A room's history visibility in SQL. As in Matrix, each message keeps the rule under which it was said.
import type { Knex } from 'knex';
import type { ChannelId, InstanceId } from '../domain/ids.ts';
import type { HistoryVisibility, Membership } from '../domain/vocabulary.ts';
import { audienceOf } from './audience.ts';
import { type Db, only, rows } from './database.ts';

/** Null where those who come later may read too. */
const READERS: Record<HistoryVisibility, Membership[] | null> = {
  world_readable: null,
  shared: null,
  invited: ['join', 'invite'],
  joined: ['join'],
};

/** The members of the channel `?` who had one of the memberships `?` at a time. */
const presentAt = (time: string): string =>
  `ARRAY(SELECT instance_id::text FROM channel_members
     WHERE channel_id = ? AND membership = ANY (?) AND coalesce(member_since, joined_at) <= ${time})`;

/** The readers of what is said at a time, or with no time, now. Most rules need no list, and then no query is made. */
export async function readersUnder(
  db: Db,
  channelId: ChannelId,
  rule: HistoryVisibility,
  at: Date | null,
): Promise<InstanceId[] | null> {
  const memberships = READERS[rule];
  if (!memberships) return null;
  const sql = `SELECT ${presentAt('?')} AS readers`;
  return only(await rows<{ readers: InstanceId[] }>(db, sql, [channelId, memberships, at ?? 'infinity']))
    .readers;
}

/** For a rule that is learnt of late, as when a room's state is first read. */
export async function applyRuleSince(
  db: Db,
  channelId: ChannelId,
  rule: HistoryVisibility,
  since: Date,
): Promise<void> {
  const memberships = READERS[rule];
  await db
    .table('channel_messages as m')
    .where({ channel_id: channelId })
    .where('created_at', '>=', since)
    .update({
      world_readable: rule === 'world_readable',
      readers:
        memberships && db.raw(`${presentAt('m.created_at')} || m.sender_id::text`, [channelId, memberships]),
    });
}

/** For a member of its channel: that the message `m` is one that they may read. `reader` is SQL. */
export const listsAsReader = (reader: string): string => `coalesce(${reader} = ANY (m.readers), true)`;

/**
 * A condition on the message `m`, for a reader who may read its channel. What only some may read is never fetched for
 * an answer in another channel.
 */
export const isShownByHistory = (db: Db, reader: InstanceId): Knex.Raw =>
  db.raw(
    `CASE WHEN m.readers IS NOT NULL THEN ? = ANY (m.readers) AND coalesce(m.channel_id = ?, true)
     ELSE m.world_readable OR m.sender_id = ? OR NOT EXISTS (
       SELECT FROM channels ruled
       WHERE ruled.channel_id = m.channel_id AND ruled.is_public AND NOT ruled.room_is_ours AND NOT ruled.peer_owned
         AND NOT EXISTS (SELECT FROM channel_members
           WHERE channel_id = ruled.channel_id AND instance_id = ? AND membership = 'join')) END`,
    [reader, audienceOf(db, reader), reader, reader],
  );
