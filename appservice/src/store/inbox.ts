import type { Knex } from 'knex';
import type { ChannelId, InstanceId, MessageId } from '../domain/ids.ts';
import type { InboxItem, Message } from '../domain/model.ts';
import type { Db } from './database.ts';
import { listsAsReader } from './history-rules.ts';
import { planned, preparedRow } from './statements.ts';

const table = (db: Db) => db.table<InboxItem>('inbox_items');

export type NewItem = Pick<InboxItem, 'instance_id' | 'kind' | 'channel_id' | 'message_id'> &
  Partial<Pick<InboxItem, 'task_id' | 'step' | 'shared' | 'leased_until'>>;

export const insertItems = (db: Db, items: NewItem[]): Promise<InboxItem[]> =>
  table(db).insert(items).returning('*');

/** An instance's items as `i`, without those that were stopped, or whose message `m` is gone or no longer its to read. */
const live = (db: Db, id: InstanceId): Knex.QueryBuilder =>
  db
    .table('inbox_items as i')
    .join('channel_messages as m', 'm.message_id', 'i.message_id')
    .joinRaw('JOIN channel_members me ON me.channel_id = i.channel_id AND me.instance_id = i.instance_id')
    .where({ 'i.instance_id': id, 'me.membership': 'join', 'i.stopped': false })
    .whereRaw('m.deleted_at IS NULL AND NOT i.instance_id = ANY (m.hidden_for)')
    // Only its author sees a failed message, and an author may be waiting for the decision on one.
    .whereRaw("(m.delivery <> 'failed' OR i.kind = 'decision')")
    .whereRaw(listsAsReader('i.instance_id'))
    .orderBy('i.id');

export const peekItems = (db: Db, id: InstanceId, limit: number): Promise<InboxItem[]> =>
  live(db, id).limit(limit).select<InboxItem[]>('i.*');

export const isLive = async (db: Db, id: InstanceId, itemId: string): Promise<boolean> =>
  (await planned(db, live(db, id).where('i.id', itemId).select('i.id'))).length > 0;

export const wasStopped = async (db: Db, id: InstanceId, itemId: string): Promise<boolean> =>
  (await preparedRow(db, 'SELECT FROM inbox_items WHERE instance_id = $1 AND id = $2 AND stopped', [
    id,
    itemId,
  ])) !== null;

export type AskedItem = InboxItem & { asker: InstanceId; thread_id: MessageId | null };

/** A channel's items that have been taken and are not over. With `about`, also those for that message which still wait. */
export const unfinishedItemsIn = (
  db: Db,
  channelId: ChannelId,
  about: MessageId | null,
): Promise<AskedItem[]> =>
  db
    .table('inbox_items as i')
    .join('channel_messages as m', 'm.message_id', 'i.message_id')
    .where({ 'i.channel_id': channelId, 'i.stopped': false, 'i.set_aside': false, 'm.deleted_at': null })
    .whereRaw('(i.attempts > 0 OR i.message_id = ?)', [about])
    .orderBy('i.id')
    .select<AskedItem[]>('i.*', 'm.sender_id as asker', 'm.thread_id');

export type Lease = Pick<InboxItem, 'lease_id' | 'leased_until'>;

/** Nothing is free for a paused agent, which could not answer. */
const free = (db: Db, id: InstanceId): Knex.QueryBuilder =>
  live(db, id)
    .where({ 'i.leased_until': null, 'i.set_aside': false })
    .whereRaw(
      `NOT EXISTS (SELECT FROM pauses p
         WHERE coalesce(p.channel_id = i.channel_id, true) AND coalesce(p.instance_id = i.instance_id, true))`,
    )
    .select('i.id');

const freeSharedOffer = (db: Db, id: InstanceId): Knex.QueryBuilder =>
  free(db, id)
    .where('i.shared', true)
    .whereRaw(
      `(i.task_id, i.step) NOT IN
         (SELECT task_id, step FROM inbox_items WHERE leased_until IS NOT NULL AND lease_id IS NOT NULL AND step IS NOT NULL)`,
    )
    .limit(1);

