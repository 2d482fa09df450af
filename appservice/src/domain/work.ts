// The stored nouns of agents' work. Fields are named as their columns are.
import type { ChannelId, InstanceId, MessageId } from './ids.ts';
import type * as Word from './vocabulary.ts';

export interface InboxItem {
  id: number;
  instance_id: InstanceId;
  kind: Word.ItemKind;
  channel_id: ChannelId;
  message_id: MessageId;
  task_id: string | null;
  /** The step that is on offer. Null on the item that tells a task's creator how it ended. */
  step: number | null;
  /** How often it has been handed out. */
  attempts: number;
  lease_id: string | null;
  leased_until: Date | null;
  set_aside: boolean;
  created_at: Date;
}

export interface Task {
  id: number;
  task_id: string;
  channel_id: ChannelId;
  brief_id: MessageId;
  title: string;
  agents: InstanceId[];
  status: Word.TaskStatus;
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
  status: Word.StepStatus;
  claimed_by: InstanceId | null;
  claim_id: string | null;
  leased_until: Date | null;
  attempts: number;
  /** The message with its result, or with why it failed. */
  result_id: MessageId | null;
}

export interface Approval {
  id: number;
  /** That of the message which asks. */
  approval_id: MessageId;
  channel_id: ChannelId;
  requested_by: InstanceId;
  approvers: InstanceId[];
  status: Word.ApprovalStatus;
  expires_at: Date;
  decided_by: InstanceId | null;
  decided_at: Date | null;
}

/** Where a pause applies, and to whom. Null is everywhere, or every agent. */
export interface Scope {
  channel_id: ChannelId | null;
  instance_id: InstanceId | null;
}

export interface Pause extends Scope {
  id: number;
  paused_by: InstanceId;
  reason: string | null;
  created_at: Date;
  /** Set on the loop guard's holds, and on no other. */
  ends_at: Date | null;
}

/** The reactions that decide an approval. A bare ✅ only acknowledges, so it does not. */
export const VERDICTS = { approved: '✅ approve', refused: '❌ refuse' } as const;
