import type { ChannelId, EventId, InstanceId } from '../../domain/ids.ts';
import { mayPost } from '../../domain/permissions.ts';
import { editMessage } from '../../ledger/edits.ts';
import { putInInbox, sayAside } from '../../ledger/inbox.ts';
import { channelOf, ensureInstance } from '../../ledger/lookups.ts';
import { hurry, sendAhead, updateNotice } from '../../ledger/people-first.ts';
import { addReaction, removeReaction } from '../../ledger/reactions.ts';
import type { Tx } from '../../ledger/tx.ts';
import type { Db } from '../../store/database.ts';
import { getChannel } from '../../store/channels.ts';
import { getInstance } from '../../store/instances.ts';
import { getMember } from '../../store/members.ts';
import { getMessage } from '../../store/messages.ts';
import { type Approval, type ApprovalStatus, VERDICTS } from './schemas.ts';
import { updateApproval } from './store.ts';
import { notAsked, notEncrypted, statusLine, tooLate, unclear, type Verdict } from './words.ts';

export const isUndecided = (tx: Tx, approval: Approval): boolean =>
  approval.status === 'pending' && (approval.expires_in !== null || approval.expires_at > tx.now);

type Parts = Pick<Tx, 'db' | 'names'>;

/**
 * Whether any of these people has to answer in writing. Matrix leaves reactions plain in an encrypted room, so another
 * homeserver could forge one. Ours is trusted in any case, since it vouches for whoever signs in to the dashboard.
 */
const mustWrite = async (
  { db, names }: Parts,
  channelId: ChannelId,
  people: InstanceId[],
): Promise<boolean> =>
  people.some((id) => names.isForeign(id)) && (await getChannel(db, channelId))?.encrypted === true;

/** The asker adds both reactions, so that an answer is one click. It is not an approver, so they decide nothing. */
export async function offerVerdicts(
  tx: Tx,
  approval: Pick<Approval, 'approval_id' | 'channel_id' | 'requested_by' | 'approvers'>,
): Promise<void> {
  const { approval_id: messageId, channel_id: channelId, requested_by: by, approvers } = approval;
  if (await mustWrite(tx, channelId, approvers)) return;
  for (const reactionType of Object.values(VERDICTS))
    await addReaction(
      tx,
      { kind: 'reaction_added', channelId, by, target: { messageId }, reactionType },
      null,
    );
  await hurry(tx, channelId);
}

/** Its time begins when a person could first see it. A notice that has gone ahead takes answers as the question does. */
export async function markShown(tx: Tx, approval: Approval, notice: EventId | null): Promise<void> {
  const { approval_id, channel_id, status, expires_in } = approval;
  if (status !== 'pending') return;
  if (expires_in !== null) {
    const expires_at = new Date(tx.now.getTime() + expires_in * 1000);
    await updateApproval(tx.db, approval_id, { expires_at, expires_in: null });
  }
  if (notice === null || (await mustWrite(tx, channel_id, approval.approvers))) return;
  for (const reactionType of Object.values(VERDICTS))
    await sendAhead(tx, channel_id, { op: 'notice_reaction', eventId: notice, reactionType });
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
  if (status !== 'withdrawn')
    await putInInbox(tx, {
      channel_id,
      message_id: approval_id,
      instance_id: requested_by,
      kind: 'decision',
    });
  await showOutcome(tx, approval);
}

/** What someone is called in the request's room. */
const nameIn = async (db: Db, channelId: ChannelId, id: InstanceId): Promise<string> =>
  (await getMember(db, channelId, id))?.nickname ?? (await getInstance(db, id))?.instance_name ?? '';

export async function statusOf(parts: Parts, approval: Approval): Promise<string> {
  const { channel_id, decided_by, approvers } = approval;
  const decider = decided_by === null ? '' : await nameIn(parts.db, channel_id, decided_by);
  return statusLine(approval, decider, await mustWrite(parts, channel_id, approvers));
}

/** The asker edits its question to the same text, which Matrix then shows with the outcome, and takes its reactions back. */
async function showOutcome(tx: Tx, approval: Approval): Promise<void> {
  const { approval_id: messageId, channel_id: channelId, requested_by: by } = approval;
  const question = await getMessage(tx.db, messageId);
  if (!question || question.deleted_at || question.delivery === 'failed') return;
  await updateNotice(tx, question);
  const channel = await channelOf(tx, { channelId });
  if (!mayPost({ instanceId: by, channel, member: await getMember(tx.db, channelId, by) })) {
    if (approval.status !== 'withdrawn') await sayAside(tx, question, await statusOf(tx, approval));
    return;
  }
  const about = { channelId, by, target: { messageId } };
  const { content, mentions } = question;
  await editMessage(
    tx,
    { kind: 'message_edited', ...about, content, mentions, metadata: null, scanned: true },
    null,
  );
  for (const reactionType of Object.values(VERDICTS))
    await removeReaction(tx, { kind: 'reaction_removed', ...about, reactionType });
  await hurry(tx, channelId);
}

/** The first answer of someone named decides. A person whose answer does not count is told why, once. */
export async function takeAnswer(
  tx: Tx,
  approval: Approval,
  by: InstanceId,
  verdict: Verdict | null,
  form: 'message' | 'reaction' = 'message',
): Promise<boolean> {
  const { approval_id, channel_id, approvers, told, decided_by, status } = approval;
  const { instance_type } = await ensureInstance(tx, by);
  if (instance_type !== 'human' || by === approval.requested_by) return false;
  const isOpen = isUndecided(tx, approval);
  const mayDecide = isOpen && approvers.includes(by);
  const inWriting = await mustWrite(tx, channel_id, [by]);
  const isForgeable = inWriting && form === 'reaction';
  if (mayDecide && verdict !== null && !isForgeable) {
    await closeApproval(tx, approval, verdict, by);
    return true;
  }
  const repeatsOwn = by === decided_by && verdict === status;
  if (told.includes(by) || repeatsOwn || (verdict === null && !mayDecide)) return false;
  await updateApproval(tx.db, approval_id, { told: [...told, by] });
  const name = await nameIn(tx.db, channel_id, by);
  const asked: string[] = [];
  for (const id of approvers) asked.push(await nameIn(tx.db, channel_id, id));
  const why = isOpen ? notAsked(name, asked) : tooLate(name, approval);
  const how = isForgeable ? notEncrypted(name) : unclear(name, inWriting);
  await sayAside(tx, { channel_id, message_id: approval_id }, mayDecide ? how : why);
  return false;
}