async function handOut(db: Db, ids: Knex.QueryBuilder, lease: Lease): Promise<InboxItem[]> {
  const leased = await planned<InboxItem>(
    db,
    table(db)
      .whereRaw('id = ANY (ARRAY ?)', [ids.forUpdate('i').skipLocked()])
      .update({ ...lease, attempts: db.raw('attempts + 1'), times_taken: db.raw('times_taken + 1') })
      .returning('*'),
  );
  return leased.sort((a, b) => a.id - b.id);
}

/** Hands out the oldest free items, but for shared offers. */
export const leaseItems = (db: Db, id: InstanceId, limit: number, lease: Lease): Promise<InboxItem[]> =>
  handOut(db, free(db, id).where('i.shared', false).limit(limit), lease);

export const hasSharedOffer = async (db: Db, id: InstanceId): Promise<boolean> =>
  (await planned(db, freeSharedOffer(db, id))).length > 0;

/** Hands out the oldest shared offer that no agent holds. That is sure only under the ledger's lock. */
export const leaseSharedOffer = (db: Db, id: InstanceId, lease: Lease): Promise<InboxItem[]> =>
  handOut(db, freeSharedOffer(db, id), lease);

/** The offers of the same step to other agents. */
export const rivalOffers = (db: Db, { id, task_id, step }: InboxItem): Promise<InboxItem[]> =>
  table(db).where({ task_id, step, set_aside: false }).whereNot({ id });

/** Whether an agent has yet to take something that a person has written in a channel since a time. */
export async function hasItemFrom(
  db: Db,
  id: InstanceId,
  { channel_id, sender_id }: Pick<Message, 'channel_id' | 'sender_id'>,
  since: Date,
): Promise<boolean> {
  const query = live(db, id)
    .where({ 'i.channel_id': channel_id, 'i.attempts': 0, 'm.sender_id': sender_id })
    .where('i.created_at', '>=', since);
  return (await query.first<unknown>('i.id')) !== undefined;
}

export const itemsAmong = (db: Db, id: InstanceId, ids: readonly string[]): Promise<InboxItem[]> =>
  table(db).where('instance_id', id).whereIn('id', ids).orderBy('id').forUpdate();

export async function updateItem(db: Db, id: number, change: Partial<InboxItem>): Promise<void> {
  await table(db).where({ id }).update(change);
}

export const deleteItems = (db: Db, id: InstanceId, ids: readonly string[]): Promise<InboxItem[]> =>
  table(db).where('instance_id', id).whereIn('id', ids).delete().returning('*');

export const emptyInbox = (db: Db, id: InstanceId): Promise<InboxItem[]> =>
  table(db).where('instance_id', id).delete().returning('*');

export const hasWaitingItem = async (
  db: Db,
  instance_id: InstanceId,
  message_id: MessageId,
): Promise<boolean> =>
  (await table(db)
    .where({ instance_id, message_id, lease_id: null, set_aside: false, stopped: false })
    .first('id')) !== undefined;

/** Those that nobody holds. */
export const freeItemsOf = (db: Db, message_id: MessageId): Promise<InboxItem[]> =>
  table(db).where({ message_id, leased_until: null, set_aside: false }).orderBy('id');

export const lapsedItems = (db: Db, now: Date, one?: InboxItem): Promise<InboxItem[]> =>
  table(db)
    .where('leased_until', '<=', now)
    .where({ ...(one && { id: one.id }) })
    .orderBy('id')
    .limit(200);

/** The channels of the items that an agent is working on. */
export const channelsOfLeases = (db: Db, instance_id: InstanceId, now: Date): Promise<ChannelId[]> =>
  table(db)
    .where({ instance_id, task_id: null })
    .whereNotNull('lease_id')
    .where('leased_until', '>', now)
    .distinct()
    .pluck('channel_id');
