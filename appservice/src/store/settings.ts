import type { Db } from './database.ts';

type Name =
  | 'server_name'
  | 'prefix'
  | 'space_id'
  | 'operator'
  | 'widget_url'
  | 'server_lists'
  | 'allowed_people'
  | 'admin_tokens'
  | 'files_recorded'
  | 'key_id';

const table = (db: Db) => db.table<{ name: Name; value: string }>('settings');

export async function getSetting(db: Db, name: Name): Promise<string | null> {
  return (await table(db).where({ name }).first())?.value ?? null;
}

export async function putSetting(db: Db, name: Name, value: string): Promise<void> {
  await table(db).insert({ name, value }).onConflict('name').merge();
}

/** Sets it if it is unset, and returns what it then is. */
export async function ensureSetting(db: Db, name: Name, value: string): Promise<string | null> {
  await table(db).insert({ name, value }).onConflict('name').ignore();
  return getSetting(db, name);
}
