// The audience rule in SQL. What is fetched for an answer comes only from the channel where the answer will stand, and
// from what all that channel's readers may read.
import type { Knex } from 'knex';
import { type ChannelId, type InstanceId, SYSTEM } from '../domain/ids.ts';
import type { Db } from './database.ts';

/** The channel `?`, and the one that it reports to. */
const SHOWN_IN = 'SELECT unnest(ARRAY[channel_id, reports_to]) FROM channels WHERE channel_id = ?';

/** Their members, as `here`. Those who are invited count, since they will see the history. */
const MEMBERS = `channel_members here
  WHERE here.channel_id IN (${SHOWN_IN}) AND here.membership IN ('join', 'invite') AND here.instance_id <> '${SYSTEM}'`;

const IS_PRIVATE = `coalesce((SELECT NOT bool_or(is_public) FROM channels WHERE channel_id IN (${SHOWN_IN})), false)`;

/** Whether an answer in the channel `?` stays encrypted wherever it is shown. */
const IS_ENCRYPTED = `coalesce((SELECT bool_and(encrypted) FROM channels WHERE channel_id IN (${SHOWN_IN})), false)`;

/** This is `isOpenToAll` in SQL, for the channel `c`. */
export const IS_OPEN = '(c.is_public AND (c.room_is_ours OR c.peer_owned))';

const IS_LOCAL = `(here.instance_id NOT LIKE '@%'
  OR substring(here.instance_id FROM ':(.*)') = (SELECT value FROM settings WHERE name = 'server_name'))`;

/**
 * A condition on the channel `c`: that everyone who reads `channelId` may read it too. Someone on another server can
 * be relied on to read only what they have joined. A direct conversation is never a source for another channel,
 * and an encrypted channel is one only for another that is encrypted.
 */
export const isReadableByAllIn = (db: Db, channelId: ChannelId): Knex.Raw =>
  db.raw(
    `(c.channel_id = ? OR (c.channel_type <> 'dm' AND (NOT c.encrypted OR ${IS_ENCRYPTED})
     AND (${IS_OPEN} OR ${IS_PRIVATE}) AND NOT EXISTS (
       SELECT FROM ${MEMBERS} AND NOT coalesce(
         (SELECT there.membership = 'join' OR (${IS_OPEN} AND there.membership <> 'ban' AND ${IS_LOCAL})
          FROM channel_members there WHERE there.channel_id = c.channel_id AND there.instance_id = here.instance_id),
         ${IS_OPEN} AND ${IS_LOCAL}))))`,
    [channelId, channelId, channelId, channelId],
  );

/** The channel to whose audience a reader is confined on this handle, if any. */
export const audienceOf = ({ audience }: Db, reader: InstanceId): ChannelId | null =>
  audience?.agent === reader ? audience.channelId : null;

/** A condition for what has outlived its channel: that if its `column` says it is encrypted, the reader's audience is too. */
export function staysEncrypted(db: Db, reader: InstanceId, column: string): Knex.Raw {
  const channelId = audienceOf(db, reader);
  return channelId === null ? db.raw('true') : db.raw(`(NOT ?? OR ${IS_ENCRYPTED})`, [column, channelId]);
}

/** A condition for what has no channel, but a column that lists its readers: that it lists this one and its audience. */
export function listsReader(db: Db, reader: InstanceId, column: string): Knex.Raw {
  const channelId = audienceOf(db, reader);
  if (channelId === null) return db.raw('? = ANY (??)', [reader, column]);
  return db.raw(
    `(? = ANY (??) AND ${IS_PRIVATE} AND NOT EXISTS (SELECT FROM ${MEMBERS} AND NOT here.instance_id = ANY (??)))`,
    [reader, column, channelId, channelId, column],
  );
}
