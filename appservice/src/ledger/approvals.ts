import type { InstanceId, MessageId } from '../domain/ids.ts';
import { verdict } from '../domain/notices.ts';
import type { ApprovalStatus } from '../domain/vocabulary.ts';
import { type Approval, VERDICTS } from '../domain/work.ts';
import { getApproval, updateApproval } from '../store/approvals.ts';
import { sayAside } from './asides.ts';
import { putInInbox } from './inbox.ts';
import { ensureInstance } from './people.ts';
import type { Tx } from './tx.ts';

export const isUndecided = (tx: Tx, approval: Approval): boolean =>
  approval.status === 'pending' && approval.expires_at > tx.now;

/** The first answer of someone named decides. Taking the reaction back changes nothing. */
export async function decideByReaction(
  tx: Tx,
  messageId: MessageId,
  by: InstanceId,
  reactionType: string,
): Promise<void> {
  const status = (['approved', 'refused'] as const).find((one) => VERDICTS[one] === reactionType);
  const approval = status && (await getApproval(tx.db, messageId));
  if (approval && isUndecided(tx, approval) && approval.approvers.includes(by))
    await closeApproval(tx, approval, status, by);
}

export async function closeApproval(
  tx: Tx,
  pending: Approval,
  status: Exclude<ApprovalStatus, 'pending'>,
  by: InstanceId | null,
): Promise<void> {
  const { approval_id, channel_id, requested_by } = pending;
  const approval = await updateApproval(tx.db, approval_id, { status, decided_by: by, decided_at: tx.now });
  tx.tellMembers(channel_id, { type: 'approval', channel_id, approval_id, status, decided_by: by });
  if (by !== null)
    tx.audit.push({ actor_id: by, action: `approval_${status}`, subject: { approval_id, channel_id } });
  if (status === 'withdrawn') return;
  const question = { channel_id, message_id: approval_id };
  await putInInbox(tx, { ...question, instance_id: requested_by, kind: 'decision' });
  await sayAside(
    tx,
    question,
    verdict(approval, by === null ? null : (await ensureInstance(tx, by)).instance_name),
  );
}
