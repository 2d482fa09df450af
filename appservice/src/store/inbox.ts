import type { Knex } from 'knex';
import type { ChannelId, InstanceId } from '../domain/ids.ts';
import type { InboxItem } from '../domain/work.ts';
import { type Db, only } from './database.ts';

const table = (db: Db) => db<InboxItem>('inbox_items');

export type NewItem = Pick<InboxItem, 'instance_id' | 'kind' | 'channel_id' | 'message_id'> &
  Partial<Pick<InboxItem, 'task_id' | 'step'>>;

export async function insertItem(db: Db, item: NewItem): Promise<InboxItem> {
  return only(await table(db).insert(item).returning('*'));
}

/** An instance's items as `i`, without those whose message `m` is gone or is no longer its to read. */
const standing = (db: Db, id: InstanceId): Knex.QueryBuilder =>
  db('inbox_items as i')
    .join('channel_messages as m', 'm.message_id', 'i.message_id')
    .joinRaw('JOIN channel_members me ON me.channel_id = i.channel_id AND me.instance_id = i.instance_id')
    .where({ 'i.instance_id': id, 'me.membership': 'join' })
    .whereRaw("m.deleted_at IS NULL AND NOT i.instance_id = ANY (m.hidden_for) AND m.delivery <> 'failed'")
    .orderBy('i.id');

export const peekItems = (db: Db, id: InstanceId, limit: number): Promise<InboxItem[]> =>
  standing(db, id).limit(limit).select<InboxItem[]>('i.*');

/** Hands out the oldest free items. Nothing is handed to a paused agent, which could not answer. */
export async function leaseItems(
  db: Db,
  id: InstanceId,
  limit: number,
  lease: Pick<InboxItem, 'lease_id' | 'leased_until'>,
): Promise<InboxItem[]> {
  const free = standing(db, id)
    .where({ 'i.leased_until': null, 'i.set_aside': false })
    .whereRaw(
      `NOT EXISTS (SELECT FROM pauses p
         WHERE coalesce(p.channel_id = i.channel_id, true) AND coalesce(p.instance_id = i.instance_id, true))`,
    )
    .limit(limit)
    .select('i.id')
    .forUpdate('i')
    .skipLocked();
  const leased = await table(db)
    .whereRaw('id = ANY (ARRAY ?)', [free])
    .update({ ...lease, attempts: db.raw('attempts + 1') })
    .returning('*');
  return leased.sort((a, b) => a.id - b.id);
}

export async function hasItemFromPerson(db: Db, id: InstanceId, channelId: ChannelId): Promise<boolean> {
  const query = standing(db, id).where({
    'i.channel_id': channelId,
    'i.attempts': 0,
    'm.sender_type': 'human',
  });
  return (await query.first<unknown>('i.id')) !== undefined;
}

export const itemsAmong = (db: Db, id: InstanceId, ids: readonly string[]): Promise<InboxItem[]> =>
  table(db).where('instance_id', id).whereIn('id', ids).orderBy('id').forUpdate();

export async function updateItem(db: Db, id: number, change: Partial<InboxItem>): Promise<void> {
  await table(db).where({ id }).update(change);
}

export async function deleteItems(db: Db, id: InstanceId, ids: readonly string[]): Promise<void> {
  await table(db).where('instance_id', id).whereIn('id', ids).delete();
}

/** Takes back the offers of a step, or with null of every step, but for those to `except`. */
export async function deleteOffers(
  db: Db,
  taskId: string,
  step: number | null,
  except: InstanceId = '',
): Promise<void> {
  await table(db)
    .where('task_id', taskId)
    .whereRaw('step = coalesce(?, step)', [step])
    .whereNot('instance_id', except)
    .delete();
}

export const lapsedItems = (db: Db, now: Date): Promise<InboxItem[]> =>
  table(db).where('leased_until', '<=', now).orderBy('id').limit(200);
