// `npm run bench [-- NAME...]`. docs/performance.md gives the method.
import { rmSync } from 'node:fs';
import { availableParallelism, cpus, loadavg, machine, totalmem, type } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { stopSignal } from '../src/cli/stop-signal.ts';
import { skipContractChecks } from '../test/support/contract.ts';
import { type Cluster, type Commons, ok, startCluster, startCommons } from '../test/support/index.ts';
import { burst } from './burst.ts';
import { inbox } from './inbox.ts';
import { latency } from './latency.ts';
import { reconnect } from './reconnect.ts';
import type { Scenario } from './scenario.ts';

const SCENARIOS = new Map<string, Scenario>(Object.entries({ latency, burst, inbox, reconnect }));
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
    const commons = await startCommons({ cluster, config: { log: { level: 'info' } } });
    try {
      software = await softwareOf(commons);
      const figures = await Promise.race([scenario(commons), giveUp()]);
      rows.push(...figures.map(([measure, result]) => `| ${name} | ${measure} | ${result} |`));
    } catch (error) {
      console.error(`Its logs are in ${commons.folder}.`);
      throw error;
    } finally {
      await commons.stop();
    }
    rmSync(commons.folder, { recursive: true, force: true });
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
