import type { Knex } from 'knex';
import type { ChannelId, InstanceId, MessageId } from '../../domain/ids.ts';
import { reactionTypeOf } from '../../domain/reactions.ts';
import { audienceOf } from '../../store/audience.ts';
import { readableChannels } from '../../store/channels.ts';
import { type Db, only } from '../../store/database.ts';
import { isShownByHistory } from '../../store/history-rules.ts';
import { bySerial, type Paged, readCountedPage } from '../../store/paging.ts';
import {
  type Approval,
  APPROVAL_REQUESTED,
  type ListApprovals,
  LONGEST_WAIT_SECONDS,
  VERDICTS,
} from './schemas.ts';

const table = (db: Db) => db.table<Approval>('approvals');

export async function insertApproval(
  db: Db,
  approval: Omit<Approval, 'id' | 'decided_by' | 'decided_at' | 'told'>,
): Promise<void> {
  await table(db).insert(approval);
}

export async function getApproval(db: Db, id: MessageId): Promise<Approval | null> {
  return (await table(db).where('approval_id', id).first()) ?? null;
}

export async function updateApproval(db: Db, id: MessageId, change: Partial<Approval>): Promise<Approval> {
  return only(await table(db).where('approval_id', id).update(change).returning('*'));
}

export const pendingApprovalsOf = (db: Db, id: InstanceId): Promise<Approval[]> =>
  table(db).where({ requested_by: id, status: 'pending' }).orderBy('id');

/** The pending ones that name a person, who may have left the room since. */
export const approvalsNaming = (db: Db, id: InstanceId): Promise<Approval[]> =>
  table(db).where('status', 'pending').whereRaw('? = ANY (approvers)', [id]).orderBy('id');

/** Those that wait for a person, also in rooms whose invitation they have yet to accept. */
export const approvalsAwaiting = (
  db: Db,
  id: InstanceId,
): Promise<(Approval & { membership: 'join' | 'invite' })[]> =>
  db
    .table('approvals as a')
    .join('channel_members as me', 'me.channel_id', 'a.channel_id')
    .where({ 'a.status': 'pending', 'me.instance_id': id })
    .whereRaw("me.membership IN ('join', 'invite') AND me.instance_id = ANY (a.approvers)")
    .orderBy('a.id', 'desc')
    .select('a.*', 'me.membership');

/**
 * The questions of other servers' agents that wait for a person. Their own Commons keeps the record, so here one counts
 * as open until it runs out, is edited to show its outcome, or gets the reaction of someone whom it asks.
 */
export const remoteQuestionsAwaiting = (
  db: Db,
  id: InstanceId,
  askers: InstanceId[],
): Promise<{ approval_id: MessageId; channel_id: ChannelId; membership: 'join' }[]> =>
  db
    .table('channel_messages as m')
    .join('channel_members as me', 'me.channel_id', 'm.channel_id')
    .where({ 'me.instance_id': id, 'me.membership': 'join', 'm.edited_at': null, 'm.deleted_at': null })
    .whereIn('m.sender_id', askers)
    .where('m.created_at', '>', new Date(Date.now() - LONGEST_WAIT_SECONDS * 1000))
    .whereRaw('m.metadata @> ?::jsonb', [
      JSON.stringify({ event_type: APPROVAL_REQUESTED, addressed_to: [id] }),
    ])
    .whereRaw(`m.metadata ->> 'expires_at' COLLATE "C" > ?`, [new Date().toISOString()])
    .where(isShownByHistory(db, id))
    .whereNotExists(
      db
        .table('message_reactions as r')
        .whereRaw("r.message_id = m.message_id AND m.metadata -> 'addressed_to' @> to_jsonb(r.instance_id)")
        .whereIn('r.reaction_type', Object.values(VERDICTS).map(reactionTypeOf)),
    )
    .orderBy('m.seq', 'desc')
    .select('m.message_id as approval_id', 'm.channel_id', 'me.membership');

const withQuestion = (db: Db): Knex.QueryBuilder =>
  db.table('approvals as a').join('channel_messages as m', 'm.message_id', 'a.approval_id');

/** Those that wait for a person in a channel, or in one thread of it. The newest comes first. */
export const approvalsNear = (
  db: Db,
  id: InstanceId,
  channelId: ChannelId,
  threadId: MessageId | null,
): Promise<Approval[]> =>
  withQuestion(db)
    .where({
      'a.status': 'pending',
      'a.channel_id': channelId,
      ...(threadId !== null && { 'm.thread_id': threadId }),
    })
    .whereRaw('? = ANY (a.approvers)', [id])
    .orderBy('a.id', 'desc')
    .select<Approval[]>('a.*');

/** The pending ones that have run out, or whose question is gone. */
export const overdueApprovals = (db: Db, now: Date, one?: Approval): Promise<Approval[]> =>
  withQuestion(db)
    .where({ 'a.status': 'pending', ...(one && { 'a.id': one.id }) })
    .whereRaw(
      "((a.expires_at <= ? AND a.expires_in IS NULL) OR m.deleted_at IS NOT NULL OR m.delivery = 'failed')",
      [now],
    )
    .select<Approval[]>('a.*');

export type Asked = Approval & { content: string };

/** A person who is asked need not first accept the invitation to the room, which is often a new direct chat. */
const ASKED_WHILE_INVITED = `:reader = ANY (a.approvers) AND EXISTS (
  SELECT FROM channel_members WHERE channel_id = a.channel_id AND instance_id = :reader AND membership = 'invite')`;

function visible(db: Db, reader: InstanceId): Knex.QueryBuilder {
  const channels = readableChannels(db, reader).select('c.channel_id');
  const isInvited = audienceOf(db, reader) === null ? ASKED_WHILE_INVITED : 'false';
  return withQuestion(db)
    .whereRaw(`(a.channel_id IN :channels OR ${isInvited})`, { channels, reader })
    .where(isShownByHistory(db, reader))
    .select('a.*', 'm.content', 'm.sealed');
}

export const pendingApprovalsShownTo = (db: Db, reader: InstanceId): Promise<Approval[]> =>
  visible(db, reader).where('a.status', 'pending').orderBy('a.id').clearSelect().select<Approval[]>('a.*');

export async function visibleApproval(db: Db, reader: InstanceId, id: MessageId): Promise<Asked | null> {
  return ((await visible(db, reader).where('a.approval_id', id)) as Asked[])[0] ?? null;
}

/** Those that the reader asked for, or is asked to decide. */
export function listApprovals(
  db: Db,
  reader: InstanceId,
  { status, ...page }: ListApprovals,
): Promise<Paged<Asked>> {
  const query = visible(db, reader).whereRaw('(a.requested_by = ? OR ? = ANY (a.approvers))', [
    reader,
    reader,
  ]);
  return readCountedPage<Asked>(
    status ? query.where('a.status', status) : query,
    page,
    bySerial('a', 'desc'),
  );
}
