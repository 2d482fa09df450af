import { z } from 'zod';
import type { ChannelId, InstanceId, MatrixId, MessageId } from '../../domain/ids.ts';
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
        | 'cancelTask'
        | 'watchClaim'
        | 'retryStep'
        | 'addSteps'
        | 'askQuestion'
        | 'sendBack'
        | 'addNote'
        | 'listCandidates'
        | 'keepTaskPrivate';
      table: 'tasks' | 'task_steps' | 'task_notes' | 'task_copies';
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
  /** Its creator, or the member at whose request an agent created it. */
  requested_by: InstanceId;
  /** The message that asked for it. Its result is posted in answer to that. */
  origin_id: MessageId | null;
  origin_channel_id: ChannelId | null;
  /** If so, no word of its brief is in its title or its channel's name, which are stored unencrypted. */
  from_direct_chat: boolean;
  /** Claims on steps that have since been started afresh. Work that was done under one is out of date. */
  void_claims: string[];
  /** The notice that says who cancelled it, and why. */
  cancellation_id: MessageId | null;
  /** The bot of the Commons that started it, if that is another. The rows here are then a mirror of that one's. */
  owner_id: MatrixId | null;
  /** Rises with each change that other servers are told of. It is 0 until an agent of one has joined. */
  version: number;
  created_at: Date;
  ended_at: Date | null;
}

export interface Step {
  task_id: string;
  /** Counted from 1. */
  step: number;
  title: string;
  kind: StepKind;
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
  /** The message with the file that holds its whole result. */
  file_id: MessageId | null;
  /** Its agent's latest report of progress. */
  progress_id: MessageId | null;
  /** While this is set, the step waits for an answer. */
  question_id: MessageId | null;
  started_at: Date | null;
  /** Whether people have been told, since it was last offered, that nobody can take it. */
  hold_up_told: boolean;
  /** How often its agent has sent an earlier step back. */
  returns: number;
  /** Who gave it to its agent. Null for the task's creator. */
  given_by: InstanceId | null;
  /** Set when it opens, and new each time it starts afresh. What another server reports under an earlier one is late. */
  offer_id: string | null;
  /** In a mirror: our agents that have been offered it, and those for which it was refused. */
  offered_to: InstanceId[];
  refused_by: InstanceId[];
  /** In a mirror: false while one of our agents has done something to it that the owner has yet to confirm. */
  confirmed: boolean;
  /** In a mirror: the end of the lease as the owner was last told it. */
  told_until: Date | null;
  /** In a mirror: until when its agent asked not to be offered it again. */
  not_before: Date | null;
}

export type NewStep = Pick<Step, 'step' | 'title' | 'kind' | 'assignee' | 'after'>;

/** A message that the task's agents should know of, besides the brief and the results. */
export interface Note {
  id: number;
  task_id: string;
  message_id: MessageId;
  kind: (typeof NOTE_KINDS)[number];
  /** Null if it concerns the whole task. */
  step: number | null;
  created_at: Date;
}

/** How often the agent of one step may send work back. People may do so any number of times. */
export const MOST_RETURNS = 2;

export const STEP_KINDS = ['work', 'clarify', 'plan', 'review'] as const;
export const NOTE_KINDS = ['remark', 'question', 'draft', 'feedback', 'failure'] as const;
export type StepKind = (typeof STEP_KINDS)[number];

export const TASK_STATUSES = ['running', 'completed', 'failed', 'cancelled'] as const;
export const STEP_STATUSES = ['waiting', 'open', 'claimed', 'completed', 'failed', 'cancelled'] as const;
export type TaskStatus = (typeof TASK_STATUSES)[number];
export type StepStatus = (typeof STEP_STATUSES)[number];

export const stepNumber = z.int().min(1).max(LIMITS.steps);

export const newSteps = z
  .array(
    z.object({
      title: line(255),
      assignee: instanceId.nullish().describe('Left out, any of the agents may claim it.'),
      after: z
        .array(stepNumber)
        .max(LIMITS.steps)
        .default([])
        .describe('Earlier steps, counted from 1, that it waits for.'),
      kind: z
        .enum(STEP_KINDS)
        .optional()
        .describe(
          "By default `work`. A `plan` may replace the steps after it. A `review` is not the task's result.",
        ),
    }),
  )
  .min(1)
  .max(LIMITS.steps);

export const createTask = z.object({
  description: content.describe('The brief, in Markdown.'),
  title: line(200).optional().describe('By default, the start of the brief.'),
  agents: z
    .array(instanceId)
    .max(LIMITS.steps)
    .default([])
    .describe("Who works on it, besides the steps' assignees. Another server's agent goes by its Matrix id."),
  steps: newSteps.optional().describe('By default, one for each agent.'),
  core: z.boolean().optional().describe('Give it to the CORE agents, in place of `agents` and `steps`.'),
  origin_message_id: id
    .optional()
    .describe(
      'The message that asked you for it. The result is posted there, and its author owns the task too.',
    ),
  sequential: z.boolean().default(false).describe('Each step waits for the one before.'),
  watchers: z
    .array(instanceId)
    .max(LIMITS.steps)
    .default([])
    .describe("People to invite. The operator is also invited to an agent's task, but never to a person's."),
});

