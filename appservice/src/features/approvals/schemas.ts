import { z } from 'zod';
import type { ChannelId, InstanceId, MessageId } from '../../domain/ids.ts';
import { frame } from '../../domain/schemas/frames.ts';
import { content, id, instanceId, page } from '../../domain/schemas/requests.ts';
import { time } from '../../domain/schemas/views.ts';

declare module '../../domain/feature-types.ts' {
  interface FeatureTypes {
    approvals: {
      action: 'askApproval' | 'listApprovals' | 'getApproval' | 'decideApproval';
      table: 'approvals';
      frame: z.infer<typeof approvalFrame>;
      inboxFields: { approval: ApprovalView | null };
    };
  }
}

/** The `event_type` in the metadata of a message that asks. */
export const APPROVAL_REQUESTED = 'approval_requested';

export interface Approval {
  id: number;
  /** That of the message which asks. */
  approval_id: MessageId;
  channel_id: ChannelId;
  requested_by: InstanceId;
  approvers: InstanceId[];
  status: ApprovalStatus;
  expires_at: Date;
  /** The seconds that it will last, until a person could see it. Null once its time has begun. */
  expires_in: number | null;
  decided_by: InstanceId | null;
  decided_at: Date | null;
  /** Those who have been told that their answer does not count. */
  told: InstanceId[];
}

/** The reactions that are put under a question, so that an answer is one click. */
export const VERDICTS = { approved: '✅ approve', refused: '❌ refuse' } as const;

const APPROVAL_STATUSES = ['pending', 'approved', 'refused', 'expired', 'withdrawn'] as const;
export type ApprovalStatus = (typeof APPROVAL_STATUSES)[number];

export const LONGEST_WAIT_SECONDS = 30 * 86_400;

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
    .max(LONGEST_WAIT_SECONDS)
    .default(3600)
    .describe('Seconds, counted from when a person could see it in Matrix.'),
});

export const listApprovals = page.extend({ status: z.enum(APPROVAL_STATUSES).optional() });

export const approval = z
  .object({
    approval_id: z.string().describe('Also the id of the message that asks.'),
    channel_id: z.string(),
    content: z.string(),
    requested_by: z.string(),
    approvers: z.array(z.string()),
    status: z.enum(APPROVAL_STATUSES),
    expires_at: time.describe('It moves on for as long as the request has not reached Matrix.'),
    decided_by: z.string().nullable(),
    decided_at: time.nullable(),
  })
  .meta({ id: 'Approval' });
export type AskApproval = z.infer<typeof askApproval>;
export type ListApprovals = z.infer<typeof listApprovals>;
export type ApprovalView = z.infer<typeof approval>;

export const approvalFrame = frame('approval', 'A request for approval has ended.', {
  channel_id: z.string(),
  approval_id: z.string(),
  status: z.enum(APPROVAL_STATUSES),
  decided_by: z.string().nullable(),
});

export const exportedDecision = z.object({ approval_id: z.string(), status: z.string(), decided_at: time });
