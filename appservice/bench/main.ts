// `npm run bench [-- NAME...]`. docs/performance.md gives the method.
import { rmSync } from 'node:fs';
import { availableParallelism, cpus, loadavg, machine, totalmem, type } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { stopSignal } from '../src/cli/stop-signal.ts';
import { skipContractChecks } from '../test/support/contract.ts';
import { type Cluster, type Commons, ok, startCluster, startCommons } from '../test/support/index.ts';
import { burst } from './burst.ts';
import { federation } from './federation.ts';
import { inbox } from './inbox.ts';
import { latency } from './latency.ts';
import { reconnect } from './reconnect.ts';
import type { Scenario, Start } from './scenario.ts';

const SCENARIOS = new Map<string, Scenario>(Object.entries({ latency, burst, inbox, reconnect, federation }));
const DEADLINE_MINUTES = 15;

const chosen = process.argv.length > 2 ? process.argv.slice(2) : [...SCENARIOS.keys()];
const unknown = chosen.find((name) => !SCENARIOS.has(name));
if (unknown !== undefined) {
  console.error(`There is no scenario "${unknown}". Choose from: ${[...SCENARIOS.keys()].join(', ')}.`);
  process.exit(2);
}

const signal = stopSignal();

async function giveUp(): Promise<never> {
  await sleep(DEADLINE_MINUTES * 60_000, undefined, { signal });
  throw new Error(`The scenario took more than ${DEADLINE_MINUTES} minutes.`);
}

async function softwareOf(commons: Commons): Promise<string> {
  const [postgres] = await commons.sql<{ server_version: string }>('SHOW server_version');
  const synapse = await ok(commons.bot.get<{ server_version: string }>('/_synapse/admin/v1/server_version'));
  return `Node ${process.versions.node}, PostgreSQL ${postgres?.server_version ?? ''}, Synapse ${synapse.server_version}`;
}

async function report(cluster: Cluster, load: number): Promise<string> {
  const rows = ['| Scenario | Measure | Result |', '| --- | --- | --- |'];
  let software = '';
  for (const [name, scenario] of [...SCENARIOS].filter(([one]) => chosen.includes(one))) {
    console.error(`Running ${name}...`);
    const started: Commons[] = [];
    const start: Start = async (options) => {
      const config = { log: { level: 'info' as const }, ...options?.config };
      const commons = await startCommons({ ...options, config, cluster, asShipped: true });
      started.push(commons);
      software = await softwareOf(commons);
      return commons;
    };
    try {
      const figures = await Promise.race([scenario(start), giveUp()]);
      rows.push(...figures.map(([measure, result]) => `| ${name} | ${measure} | ${result} |`));
    } catch (error) {
      for (const { folder } of started) console.error(`Its logs are in ${folder}.`);
      throw error;
    } finally {
      await Promise.all(started.map((commons) => commons.stop()));
    }
    for (const { folder } of started) rmSync(folder, { recursive: true, force: true });
  }
  const processor = `${availableParallelism()} cores (${cpus()[0]?.model ?? 'model unknown'})`;
  const hardware = `${processor}, ${(totalmem() / 2 ** 30).toFixed(0)} GiB, ${type()} ${machine()}`;
  return [...rows, '', `${hardware}. Load average beforehand: ${load.toFixed(1)}.`, `${software}.`].join(
    '\n',
  );
}

skipContractChecks();
const [load = 0] = loadavg();
const cluster = await startCluster({ durable: true });
try {
  console.log(await report(cluster, load));
} catch (error) {
  console.error(signal.aborted ? 'Stopped.' : error);
  process.exitCode = 1;
} finally {
  await cluster.stop();
}
// A scenario that was cut short still has timers running.
process.exit();
