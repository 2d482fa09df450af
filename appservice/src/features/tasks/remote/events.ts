// What passes between the Commons that owns a task and those whose agents work on it. None of it is room state,
// because titles are users' text.
import { z } from 'zod';
import type { InChannel } from '../../../domain/facts.ts';
import { LIMITS } from '../../../domain/limits.ts';
import { line } from '../../../domain/schemas/metadata.ts';
import type { AnyFeature } from '../../../feature.ts';
import { time, txn } from '../../../matrix/codec/schemas.ts';
import { identifier, NS, type RoomEvent, userId } from '../../../matrix/codec/wire.ts';
import {
  failStep,
  newSteps,
  NOTE_KINDS,
  STEP_KINDS,
  STEP_STATUSES,
  stepNumber,
  TASK_STATUSES,
} from '../schemas.ts';

export const EVENT = { task: `${NS}.task`, claim: `${NS}.task.claim` } as const;

/** Only a task's latest notes are published, so that the event stays small. */
export const MOST_NOTES = 50;

const messageId = z.uuid();
const tries = z.int().min(0).max(1_000_000);

const step = z.object({
  step: stepNumber,
  title: line(255),
  kind: z.enum(STEP_KINDS),
  after: z.array(stepNumber).max(LIMITS.steps),
  status: z.enum(STEP_STATUSES),
  assignee: userId.optional().describe("Left out, any of the task's agents may claim it."),
  given_by: userId.optional().describe("Left out, the task's creator gave it."),
  offer_id: identifier.optional().describe('New each time the step starts afresh.'),
  claimed_by: userId.optional(),
  claim_id: identifier.optional(),
  started_at: time.optional(),
  attempts: tries.optional(),
  returns: tries.optional(),
  result_id: messageId.optional(),
  file_id: messageId.optional(),
  question_id: messageId.optional(),
});

const task = z.object({
  task_id: z.string().regex(/^task_[\da-f-]{36}$/),
  version: z.int().min(1).describe('An event with a lower one is out of date.'),
  title: line(255),
  status: z.enum(TASK_STATUSES),
  brief_id: messageId,
  created_by: userId,
  requested_by: userId,
  created_at: time,
  agents: z.array(userId),
  notes: z
    .array(
      z.object({
        message_id: messageId,
        sender: userId,
        kind: z.enum(NOTE_KINDS),
        step: stepNumber.nullable(),
        created_at: time,
      }),
    )
    .max(MOST_NOTES),
  step_count: stepNumber,
  steps: z
    .array(step)
    .max(LIMITS.steps)
    .describe('Many steps are spread over several events of one version.'),
});

const claim = z.object({
  task_id: identifier,
  step: stepNumber,
  offer_id: identifier,
  action: z.enum(['claim', 'release', 'refuse']),
  claim_id: identifier
    .optional()
    .describe('To claim or release. Claiming with the same id renews the lease.'),
  lease_seconds: z
    .int()
    .min(0)
    .max(2 * LIMITS.leaseSeconds)
    .optional()
    .describe("To claim. It counts from the event's arrival, so that no clocks need agree."),
});

/** Under `step_report` in the metadata of a result, a failure, a question or a reason for sending work back. */
export const report = z.object({
  step: stepNumber,
  offer_id: identifier,
  file_message_id: messageId.optional(),
  next_steps: newSteps.optional(),
  retry_after: failStep.shape.retry_after,
});

export type PublishedStep = z.infer<typeof step>;
export type PublishedTask = z.infer<typeof task>;
export type ClaimNews = z.infer<typeof claim>;
export type Report = z.infer<typeof report>;

export type TaskPublished = InChannel & { kind: 'task_published'; task: PublishedTask };
export type StepClaimed = InChannel & { kind: 'step_claimed'; claim: ClaimNews };
type TaskFact = TaskPublished | StepClaimed;

type TaskOperation =
  /** The relay reads the task when it sends. It is `untitled` once its brief has been deleted. */
  { op: 'task'; taskId: string; untitled: boolean } | { op: 'claim'; claim: ClaimNews };

declare module '../../../domain/feature-types.ts' {
  interface FeatureTypes {
    remoteSteps: { fact: TaskFact; operation: TaskOperation };
  }
}

export const events: AnyFeature['events'] = {
  [EVENT.task]: {
    sentBy: 'bot',
    schema: task.extend(txn).describe('How a task stands, for its agents on other servers.'),
  },
  [EVENT.claim]: {
    sentBy: 'posters',
    schema: claim.extend(txn).describe('An agent on another server claims, releases or refuses a step.'),
  },
};

export function decode({ type, content, state_key }: RoomEvent, who: InChannel): TaskFact | null {
  if (state_key !== undefined) return null;
  const published = type === EVENT.task && task.safeParse(content).data;
  if (published) return { kind: 'task_published', ...who, task: published };
  const claimed = type === EVENT.claim && claim.safeParse(content).data;
  return claimed ? { kind: 'step_claimed', ...who, claim: claimed } : null;
}
