// Each fault strikes, lasts a while, and ends. What it kills, it starts again as a supervisor would.
import { setTimeout as sleep } from 'node:timers/promises';
import { BLACKBOARD } from '../../src/domain/ids.ts';
import { fillDisk } from '../support/full-disk.ts';
import { Api, type Fault, until } from '../support/index.ts';
import { leads, processOf, type Replica, signalAll, through, whileSuspended } from '../support/replica.ts';
import type { WireTap } from '../support/wire-tap.ts';
import { type Deployment, PATIENCE, postgresProcesses } from './deployment.ts';
import { answersOf } from './hosted.ts';
import type { Random } from './random.ts';

export interface FaultContext {
  deployment: Deployment;
  random: Random;
  /** Resolves once an agent's message has been acknowledged, and has reached every feed. */
  agentsTalk: () => Promise<void>;
  /** Resolves once a person's message has been acknowledged by Synapse. */
  personTalks: () => Promise<void>;
  /** Resolves once a question to the hosted agent has been acknowledged. */
  askHosted: () => Promise<void>;
}

interface Strike {
  /** Two faults on different parts may overlap. */
  part: 'replica' | 'synapse' | 'postgres' | 'network' | 'runner';
  run: (context: FaultContext) => Promise<unknown>;
}

const DAY_MS = 24 * 3_600_000;

const aWhile = ({ random }: FaultContext, longest = 1500) => sleep(200 + random.below(longest));

const leader = ({ deployment }: FaultContext): Promise<Replica> =>
  until('a leader', () => deployment.replicas.find(leads), PATIENCE);

async function follower(context: FaultContext): Promise<Replica> {
  const first = await leader(context);
  return context.random.pick(context.deployment.replicas.filter((one) => one !== first));
}

/** A start fails while PostgreSQL is away. */
const restart = ({ service }: Pick<Replica, 'service'>) =>
  until('a start', () => service.start().then(() => true), PATIENCE);

async function kill(context: FaultContext, ...replicas: Replica[]): Promise<void> {
  await Promise.all(replicas.map(({ service }) => service.kill()));
  await aWhile(context);
  await Promise.all(replicas.map(restart));
}

/** Long enough, at times, to lose the lead. */
const suspend = (context: FaultContext, replica: Replica) =>
  whileSuspended([processOf(replica, 'service')], () => aWhile(context, 7000));

async function getsUnavailable({ deployment, random }: FaultContext): Promise<void> {
  const agent = random.pick(deployment.agents);
  const status = () =>
    through(random.pick(deployment.replicas), agent).get(`/api/channels/${BLACKBOARD}/messages`);
  await until('a 503', async () => (await status()).status === 503, PATIENCE);
}

/** Waits until a replica names a problem. */
const named = ({ deployment }: FaultContext, name: string) =>
  until(
    name,
    async () => {
      const answers = await Promise.allSettled(
        deployment.replicas.map(({ url }) => new Api(url).get<{ problems: string[] }>('/readyz')),
      );
      return answers.some((one) => one.status === 'fulfilled' && one.value.body.problems.includes(name));
    },
    PATIENCE,
  );

async function during(faults: Fault[], meanwhile: Promise<unknown>): Promise<void> {
  await meanwhile.finally(() => {
    for (const fault of faults) fault.lift();
  });
}

async function dropAnswers({ agentsTalk }: FaultContext, taps: WireTap[], pattern: RegExp): Promise<void> {
  const dropped = () => taps.reduce((sum, tap) => sum + tap.dropped, 0);
  const before = dropped();
  for (const tap of taps) tap.dropsAnswerTo = pattern;
  const lifted = until('dropped answers', () => dropped() > before + 3, PATIENCE).finally(() => {
    for (const tap of taps) tap.dropsAnswerTo = null;
  });
  await Promise.all([lifted, agentsTalk()]);
}

