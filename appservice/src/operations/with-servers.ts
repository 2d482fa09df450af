// Where a command that works on the database itself finds it: in a data folder, or through a config.
import { existsSync } from 'node:fs';
import { loadConfig } from '../config/load.ts';
import type { Config } from '../config/schema.ts';
import { StartError } from '../config/start-error.ts';
import { DEFAULT_BASE_PORT, localAddresses, refuseTakenPorts } from '../stack/addresses.ts';
import type { Child } from '../stack/child.ts';
import { ensureCommonsDatabase } from '../stack/databases.ts';
import { findSynapse } from '../stack/find-synapse.ts';
import { openHome } from '../stack/home-config.ts';
import { homeAt } from '../stack/home.ts';
import { lockHome } from '../stack/owner.ts';
import { clusterVersion, postgresOf, startPostgres } from '../stack/postgres.ts';
import { stopOrphans } from '../stack/process-records.ts';
import { lastBasePort, readServiceConfig } from '../stack/service.ts';
import { whenAborted } from '../stack/stop-signal.ts';
import { configureHome, startSynapse } from '../stack/synapse.ts';
import { inContainers } from './backup/pg-tools.ts';
import { prepareUpgrade } from './backup/upgrade.ts';

export interface SiteOptions {
  home: string;
  basePort?: number;
  config?: string;
}

export interface Visit<Result> {
  /** Whether the Commons must not be running. */
  alone: boolean;
  signal: AbortSignal;
  /** What to say if it is interrupted. */
  interrupted: () => string;
  work: (config: Config) => Promise<Result>;
}

/** Of a data folder that is not running, it runs PostgreSQL and Synapse for as long as the work takes. */
export async function atSite<Result>(options: SiteOptions, visit: Visit<Result>): Promise<Result> {
  const { alone, signal } = visit;
  const aborted = whenAborted(signal).then(() =>
    Promise.reject(new StartError(`interrupted; ${visit.interrupted()}`)),
  );
  aborted.catch(() => undefined);
  const work = (config: Config) => Promise.race([visit.work(config), aborted]);
  if (options.config !== undefined) return work(loadConfig({ file: options.config, env: process.env }));

  const home = homeAt(options.home);
  if (inContainers(home)) return work(readServiceConfig(home));
  if (!existsSync(home.installation) || clusterVersion(home) === undefined)
    throw new StartError(
      `${home.root} holds no Commons; make one with \`commons up\`, or name another --home or a --config`,
    );
  const lock = await lockHome(home);
  if ('heldBy' in lock) {
    if (alone || !existsSync(home.connection))
      throw new StartError(`${home.root} is in use (process ${lock.heldBy}); stop that first`);
    return work(readServiceConfig(home));
  }
  const children: Child[] = [];
  try {
    await stopOrphans(home);
    const { installation, addresses, config } = openHome(home, {}, (name) =>
      localAddresses(options.basePort ?? lastBasePort(home) ?? DEFAULT_BASE_PORT, name),
    );
    await refuseTakenPorts(addresses);
    const { server } = configureHome(home, installation, config, addresses);
    console.error('Starting PostgreSQL and Synapse ...');
    children.push(await startPostgres(home, { bin: await postgresOf(home, signal), server }, signal));
    await ensureCommonsDatabase(config.database.url);
    await prepareUpgrade(home, server, config);
    children.push(await startSynapse(home, await findSynapse(signal), addresses, signal));
    return await work(config);
  } catch (error) {
    if (signal.aborted) await aborted;
    throw error;
  } finally {
    for (const child of children.toReversed()) await child.stop();
    lock.release();
  }
}
