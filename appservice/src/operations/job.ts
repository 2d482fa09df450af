// Rebuild, verify, export and import are jobs: they use the database and the homeserver without the service.
import type { MediaStore } from '../actions/call.ts';
import type { Config } from '../config/schema.ts';
import { StartError, unusableDatabase } from '../config/start-error.ts';
import { Names } from '../domain/names.ts';
import { FEATURES } from '../features/index.ts';
import { Ledger } from '../ledger/ledger.ts';
import { assertFilled, prepareDatabase } from '../main.ts';
import { Refusal, Unreachable } from '../matrix/faults.ts';
import { Homeserver } from '../matrix/homeserver.ts';
import { mediaStore } from '../matrix/media.ts';
import { VirtualUsers } from '../matrix/users.ts';
import { type Db, openDatabase } from '../store/database.ts';
import { inspect } from '../store/inspection.ts';
import { assertReadable } from '../store/keys.ts';
import { MIGRATION_NAMES } from '../store/migrations.ts';
import { isOutage, refuseSharedSessions } from '../store/pool.ts';
import { getSetting } from '../store/settings.ts';
import { backUpBeforeMigration } from './backup/upgrade.ts';
import type { Progress } from './progress.ts';
import { type Hold, holdDatabase } from './recovery/store.ts';
import { type Location, withServers } from './with-servers.ts';

export interface JobContext {
  ledger: Ledger;
  homeserver: Homeserver;
  media: MediaStore;
  progress: Progress;
  /** Gives up the exclusive use of the database, so that a service can start. */
  release: () => Promise<void>;
}

export interface Job<Result> {
  /** A job that writes needs the Commons to be stopped. */
  writes: boolean;
  /** Tells the user what state the job leaves if it ends early. */
  ifInterrupted: () => string;
  run: (context: JobContext) => Promise<Result>;
}

type Opened = Hold & { db: Db };

const open = ({ database, encryption }: Config): Db =>
  openDatabase(database.url, encryption, () => undefined);

/** Takes exclusive use of the database, and migrates it. */
async function openToWrite(config: Config): Promise<Opened> {
  const hold = await holdDatabase(config.database.url).catch(unusableDatabase);
  if (!hold)
    throw new StartError('the database is in use; stop every Commons, rebuild or import that runs on it');
  await backUpBeforeMigration(config, { info: console.error });
  const db = open(config);
  await prepareDatabase(db, config);
  return { db, ...hold };
}

/** Reading does not migrate, so this version must have run on the database before. */
async function openToRead(config: Config): Promise<Opened> {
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
  return { db, release: () => Promise.resolve(), lost: new Promise(() => undefined) };
}

export function runJob<Result>(
  location: Location,
  job: Job<Result>,
  progress: Progress,
  signal: AbortSignal,
): Promise<Result> {
  const work = async (config: Config) => {
    try {
      await refuseSharedSessions(config.database.url);
      const { db, release, lost } = await (job.writes ? openToWrite : openToRead)(config);
      const names = new Names(config.appservice.prefix, config.homeserver.server_name);
      const homeserver = await Homeserver.open(config, names);
      const media = mediaStore(config, names, new VirtualUsers(db, names, homeserver));
      const ledger = new Ledger(db, config, names, FEATURES);
      const stopped = lost.then(() => {
        throw new StartError(
          `the connection that kept others off the database was lost; ${job.ifInterrupted()}`,
        );
      });
      return await Promise.race([stopped, job.run({ ledger, homeserver, media, progress, release })]);
    } catch (error) {
      if (error instanceof Refusal || error instanceof Unreachable)
        throw new StartError(`${error.message}; ${job.ifInterrupted()}`);
      if (error instanceof StartError || !isOutage(error)) throw error;
      throw new StartError(`the database was lost; ${job.ifInterrupted()}`);
    }
  };
  return withServers(location, { exclusive: job.writes, signal, ifInterrupted: job.ifInterrupted, work });
}
