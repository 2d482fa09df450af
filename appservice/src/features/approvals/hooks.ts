import { CommonsError } from '../../domain/errors.ts';
import type { Message } from '../../domain/model.ts';
import type { Hooks } from '../../feature.ts';
import type { Tx } from '../../ledger/tx.ts';
import type { Db } from '../../store/database.ts';
import { closeApproval, isUndecided, offerVerdicts } from './ledger.ts';
import { type Approval, APPROVAL_REQUESTED, VERDICTS } from './schemas.ts';
import { getApproval, pendingApprovalsOf, updateApproval } from './store.ts';

/** Most messages ask nothing, and their metadata shows that without a query. */
export const approvalAskedBy = async (db: Db, { message_id, metadata }: Message): Promise<Approval | null> =>
  metadata.event_type === APPROVAL_REQUESTED ? getApproval(db, message_id) : null;

async function withdrawQuestion(tx: Tx, message: Message): Promise<void> {
  const approval = await approvalAskedBy(tx.db, message);
  if (approval?.status === 'pending') await closeApproval(tx, approval, 'withdrawn', null);
}

export const hooks: Partial<Hooks> = {
  messageDeleted: withdrawQuestion,
  messageFailed: withdrawQuestion,

  // People now see the question, so it must take their answer.
  async messageRetried(tx, message) {
    const approval = await approvalAskedBy(tx.db, message);
    if (approval?.status !== 'withdrawn') return;
    const { approval_id, channel_id, requested_by } = approval;
    await updateApproval(tx.db, approval_id, { status: 'pending', decided_at: null });
    await offerVerdicts(tx, channel_id, requested_by, approval_id);
  },

  async allowsEdit(tx, message, _revision, origin) {
    if (origin || !(await approvalAskedBy(tx.db, message))) return true;
    throw new CommonsError(
      'conflict',
      'An approval belongs to the text that asked for it. Delete this one and ask again.',
    );
  },

  // The first answer of someone named decides. Taking the reaction back changes nothing.
  async reactionChanged(tx, { message_id, instance_id: by, reaction_type }, change) {
    const status = (['approved', 'refused'] as const).find((one) => VERDICTS[one] === reaction_type);
    const approval = change === 'added' && status && (await getApproval(tx.db, message_id));
    if (approval && isUndecided(tx, approval) && approval.approvers.includes(by))
      await closeApproval(tx, approval, status, by);
  },

  async instanceRemoved(tx, id) {
    for (const approval of await pendingApprovalsOf(tx.db, id))
      await closeApproval(tx, approval, 'withdrawn', null);
  },
};
