// Each fault strikes, lasts a while, and ends. What it kills, it starts again as a supervisor would.
import { setTimeout as sleep } from 'node:timers/promises';
import { BLACKBOARD } from '../../src/domain/ids.ts';
import { type Fault, until } from '../support/index.ts';
import { leads, processOf, type Replica, signalAll, through, whileSuspended } from '../support/replica.ts';
import type { WireTap } from '../support/wire-tap.ts';
import { type Arena, PATIENCE, postgresProcesses } from './cluster-under-test.ts';
import type { Dice } from './random.ts';

export interface Scene {
  arena: Arena;
  dice: Dice;
  /** Resolves once an agent's message has been acknowledged, and has reached every feed. */
  agentsTalk: () => Promise<void>;
  /** Resolves once a person's message has been acknowledged by Synapse. */
  personTalks: () => Promise<void>;
}

interface Strike {
  /** Two faults on different parts may overlap. */
  part: 'replica' | 'synapse' | 'postgres' | 'network';
  run: (scene: Scene) => Promise<unknown>;
}

const aWhile = ({ dice }: Scene, longest = 1500) => sleep(200 + dice.below(longest));

const leader = ({ arena }: Scene): Promise<Replica> =>
  until('a leader', () => arena.replicas.find(leads), PATIENCE);

async function follower(scene: Scene): Promise<Replica> {
  const first = await leader(scene);
  return scene.dice.pick(scene.arena.replicas.filter((one) => one !== first));
}

/** A start fails while PostgreSQL is away. */
const restart = ({ service }: Pick<Replica, 'service'>) =>
  until('a start', () => service.start().then(() => true), PATIENCE);

async function kill(scene: Scene, ...replicas: Replica[]): Promise<void> {
  await Promise.all(replicas.map(({ service }) => service.kill()));
  await aWhile(scene);
  await Promise.all(replicas.map(restart));
}

/** Long enough, at times, to lose the lead. */
const suspend = (scene: Scene, replica: Replica) =>
  whileSuspended([processOf(replica, 'service')], () => aWhile(scene, 7000));

async function getsUnavailable({ arena, dice }: Scene): Promise<void> {
  const agent = dice.pick(arena.agents);
  const status = () => through(dice.pick(arena.replicas), agent).get(`/api/channels/${BLACKBOARD}/messages`);
  await until('a 503', async () => (await status()).status === 503, PATIENCE);
}

async function during(faults: Fault[], meanwhile: Promise<unknown>): Promise<void> {
  await meanwhile.finally(() => {
    for (const fault of faults) fault.lift();
  });
}

async function dropAnswers({ agentsTalk }: Scene, taps: WireTap[], pattern: RegExp): Promise<void> {
  const dropped = () => taps.reduce((sum, tap) => sum + tap.dropped, 0);
  const before = dropped();
  for (const tap of taps) tap.dropsAnswerTo = pattern;
  const lifted = until('dropped answers', () => dropped() > before + 3, PATIENCE).finally(() => {
    for (const tap of taps) tap.dropsAnswerTo = null;
  });
  await Promise.all([lifted, agentsTalk()]);
}

export const FAULTS = {
  'kill the leader': { part: 'replica', run: async (scene) => kill(scene, await leader(scene)) },
  'kill the follower': { part: 'replica', run: async (scene) => kill(scene, await follower(scene)) },
  'kill both replicas': { part: 'replica', run: (scene) => kill(scene, ...scene.arena.replicas) },
  'suspend the leader': { part: 'replica', run: async (scene) => suspend(scene, await leader(scene)) },
  'suspend the follower': { part: 'replica', run: async (scene) => suspend(scene, await follower(scene)) },

  'kill Synapse': {
    part: 'synapse',
    async run({ arena: { commons }, agentsTalk, personTalks }) {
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
    run: (scene) =>
      whileSuspended([processOf(scene.arena.commons, 'synapse')], () =>
        Promise.all([scene.agentsTalk(), aWhile(scene, 4000)]),
      ),
  },

  'kill PostgreSQL': {
    part: 'postgres',
    async run(scene) {
      const { postgres } = scene.arena.cluster;
      signalAll(await postgresProcesses(scene.arena), 'SIGKILL');
      await postgres.kill();
      await getsUnavailable(scene);
      await restart({ service: postgres });
    },
  },
  'suspend PostgreSQL': {
    part: 'postgres',
    run: async (scene) => whileSuspended(await postgresProcesses(scene.arena), () => getsUnavailable(scene)),
  },

  'cut the database connections': {
    part: 'network',
    run: (scene) =>
      aWhile(scene).then(() => {
        scene.arena.toDatabase.cut();
      }),
  },
  "cut the agents' connections": {
    part: 'network',
    async run({ arena, agentsTalk }) {
      const talk = agentsTalk();
      for (const door of arena.doors) door.cut();
      await talk;
    },
  },
  'cut the requests to Synapse': {
    part: 'network',
    run: (scene) => during([scene.arena.commons.toSynapse.cut(/./)], aWhile(scene, 3000)),
  },
  "cut Synapse's pushes": {
    part: 'network',
    run: (scene) => during([scene.arena.commons.toService.cut(/./)], aWhile(scene)),
  },
  'drop the answers to commits': {
    part: 'network',
    run: (scene) => dropAnswers(scene, [scene.arena.toDatabase], /COMMIT/),
  },
  'drop the answers to agents': {
    part: 'network',
    run: (scene) => dropAnswers(scene, scene.arena.doors, /^(POST|PATCH) /),
  },
  "drop Synapse's answers": {
    part: 'network',
    async run({ arena: { commons }, agentsTalk }) {
      const tried = new Set<string>();
      let sentAgain = 0;
      const firstTries = commons.toSynapse.dropAnswer(({ path, body }) => {
        if (!path.includes('/send/')) return false;
        if (tried.has(body) && body.includes('"body":"r')) sentAgain++;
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
    run: (scene) => during([scene.arena.commons.toService.dropAnswer(/transactions/)], aWhile(scene)),
  },
} satisfies Record<string, Strike>;

export type FaultName = keyof typeof FAULTS;

/** Every kind comes once before any comes again. One in five overlaps the one before it. */
export function schedule(dice: Dice, count: number): FaultName[][] {
  const kinds = Object.keys(FAULTS) as FaultName[];
  const decks = Array.from({ length: Math.ceil(count / kinds.length) }, () => dice.shuffled(kinds));
  const steps: FaultName[][] = [];
  for (const name of decks.flat().slice(0, count)) {
    const [alone, partner] = steps.at(-1) ?? [];
    if (alone && !partner && FAULTS[alone].part !== FAULTS[name].part && dice.below(5) === 0)
      steps.at(-1)?.push(name);
    else steps.push([name]);
  }
  return steps;
}