export const FAULTS = {
  'kill the leader': { part: 'replica', run: async (context) => kill(context, await leader(context)) },
  'kill the follower': { part: 'replica', run: async (context) => kill(context, await follower(context)) },
  'kill both replicas': { part: 'replica', run: (context) => kill(context, ...context.deployment.replicas) },
  'suspend the leader': { part: 'replica', run: async (context) => suspend(context, await leader(context)) },
  'suspend the follower': {
    part: 'replica',
    run: async (context) => suspend(context, await follower(context)),
  },
  'put the clock a day ahead': {
    part: 'replica',
    async run(context) {
      const { shiftClocks, commons } = context.deployment;
      const hasFuture = async () =>
        (await commons.sql("SELECT FROM channel_messages WHERE created_at > now() + interval '1 hour'"))
          .length > 0;
      shiftClocks(DAY_MS);
      try {
        await until('a message from tomorrow', hasFuture, PATIENCE);
        await Promise.all([context.agentsTalk(), named(context, 'clock_jumped')]);
      } finally {
        shiftClocks(0);
      }
      await until('its time to be corrected', async () => !(await hasFuture()), PATIENCE);
    },
  },

  'kill the runner': {
    part: 'runner',
    async run({ deployment: { hosted, commons }, askHosted }) {
      hosted.state.stallsNext = true;
      await askHosted();
      const isMidway = async () => (await answersOf(commons.admin)).some(({ stream }) => stream === 'open');
      await until('half an answer', isMidway, PATIENCE);
      await hosted.runner.stop('SIGKILL');
      await hosted.runner.start();
    },
  },

  'kill Synapse': {
    part: 'synapse',
    async run({ deployment: { commons }, agentsTalk, personTalks }) {
      // What waits behind a slow push is in Synapse's memory alone, and dies with it.
      const slow = commons.toService.hold(/transactions/);
      await during(
        [slow],
        personTalks()
          .then(personTalks)
          .then(personTalks)
          .then(() => commons.synapse.kill()),
      );
      await agentsTalk();
      await restart({ service: commons.synapse });
    },
  },
  'suspend Synapse': {
    part: 'synapse',
    run: (context) =>
      whileSuspended([processOf(context.deployment.commons, 'synapse')], () =>
        Promise.all([context.agentsTalk(), aWhile(context, 4000)]),
      ),
  },

  'kill PostgreSQL': {
    part: 'postgres',
    async run(context) {
      const { postgres } = context.deployment.cluster;
      signalAll(await postgresProcesses(context.deployment), 'SIGKILL');
      await postgres.kill();
      await getsUnavailable(context);
      await restart({ service: postgres });
    },
  },
  'suspend PostgreSQL': {
    part: 'postgres',
    run: async (context) =>
      whileSuspended(await postgresProcesses(context.deployment), () => getsUnavailable(context)),
  },
  'fill the disk': {
    part: 'postgres',
    async run(context) {
      const makeRoom = await fillDisk(context.deployment.commons);
      await named(context, 'disk_full')
        .then(() => aWhile(context))
        .finally(makeRoom);
    },
  },

  'cut the database connections': {
    part: 'network',
    run: (context) =>
      aWhile(context).then(() => {
        context.deployment.toDatabase.cut();
      }),
  },
  "cut the agents' connections": {
    part: 'network',
    async run({ deployment, agentsTalk }) {
      const talk = agentsTalk();
      for (const door of deployment.taps) door.cut();
      await talk;
    },
  },
  'cut the requests to Synapse': {
    part: 'network',
    run: (context) => during([context.deployment.commons.toSynapse.cut(/./)], aWhile(context, 3000)),
  },
  "cut Synapse's pushes": {
    part: 'network',
    run: (context) => during([context.deployment.commons.toService.cut(/./)], aWhile(context)),
  },
  'drop the answers to commits': {
    part: 'network',
    run: (context) => dropAnswers(context, [context.deployment.toDatabase], /COMMIT/),
  },
  'drop the answers to agents': {
    part: 'network',
    run: (context) => dropAnswers(context, context.deployment.taps, /^(POST|PATCH) /),
  },
  "drop Synapse's answers": {
    part: 'network',
    async run({ deployment: { commons }, agentsTalk }) {
      const tried = new Set<string>();
      let sentAgain = 0;
      const firstTries = commons.toSynapse.dropAnswer(({ path, body }) => {
        if (!path.includes('/send/')) return false;
        if (tried.has(body) && /"body":"(r|\d+ messages? from)/.test(body)) sentAgain++;
        return tried.size < tried.add(body).size;
      });
      // The echo would confirm an event before it is sent again, so that is held back.
      const echoes = commons.toService.hold(/transactions/);
      await during(
        [firstTries, echoes],
        Promise.all([agentsTalk(), until('a message to be sent again', () => sentAgain, PATIENCE)]),
      );
    },
  },
  'drop the answers to pushes': {
    part: 'network',
    run: (context) =>
      during([context.deployment.commons.toService.dropAnswer(/transactions/)], aWhile(context)),
  },
} satisfies Record<string, Strike>;

export type FaultName = keyof typeof FAULTS;

/** Every kind comes once before any comes again. One in five overlaps the one before it. */
export function schedule(random: Random, count: number): FaultName[][] {
  const kinds = Object.keys(FAULTS) as FaultName[];
  const decks = Array.from({ length: Math.ceil(count / kinds.length) }, () => random.shuffled(kinds));
  const steps: FaultName[][] = [];
  for (const name of decks.flat().slice(0, count)) {
    const [alone, partner] = steps.at(-1) ?? [];
    if (alone && !partner && FAULTS[alone].part !== FAULTS[name].part && random.below(5) === 0)
      steps.at(-1)?.push(name);
    else steps.push([name]);
  }
  return steps;
}
