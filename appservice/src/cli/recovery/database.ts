import type { Config } from '../../config/schema.ts';
import { StartError, unusableDatabase } from '../../config/start-error.ts';
import { assertFilled, prepareDatabase } from '../../main.ts';
import { backUpBeforeMigration } from '../../operations/backup/upgrade.ts';
import { type Db, openDatabase } from '../../store/database.ts';
import { inspect } from '../../store/inspection.ts';
import { assertReadable } from '../../store/keys.ts';
import { MIGRATION_NAMES } from '../../store/migrations.ts';
import { holdDatabase } from '../../store/recovery.ts';
import { getSetting } from '../../store/settings.ts';

export interface Opened {
  db: Db;
  /** Lets a service start, once a job that writes has done so. */
  release: () => Promise<void>;
}

const open = ({ database, encryption }: Config): Db =>
  openDatabase(database.url, encryption, () => undefined);

/** Has the database to itself, and migrates it. */
export async function openToWrite(config: Config): Promise<Opened> {
  const release = await holdDatabase(config.database.url).catch(unusableDatabase);
  if (!release)
    throw new StartError('the database is in use; stop every Commons, rebuild or import that runs on it');
  await backUpBeforeMigration(config, { info: console.error });
  const db = open(config);
  await prepareDatabase(db, config);
  return { db, release };
}

/** Changes nothing, so the database must be one that this version has run on. */
export async function openToRead(config: Config): Promise<Opened> {
  const db = open(config);
  const { migrations } = await inspect(db).catch(unusableDatabase);
  if (migrations.length === 0)
    throw new StartError('the database is empty; check database.url, or run `commons rebuild`');
  if (migrations.join() !== MIGRATION_NAMES.join())
    throw new StartError('the database is of another version; start this version of the Commons on it first');
  const [server, prefix] = [await getSetting(db, 'server_name'), await getSetting(db, 'prefix')];
  if (server !== config.homeserver.server_name || prefix !== config.appservice.prefix)
    throw new StartError(`the database is that of @${String(prefix)}:${String(server)}; check database.url`);
  await assertFilled(db);
  await assertReadable(db);
  return { db, release: () => Promise.resolve() };
}
