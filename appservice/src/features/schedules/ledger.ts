// How a schedule changes, and who is told of that.
import { bold, event, naming } from '../../domain/announcements.ts';
import { isVirtual } from '../../domain/ids.ts';
import { literal } from '../../domain/markdown.ts';
import { isJoined } from '../../domain/permissions.ts';
import { sayAside } from '../../ledger/inbox.ts';
import { ensureInstance } from '../../ledger/lookups.ts';
import { announce } from '../../ledger/messages.ts';
import { addressedTo, hasBot, nameForOperator, tellOperator } from '../../ledger/operator.ts';
import type { Tx } from '../../ledger/tx.ts';
import { getChannel } from '../../store/channels.ts';
import { currentMembers } from '../../store/members.ts';
import { runsOf } from './cron.ts';
import type { Schedule, ScheduleStatus } from './schemas.ts';
import { runsAhead, updateSchedule } from './store.ts';

export function tellOfSchedule(tx: Tx, schedule: Schedule, skipped = false): void {
  const { channel_id, schedule_id, status, created_by } = schedule;
  tx.tellMembers(channel_id, { type: 'schedule', channel_id, schedule_id, status, skipped }, created_by);
}

export const ending = (tx: Tx, status: ScheduleStatus) => ({ status, next_run_at: null, ended_at: tx.now });

/** The next time for which a schedule has not run yet. If there is none, it ends with the status `otherwise`. */
export async function planNext(
  tx: Tx,
  schedule: Schedule,
  otherwise: ScheduleStatus,
): Promise<Partial<Schedule>> {
  if (schedule.cron === null) return ending(tx, otherwise);
  const nextRun = await runsOf(schedule.cron, schedule.timezone);
  const done = new Set((await runsAhead(tx.db, schedule, tx.now)).map(Number));
  let next = nextRun(tx.now);
  while (next && done.has(next.getTime())) next = nextRun(next);
  return next ? { next_run_at: next, planned_at: tx.now } : ending(tx, otherwise);
}

/**
 * Tells the people in a schedule's channel what has become of it, or the operator if nobody would read it there. `what`
 * follows the schedule's name. The notice fills no inbox, or an agent could answer each with a new schedule.
 */
export async function report(tx: Tx, schedule: Schedule, what: string, named: string[] = []): Promise<void> {
  const { channel_id, created_by, schedule_id, number } = schedule;
  const maker = bold(tx.names.shown(created_by, (await ensureInstance(tx, created_by)).instance_name));
  const news = (text: string) =>
    naming([created_by, ...named], event('schedule_notice', `⏰ ${text}.`, { schedule_id }));
  const channel = await getChannel(tx.db, channel_id);
  const hasReaders = (await currentMembers(tx.db, channel_id)).some(
    (one) => one.instance_type === 'human' && isJoined(one),
  );
  if (!channel || channel.archived_at || !hasReaders) {
    const place = channel?.dm_pair ? 'a direct chat' : channel && (await nameForOperator(tx, channel));
    return tellOperator(tx, news(`A schedule of ${maker}${place ? ` in ${literal(place)}` : ''} ${what}`));
  }
  const here = news(`Schedule ${number}, by ${maker}, ${what}`);
  if (!(await hasBot(tx, channel_id))) return sayAside(tx, { channel_id, message_id: null }, here.content);
  await announce(tx, channel_id, isVirtual(created_by) ? here : addressedTo([created_by], here));
}

/** Ends a schedule that can never run again. `problem` completes "… because". */
export async function fail(tx: Tx, schedule: Schedule, problem: string): Promise<void> {
  tellOfSchedule(tx, await updateSchedule(tx.db, schedule, { ...ending(tx, 'failed'), problem }), true);
  await report(tx, schedule, `has ended, because ${literal(problem)}`);
}

/** Passes over a run. People are told once for as long as the problem stays the same. */
export async function skip(tx: Tx, schedule: Schedule, problem: string): Promise<void> {
  const after = await updateSchedule(tx.db, schedule, {
    ...(await planNext(tx, schedule, 'failed')),
    problem,
  });
  tellOfSchedule(tx, after, true);
  if (problem === schedule.problem) return;
  const outlook =
    after.status === 'active' ? 'Its runs are skipped for as long as that is so' : 'It is not tried again';
  await report(tx, schedule, `did not run, because ${literal(problem)}. ${outlook}`);
}
