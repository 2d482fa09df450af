// What rebuild, verify, export and import have in common: the database and the homeserver, with no service around them.
import type { MediaStore } from '../../actions/call.ts';
import type { Config } from '../../config/schema.ts';
import { StartError } from '../../config/start-error.ts';
import { Names } from '../../domain/names.ts';
import type { Progress } from '../../domain/progress.ts';
import { Ledger } from '../../ledger/ledger.ts';
import { Refusal, Unreachable } from '../../matrix/faults.ts';
import { Homeserver } from '../../matrix/homeserver.ts';
import { mediaStore } from '../../matrix/media.ts';
import { VirtualUsers } from '../../matrix/users.ts';
import { atSite, type SiteOptions } from '../../operations/with-servers.ts';
import { stopSignal } from '../../stack/stop-signal.ts';
import { isOutage } from '../../store/pool.ts';
import { harmless } from '../shell/terminal.ts';
import { type Opened, openToRead, openToWrite } from './database.ts';
import { showProgress } from './progress.ts';

export type JobOptions = SiteOptions & { json?: true };

export interface Tools extends Pick<Opened, 'release'> {
  ledger: Ledger;
  homeserver: Homeserver;
  media: MediaStore;
  progress: Progress;
}

export interface Job<Result> {
  writes: boolean;
  /** What holds if it ends early. */
  ifCut: () => string;
  run: (tools: Tools) => Promise<Result>;
  lines: (result: Result) => string[];
}

async function equip(config: Config, writes: boolean, progress: Progress): Promise<Tools> {
  const { db, release } = await (writes ? openToWrite : openToRead)(config);
  const names = new Names(config.appservice.prefix, config.homeserver.server_name);
  const homeserver = await Homeserver.open(config, names);
  const media = mediaStore(config, names, new VirtualUsers(db, names, homeserver));
  return { ledger: new Ledger(db, config, names), homeserver, media, progress, release };
}

/** Prints the result, and ends the process, whose idle connections would hold it open. */
export async function runJob<Result>(
  options: JobOptions,
  job: Job<Result>,
  exitCode: (result: Result) => number = () => 0,
): Promise<never> {
  const progress = showProgress();
  const work = async (config: Config) => {
    try {
      return await job.run(await equip(config, job.writes, progress));
    } catch (error) {
      if (error instanceof Refusal || error instanceof Unreachable)
        throw new StartError(`${error.message}; ${job.ifCut()}`);
      if (error instanceof StartError || !isOutage(error)) throw error;
      throw new StartError(`the database was lost; ${job.ifCut()}`);
    }
  };
  const visit = { alone: job.writes, signal: stopSignal(), interrupted: job.ifCut, work };
  const result = await atSite(options, visit).finally(() => {
    progress.end();
  });
  const text = options.json ? JSON.stringify(result) : job.lines(result).join('\n');
  await new Promise((written) => process.stdout.write(`${harmless(text)}\n`, written));
  process.exit(exitCode(result));
}
