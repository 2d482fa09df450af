import type { Db } from './database.ts';

type Name =
  | 'server_name'
  | 'prefix'
  | 'space_id'
  | 'operator'
  | 'widget_url'
  | 'server_lists'
  | 'pattern_defaults'
  | 'allowed_people'
  | 'invited_people'
  | 'admin_tokens'
  | 'files_recorded'
  | 'after_restore'
  | `signs_in_from ${string}`
  | 'key_id';

const table = (db: Db) => db.table<{ name: Name; value: string }>('settings');

export async function getSetting(db: Db, name: Name): Promise<string | null> {
  return (await table(db).where({ name }).first())?.value ?? null;
}

export async function putSetting(db: Db, name: Name, value: string): Promise<void> {
  await table(db).insert({ name, value }).onConflict('name').merge();
}

export async function deleteSetting(db: Db, name: Name): Promise<void> {
  await table(db).where({ name }).delete();
}

/** Sets it if it is unset, and returns what it then is. */
export async function ensureSetting(db: Db, name: Name, value: string): Promise<string | null> {
  await table(db).insert({ name, value }).onConflict('name').ignore();
  return getSetting(db, name);
}

const REBUILDING = { name: 'rebuilding', value: 'true' };

/** Whether a rebuild has begun to fill it, and has not ended. */
export const isHalfBuilt = async (db: Db): Promise<boolean> =>
  (await db.table('settings').where(REBUILDING).first<unknown>()) !== undefined;

export async function markHalfBuilt(db: Db, isSo: boolean): Promise<void> {
  await (isSo
    ? db.table('settings').insert(REBUILDING).onConflict().ignore()
    : db.table('settings').where(REBUILDING).delete());
}
