// Finds the database and the homeserver for a job, in a data folder or through a config file.
import { existsSync } from 'node:fs';
import { loadConfig } from '../config/load.ts';
import type { Config } from '../config/schema.ts';
import { StartError } from '../config/start-error.ts';
import { DEFAULT_BASE_PORT, localAddresses, refuseTakenPorts } from '../stack/addresses.ts';
import type { Child } from '../stack/child.ts';
import { ensureCommonsDatabase } from '../stack/databases.ts';
import { findSynapse } from '../stack/find-synapse.ts';
import { openHome } from '../stack/home-config.ts';
import { type Home, homeAt, inContainers } from '../stack/home.ts';
import { readInstallation } from '../stack/installation.ts';
import { flushSupervisorLog } from '../stack/logs.ts';
import { lockHome } from '../stack/owner.ts';
import { clusterVersion, postgresOf, startPostgres } from '../stack/postgres.ts';
import { stopOrphans } from '../stack/process-records.ts';
import { lastBasePort, readServiceConfig } from '../stack/service.ts';
import { whenAborted } from '../stack/stop-signal.ts';
import { configureHome, startSynapse } from '../stack/synapse.ts';
import { assertNotNewer, OUR_VERSIONS, versionsOf } from '../stack/versions.ts';
import { Session } from './backup/pg-tools.ts';
import { isBehind, prepareUpgrade } from './backup/upgrade.ts';

export interface Location {
  home: string;
  basePort?: number;
  config?: string;
}

export interface Work<Result> {
  /** Whether the work writes. The Commons must then be stopped, and only then is a data folder upgraded. */
  exclusive: boolean;
  signal: AbortSignal;
  /** What to say if it is interrupted. */
  ifInterrupted: () => string;
  work: (config: Config) => Promise<Result>;
}

function refuseToUpgrade(home: Home): never {
  assertNotNewer(versionsOf(home), home.root);
  throw new StartError(
    `${home.root} was last run by an earlier release, and this command does not upgrade it; ` +
      'run `commons up` first, which takes a backup and upgrades it, or use that release',
  );
}

/** If the data folder is stopped, its PostgreSQL and Synapse are started for as long as the work takes. */
export async function withServers<Result>(options: Location, task: Work<Result>): Promise<Result> {
  const { exclusive, signal } = task;
  const aborted = whenAborted(signal).then(() =>
    Promise.reject(new StartError(`interrupted; ${task.ifInterrupted()}`)),
  );
  aborted.catch(() => undefined);
  const work = (config: Config) => Promise.race([task.work(config), aborted]);
  if (options.config !== undefined) return work(loadConfig({ file: options.config, env: process.env }));

  const home = homeAt(options.home);
  if (inContainers(home)) return work(readServiceConfig(home));
  if (!readInstallation(home) || clusterVersion(home) === undefined)
    throw new StartError(
      `${home.root} holds no Commons; make one with \`commons up\`, or name another --home or a --config`,
    );
  const lock = await lockHome(home);
  if ('heldBy' in lock) {
    if (exclusive || !existsSync(home.connection))
      throw new StartError(`${home.root} is in use (process ${lock.heldBy}); stop that first`);
    return work(readServiceConfig(home));
  }
  const children: Child[] = [];
  try {
    await stopOrphans(home);
    // A newer Synapse migrates its database as it starts.
    if (!exclusive && versionsOf(home).synapse !== OUR_VERSIONS.synapse) refuseToUpgrade(home);
    const { installation, addresses, config } = openHome(home, {}, (name) =>
      localAddresses(options.basePort ?? lastBasePort(home) ?? DEFAULT_BASE_PORT, name),
    );
    await refuseTakenPorts(addresses);
    const { server } = configureHome(home, installation, config, addresses);
    console.error('Starting PostgreSQL and Synapse ...');
    children.push(await startPostgres(home, { bin: await postgresOf(home, signal), server }, signal));
    if (exclusive) {
      await ensureCommonsDatabase(config.database.url);
      await prepareUpgrade(home, server, config);
    } else if (isBehind(await Session.during(config.database.url, (database) => database.migrations()))) {
      refuseToUpgrade(home);
    }
    children.push(await startSynapse(home, await findSynapse(signal), addresses, signal));
    return await work(config);
  } catch (error) {
    if (signal.aborted) await aborted;
    throw error;
  } finally {
    for (const child of children.toReversed()) await child.stop();
    await flushSupervisorLog();
    lock.release();
  }
}
