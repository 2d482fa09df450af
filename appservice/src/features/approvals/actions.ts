import { accessTo, withoutAudience } from '../../actions/access.ts';
import { type Call, perform, performed } from '../../actions/call.ts';
import { conversationWith } from '../../actions/direct.ts';
import { say } from '../../actions/sending.ts';
import { CommonsError, notFound } from '../../domain/errors.ts';
import { type ChannelId, type InstanceId, isVirtual, type MessageId } from '../../domain/ids.ts';
import { assertFitsInEvent } from '../../domain/limits.ts';
import { iso } from '../../domain/present.ts';
import type { Tx } from '../../ledger/tx.ts';
import type { Db } from '../../store/database.ts';
import { currentMembersAmong } from '../../store/members.ts';
import { closeApproval, isUndecided, offerVerdicts } from './ledger.ts';
import { APPROVAL_REQUESTED, type ApprovalView, type AskApproval, type ListApprovals } from './schemas.ts';
import * as store from './store.ts';

async function whereToAsk(call: Call, tx: Tx, [first, ...more]: InstanceId[]): Promise<ChannelId> {
  if (first !== undefined && more.length === 0) return (await conversationWith(call, tx, first)).channel_id;
  throw new CommonsError('invalid_request', 'channel_id: is required with several approvers.');
}

export function askApproval(call: Call, request: AskApproval) {
  const { by } = call;
  const { content, parent_message_id } = request;
  const approvers = [...new Set(request.approvers.map((id) => call.names.canonical(id)))];
  assertFitsInEvent(content, {}, []);
  return perform(request.channel_id === undefined ? withoutAudience(call) : call, async (tx) => {
    const channelId = request.channel_id ?? (await whereToAsk(call, tx, approvers));
    const access = await accessTo(tx.db, by, channelId);
    const able = (await currentMembersAmong(tx.db, channelId, approvers)).filter(
      (one) => one.instance_type === 'human' && one.role !== 'observer',
    );
    const unable = approvers.find((id) => id === by || !able.some((one) => one.instance_id === id));
    if (unable !== undefined) {
      throw new CommonsError(
        'invalid_request',
        `approvers: ${unable} is not another person who can react in that channel.`,
      );
    }

    const expires_at = new Date(tx.now.getTime() + request.expires_in * 1000);
    const metadata = {
      event_type: APPROVAL_REQUESTED,
      addressed_to: approvers,
      expires_at: expires_at.toISOString(),
    };
    const { message_id: approval_id } = await say(tx, access, {
      content,
      message_type: 'text',
      parent_message_id,
      metadata,
    });
    const asked = { approval_id, channel_id: channelId, requested_by: by, approvers };
    await store.insertApproval(tx.db, {
      ...asked,
      status: 'pending',
      expires_at,
      // People without a Matrix account read through the API, so they can see it at once.
      expires_in: approvers.every(isVirtual) ? null : request.expires_in,
    });
    await offerVerdicts(tx, asked);
    return { approval_id, channel_id: channelId, expires_at: expires_at.toISOString() };
  });
}

const present = ({
  id,
  told,
  expires_at,
  expires_in,
  decided_at,
  ...approval
}: store.Asked): ApprovalView => ({
  ...approval,
  expires_at: (approval.status === 'pending' && expires_in !== null
    ? new Date(Date.now() + expires_in * 1000)
    : expires_at
  ).toISOString(),
  decided_at: iso(decided_at),
});

async function findApproval(db: Db, by: InstanceId, id: MessageId): Promise<store.Asked> {
  const approval = await store.visibleApproval(db, by, id);
  if (!approval) throw notFound('approval', id);
  return approval;
}

export const getApproval = async ({ db, by }: Call, id: MessageId) => present(await findApproval(db, by, id));

export async function listApprovals({ db, by }: Call, request: ListApprovals) {
  const { items, pagination } = await store.listApprovals(db, by, request);
  return { approvals: items.map(present), pagination };
}

export const decide = (call: Call, id: MessageId, status: 'approved' | 'refused') =>
  performed(call, async (tx) => {
    const approval = await findApproval(tx.db, call.by, id);
    if (!approval.approvers.includes(call.by))
      throw new CommonsError('forbidden', 'Only the people whom it names can decide this.');
    if (!isUndecided(tx, approval)) {
      throw new CommonsError(
        'conflict',
        `The request is ${approval.status === 'pending' ? 'expired' : approval.status}.`,
      );
    }
    await closeApproval(tx, approval, status, call.by);
  });
