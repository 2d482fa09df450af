// Erasures, and finding what an erasure, an export or a retention is about.
import type { ChannelId, InstanceId, RoomId } from '../../domain/ids.ts';
import type { Channel, Message } from '../../domain/model.ts';
import { REACTION_TYPES } from '../../domain/reactions.ts';
import { type Db, rows } from '../../store/database.ts';
import { MESSAGE_COLUMNS } from '../../store/messages.ts';
import type { ReactionKey } from '../../store/reactions.ts';
import { IS_DIRECT } from '../../store/messages.ts';
import { ABOUT_ANYONE, type Erasure } from './schemas.ts';
import type { Section } from './sections.ts';

type Stored = Message & { id: number };

const table = (db: Db) => db.table<Erasure>('erasures');

/** Replaces an earlier one. */
export async function startErasure(db: Db, erasure: Erasure): Promise<void> {
  await table(db).insert(erasure).onConflict('instance_id').merge();
}

export async function getErasure(db: Db, instance_id: InstanceId): Promise<Erasure | null> {
  return (await table(db).where({ instance_id }).first()) ?? null;
}

/** Whether an erasure is taking their data out of the mirror just now. */
export async function isBeingErased(db: Db, id: InstanceId): Promise<boolean> {
  return (await getErasure(db, id))?.progress.rooms === null;
}

export const unfinishedErasures = (db: Db): Promise<Erasure[]> =>
  table(db).whereNull('finished_at').orderBy('requested_at');

/** Does nothing if a newer erasure of the same instance has replaced this one. */
export async function saveErasure(db: Db, erasure: Erasure): Promise<void> {
  const { instance_id, requested_at } = erasure;
  await table(db).where({ instance_id, requested_at }).update(erasure);
}

/** A sender's messages up to a time, oldest first, a batch at a time. */
export async function* messagesBy(db: Db, sender: InstanceId, until: Date): AsyncGenerator<Message[]> {
  for (let after: [Date, number] = [new Date(-1), 0]; ;) {
    const found: Stored[] = await db
      .table('channel_messages as m')
      .where({ sender_id: sender, deleted_at: null })
      .where('created_at', '<=', until)
      .whereRaw('(created_at, id) > (?, ?)', after)
      .orderBy(['created_at', 'id'])
      .limit(200)
      .select<Stored[]>('m.id', ...MESSAGE_COLUMNS);
    const last = found.at(-1);
    if (!last) return;
    after = [last.created_at, last.id];
    yield found;
  }
}

export const reactionsBy = (
  db: Db,
  id: InstanceId,
  until: Date,
): Promise<(ReactionKey & { channel_id: ChannelId })[]> =>
  rows(
    db,
    `SELECT message_id, instance_id, reaction_type, channel_id
     FROM message_reactions r JOIN channel_messages USING (message_id) WHERE instance_id = ? AND r.created_at <= ?`,
    [id, until],
  );

/** The channels in which an instance has ever had a membership or a role. */
export const channelsOf = (db: Db, id: InstanceId): Promise<Channel[]> =>
  rows(
    db,
    'SELECT c.* FROM channels c JOIN channel_members USING (channel_id) WHERE instance_id = ? ORDER BY c.id',
    [id],
  );

export const namesOfOthersIn = (db: Db, room_id: RoomId, id: InstanceId): Promise<string[]> =>
  db
    .table('channel_members')
    .join('channels', 'channels.channel_id', 'channel_members.channel_id')
    .join('instance_presence as i', 'i.instance_id', 'channel_members.instance_id')
    .where('channels.room_id', room_id)
    .whereNot('i.instance_id', id)
    .pluck<string[]>('i.instance_name');

/** The rooms that may hold something of theirs. Those that are nobody's channel any more come last. */
export async function roomsTouchedBy(db: Db, id: InstanceId): Promise<RoomId[]> {
  const found = await rows<{ room_id: RoomId }>(
    db,
    `SELECT room_id FROM (
       SELECT room_id, id AS place FROM channels WHERE room_id IS NOT NULL
         AND (channel_id = ANY (?) OR channel_id IN (SELECT channel_id FROM channel_members WHERE instance_id = ?))
       UNION ALL SELECT value, null FROM settings WHERE name = 'space_id'
       UNION ALL SELECT DISTINCT room_id, null::int FROM matrix_events WHERE sender_id = ? AND kind <> 'other') touched
     GROUP BY room_id ORDER BY min(place), room_id`,
    [ABOUT_ANYONE, id, id],
  );
  return found.map((row) => row.room_id);
}

