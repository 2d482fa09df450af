// `npm run bench [-- NAME... --plot FILE --locomo FILE]`. docs/internals/performance.md gives the method.
import { rmSync, writeFileSync } from 'node:fs';
import { availableParallelism, cpus, loadavg, machine, totalmem, type } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { stopSignal } from '../src/stack/stop-signal.ts';
import { cleanUp } from '../test/support/cleanup.ts';
import { skipContractChecks } from '../test/support/contract.ts';
import { type Cluster, type Commons, ok, startCluster, startCommons } from '../test/support/index.ts';
import { archive } from './archive.ts';
import { burst } from './burst.ts';
import { crowd } from './crowd.ts';
import { dashboard } from './dashboard.ts';
import { digest } from './digest.ts';
import { encryption } from './encryption.ts';
import { exporting } from './exporting.ts';
import { failover } from './failover.ts';
import { federation } from './federation.ts';
import { heavy } from './heavy.ts';
import { hosted } from './hosted.ts';
import { inbox } from './inbox.ts';
import { intake } from './intake.ts';
import { latency } from './latency.ts';
import { people } from './people.ts';
import { peopleFirst, tasks } from './people-first.ts';
import { drawLatencies } from './plot.ts';
import { recall } from './recall.ts';
import { reconnect } from './reconnect.ts';
import { remoteStep } from './remote-step.ts';
import type { Bench, Scenario } from './scenario.ts';
import { streams } from './streams.ts';
import { workers } from './workers.ts';

const SCENARIOS = new Map<string, Scenario>(
  Object.entries({
    latency,
    crowd,
    people,
    'people-first': peopleFirst,
    tasks,
    encryption,
    burst,
    digest,
    workers,
    streams,
    intake,
    reconnect,
    archive,
    heavy,
    exporting,
    recall,
    inbox,
    hosted,
    dashboard,
    failover,
    federation,
    'remote-step': remoteStep,
  }),
);
const DEADLINE_MINUTES = 30;

const { values, positionals } = parseArgs({
  options: { plot: { type: 'string' }, locomo: { type: 'string' } },
  allowPositionals: true,
});
const chosen = positionals.length > 0 ? positionals : [...SCENARIOS.keys()];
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

const plot: Bench['plot'] = (series) => {
  if (values.plot !== undefined) writeFileSync(values.plot, drawLatencies(series));
};

async function report(cluster: Cluster, load: number): Promise<string> {
  console.log('| Scenario | Measure | Result |\n| --- | --- | --- |');
  let software = '';
  for (const [name, scenario] of [...SCENARIOS].filter(([one]) => chosen.includes(one))) {
    console.error(`Running ${name}...`);
    const started: Commons[] = [];
    const start: Bench['start'] = async (options) => {
      const config = { log: { level: 'info' as const }, ...options?.config };
      const commons = await startCommons({ ...options, config, cluster, asShipped: true });
      started.push(commons);
      software = await softwareOf(commons);
      return commons;
    };
    try {
      const figures = await Promise.race([
        scenario({ start, cluster, plot, locomo: values.locomo }),
        giveUp(),
      ]);
      for (const [measure, result] of figures) console.log(`| ${name} | ${measure} | ${result} |`);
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
  return ['', `${hardware}. Load average beforehand: ${load.toFixed(1)}.`, `${software}.`].join('\n');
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
  await cleanUp();
  await cluster.stop();
}
// A scenario that was cut short still has timers running.
process.exit();
