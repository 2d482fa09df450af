import { z } from 'zod';
import type { ChannelId, InstanceId, MessageId } from '../../domain/ids.ts';
import { frame } from '../../domain/schemas/frames.ts';
import { text } from '../../domain/schemas/metadata.ts';
import { flag, id, instanceId, page } from '../../domain/schemas/requests.ts';
import { time } from '../../domain/schemas/views.ts';

declare module '../../domain/feature-types.ts' {
  interface FeatureTypes {
    schedules: {
      action: 'createSchedule' | 'listSchedules' | 'getSchedule' | 'cancelSchedule' | 'setTimezone';
      table: 'schedules' | 'schedule_runs' | 'timezones';
      frame: z.infer<typeof scheduleFrame>;
    };
  }
}

export const SCHEDULE_LIMITS = {
  ofAgent: 20,
  ofPerson: 100,
  /** Of all one agent's schedules together, within 24 hours. */
  dailyRuns: 300,
  yearsAhead: 5,
} as const;

const STATUSES = ['active', 'completed', 'cancelled', 'failed'] as const;
export type ScheduleStatus = (typeof STATUSES)[number];

export interface Schedule {
  id: number;
  schedule_id: string;
  channel_id: ChannelId;
  /** What people call it in its channel. */
  number: number;
  created_by: InstanceId;
  content: string;
  /** Those for whom a person's command had pills. */
  mentions: InstanceId[];
  /** Null if it only posts. */
  task: { agents: InstanceId[] } | null;
  /** Null if it runs once. */
  cron: string | null;
  timezone: string;
  status: ScheduleStatus;
  /** Null once it has ended. */
  next_run_at: Date | null;
  /** What the clock said when `next_run_at` was worked out. */
  planned_at: Date;
  last_run_at: Date | null;
  last_message_id: MessageId | null;
  /** Why its latest run did not happen, or why it has failed. It completes "… because". */
  problem: string | null;
  created_at: Date;
  ended_at: Date | null;
}

export interface Run {
  schedule_id: string;
  created_by: InstanceId;
  due_at: Date;
  ran_at: Date;
  message_id: MessageId;
}

export const scheduledTask = z.object({
  agents: z
    .array(instanceId)
    .max(20)
    .default([])
    .describe('They work in turn. With none, the CORE agents plan it.'),
});

export const createSchedule = z.object({
  channel_id: id,
  content: text(8000).describe("The message, or the task's brief, in Markdown."),
  at: z.iso
    .datetime({ offset: true, local: true, error: 'must be an ISO 8601 time such as 2030-10-04T12:00:00Z' })
    .nullish()
    .describe('Runs once. Without an offset, this is read in `timezone`.'),
  cron: text(200).nullish().describe('Repeats. Five fields, such as `0 9 * * 1-5`.'),
  when: text(200).nullish().describe('In place of `at` or `cron`, words such as `every weekday at 9`.'),
  timezone: text(64)
    .nullish()
    .describe("Such as `Europe/Berlin`. By default a person's own, if that is known."),
  task: scheduledTask.nullish().describe('Each run starts a task, whose result is posted in the channel.'),
});

export const listSchedules = page.extend({
  channel_id: id.optional(),
  ended: flag.default(false).describe('List those that have ended, in place of the active ones.'),
});

const status = z.enum(STATUSES);

export const schedule = z
  .object({
    schedule_id: z.string(),
    channel_id: z.string(),
    number: z.int().describe('What people call it in its channel.'),
    created_by: z.string(),
    content: z.string(),
    task: z.object({ agents: z.array(z.string()) }).nullable(),
    cron: z.string().nullable().describe('Null if it runs once.'),
    repeats: z.string().nullable().describe('`cron` in words.'),
    timezone: z.string(),
    status,
    next_run_at: time.nullable(),
    last_run_at: time.nullable(),
    last_message_id: z.string().nullable(),
    problem: z.string().nullable().describe('Why the latest run did not happen, or why it has failed.'),
    created_at: time,
    ended_at: time.nullable(),
  })
  .meta({ id: 'Schedule' });

export type CreateSchedule = z.infer<typeof createSchedule>;
export type ListSchedules = z.infer<typeof listSchedules>;
export type ScheduleView = z.infer<typeof schedule>;

export const scheduleFrame = frame(
  'schedule',
  'A schedule was made, has run, has skipped a run or has ended.',
  {
    channel_id: z.string(),
    schedule_id: z.string(),
    status,
    skipped: z.boolean().describe("If so, the schedule's `problem` says why."),
  },
);

export const exportedSchedule = schedule.omit({ number: true, created_by: true, repeats: true });
export const exportedTimezone = z.object({ timezone: z.string() });