/** Deletes the rows whose removal makes no frame, and which therefore need no ledger job. */
export async function deleteTraces(db: Db, { instance_id: id, requested_at: until }: Erasure): Promise<void> {
  await rows(db, 'DELETE FROM consciousness_states WHERE instance_id = ? AND recorded_at <= ?', [id, until]);
  await rows(
    db,
    `DELETE FROM parked_facts p USING matrix_events e
     WHERE (e.room_id, e.event_id) = (p.room_id, p.event_id) AND e.sender_id = ? AND p.created_at <= ?`,
    [id, until],
  );
  await rows(
    db,
    'DELETE FROM message_revisions WHERE sender_id = ? AND message_id IS NULL AND written_at <= ?',
    [id, until],
  );
  await rows(db, 'UPDATE pauses SET reason = null WHERE paused_by = ? AND created_at <= ?', [id, until]);
  await rows(db, `UPDATE feed SET news = news || '{"reason": null}' WHERE news ->> 'paused_by' = ?`, [id]);
}

/** A reaction can be any text, and the feed and the record of events keep it after it was taken back. */
export async function blankPastReactions(db: Db, id: InstanceId): Promise<void> {
  const isPast = (message: string, type: string) =>
    `${type} <> ALL (?) AND NOT EXISTS (SELECT FROM message_reactions r
       WHERE (r.message_id, r.instance_id, r.reaction_type) = (${message}, ?, ${type}))`;
  const bindings = [id, REACTION_TYPES, id];
  await rows(
    db,
    `UPDATE matrix_events e SET reaction_type = null
     WHERE sender_id = ? AND ${isPast('e.message_id', 'e.reaction_type')}`,
    bindings,
  );
  await rows(
    db,
    `UPDATE feed SET news = news || '{"reaction_type": ""}'
     WHERE news ->> 'instance_id' = ? AND ${isPast("news ->> 'message_id'", "news ->> 'reaction_type'")}`,
    bindings,
  );
}

export type Expiring = Pick<Channel, 'channel_id'> & { retention_hours: number };

/** A change that Matrix has yet to accept deletes nothing. */
export const expiringChannels = (db: Db): Promise<Expiring[]> =>
  rows(
    db,
    `SELECT channel_id, retention_hours FROM channels c WHERE retention_hours IS NOT NULL
       AND NOT EXISTS (SELECT FROM outbox WHERE channel_id = c.channel_id AND state_key = 'retention')`,
  );

type Place = Pick<Message, 'created_at'> & { id: number };

export const messagesBetween = (
  db: Db,
  channelId: ChannelId,
  { after, before, limit }: { after: Place | undefined; before: Date; limit: number },
): Promise<(Place & Pick<Message, 'message_id'>)[]> =>
  rows(
    db,
    `SELECT id, created_at, message_id FROM channel_messages
     WHERE channel_id = ? AND (created_at, id) > (?, ?) AND created_at < ? AND deleted_at IS NULL
     ORDER BY created_at, id LIMIT ?`,
    [channelId, after?.created_at ?? new Date(-1), after?.id ?? 0, before, limit],
  );

/** Removes up to `limit` rows of deleted messages, and returns how many. */
export async function pruneTombstones(
  db: Db,
  channelId: ChannelId,
  { sentBefore, deletedBefore, limit }: { sentBefore: Date; deletedBefore: Date; limit: number },
): Promise<number> {
  const oldest = db
    .table('channel_messages')
    .where('channel_id', channelId)
    .where('created_at', '<', sentBefore)
    .where('deleted_at', '<', deletedBefore)
    .limit(limit);
  return db.table('channel_messages').whereIn('id', oldest.select('id')).delete();
}

/** Those that were sent in a direct conversation, even if it has since become a team. */
export const directMessagesBefore = (
  db: Db,
  before: Date,
  limit: number,
): Promise<Pick<Message, 'message_id' | 'channel_id'>[]> =>
  rows(
    db,
    `SELECT message_id, channel_id FROM channel_messages WHERE ${IS_DIRECT} AND deleted_at IS NULL AND created_at < ? LIMIT ?`,
    [before, limit],
  );

/** In the order in which they were stored, a batch at a time. No batch is empty. */
export async function* readSection(
  db: Db,
  instanceId: InstanceId,
  section: Section,
): AsyncGenerator<object[]> {
  const { table, whose, record, computed = {}, read = {} } = section;
  const stored = Object.keys(record.shape).filter((name) => !(name in read));
  const columns = [...stored, ...(table in db.shared.sealings ? ['sealed'] : [])].map((name) =>
    computed[name] === undefined ? name : db.raw(`${computed[name]} AS ${name}`),
  );
  for (let after = 0; ;) {
    const found = await db
      .table(table)
      .whereRaw(whose, [instanceId])
      .where('id', '>', after)
      .orderBy('id')
      .limit(200)
      .select<{ id: number }[]>('id', ...columns);
    const last = found.at(-1);
    if (!last) return;
    after = last.id;
    const records = [];
    for (const { id, ...fields } of found) {
      for (const [name, field] of Object.entries(read))
        Object.assign(fields, { [name]: await field(db, id) });
      records.push(fields);
    }
    yield records;
  }
}
