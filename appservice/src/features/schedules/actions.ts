import { randomUUID } from 'node:crypto';
import { accessTo, assertStaysEncrypted } from '../../actions/access.ts';
import { type Call, perform, performed } from '../../actions/call.ts';
import { bold } from '../../domain/announcements.ts';
import { isCommand } from '../../domain/commands.ts';
import { CommonsError, notFound } from '../../domain/errors.ts';
import { type InstanceId, isVirtual, SYSTEM } from '../../domain/ids.ts';
import { assertFitsInEvent } from '../../domain/limits.ts';
import { type Access, assertMayPost, assertRole, privacyOf } from '../../domain/permissions.ts';
import { iso } from '../../domain/present.ts';
import { ensureInstance } from '../../ledger/lookups.ts';
import type { Tx } from '../../ledger/tx.ts';
import { worker } from '../tasks/plans.ts';
import { inWords } from './cron.ts';
import { ending, report, tellOfSchedule } from './ledger.ts';
import { isAgent, speakerFor } from './obstacles.ts';
import { ownZone } from './own-zone.ts';
import {
  type CreateSchedule,
  type ListSchedules,
  type Schedule,
  SCHEDULE_LIMITS,
  type ScheduleView,
} from './schemas.ts';
import * as store from './store.ts';
import { timingOf } from './timing.ts';

/** Stands for a run's heading and metadata, for which its event must have room. */
const HEADING = ' '.repeat(2_000);

async function assertMaySchedule(tx: Tx, access: Access): Promise<void> {
  const { instanceId: by, channel } = access;
  assertMayPost(access);
  await assertStaysEncrypted(tx.db, channel);
  if (tx.trustOf(by) !== 'trusted')
    throw new CommonsError('forbidden', 'Only those on this server or a trusted one can make a schedule.');
  if ((await speakerFor(tx, channel, by)) === null)
    throw new CommonsError(
      'conflict',
      'The Commons may not post in that channel, so it cannot post there for you.',
    );
  const most = isAgent(await ensureInstance(tx, by)) ? SCHEDULE_LIMITS.ofAgent : SCHEDULE_LIMITS.ofPerson;
  if ((await store.countActive(tx.db, by)) >= most)
    throw new CommonsError(
      'conflict',
      `You have ${most} active schedules, which is the limit. Cancel one first.`,
    );
}

/** They are checked again at each run. */
async function workers(call: Call, tx: Tx, { channel }: Access, given: string[]): Promise<InstanceId[]> {
  const task = {
    requested_by: call.by,
    from_direct_chat: privacyOf(channel) === 'direct',
    encrypted: channel.encrypted,
  };
  const agents = new Set<InstanceId>();
  for (const id of given) agents.add(await worker(call, tx, id, task));
  return [...agents];
}

/** A chat command has looked up the caller's `zone` already, and may have `pills`. */
export async function createSchedule(
  call: Call,
  request: CreateSchedule,
  typed?: { zone: string | null; pills: readonly InstanceId[] },
): Promise<ScheduleView> {
  const { by } = call;
  const { channel_id, content, task } = request;
  if (!isVirtual(by) && isCommand(content))
    throw new CommonsError(
      'invalid_request',
      'content: a schedule posts a message or starts a task, and runs no command.',
    );
  const zone = typed ? typed.zone : request.timezone ? null : await ownZone(call);
  const { schedule_id } = await perform(call, async (tx) => {
    const access = await accessTo(tx.db, by, channel_id);
    await assertMaySchedule(tx, access);
    assertFitsInEvent(HEADING + content, {}, [], access.channel);
    const schedule = await store.insertSchedule(tx.db, {
      ...(await timingOf(request, zone, tx.now)),
      schedule_id: `schedule_${randomUUID()}`,
      channel_id,
      number: await store.nextNumberIn(tx.db, channel_id),
      created_by: by,
      content,
      mentions: [...(typed?.pills ?? [])],
      task: task ? { agents: await workers(call, tx, access, task.agents) } : null,
      planned_at: tx.now,
      created_at: tx.now,
    });
    tellOfSchedule(tx, schedule);
    return { schedule_id: schedule.schedule_id };
  });
  return getSchedule(call, schedule_id);
}

async function present({ id, mentions, planned_at, ...schedule }: Schedule): Promise<ScheduleView> {
  return {
    ...schedule,
    repeats: schedule.cron === null ? null : await inWords(schedule.cron),
    next_run_at: iso(schedule.next_run_at),
    last_run_at: iso(schedule.last_run_at),
    created_at: schedule.created_at.toISOString(),
    ended_at: iso(schedule.ended_at),
  };
}

export async function getSchedule({ db, by }: Call, id: string): Promise<ScheduleView> {
  const schedule = await store.visibleSchedule(db, by, id);
  if (!schedule) throw notFound('schedule', id);
  return present(schedule);
}

export async function listSchedules({ db, by }: Call, request: ListSchedules) {
  const { items, pagination } = await store.listSchedules(db, by, request);
  return { schedules: await Promise.all(items.map(present)), pagination };
}

/** Its maker and its channel's moderators may cancel it. Any person there may cancel an agent's. */
export const cancelSchedule = (call: Call, id: string) =>
  performed(call, async (tx) => {
    const { by } = call;
    // The admin token manages channels that it cannot read.
    const [schedule] =
      by === SYSTEM
        ? await store.findSchedules(tx.db, { schedule_id: id })
        : [await store.visibleSchedule(tx.db, by, id)];
    if (!schedule) throw notFound('schedule', id);
    const [caller, isOwn] = [await ensureInstance(tx, by), by === schedule.created_by];
    if (!isOwn) {
      const isOverseeing =
        caller.instance_type === 'human' && isAgent(await ensureInstance(tx, schedule.created_by));
      const access = await accessTo(tx.db, by, schedule.channel_id);
      assertRole(access, isOverseeing ? 'member' : 'moderator', "cancel someone else's schedule");
    }
    if (schedule.status === 'cancelled') return;
    if (schedule.status !== 'active')
      throw new CommonsError('conflict', `That schedule has ${schedule.status} already.`);
    tellOfSchedule(
      tx,
      await store.updateSchedule(tx.db, schedule, { ...ending(tx, 'cancelled'), problem: null }),
    );
    const name = by === SYSTEM ? 'the admin' : bold(tx.names.shown(by, caller.instance_name));
    if (!isOwn && !isVirtual(schedule.created_by))
      await report(tx, schedule, `was cancelled by ${name}`, [by]);
  });

export const setTimezone = (call: Call, zone: string | null) =>
  performed(call, (tx) => store.chooseTimezone(tx.db, call.by, zone));
