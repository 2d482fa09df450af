import { bold } from '../../domain/announcements.ts';
import type { ChannelId, InstanceId, MessageId } from '../../domain/ids.ts';
import { putInInbox, sayAside } from '../../ledger/inbox.ts';
import { ensureInstance } from '../../ledger/lookups.ts';
import { addReaction } from '../../ledger/reactions.ts';
import type { Tx } from '../../ledger/tx.ts';
import { type Approval, type ApprovalStatus, VERDICTS } from './schemas.ts';
import { updateApproval } from './store.ts';

export const isUndecided = (tx: Tx, approval: Approval): boolean =>
  approval.status === 'pending' && approval.expires_at > tx.now;

/** The asker adds both reactions, so that an answer is one click. It is not an approver, so they decide nothing. */
export async function offerVerdicts(
  tx: Tx,
  channelId: ChannelId,
  by: InstanceId,
  messageId: MessageId,
): Promise<void> {
  for (const reactionType of Object.values(VERDICTS))
    await addReaction(
      tx,
      { kind: 'reaction_added', channelId, by, target: { messageId }, reactionType },
      null,
    );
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

export const howToDecide = (expires: Date): string =>
  `**Approval requested.** React with ${VERDICTS.approved} or ${VERDICTS.refused} ` +
  `before ${expires.toISOString().slice(0, 16).replace('T', ' ')} UTC.`;

function verdict({ status }: Approval, by: string | null): string {
  if (by === null) return '⌛ Nobody decided in time, so this request has expired.';
  return `${status === 'approved' ? '✅ Approved' : '❌ Refused'} by ${bold(by)}.`;
}
