import { z } from 'zod';
import { type InstanceId, SYSTEM, WEBHOOK_ID } from '../domain/ids.ts';
import type { Instance } from '../domain/model.ts';
import type { ListAgents, ListPeople } from '../domain/schemas/administration.ts';
import type { ListInstances } from '../domain/schemas/requests.ts';
import { repairText } from '../domain/storable.ts';
import { type Db, only } from './database.ts';
import { knownTo } from './members.ts';
import { type Order, type Paged, readCountedPage } from './paging.ts';
import { cached, prepared, preparedRow } from './statements.ts';

const table = (db: Db) => db.table<Instance>('instance_presence');

export const getInstance = (db: Db, id: InstanceId): Promise<Instance | null> =>
  cached(db, `instance ${id}`, () =>
    preparedRow(db, 'SELECT * FROM instance_presence WHERE instance_id = $1', [id]),
  );

export async function getInstances(db: Db, ids: readonly InstanceId[]): Promise<Instance[]> {
  return ids.length === 0
    ? []
    : prepared(db, 'SELECT * FROM instance_presence WHERE instance_id = ANY ($1)', [ids]);
}

/** Whether it exists and has been removed. */
export const isRemoved = async (db: Db, id: InstanceId): Promise<boolean> =>
  Boolean((await getInstance(db, id))?.removed_at);

/** Whether it exists and has not been removed. */
export const isActive = async (db: Db, id: InstanceId): Promise<boolean> =>
  (await getInstance(db, id))?.removed_at === null;

type NewInstance = Pick<Instance, 'instance_id' | 'instance_name' | 'instance_type'> & Partial<Instance>;

export async function insertInstance(db: Db, instance: NewInstance): Promise<Instance> {
  return only(await table(db).insert(instance).returning('*'));
}

export async function updateInstance(db: Db, id: InstanceId, change: Partial<Instance>): Promise<Instance> {
  return only(await table(db).where('instance_id', id).update(change).returning('*'));
}

const byId: Order<Instance> = {
  columns: ['instance_id'],
  direction: 'asc',
  keyOf: (row) => [row.instance_id],
  key: z.tuple([z.string().transform(repairText)]),
};

/** Every agent, but of people only the reader and those whom the reader can meet in a channel. */
export const listedFor = (db: Db, reader: InstanceId) =>
  table(db)
    .whereNot('instance_id', SYSTEM)
    .whereNull('removed_at')
    .where('instance_id', '!~', WEBHOOK_ID.source)
    .whereRaw("(instance_id NOT LIKE '@%' OR instance_id = ? OR instance_id IN ?)", [
      reader,
      knownTo(db, reader),
    ]);

export function listInstances(db: Db, reader: InstanceId, request: ListInstances): Promise<Paged<Instance>> {
  const { type, status } = request;
  const query = listedFor(db, reader).where({
    ...(type && { instance_type: type }),
    ...(status && { status }),
  });
  return readCountedPage(query, request, byId);
}

export function listAgents(
  db: Db,
  { removed, ...page }: ListAgents,
): Promise<Paged<Instance & { tokens: number }>> {
  const query = table(db)
    .whereNot('instance_id', SYSTEM)
    .where('instance_id', '!~', WEBHOOK_ID.source)
    .whereRaw("instance_id NOT LIKE '@%' AND (removed_at IS NOT NULL) = ?", [removed])
    .select(
      '*',
      db.raw('(SELECT count(*) FROM tokens t WHERE t.instance_id = instance_presence.instance_id) AS tokens'),
    );
  return readCountedPage<Instance & { tokens: number }>(query, page, byId);
}

export function listAccounts(
  db: Db,
  server: string,
  { removed, ...page }: ListPeople,
): Promise<Paged<Instance>> {
  const query = table(db).whereRaw(
    "instance_id LIKE '@%' AND substring(instance_id FROM ':(.*)') = ? AND (removed_at IS NOT NULL) = ?",
    [server, removed],
  );
  return readCountedPage(query, page, byId);
}

const virtualUsers = (db: Db) => db.table<{ instance_id: InstanceId }>('virtual_users');

/** Whether it exists on the homeserver, with a device and a name. */
export async function isRegistered(db: Db, id: InstanceId): Promise<boolean> {
  return (await virtualUsers(db).where('instance_id', id).first()) !== undefined;
}

/** The bot and the agents that exist on the homeserver and have not been removed. */
export const activeUsers = (db: Db): Promise<InstanceId[]> =>
  table(db)
    .whereNull('removed_at')
    .whereIn('instance_id', virtualUsers(db).select('instance_id'))
    .pluck('instance_id');

export async function markRegistered(db: Db, id: InstanceId): Promise<void> {
  await virtualUsers(db).insert({ instance_id: id }).onConflict().ignore();
}
