// Counted in memory as work commits, or read when Prometheus asks, so a send waits for none of it.
import { collectDefaultMetrics, Counter, Gauge, Histogram, Registry } from 'prom-client';
import type { Context } from '../actions/call.ts';
import { type HealthProblem, PROBLEM_NAMES } from '../domain/health.ts';
import type { GaugeReading } from '../feature.ts';
import { allFailures } from '../store/failures.ts';
import type { Sockets } from './sockets.ts';

/** From a quiet homeserver's answer to a long outage. */
const DELIVERY_BUCKETS = [0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60, 300, 1800];

type Backlog = { pending: number; oldest: Date | null } | null;

/** Adds up the agents' values, so that nobody is named. */
const summed = ({ name, help, values }: GaugeReading): GaugeReading => ({
  name,
  help: `${help} This is the sum for all agents. With an API token you get each agent's.`,
  values: values.map(([labels, value]) => [
    Object.fromEntries(Object.entries(labels).filter(([label]) => label !== 'agent')),
    value,
  ]),
});

/** The gauges that are read from the database: which agents are failing, and those of the features. */
export async function storedMetrics({ db, ledger }: Context, namesAgents: boolean): Promise<Registry> {
  const readings: GaugeReading[] = [
    {
      name: 'commons_agent_failing',
      help: 'Is 1 for an agent whose latest work failed.',
      values: (await allFailures(db)).map(({ instance_id }) => [{ agent: instance_id }, 1]),
    },
  ];
  for (const feature of ledger.features) readings.push(...((await feature.gauges?.(db)) ?? []));
  const register = new Registry();
  for (const reading of readings) {
    const hidesAgents = !namesAgents && reading.values.some(([labels]) => 'agent' in labels);
    const { name, help, values } = hidesAgents ? summed(reading) : reading;
    if (!values[0]) continue;
    const gauge = new Gauge({ name, help, labelNames: Object.keys(values[0][0]), registers: [register] });
    for (const [labels, value] of values) gauge.inc(labels, value);
  }
  return register;
}

/** A backlog of null means that the database did not answer. */
export function startMetrics(
  context: Context,
  sockets: Sockets,
): (backlog: Backlog, problems: HealthProblem[]) => Registry {
  const register = new Registry();
  const registers = [register];
  collectDefaultMetrics({ register });
  const gauge = (name: string, help: string) => new Gauge({ name, help, registers });

  const depth = gauge('commons_outbox_depth', 'Entries that wait for the homeserver.');
  const lag = gauge('commons_relay_lag_seconds', 'How long the oldest of those has waited.');
  const open = gauge('commons_sockets', 'WebSockets that are open to this process.');
  const databaseUp = gauge('commons_database_up', 'Whether the database answers.');
  const homeserverUp = gauge('commons_homeserver_up', 'Whether the homeserver works for the Commons.');
  const problem = new Gauge({
    name: 'commons_problem',
    help: 'Is 1 for each problem that this process has noticed.',
    labelNames: ['name'],
    registers,
  });
  const delivery = new Histogram({
    name: 'commons_delivery_seconds',
    help: 'From accepting a message to the homeserver confirming it.',
    buckets: DELIVERY_BUCKETS,
    registers,
  });
  const relayed = new Counter({
    name: 'commons_relayed_total',
    help: 'Entries that have left the outbox, as delivered or as failed.',
    labelNames: ['outcome'],
    registers,
  });
  // Each series starts at zero, or Prometheus would see no increase at the first failure.
  for (const outcome of ['delivered', 'failed']) relayed.inc({ outcome }, 0);

  // The time is the database's, whose clock may be ahead.
  const secondsSince = (time: Date) => Math.max(0, Date.now() - time.getTime()) / 1000;
  context.ledger.on('relayed', ({ entry, outcome }) => {
    relayed.inc({ outcome });
    if (outcome === 'delivered' && entry.operation.op === 'message')
      delivery.observe(secondsSince(entry.created_at));
  });

  return (backlog, problems) => {
    const present = new Set(problems.map(({ name }) => name));
    for (const name of PROBLEM_NAMES) problem.set({ name }, Number(present.has(name)));
    depth.set(backlog?.pending ?? NaN);
    if (backlog?.oldest) lag.set(secondsSince(backlog.oldest));
    else lag.set(backlog ? 0 : NaN);
    open.set(sockets.count);
    databaseUp.set(Number(backlog !== null));
    homeserverUp.set(Number(!present.has('homeserver_down') && !present.has('homeserver_hung')));
    return register;
  };
}
