import { CommonsError } from '../../domain/errors.ts';
import type { InstanceId } from '../../domain/ids.ts';
import type { Channel, Message } from '../../domain/model.ts';
import type { LeftWaiting } from '../../domain/schemas/administration.ts';
import type { Hooks } from '../../feature.ts';
import { putInInbox } from '../../ledger/inbox.ts';
import type { Tx } from '../../ledger/tx.ts';
import type { Db } from '../../store/database.ts';
import { hasSpokenSince } from '../../store/history.ts';
import { getInstances } from '../../store/instances.ts';
import { currentMembersAmong } from '../../store/members.ts';
import { getMessage } from '../../store/messages.ts';
import { closeApproval, markShown, offerVerdicts, takeAnswer } from './ledger.ts';
import { type Approval, APPROVAL_REQUESTED } from './schemas.ts';
import { approvalsNaming, approvalsNear, getApproval, pendingApprovalsOf, updateApproval } from './store.ts';
import { answerIn } from './words.ts';

/** Most messages ask nothing, and their metadata shows that without a query. */
export const isQuestion = ({ metadata }: Message): boolean => metadata.event_type === APPROVAL_REQUESTED;

export const approvalAskedBy = async (db: Db, message: Message): Promise<Approval | null> =>
  isQuestion(message) ? getApproval(db, message.message_id) : null;

async function withdrawQuestion(tx: Tx, message: Message): Promise<void> {
  const approval = await approvalAskedBy(tx.db, message);
  if (approval?.status === 'pending') await closeApproval(tx, approval, 'withdrawn', null);
}

/** A person can also write their answer: in reply to the question, or in its thread or direct chat if only one is open there. */
async function takeWrittenAnswer(tx: Tx, channel: Channel, message: Message): Promise<boolean> {
  const { content, sender_id: by, sender_type, parent_message_id: parentId } = message;
  const answer = sender_type === 'human' && answerIn(content);
  if (!answer) return false;
  const parent = parentId === null ? null : await getMessage(tx.db, parentId);
  const repliedTo = parent && (await approvalAskedBy(tx.db, parent));
  if (repliedTo) {
    // Once the asker has said more, a "yes" may be about that.
    const isClear = answer.isExplicit || !(await hasSpokenSince(tx.db, repliedTo.requested_by, parent));
    return takeAnswer(tx, repliedTo, by, isClear ? answer.verdict : null);
  }
  const [latest, ...others] = await approvalsNear(tx.db, by, channel.channel_id, parentId);
  const isNearby = parentId !== null || channel.dm_pair !== null;
  if (!latest || !(isNearby || answer.isExplicit)) return false;
  // An answer that names no question cannot be about one that has yet to reach the room.
  const isClear = isNearby && answer.isExplicit && others.length === 0 && latest.expires_in === null;
  return takeAnswer(tx, latest, by, isClear ? answer.verdict : null);
}

/** A request that nobody is left to decide is withdrawn. Its agent did not withdraw it, and so has to be told. */
async function personRemoved(tx: Tx, id: InstanceId): Promise<LeftWaiting[]> {
  const left: LeftWaiting[] = [];
  for (const approval of await approvalsNaming(tx.db, id)) {
    const { approval_id, channel_id, requested_by, approvers } = approval;
    const present = (await currentMembersAmong(tx.db, channel_id, approvers)).map((one) => one.instance_id);
    const goesOn = (await getInstances(tx.db, present)).some((one) => one.removed_at === null);
    if (!goesOn) {
      await closeApproval(tx, approval, 'withdrawn', null);
      await putInInbox(tx, {
        channel_id,
        message_id: approval_id,
        instance_id: requested_by,
        kind: 'decision',
      });
    }
    const outcome = goesOn ? 'left_to_others' : 'withdrawn';
    left.push({ kind: 'approval', id: approval_id, agents: [requested_by], outcome });
  }
  return left;
}

export const hooks: Partial<Hooks> = {
  messageDeleted: withdrawQuestion,

  async messageShown(tx, message, notice) {
    const approval = await approvalAskedBy(tx.db, message);
    if (approval) await markShown(tx, approval, notice);
  },

  // Nobody will ever answer, and an asker that reads only its inbox would wait for ever.
  async messageFailed(tx, message) {
    const approval = await approvalAskedBy(tx.db, message);
    if (approval?.status !== 'pending') return;
    await closeApproval(tx, approval, 'withdrawn', null);
    const { channel_id, message_id, sender_id: instance_id } = message;
    await putInInbox(tx, { channel_id, message_id, instance_id, kind: 'decision' });
  },

  // People now see the question, so it must take their answer.
  async messageRetried(tx, message) {
    const approval = await approvalAskedBy(tx.db, message);
    if (approval?.status !== 'withdrawn') return;
    await updateApproval(tx.db, approval.approval_id, { status: 'pending', decided_at: null });
    await offerVerdicts(tx, approval);
  },

  async allowsEdit(tx, message, { content, metadata }, origin) {
    const approval = origin ? null : await approvalAskedBy(tx.db, message);
    // The edit that shows the outcome changes nothing of the question.
    if (!approval || (approval.status !== 'pending' && content === message.content && metadata === null))
      return true;
    throw new CommonsError(
      'conflict',
      'An approval belongs to the text that asked for it. Delete this one and ask again.',
    );
  },

  // Taking a reaction back changes nothing. A 👍 often means only "seen", so it decides nothing.
  async reactionChanged(tx, { message_id, instance_id: by, reaction_type }, change) {
    const answer = change === 'added' && answerIn(reaction_type === 'acknowledge' ? '✅' : reaction_type);
    const approval = answer && (await getApproval(tx.db, message_id));
    if (approval) await takeAnswer(tx, approval, by, answer.isExplicit ? answer.verdict : null, 'reaction');
  },

  takesMessage: takeWrittenAnswer,
  personRemoved,

  async instanceRemoved(tx, id) {
    for (const approval of await pendingApprovalsOf(tx.db, id))
      await closeApproval(tx, approval, 'withdrawn', null);
  },
};
