import type { ChannelId, InstanceId } from '../../domain/ids.ts';
import type { Page } from '../../domain/schemas/requests.ts';
import type { Db } from '../../store/database.ts';
import { bySerial, type Paged, readCountedPage } from '../../store/paging.ts';
import { sealBy, type Sealing } from '../../store/sealing.ts';
import type { IncomingWebhook, OutgoingWebhook } from './schemas.ts';

export type NamedWebhook = IncomingWebhook & { id: number; name: string };

const incoming = (db: Db) => db.table<IncomingWebhook>('incoming_webhooks');

/** Those that have not been revoked. */
const live = (db: Db) =>
  db
    .table('incoming_webhooks')
    .join('instance_presence as i', 'i.instance_id', 'webhook_id')
    .whereNull('i.removed_at')
    .select<NamedWebhook[]>('incoming_webhooks.*', 'i.instance_name as name');

export async function insertWebhook(db: Db, webhook: IncomingWebhook): Promise<void> {
  await incoming(db).insert(webhook);
}

export const findWebhooks = (
  db: Db,
  which: Partial<Pick<IncomingWebhook, 'webhook_id' | 'channel_id' | 'secret_hash' | 'created_by'>>,
): Promise<NamedWebhook[]> => live(db).where(which).orderBy('incoming_webhooks.id');

/** Those of the channels that an instance has joined, or with null all of them. */
export function webhooksFor(db: Db, member: InstanceId | null, page: Page): Promise<Paged<NamedWebhook>> {
  const joined = db
    .table('channel_members')
    .where({ instance_id: member, membership: 'join' })
    .select('channel_id');
  const query = member === null ? live(db) : live(db).whereIn('channel_id', joined);
  return readCountedPage<NamedWebhook>(query, page, bySerial('incoming_webhooks', 'asc'));
}

/** With the revoked ones. */
export const idsOfWebhooksBy = (db: Db, created_by: InstanceId, until: Date): Promise<InstanceId[]> =>
  incoming(db).where({ created_by }).where('created_at', '<=', until).pluck('webhook_id');

export async function noteUse(db: Db, webhook_id: InstanceId, last_used_at: Date): Promise<void> {
  await incoming(db).where({ webhook_id }).update({ last_used_at });
}

export async function deleteWebhook(db: Db, webhook_id: InstanceId): Promise<void> {
  await incoming(db).where({ webhook_id }).delete();
}

/** The members of these channels who would get a mention. */
export const listenersIn = (
  db: Db,
  channels: ChannelId[],
  ids: InstanceId[],
): Promise<{ channel_id: ChannelId; instance_id: InstanceId }[]> =>
  db
    .table('channel_members')
    .whereIn('channel_id', channels)
    .whereIn('instance_id', ids)
    .where('membership', 'join')
    .whereNot('notification_preference', 'none')
    .select<{ channel_id: ChannelId; instance_id: InstanceId }[]>('channel_id', 'instance_id');

export const NAME_OF_WEBHOOK = '(SELECT instance_name FROM instance_presence WHERE instance_id = webhook_id)';

export const sealings = {
  outgoing_webhooks: {
    where: 'true',
    identity: ['instance_id'],
    columns: ['url', 'secret'],
    blanks: () => ({ url: '', secret: '' }),
  },
} satisfies Record<string, Sealing>;

const outgoing = (db: Db) => db.table<OutgoingWebhook>('outgoing_webhooks');

export const allOutgoing = (db: Db): Promise<OutgoingWebhook[]> => outgoing(db).orderBy('instance_id');

export const agentsWithWebhooks = (db: Db): Promise<InstanceId[]> => outgoing(db).pluck('instance_id');

export const findOutgoing = async (db: Db, instance_id: InstanceId): Promise<OutgoingWebhook | null> =>
  (await outgoing(db).where({ instance_id }).first()) ?? null;

/** Returns whether there was one. */
export const deleteOutgoing = async (db: Db, instance_id: InstanceId): Promise<boolean> =>
  (await outgoing(db).where({ instance_id }).delete()) > 0;

/** The row gets a new `id`, by which a restore knows that the one in its backup was replaced. */
export async function replaceOutgoing(db: Db, webhook: OutgoingWebhook): Promise<void> {
  await deleteOutgoing(db, webhook.instance_id);
  await outgoing(db).insert(sealBy(db, sealings.outgoing_webhooks, webhook));
}
