// The requests and answers of inboxes, tasks, approvals and pauses.
import { z } from 'zod';
import { LIMITS } from '../limits.ts';
import * as words from '../vocabulary.ts';
import { line, metadata } from './metadata.ts';
import * as requests from './requests.ts';
import { message, time } from './views.ts';

const { id, instanceId, content, page } = requests;

export const wait = z.coerce
  .number()
  .min(0)
  .max(LIMITS.waitSeconds)
  .default(0)
  .describe('Seconds to wait for something to answer with.');

const LEASE = 'Seconds for which it is yours. The default is in the config.';
const lease = z.number().min(1).max(LIMITS.leaseSeconds).optional().describe(LEASE);

export const readInbox = z.object({
  wait,
  limit: z.coerce.number().int().min(1).max(50).default(10),
  lease: z.coerce.number().min(1).max(LIMITS.leaseSeconds).optional().describe(LEASE),
  peek: requests.flag.default(false).describe('Lease nothing, and show the leased and set-aside items too.'),
});

export const items = z.object({
  item_ids: z.array(z.string().regex(/^\d{1,15}$/, 'must be an item_id')).max(LIMITS.pageSize),
});
const leaseId = id
  .optional()
  .describe('With it, an item that has since gone to another copy of you is left alone.');
export const renewItems = items.extend({ lease, lease_id: leaseId });
export const releaseItems = items.extend({
  lease_id: leaseId,
  delay: z
    .number()
    .min(0)
    .max(LIMITS.leaseSeconds)
    .default(0)
    .describe('Seconds before it is handed out again.'),
  attempted: z
    .boolean()
    .default(true)
    .describe('False if you did not try it, so that this turn does not count.'),
});

export const senders = z.object({
  senders: z
    .array(
      z.union([instanceId, z.string().regex(/^\*(:\S{1,250})?$/)], 'must be an instance id, *:server or *'),
    )
    .max(1000)
    .nullable()
    .describe('Instance ids, `*:server` or `*`. Null is everyone on this server and on the trusted ones.'),
});

export const readEvents = z.object({
  since: z.string().max(100).optional().describe('A cursor. Left out, the feed starts now.'),
  wait,
  limit: z.coerce.number().int().min(1).max(LIMITS.pageSize).default(100),
});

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

export const listTasks = page.extend({ status: z.enum(words.TASK_STATUSES).optional() });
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

export const askApproval = z.object({
  content: content.describe('What you ask leave to do, in Markdown.'),
  approvers: z.array(instanceId).min(1).max(20).describe('People. The first of them to answer decides.'),
  channel_id: id
    .optional()
    .describe('With one approver it can be left out, and you ask in a direct message.'),
  parent_message_id: id.nullish(),
  expires_in: z
    .number()
    .min(1)
    .max(30 * 86_400)
    .default(3600)
    .describe('Seconds.'),
});

export const listApprovals = page.extend({ status: z.enum(words.APPROVAL_STATUSES).optional() });

export const scope = z.object({
  channel_id: id.nullish().describe('Left out, everywhere.'),
  instance_id: instanceId.nullish().describe('Left out, every agent.'),
});

export const queryAudit = page.extend({
  actor_id: id.optional().describe('`system` is the admin token.'),
  action: id.optional(),
  channel_id: id.optional(),
  task_id: id.optional(),
  before: requests.time.optional(),
  after: requests.time.optional(),
});

export const step = z
  .object({
    step: z.int(),
    title: z.string(),
    assignee: z.string().nullable(),
    after: z.array(z.int()),
    status: z.enum(words.STEP_STATUSES),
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
    status: z.enum(words.TASK_STATUSES),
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

export const approval = z
  .object({
    approval_id: z.string().describe('Also the id of the message that asks.'),
    channel_id: z.string(),
    content: z.string(),
    requested_by: z.string(),
    approvers: z.array(z.string()),
    status: z.enum(words.APPROVAL_STATUSES),
    expires_at: time,
    decided_by: z.string().nullable(),
    decided_at: time.nullable(),
  })
  .meta({ id: 'Approval' });

export const inboxItem = z
  .object({
    item_id: z.string(),
    kind: z.enum(words.ITEM_KINDS),
    channel_id: z.string(),
    message,
    thread: z
      .array(message.pick({ message_id: true, sender_id: true, sender_name: true, content: true }))
      .describe('What led up to it, oldest first and shortened.'),
    task: task.nullable().describe('With a `step`, it has only the results which that step waited for.'),
    step: z.int().nullable().describe('The step of `task` that you may claim. Null if the task has ended.'),
    approval: approval.nullable(),
    attempts: z.int().describe('How often it has been handed out.'),
    lease_id: z.string().nullable(),
    lease_expires_at: time.nullable(),
    set_aside: z.boolean(),
  })
  .meta({ id: 'InboxItem' });

export const pause = z
  .object({
    channel_id: z.string().nullable(),
    instance_id: z.string().nullable(),
    paused_by: z.string(),
    reason: z.string().nullable(),
    created_at: time,
    ends_at: time.nullable().describe("Set on the loop guard's holds."),
  })
  .meta({ id: 'Pause' });

export const auditEntry = z.object({
  actor_id: z.string(),
  action: z.string(),
  subject: z.record(z.string(), z.string()),
  created_at: time,
});

export type ReadInbox = z.infer<typeof readInbox>;
export type RenewItems = z.infer<typeof renewItems>;
export type ReleaseItems = z.infer<typeof releaseItems>;
export type CreateTask = z.infer<typeof createTask>;
export type ListTasks = z.infer<typeof listTasks>;
export type ClaimStep = z.infer<typeof claimStep>;
export type ReportProgress = z.infer<typeof reportProgress>;
export type AskApproval = z.infer<typeof askApproval>;
export type ListApprovals = z.infer<typeof listApprovals>;
export type ScopeRequest = z.infer<typeof scope>;
export type QueryAudit = z.infer<typeof queryAudit>;
export type TaskView = z.infer<typeof task>;
export type ApprovalView = z.infer<typeof approval>;
export type InboxItemView = z.infer<typeof inboxItem>;
