import type { Knex } from 'knex';
import { type ChannelId, type InstanceId, type MessageId, SYSTEM } from '../../domain/ids.ts';
import { audienceOf, IS_OPEN } from '../../store/audience.ts';
import { readableChannels } from '../../store/channels.ts';
import { type Db, only, rows } from '../../store/database.ts';
import { bySerial, type Paged, readCountedPage } from '../../store/paging.ts';
import { sealBy, type Sealing } from '../../store/sealing.ts';
import type { ListSchedules, Run, Schedule } from './schemas.ts';

/** The text is sealed in every channel, since none is searched and a channel may be encrypted later. */
export const sealing: Sealing = {
  where: 'true',
  identity: ['id'],
  columns: ['content'],
  blanks: () => ({ content: '' }),
};

const table = (db: Db) => db.table<Schedule>('schedules');
const runs = (db: Db) => db.table<Run>('schedule_runs');
const timezones = (db: Db) => db.table<{ instance_id: InstanceId; timezone: string }>('timezones');

type NewSchedule = Omit<
  Schedule,
  'id' | 'status' | 'last_run_at' | 'last_message_id' | 'problem' | 'ended_at'
>;

export async function insertSchedule(db: Db, schedule: NewSchedule): Promise<Schedule> {
  return only(
    await table(db)
      .insert(sealBy(db, sealing, schedule))
      .returning('*'),
  );
}

export async function updateSchedule(
  db: Db,
  { id }: Schedule,
  change: Partial<Omit<Schedule, 'content'>>,
): Promise<Schedule> {
  return only(await table(db).where({ id }).update(change).returning('*'));
}

export const findSchedules = (db: Db, which: Partial<Schedule>): Promise<Schedule[]> =>
  table(db).where(which).orderBy('id');

export async function deleteSchedulesIn(db: Db, channel_id: ChannelId): Promise<void> {
  await table(db).where({ channel_id }).delete();
}

export async function nextNumberIn(db: Db, channelId: ChannelId): Promise<number> {
  const sql = 'SELECT coalesce(max(number), 0) + 1 AS number FROM schedules WHERE channel_id = ?';
  return only(await rows<{ number: number }>(db, sql, [channelId])).number;
}

export async function countActive(db: Db, by: InstanceId): Promise<number> {
  const sql = "SELECT count(*) FROM schedules WHERE created_by = ? AND status = 'active'";
  return only(await rows<{ count: number }>(db, sql, [by])).count;
}

/** A channel's schedules are shown to its members, and to anyone if it is open to all. A maker always sees their own. */
function visible(db: Db, reader: InstanceId): Knex.QueryBuilder {
  const channels = readableChannels(db, reader)
    .whereRaw(`(me.membership = 'join' OR ${IS_OPEN})`)
    .select('c.channel_id');
  const isOwn = audienceOf(db, reader) === null ? 's.created_by = :reader' : 'false';
  return db
    .table('schedules as s')
    .whereRaw(`(s.channel_id IN :channels OR ${isOwn})`, { channels, reader })
    .select('s.*');
}

export async function visibleSchedule(db: Db, reader: InstanceId, id: string): Promise<Schedule | undefined> {
  return ((await visible(db, reader).where('s.schedule_id', id)) as Schedule[])[0];
}

export function listSchedules(
  db: Db,
  reader: InstanceId,
  { channel_id, ended, ...page }: ListSchedules,
): Promise<Paged<Schedule>> {
  const query = visible(db, reader)
    .where('s.status', ended ? '<>' : '=', 'active')
    .where({ ...(channel_id !== undefined && { 's.channel_id': channel_id }) });
  return readCountedPage<Schedule>(query, page, bySerial('s', 'desc'));
}

/**
 * A run waits until the one before it has reached Matrix, so that runs do not pile up while the homeserver is away.
 * In a channel whose room is deferred, that would be for ever.
 */
export const dueSchedules = (db: Db, now: Date, one?: Schedule): Promise<Schedule[]> =>
  table(db)
    .where('next_run_at', '<=', now)
    .where({ ...(one && { id: one.id }) })
    .whereRaw(
      `NOT EXISTS (SELECT FROM channel_messages m JOIN channels c USING (channel_id)
         WHERE m.message_id = schedules.last_message_id AND m.delivery = 'pending' AND m.deleted_at IS NULL
           AND NOT c.room_deferred)`,
    )
    .orderBy(['next_run_at', 'id']);

/** The repeating ones that were planned by a clock which has since been set back by more than an hour. */
export const plannedInFuture = (db: Db, now: Date, one?: Schedule): Promise<Schedule[]> =>
  table(db)
    .where({ status: 'active', ...(one && { id: one.id }) })
    .whereNotNull('cron')
    .where('planned_at', '>', new Date(now.getTime() + 3_600_000));

export async function insertRun(db: Db, run: Run): Promise<void> {
  await runs(db).insert(run);
}

/** The times after `now` for which a schedule has run already. There are some only if the clock has gone back. */
export const runsAhead = (db: Db, { schedule_id }: Schedule, now: Date): Promise<Date[]> =>
  runs(db).where({ schedule_id }).where('due_at', '>', now).pluck('due_at');

export async function countRunsOfDay(db: Db, by: InstanceId, now: Date): Promise<number> {
  const sql = 'SELECT count(*) FROM schedule_runs WHERE created_by = ? AND ran_at BETWEEN ? AND ?';
  return only(await rows<{ count: number }>(db, sql, [by, new Date(now.getTime() - 86_400_000), now])).count;
}

/** For the run `r`: its message, if an agent posted that for a person. Only the run tells whose words those are. */
const POSTED_BY_AGENT = `channel_messages m
  WHERE m.message_id = r.message_id AND m.deleted_at IS NULL AND m.sender_id NOT IN (r.created_by, '${SYSTEM}')`;

export const postedByAgentsFor = (
  db: Db,
  id: InstanceId,
): Promise<{ messageId: MessageId; channelId: ChannelId; by: InstanceId }[]> =>
  rows(
    db,
    `SELECT m.message_id AS "messageId", m.channel_id AS "channelId", m.sender_id AS by
     FROM schedule_runs r, ${POSTED_BY_AGENT} AND r.created_by = ?`,
    [id],
  );

export const deleteSchedulesOf = (db: Db, id: InstanceId, until: Date): Promise<Schedule[]> =>
  table(db).where('created_by', id).where('created_at', '<=', until).delete().returning('*');

const KEPT_HOURS = 7 * 24;

/** An ended schedule is kept for a week, or for as long as its channel keeps messages if that is shorter. */
export async function prune(db: Db, now: Date): Promise<void> {
  await rows(
    db,
    `DELETE FROM schedules s WHERE ended_at < ?::timestamptz - interval '1 hour' *
       least(${KEPT_HOURS}, (SELECT retention_hours FROM channels c WHERE c.channel_id = s.channel_id))`,
    [now],
  );
  await rows(
    db,
    `DELETE FROM schedule_runs r WHERE ran_at < ? AND NOT EXISTS (SELECT FROM ${POSTED_BY_AGENT})`,
    [new Date(now.getTime() - KEPT_HOURS * 3_600_000)],
  );
}

export async function chosenTimezone(db: Db, instance_id: InstanceId): Promise<string | null> {
  return (await timezones(db).where({ instance_id }).first())?.timezone ?? null;
}

export async function chooseTimezone(
  db: Db,
  instance_id: InstanceId,
  timezone: string | null,
): Promise<void> {
  if (timezone === null) await timezones(db).where({ instance_id }).delete();
  else await timezones(db).insert({ instance_id, timezone }).onConflict('instance_id').merge();
}
