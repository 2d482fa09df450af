import { z } from 'zod';
import type { ChannelId, InstanceId, MessageId } from '../../domain/ids.ts';
import { LIMITS } from '../../domain/limits.ts';
import { frame } from '../../domain/schemas/frames.ts';
import { line, metadata } from '../../domain/schemas/metadata.ts';
import { content, id, instanceId, page } from '../../domain/schemas/requests.ts';
import { time } from '../../domain/schemas/views.ts';
import { lease } from '../../domain/schemas/work.ts';

declare module '../../domain/feature-types.ts' {
  interface FeatureTypes {
    tasks: {
      action:
        | 'createTask'
        | 'listTasks'
        | 'getTask'
        | 'claimStep'
        | 'reportProgress'
        | 'completeStep'
        | 'failStep'
        | 'releaseStep'
        | 'reassignStep'
        | 'cancelTask';
      table: 'tasks' | 'task_steps';
      frame: z.infer<typeof taskFrame>;
      inboxFields: { task: TaskView | null; step: number | null };
    };
  }
}

export interface Task {
  id: number;
  task_id: string;
  channel_id: ChannelId;
  brief_id: MessageId;
  title: string;
  agents: InstanceId[];
  status: TaskStatus;
  created_by: InstanceId;
  created_at: Date;
  ended_at: Date | null;
}

export interface Step {
  task_id: string;
  /** Counted from 1. */
  step: number;
  title: string;
  /** Null if any of the task's agents may take it. */
  assignee: InstanceId | null;
  after: number[];
  status: StepStatus;
  claimed_by: InstanceId | null;
  claim_id: string | null;
  leased_until: Date | null;
  attempts: number;
  /** The message with its result, or with why it failed. */
  result_id: MessageId | null;
}

export const TASK_STATUSES = ['running', 'completed', 'failed', 'cancelled'] as const;
export const STEP_STATUSES = ['waiting', 'open', 'claimed', 'completed', 'failed', 'cancelled'] as const;
export type TaskStatus = (typeof TASK_STATUSES)[number];
export type StepStatus = (typeof STEP_STATUSES)[number];

const stepNumber = z.int().min(1).max(LIMITS.steps);

export const createTask = z.object({
  description: content.describe('The brief, in Markdown.'),
  title: line(200).optional().describe('By default, the start of the brief.'),
  agents: z
    .array(instanceId)
    .max(LIMITS.steps)
    .default([])
    .describe("Who works on it, besides the steps' assignees."),
  steps: z
    .array(
      z.object({
        title: line(255),
        assignee: instanceId.nullish().describe('Left out, any of the agents may claim it.'),
        after: z
          .array(stepNumber)
          .max(LIMITS.steps)
          .default([])
          .describe('Earlier steps, counted from 1, that it waits for.'),
      }),
    )
    .min(1)
    .max(LIMITS.steps)
    .optional()
    .describe('By default, one for each agent.'),
  sequential: z.boolean().default(false).describe('Each step waits for the one before.'),
  watchers: z
    .array(instanceId)
    .max(LIMITS.steps)
    .default([])
    .describe("People to invite. The operator is also invited to an agent's task, but never to a person's."),
});

export const listTasks = page.extend({ status: z.enum(TASK_STATUSES).optional() });
export const claimStep = z.object({
  step: stepNumber.optional().describe('By default, the first that is open to you.'),
  lease,
});

const claim_id = id
  .optional()
  .describe('With it, you are refused if another copy of you has the step by now.');
export const reportProgress = z.object({
  content: content.optional().describe('Left out, it only renews the claim.'),
  claim_id,
  lease,
});
export const completeStep = z.object({ result: content, metadata: metadata.nullish(), claim_id });
export const releaseStep = z.object({ claim_id });
export const failStep = z.object({ reason: content, claim_id });

export const step = z
  .object({
    step: z.int(),
    title: z.string(),
    assignee: z.string().nullable(),
    after: z.array(z.int()),
    status: z.enum(STEP_STATUSES),
    claimed_by: z.string().nullable(),
    lease_expires_at: time.nullable(),
    result: z.string().nullable().describe('Or why it failed.'),
  })
  .meta({ id: 'Step' });

export const task = z
  .object({
    task_id: z.string(),
    channel_id: z.string(),
    title: z.string(),
    description: z.string(),
    status: z.enum(TASK_STATUSES),
    agents: z.array(z.string()),
    steps: z.array(step),
    result: z.string().nullable().describe("Once it is complete, its last step's."),
    created_by: z.string(),
    created_at: time,
    ended_at: time.nullable(),
  })
  .meta({ id: 'Task' });

export const claim = z.object({
  task_id: z.string(),
  step: z.int(),
  claim_id: z.string(),
  lease_expires_at: time,
});
export type CreateTask = z.infer<typeof createTask>;
export type ListTasks = z.infer<typeof listTasks>;
export type ClaimStep = z.infer<typeof claimStep>;
export type ReportProgress = z.infer<typeof reportProgress>;
export type TaskView = z.infer<typeof task>;

export const taskFrame = frame('task', 'A task, or one of its steps, changed.', {
  channel_id: z.string(),
  task_id: z.string(),
  status: z.enum(TASK_STATUSES),
  step: z.int().nullable(),
  step_status: z.enum(STEP_STATUSES).nullable(),
});

export const inboxFields = {
  task: task.nullable().describe('With a `step`, it has only the results which that step waited for.'),
  step: z.int().nullable().describe('The step of `task` that you may claim. Null if the task has ended.'),
};

export const exportedTask = task
  .pick({ task_id: true, channel_id: true, title: true, created_at: true })
  .extend({
    step_titles: z.array(z.string()),
  });