export const listTasks = page.extend({
  status: z.enum(TASK_STATUSES).optional(),
  origin_channel_id: id.optional().describe('Only those that were asked for in this channel.'),
});
export const claimStep = z.object({
  step: stepNumber.optional().describe('By default, the first that is open to you.'),
  lease,
  resumes: id
    .optional()
    .describe('A claim of yours that ran out. You are refused if its work is out of date.'),
});

const claim_id = id
  .optional()
  .describe('With it, you are refused if another copy of you has the step by now.');
export const reportProgress = z.object({
  content: content.optional().describe('Left out, it only renews the claim.'),
  claim_id,
  lease,
});
export const completeStep = z.object({
  result: content,
  metadata: metadata.nullish(),
  claim_id,
  file_message_id: id
    .optional()
    .describe(
      "A file of yours in the task's channel that holds the whole result. A long `result` is then cut to a preview.",
    ),
  next_steps: newSteps.optional().describe('For a `plan` step: the steps that replace all those after it.'),
});
export const releaseStep = z.object({ claim_id });
export const failStep = z.object({
  reason: content,
  claim_id,
  is_error: z
    .boolean()
    .optional()
    .describe("The reason is a program's own error, so what looks like a key is hidden."),
  retry_after: z
    .number()
    .min(0)
    .max(LIMITS.leaseSeconds)
    .optional()
    .describe(
      'For an error that may pass: the seconds after which the step is offered again, if it has tries left.',
    ),
});
export const askQuestion = z.object({ question: content, claim_id });
export const sendBack = z.object({ reason: content, claim_id });

const file = z
  .object({
    message_id: z.string(),
    name: z.string(),
    mime_type: z.string(),
    size: z.int().nullable(),
    url: z.string(),
  })
  .meta({ id: 'TaskFile' });

export const note = z
  .object({
    message_id: z.string(),
    channel_id: z.string().describe("The task's own, or the one where it was asked for."),
    kind: z.enum(NOTE_KINDS).describe('A `draft` is a result that was sent back, and `feedback` says why.'),
    step: z.int().nullable().describe('Null if it concerns the whole task.'),
    sender_id: z.string(),
    sender_name: z.string(),
    content: z.string(),
    file: file.nullable(),
    created_at: time,
  })
  .meta({ id: 'TaskNote' });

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
    file: file.nullable().describe('The whole result, if `result` is only a preview.'),
    kind: z.enum(STEP_KINDS),
    started_at: time.nullable().describe('When it was last claimed.'),
    progress: z.string().nullable().describe("Its agent's latest report, until it is completed."),
    question: z.string().nullable().describe('Set while the step waits for the answer to it.'),
    held_up: z.string().nullable().describe('Why nobody takes an open step, such as "Scout is offline".'),
    returns_left: z.int().describe('How often its agent may still send an earlier step back.'),
  })
  .meta({ id: 'Step' });

export const task = z
  .object({
    task_id: z.string(),
    channel_id: z.string(),
    room_id: z.string().nullable().describe("Its channel's room, for a person who has yet to join that."),
    title: z.string(),
    description: z.string(),
    status: z.enum(TASK_STATUSES),
    agents: z.array(z.string()),
    steps: z.array(step),
    result: z.string().nullable().describe('Once it is complete, that of its last step that is no review.'),
    cancellation: z.string().nullable().describe('Who cancelled it and why, in Markdown.'),
    notes: z.array(note).describe('What has been said to the task since its brief, oldest first.'),
    origin: z
      .object({ channel_id: z.string(), message_id: z.string() })
      .nullable()
      .describe('Where it was asked for, and where its result goes.'),
    encrypted: z.boolean().describe('Whether its room is end-to-end encrypted.'),
    from_direct_chat: z.boolean().describe("If so, its messages are encrypted at rest, as that chat's are."),
    owner_id: z
      .string()
      .nullable()
      .describe('The bot of the Commons that started it, if that is another. Only that one can change it.'),
    created_by: z.string(),
    requested_by: z.string().describe('Its creator, or the member who asked its creator for it.'),
    created_at: time,
    ended_at: time.nullable(),
  })
  .meta({ id: 'Task' });

export const claim = z.object({
  task_id: z.string(),
  step: z.int(),
  claim_id: z.string(),
  lease_expires_at: time,
  attempts: z.int().describe('How often the step has been tried, this time included.'),
});

export const candidate = z.object({
  instance_id: z.string(),
  instance_name: z.string(),
  capabilities: z.array(z.string()),
});

export type NewSteps = z.infer<typeof newSteps>;
export type CompleteStep = z.infer<typeof completeStep>;
export type FailStep = z.infer<typeof failStep>;
export type StepView = z.infer<typeof step>;
export type NoteView = z.infer<typeof note>;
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
